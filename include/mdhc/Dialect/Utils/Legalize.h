//===- Legalize.h - Rewrites that back ends share ---------------*- C++ -*-===//

#ifndef MDHC_DIALECT_UTILS_LEGALIZE_H
#define MDHC_DIALECT_UTILS_LEGALIZE_H

#include "mlir/IR/Operation.h"

namespace mdhc {

/// `element`, or a vector or buffer of it if `type` is one.
mlir::Type withElement(mlir::Type type, mlir::Type element);

/// Whether `type` is f16 or bf16, or a vector or buffer of either.
bool isHalf(mlir::Type type);

/// Erases `op`, whose users take `values` instead.
void replace(mlir::Operation *op, mlir::ValueRange values);

/// Expands the masks, broadcasts, casts, slices and transfers in `root` into
/// simpler vector ops. Masks are right for bounds past 2^31.
void lowerVectorOps(mlir::Operation *root);

/// Expands the math ops that back ends lack, and leaves f16 and bf16 only moved
/// about and converted to and from f32. A conversion from f64 rounds once.
void legalizeFloats(mlir::Operation *root);

/// Replaces an `arith.minimumf` or `arith.maximumf` by comparisons and bitwise
/// ops. NaNs still win and -0.0 is still below 0.0.
void expandMinMax(mlir::Operation *op);

/// Replaces conversions between bf16 and f32 by integer arithmetic.
void expandBFloat16Conversions(mlir::Operation *root);

/// Replaces `math.ipowi` and `math.fpowi` by loops, for code that cannot call.
void expandIntegerPowers(mlir::Operation *root);

/// Replaces each `memref.copy` of a buffer with a layout by loops.
void expandStridedCopies(mlir::Operation *root);

/// Accesses each buffer of i1 through an unrealized cast to a buffer of i8, so
/// that vectors too take a byte for each element.
void accessBooleansAsBytes(mlir::Operation *root);

/// Reports an op in `root` that is in none of `dialects`, as one that cannot be
/// compiled for `backEnd`.
llvm::LogicalResult verifyLowered(mlir::Operation *root,
                                  llvm::ArrayRef<llvm::StringRef> dialects,
                                  llvm::StringRef backEnd);

} // namespace mdhc

#endif // MDHC_DIALECT_UTILS_LEGALIZE_H
