mdhc_add_library(MDHCTISDialect TISOps.cpp LINK MDHCTAMDialect)
