//===- Boxes.h - An op on a part of its points ------------------*- C++ -*-===//

#ifndef MDHC_LIB_TRANSFORMS_SHARDING_BOXES_H
#define MDHC_LIB_TRANSFORMS_SHARDING_BOXES_H

#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Transforms/Sharding/Sharding.h"
#include "mlir/IR/IRMapping.h"

namespace mdhc::sharding {

Box getWholeBox(mlir::Value value);
/// Empty if an extent is 0, or is known only at run time.
Box getAllPoints(mdh::HomOp op);
llvm::SmallVector<int64_t> getShape(const Box &box);
double countPoints(const Box &box);
/// The smallest box around both.
Box unite(const Box &left, const Box &right);

/// The part `wanted` of a tensor, from `value`, which holds its part `held`.
mlir::Value buildSlice(mlir::OpBuilder &builder, mlir::Value value,
                       const Box &held, const Box &wanted);

/// Where a dimension lies in all outputs of an op.
struct Placement {
  /// One for each output, which is indexed there by the dimension and `offset`.
  llvm::SmallVector<unsigned> axes;
  int64_t offset = 0;
};
/// Nothing unless a range of `dim` computes a slab of the results by itself.
std::optional<Placement> findPlacement(mdh::HomOp op, unsigned dim);

/// The op's spec for `points` alone, which it counts from their start.
mdh::HomSpec restrictSpec(mdh::HomOp op, const Box &points);
/// Creates the op of such a spec, with the body and the combiners of `op`.
mdh::HomOp buildRestricted(mlir::OpBuilder &builder, mdh::HomOp op,
                           const Box &points, mdh::HomSpec spec,
                           mlir::TypeRange types, bool keepsFinish,
                           mlir::IRMapping &mapping);

/// Creates an op with empty regions, but for those combiners of `owner` that
/// `spec` uses.
mdh::HomOp buildWithCombiners(mlir::OpBuilder &builder, mdh::HomOp owner,
                              mdh::HomSpec spec, mlir::TypeRange types,
                              mlir::IRMapping &mapping);

mdh::ViewAttr withMap(mdh::ViewAttr view, mlir::AffineMap map);

} // namespace mdhc::sharding

#endif // MDHC_LIB_TRANSFORMS_SHARDING_BOXES_H
