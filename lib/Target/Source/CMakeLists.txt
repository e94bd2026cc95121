mdhc_add_library(MDHCSourcePrinter
  Arithmetic.cpp
  Code.cpp
  EntryPoints.cpp
  Expressions.cpp
  Inlining.cpp
  Kernels.cpp
  Memory.cpp
  Runtime.cpp
  Source.cpp
  Statements.cpp
  Support.cpp
  LINK MDHCHostLowering MDHCMDHDialect MDHCDialectUtils MDHCMachine)
