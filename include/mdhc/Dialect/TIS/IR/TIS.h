//===- TIS.h - The tensor instruction set -----------------------*- C++ -*-===//

#ifndef MDHC_DIALECT_TIS_IR_TIS_H
#define MDHC_DIALECT_TIS_IR_TIS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "mdhc/Dialect/TIS/IR/TISDialect.h.inc"
#include "mdhc/Dialect/TIS/IR/TISEnums.h.inc"

#define GET_OP_CLASSES
#include "mdhc/Dialect/TIS/IR/TISOps.h.inc"

namespace mdhc::tis {

/// The scratchpad that `memref` lies in; empty for main memory.
llvm::StringRef getScratchpadName(mlir::Value memref);

int64_t getElementBytes(mlir::Value memref);

} // namespace mdhc::tis

#endif // MDHC_DIALECT_TIS_IR_TIS_H
