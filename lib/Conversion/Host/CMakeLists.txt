mdhc_add_library(MDHCHostLowering
  Arena.cpp
  BufferPlan.cpp
  Checks.cpp
  EntryPoint.cpp
  HostFunction.cpp
  RoutineCalls.cpp
  Simulation.cpp
  LINK MDHCTISDialect MDHCTAMDialect)
