mdhc_add_library(MDHCMappingDialect
  FusedGroup.cpp
  MappingAttrs.cpp
  MappingFile.cpp
  Resolve.cpp
  Roles.cpp
  LINK MDHCMDHDialect)
