# Parsing MLIR's headers is most of the time that a file takes to compile or to
# lint, so all targets can share one precompiled copy. It hides a missing
# #include, and is therefore off by default.
option(MDHC_PRECOMPILE_HEADERS "Share one precompiled header of MLIR" OFF)
if(NOT MDHC_PRECOMPILE_HEADERS)
  return()
endif()

set(headers
  llvm/ADT/TypeSwitch.h
  mlir/Dialect/Affine/IR/AffineOps.h
  mlir/Dialect/Arith/IR/Arith.h
  mlir/Dialect/Func/IR/FuncOps.h
  mlir/Dialect/LLVMIR/LLVMDialect.h
  mlir/Dialect/Linalg/IR/Linalg.h
  mlir/Dialect/Math/IR/Math.h
  mlir/Dialect/MemRef/IR/MemRef.h
  mlir/Dialect/SCF/IR/SCF.h
  mlir/Dialect/Tensor/IR/Tensor.h
  mlir/Dialect/Vector/IR/VectorOps.h
  mlir/IR/DialectImplementation.h
  mlir/IR/IRMapping.h
  mlir/IR/IntegerSet.h
  mlir/IR/Matchers.h
  mlir/Pass/Pass.h
  mlir/Pass/PassManager.h
  mlir/Transforms/DialectConversion.h
  mlir/Transforms/GreedyPatternRewriteDriver.h)
list(TRANSFORM headers REPLACE ".+" "<\\0>")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch.cpp CONTENT "")
add_library(mdhc-pch OBJECT ${PROJECT_BINARY_DIR}/pch.cpp)
target_precompile_headers(mdhc-pch PRIVATE ${headers})
# Lets ccache recognise the header after it has been rebuilt.
target_compile_options(mdhc-pch PRIVATE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# Those of our libraries whose sources include MLIR, and the unit tests.
get_property(targets GLOBAL PROPERTY MDHC_LIBRARIES)
list(REMOVE_ITEM targets MDHCAnalysis MDHCMachine MDHCRuntime MDHCSearch)
list(APPEND targets MDHCCImport)
if(TARGET mdhc-unit-tests)
  list(APPEND targets mdhc-unit-tests)
  # An executable's -fPIE would not match the header.
  target_compile_options(mdhc-unit-tests PRIVATE -fPIC)
endif()
foreach(target IN LISTS targets)
  target_precompile_headers(${target} REUSE_FROM mdhc-pch)
endforeach()
