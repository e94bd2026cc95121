mdhc_add_library(MDHCTAMDialect TAMOps.cpp TileAccess.cpp)
