# Each file under Builtin/ becomes one {name, text} entry of a table.
file(GLOB machines CONFIGURE_DEPENDS Builtin/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${machines})
set(entries "")
foreach(machine IN LISTS machines)
  get_filename_component(name ${machine} NAME_WLE)
  file(READ ${machine} text)
  string(APPEND entries "{\"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT Builtin.inc CONTENT "@entries@" @ONLY)

# What calibration times must be the same loops however the project is built.
set(kernels Calibration/ScalarKernels.cpp Calibration/Kernels128.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND kernels Calibration/Kernels256.cpp Calibration/Kernels512.cpp)
  set_property(SOURCE Calibration/Kernels256.cpp
               PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
  set_property(SOURCE Calibration/Kernels512.cpp
               PROPERTY COMPILE_OPTIONS -mavx512f -mfma)
endif()
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
             -O2 -ffp-contract=fast -falign-loops=64 -fno-sanitize=all)

mdhc_add_library(MDHCMachine
  ${kernels}
  Accelerator.cpp
  CUDA.cpp
  CacheFolder.cpp
  Calibration/Cache.cpp
  Calibration/Fit.cpp
  Calibration/Measure.cpp
  Calibration/Probes.cpp
  Calibration/Team.cpp
  File/AcceleratorChecks.cpp
  File/AcceleratorFields.cpp
  File/Checks.cpp
  File/DesignSpace.cpp
  File/FieldKinds.cpp
  File/Fields.cpp
  File/InstructionChecks.cpp
  File/Reader.cpp
  File/RecordReader.cpp
  File/Writer.cpp
  Host.cpp
  Machine.cpp
  MaestroText.cpp
  OpenCL.cpp
  Processor.cpp
  TensorInstruction.cpp
  LINK MDHCRuntime)
target_include_directories(MDHCMachine PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
