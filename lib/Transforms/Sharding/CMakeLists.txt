mdhc_add_library(MDHCSharding
  Boxes.cpp
  Cuts.cpp
  Extract.cpp
  Shard.cpp
  Sharding.cpp
  LINK MDHCMappingDialect)
