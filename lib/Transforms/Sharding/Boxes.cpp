//===- Boxes.cpp - An op on a part of its points --------------------------===//

#include "Boxes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::sharding;

static Box spanAll(ArrayRef<int64_t> extents) {
  if (llvm::any_of(extents, [](int64_t extent) { return extent <= 0; }))
    return {};
  return llvm::map_to_vector<4>(
      extents, [](int64_t size) { return sharding::Range{0, size}; });
}

Box sharding::getWholeBox(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? spanAll(type.getShape()) : Box();
}

Box sharding::getAllPoints(mdh::HomOp op) {
  return spanAll(llvm::map_to_vector(op.getDims().getAsRange<mdh::DimAttr>(),
                                     std::mem_fn(&mdh::DimAttr::getExtent)));
}

SmallVector<int64_t> sharding::getShape(const Box &box) {
  return llvm::map_to_vector(box, std::mem_fn(&Range::size));
}

double sharding::countPoints(const Box &box) {
  return llvm::product_of(getShape(box), 1.0);
}

Box sharding::unite(const Box &left, const Box &right) {
  Box both;
  for (auto [one, other] : llvm::zip_equal(left, right))
    both.push_back(
        {std::min(one.begin, other.begin), std::max(one.end, other.end)});
  return both;
}

Value sharding::buildSlice(OpBuilder &builder, Value value, const Box &held,
                           const Box &wanted) {
  if (held == wanted)
    return value;
  SmallVector<OpFoldResult> offsets, sizes;
  for (auto [outer, inner] : llvm::zip_equal(held, wanted)) {
    offsets.push_back(builder.getIndexAttr(inner.begin - outer.begin));
    sizes.push_back(builder.getIndexAttr(inner.size()));
  }
  SmallVector<OpFoldResult> strides(held.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, value.getLoc(), value, offsets,
                                        sizes, strides);
}

std::optional<Placement> sharding::findPlacement(mdh::HomOp op, unsigned dim) {
  if (op.getDim(dim).getKind() != mdh::DimKind::Concat)
    return std::nullopt;
  Placement placement;
  std::optional<std::pair<int64_t, int64_t>> first;
  for (auto [map, result] :
       llvm::zip_equal(op.getOutputMaps().getAsValueRange<AffineMapAttr>(),
                       op.getResults())) {
    auto usesDim = [&](AffineExpr index) { return index.isFunctionOfDim(dim); };
    Box whole = getWholeBox(result);
    if (whole.empty() || llvm::count_if(map.getResults(), usesDim) != 1)
      return std::nullopt;
    unsigned axis =
        llvm::find_if(map.getResults(), usesDim) - map.getResults().begin();
    auto offset = dyn_cast<AffineConstantExpr>(simplifyAffineExpr(
        map.getResult(axis) - getAffineDimExpr(dim, op.getContext()),
        map.getNumDims(), map.getNumSymbols()));
    if (!offset)
      return std::nullopt;
    std::pair own(offset.getValue(), whole[axis].end);
    if (first.value_or(own) != own)
      return std::nullopt;
    first = own;
    placement.axes.push_back(axis);
    placement.offset = offset.getValue();
  }
  return placement;
}

mdh::ViewAttr sharding::withMap(mdh::ViewAttr view, AffineMap map) {
  return mdh::ViewAttr::get(view.getContext(), map, view.getBounds(),
                            view.getPadding(), view.getName());
}

mdh::HomSpec sharding::restrictSpec(mdh::HomOp op, const Box &points) {
  MLIRContext *context = op.getContext();
  mdh::HomSpec spec = op.getSpec();
  SmallVector<AffineExpr> shifted;
  for (auto [position, dim, range] : llvm::enumerate(spec.dims, points)) {
    dim = mdh::DimAttr::get(context, dim.getName(), range.size(), /*hint=*/0,
                            dim.getKind(), dim.getCombiner());
    shifted.push_back(getAffineDimExpr(position, context) + range.begin);
  }
  auto shift = [&](auto exprs) {
    return exprs.replaceDimsAndSymbols(shifted, {}, exprs.getNumDims(),
                                       exprs.getNumSymbols());
  };
  if (spec.where)
    spec.where = shift(spec.where);
  for (mdh::View &view :
       llvm::concat<mdh::View>(spec.inputs, spec.inits, spec.finishInputs)) {
    IntegerSetAttr bounds = view.attr.getBounds();
    view.attr = mdh::ViewAttr::get(
        context, shift(view.attr.getMap()),
        bounds ? IntegerSetAttr::get(shift(bounds.getValue())) : bounds,
        view.attr.getPadding(), view.attr.getName());
  }
  for (AffineMap &map : spec.outputMaps)
    map = shift(map);
  return spec;
}

mdh::HomOp sharding::buildWithCombiners(OpBuilder &builder, mdh::HomOp owner,
                                        mdh::HomSpec spec, TypeRange types,
                                        IRMapping &mapping) {
  llvm::erase_if(spec.combiners, [&](mdh::CombinerAttr combiner) {
    return combiner.getName() != spec.scatter &&
           llvm::none_of(spec.dims, [&](mdh::DimAttr dim) {
             return dim.getCombiner() == combiner.getName();
           });
  });
  auto op = mdh::HomOp::create(builder, owner.getLoc(), types, spec);
  for (auto [combiner, region] :
       llvm::zip_equal(spec.combiners, op.getCombinerRegions()))
    owner.getCombiner(combiner.getName()).region->cloneInto(&region, mapping);
  return op;
}

mdh::HomOp sharding::buildRestricted(OpBuilder &builder, mdh::HomOp op,
                                     const Box &points, mdh::HomSpec spec,
                                     TypeRange types, bool keepsFinish,
                                     IRMapping &mapping) {
  mdh::HomOp built =
      buildWithCombiners(builder, op, std::move(spec), types, mapping);
  op.getScalarFunction().cloneInto(&built.getScalarFunction(), mapping);
  if (keepsFinish)
    op.getFinish().cloneInto(&built.getFinish(), mapping);

  SmallVector<mdh::IndexOp> positions;
  built.walk([&](mdh::IndexOp index) { positions.push_back(index); });
  OpBuilder::InsertionGuard guard(builder);
  for (mdh::IndexOp index : positions) {
    int64_t begin = points[*op.findDim(index.getDim())].begin;
    if (begin == 0)
      continue;
    builder.setInsertionPointAfter(index);
    Location loc = index.getLoc();
    auto sum = arith::AddIOp::create(
        builder, loc, index,
        arith::ConstantIndexOp::create(builder, loc, begin));
    index.getResult().replaceAllUsesExcept(sum, sum);
  }
  return built;
}
