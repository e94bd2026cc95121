mdhc_add_library(MDHCTAMToTIS Bind.cpp TAMToTIS.cpp
  LINK MDHCMachine MDHCTISDialect)
