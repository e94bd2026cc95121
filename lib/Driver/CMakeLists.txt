get_property(libraries GLOBAL PROPERTY MDHC_LIBRARIES)

mdhc_add_library(MDHCRegistration
  ForeignDialects.cpp
  Pipelines.cpp
  Registration.cpp
  LINK ${libraries})

mdhc_add_library(MDHCCompiler
  BuildIdentity.cpp
  CInterface.cpp
  CodeCache.cpp
  CodeGenerator.cpp
  CodeRecord.cpp
  Compiler.cpp
  DeviceExecutable.cpp
  Devices.cpp
  Executable.cpp
  Linker.cpp
  Lowering.cpp
  ModuleParts.cpp
  Preparation.cpp
  Resources.cpp
  RuntimeArchive.cpp
  SharedLibrary.cpp
  SimulatedExecutable.cpp
  StagedExecutable.cpp
  Teams.cpp
  Workspace.cpp
  LINK MDHCRegistration ${CMAKE_DL_LIBS})
# The cache of code tells builds apart by this.
target_link_options(MDHCCompiler INTERFACE LINKER:--build-id=sha1)

set(archive ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/libMDHCRuntime.a)
set_source_files_properties(RuntimeArchive.cpp PROPERTIES
  COMPILE_DEFINITIONS MDHC_RUNTIME_ARCHIVE="${archive}"
  OBJECT_DEPENDS ${archive}
  SKIP_PRECOMPILE_HEADERS ON)

find_library(MDHC_LIBOMP NAMES omp libomp.so.5 PATHS ${LLVM_LIBRARY_DIR} REQUIRED
             DOC "LLVM's OpenMP runtime, which compiled programs use")
get_filename_component(libomp_folder ${MDHC_LIBOMP} DIRECTORY)
set(system_folders /usr/lib /usr/lib64 /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
list(FIND system_folders ${libomp_folder} position)
target_compile_definitions(MDHCCompiler PRIVATE
  MDHC_LIBOMP="${MDHC_LIBOMP}"
  MDHC_LIBOMP_IS_ON_DEFAULT_PATH=$<NOT:$<EQUAL:${position},-1>>)

# What the mdhc tool and the Python package add to the compiler.
mdhc_add_library(MDHCCommands
  Array.cpp
  Check.cpp
  Commands.cpp
  Explain/CSV.cpp
  Explain/Command.cpp
  Explain/Explanation.cpp
  Explain/Format.cpp
  Explain/HTML.cpp
  Explain/JSON.cpp
  Explain/Nest.cpp
  Explain/Plot.cpp
  Explain/Roofline.cpp
  Explain/RunnersUp.cpp
  Explain/Text.cpp
  Explain/Wording.cpp
  Explore/Command.cpp
  Explore/Front.cpp
  Files.cpp
  Limits.cpp
  Npy.cpp
  Original.cpp
  Portable.cpp
  Program.cpp
  Sampling.cpp
  Simulation.cpp
  SourceOutput.cpp
  Targets.cpp
  Tune/Command.cpp
  Tune/Kernel.cpp
  Tune/Outline.cpp
  Tune/Preconditions.cpp
  Tune/ProcessTestbed.cpp
  Tune/RemoteSearch.cpp
  Tune/Reporter.cpp
  Tune/Services.cpp
  Tune/Tasks.cpp
  Tune/Worker.cpp
  LINK MDHCCImport MDHCCompiler)
