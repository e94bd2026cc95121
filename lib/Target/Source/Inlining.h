//===- Inlining.h - Which values need no variable ---------------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SOURCE_INLINING_H
#define MDHC_LIB_TARGET_SOURCE_INLINING_H

#include "Support.h"
#include "mlir/IR/Operation.h"

namespace mdhc::source {

/// Whether each lane of its one result is an expression of C.
bool isExpression(mlir::Operation *op);

/// Whether it moves a vector that is known to be aligned, in a kernel.
bool isAlignedAccess(mlir::Operation *op);

/// Whether it is an access or arithmetic that C's vector types can do at once.
bool isWholeVectorOp(mlir::Operation *op);

/// The ops in `function` that can be written where their results are used.
llvm::DenseSet<mlir::Operation *> findInlined(mlir::Operation *function,
                                              Language language);

} // namespace mdhc::source

#endif // MDHC_LIB_TARGET_SOURCE_INLINING_H
