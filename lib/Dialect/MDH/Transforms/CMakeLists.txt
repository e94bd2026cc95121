mdhc_add_library(MDHCMDHTransforms
  Bufferize.cpp
  FusedProducers.cpp
  HintShapes.cpp
  InPlace.cpp
  InlineCalls.cpp
  InsertChecks.cpp
  LINK MDHCMappingDialect MDHCMDHDialect MDHCTAMDialect)
