add_custom_target(mdhc-docs)

# Makes mdhc-docs regenerate reference/<page>.md.
function(add_reference page)
  cmake_parse_arguments(ARG "" "TITLE" "FLAGS;SOURCES" ${ARGN})
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/include/mdhc/
       REGEX "^[^/]")
  set(includes ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
  add_custom_target(mdhc-docs-${page}
    COMMAND ${CMAKE_COMMAND} -DTABLEGEN=$<TARGET_FILE:mlir-tblgen>
            "-DINCLUDES=${includes}" "-DSOURCES=${ARG_SOURCES}"
            "-DFLAGS=${ARG_FLAGS}" "-DTITLE=${ARG_TITLE}"
            -DOUTPUT=${CMAKE_CURRENT_SOURCE_DIR}/reference/${page}.md
            -P ${PROJECT_SOURCE_DIR}/cmake/GenerateReference.cmake
    COMMENT "Generating docs/reference/${page}.md"
    VERBATIM)
  add_dependencies(mdhc-docs mdhc-docs-${page})
endfunction()

add_reference(mdh FLAGS -gen-dialect-doc -dialect=mdh
              SOURCES Dialect/MDH/IR/MDHOps.td)
add_reference(mapping FLAGS -gen-dialect-doc -dialect=mapping
              SOURCES Dialect/Mapping/IR/MappingAttrs.td)
add_reference(tam FLAGS -gen-dialect-doc -dialect=tam
              SOURCES Dialect/TAM/IR/TAMOps.td)
add_reference(tis FLAGS -gen-dialect-doc -dialect=tis
              SOURCES Dialect/TIS/IR/TISOps.td)
add_reference(transform TITLE "Transform operations" FLAGS -gen-op-doc
              SOURCES Dialect/Mapping/TransformOps/MappingTransformOps.td)

get_property(passes GLOBAL PROPERTY MDHC_PASS_DEFINITIONS)
add_reference(passes TITLE "Passes" FLAGS -gen-pass-doc SOURCES ${passes})
