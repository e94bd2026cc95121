mdhc_add_library(MDHCRaising
  Box.cpp
  Dependences.cpp
  Emit.cpp
  EmitOps.cpp
  Expansion.cpp
  Forms.cpp
  Nest.cpp
  Pivots.cpp
  Plan.cpp
  Scalars.cpp
  Spelling.cpp
  Updates.cpp
  Values.cpp
  LINK MDHCMDHDialect MDHCDialectUtils)

# Not among the libraries that every tool links, since it loads Clang.
add_library(MDHCCImport STATIC Import.cpp)
add_dependencies(MDHCCImport mdhc-headers)
target_link_libraries(MDHCCImport PUBLIC MDHCRaising)

option(MDHC_WITH_CLANG "Read C, if Clang's library is installed" ON)
find_library(MDHC_CLANG_LIBRARY clang-cpp PATHS ${LLVM_LIBRARY_DIR} NO_DEFAULT_PATH)
find_path(MDHC_CLANG_HEADERS clang/AST/Expr.h PATHS ${LLVM_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT (MDHC_WITH_CLANG AND MDHC_CLANG_LIBRARY AND MDHC_CLANG_HEADERS))
  message(STATUS "Building without Clang: mdhc will not read C")
  target_sources(MDHCCImport PRIVATE WithoutClang.cpp)
  return()
endif()

target_sources(MDHCCImport PRIVATE
  Blocks.cpp
  Expressions.cpp
  Functions.cpp
  Induction.cpp
  Loops.cpp
  Parser.cpp
  Places.cpp
  Statements.cpp)
target_link_libraries(MDHCCImport PUBLIC ${MDHC_CLANG_LIBRARY})
target_compile_definitions(MDHCCImport PRIVATE
  MDHC_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang"
  MDHC_CLANG_RESOURCES="${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}")
