//===- TileAccess.h - Verifying ops on boxes --------------------*- C++ -*-===//

#ifndef MDHC_DIALECT_TAM_IR_TILEACCESS_H
#define MDHC_DIALECT_TAM_IR_TILEACCESS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace mdhc::tam {

/// Checks what TileAccess.td says of `maps`.
llvm::LogicalResult verifyMaps(mlir::Operation *op, mlir::ArrayAttr maps,
                               size_t numSources, size_t numSizes,
                               size_t numSymbols);
llvm::LogicalResult verifyCuts(mlir::Operation *op, size_t numSizes,
                               llvm::ArrayRef<int64_t> roles,
                               llvm::ArrayRef<int64_t> dims,
                               llvm::ArrayRef<int64_t> steps);
/// Checks that `body` makes one integer of an element of each source.
llvm::LogicalResult verifyLaneFunction(mlir::Operation *op, mlir::Block &body,
                                       mlir::ValueRange sources);

template <typename OpTy>
llvm::LogicalResult verifyTileAccess(OpTy op) {
  return verifyMaps(op, op.getMaps(), op.getSources().size(),
                    op.getSizes().size(), op.getSymbols().size());
}

template <typename OpTy>
llvm::LogicalResult verifyContraction(OpTy op) {
  if (op.getSources().size() != 2)
    return op.emitOpError("needs two sources");
  if (failed(verifyTileAccess(op)))
    return llvm::failure();
  return verifyCuts(op, op.getSizes().size(), op.getRoles(), op.getCutDims(),
                    op.getCutSteps());
}

} // namespace mdhc::tam

#endif // MDHC_DIALECT_TAM_IR_TILEACCESS_H
