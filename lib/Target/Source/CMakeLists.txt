mdhc_add_library(MDHCSourcePrinter
  Expressions.cpp
  Inlining.cpp
  Interface.cpp
  Kernels.cpp
  Memory.cpp
  Runtime.cpp
  Statements.cpp
  Support.cpp
  LINK MDHCHostLowering MDHCMDHDialect MDHCDialectUtils MDHCMachine)
