mdhc_add_passes(TAMToTIS)
