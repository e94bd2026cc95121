mdhc_add_passes(Sharding)
