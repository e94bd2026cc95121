mdhc_add_library(MDHCMDHToTAM
  Accumulator.cpp
  Cursor.cpp
  Decomposer.cpp
  FusedTiles.cpp
  MDHToTAM.cpp
  Offloader.cpp
  Outputs.cpp
  Prefetcher.cpp
  Restriction.cpp
  Scatter.cpp
  Scratch.cpp
  Stages.cpp
  TensorStep.cpp
  TileBox.cpp
  TupleCombiner.cpp
  Views.cpp
  LINK MDHCAnalysis MDHCTAMUtils)
