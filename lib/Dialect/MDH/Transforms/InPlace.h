//===- InPlace.h - Reading the array that an op writes ----------*- C++ -*-===//

#ifndef MDHC_LIB_DIALECT_MDH_TRANSFORMS_INPLACE_H
#define MDHC_LIB_DIALECT_MDH_TRANSFORMS_INPLACE_H

#include "mdhc/Dialect/MDH/IR/MDH.h"

namespace mdhc::mdh {

/// Whether the operand `read` may share its buffer with `dest` under every
/// mapping: it reads no element that the op writes, other than where a point
/// reads its own before any part of it is stored.
bool mayShareBuffer(HomOp op, mlir::OpOperand &read, mlir::OpOperand &dest);

} // namespace mdhc::mdh

#endif // MDHC_LIB_DIALECT_MDH_TRANSFORMS_INPLACE_H
