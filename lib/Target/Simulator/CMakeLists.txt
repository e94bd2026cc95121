mdhc_add_library(MDHCSimulator
  Box.cpp
  Instructions.cpp
  Queues.cpp
  Scalars.cpp
  Simulator.cpp
  TensorUnit.cpp
  LINK MDHCMachine MDHCTISDialect)
