mdhc_add_library(MDHCMaestroImport Dataflow.cpp Import.cpp Parser.cpp
  LINK MDHCMachine MDHCMappingDialect)
