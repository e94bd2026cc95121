//===- IntegerOps.h - What an accelerator's lanes can do --------*- C++ -*-===//

#ifndef MDHC_DIALECT_UTILS_INTEGEROPS_H
#define MDHC_DIALECT_UTILS_INTEGEROPS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mdhc {

/// Whether `op` computes on scalar integers, and cannot fail.
inline bool isPlainIntegerOp(mlir::Operation *op) {
  using namespace mlir::arith;
  auto isInteger = [](mlir::Type type) {
    return type.isIndex() ||
           (type.isSignlessInteger() && type.getIntOrFloatBitWidth() > 0 &&
            type.getIntOrFloatBitWidth() <= 64);
  };
  return llvm::isa<ConstantOp, AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp,
                   ShLIOp, ShRSIOp, ShRUIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp,
                   CmpIOp, SelectOp, ExtSIOp, ExtUIOp, TruncIOp, IndexCastOp,
                   IndexCastUIOp>(op) &&
         llvm::all_of(op->getOperandTypes(), isInteger) &&
         llvm::all_of(op->getResultTypes(), isInteger);
}

} // namespace mdhc

#endif // MDHC_DIALECT_UTILS_INTEGEROPS_H
