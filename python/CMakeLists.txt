# Assembles the package in <build>/python, if the chosen Python has nanobind.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind QUIET CONFIG)
endif()
if(NOT nanobind_FOUND AND SKBUILD)
  message(FATAL_ERROR "The package needs Python's headers, which Debian has in "
                      "python3-dev, and nanobind")
elseif(NOT nanobind_FOUND)
  message(STATUS "No Python with nanobind: leaving out the Python package")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/mdhc)
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(mdhc-python NB_SUPPRESS_WARNINGS ${bindings})
set_target_properties(mdhc-python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(mdhc-python PRIVATE MDHCCommands)

# What a wheel holds beside the Python sources.
set(tools mdhc mdh-opt mdh-lsp-server)
add_custom_target(mdhc-wheel DEPENDS mdhc-python ${tools})
install(TARGETS mdhc-python ${tools}
        LIBRARY DESTINATION mdhc COMPONENT wheel EXCLUDE_FROM_ALL
        RUNTIME DESTINATION mdhc/bin COMPONENT wheel EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS mdhc/*)
list(FILTER sources EXCLUDE REGEX "__pycache__$")
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# What an installer would write, so that torch.compile finds the backend here too.
set(metadata ${PROJECT_BINARY_DIR}/python/mdhc-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${metadata}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: mdhc\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
     CONTENT "[torch_dynamo_backends]\nmdhc = mdhc.torch:backend\n")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/python/scripts/mdhc-cluster
     CONTENT "#!/bin/sh\nexec '${Python_EXECUTABLE}' -P -c \
'import mdhc._tool as tool; tool.cluster()' \"$@\"\n")
file(COPY ${PROJECT_BINARY_DIR}/python/scripts/mdhc-cluster
     DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                      GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
