//===- Views.cpp - Reading and staging operands ---------------------------===//

#include "Views.h"

#include "TileBox.h"
#include "mdhc/Dialect/MDH/IR/IndexMaps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;

FlatArray::FlatArray(tam::IndexBuilder &indices, Value memref)
    : buffer(memref), numElements(1) {
  OpBuilder &builder = indices.builder;
  auto type = cast<MemRefType>(memref.getType());
  for (int64_t dim = 0; dim < type.getRank(); ++dim)
    sizes.push_back(type.isDynamicDim(dim)
                        ? LaneIndex(builder.createOrFold<memref::DimOp>(
                              indices.loc, memref, dim))
                        : LaneIndex(type.getDimSize(dim)));
  strides.resize(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = numElements;
    numElements = indices.mul(numElements, sizes[dim]);
  }
  if (type.getRank() == 1)
    return;

  std::optional<int64_t> known = numElements.getConstant();
  OpFoldResult size = known ? OpFoldResult(builder.getIndexAttr(*known))
                            : OpFoldResult(indices.materialize(numElements));
  buffer = memref::ReinterpretCastOp::create(
      builder, indices.loc,
      MemRefType::get(known.value_or(ShapedType::kDynamic),
                      type.getElementType()),
      memref, builder.getIndexAttr(0), ArrayRef(size),
      ArrayRef<OpFoldResult>(builder.getIndexAttr(1)));
}

AffineExpr FlatView::refer(const LaneIndex &value, MLIRContext *context) {
  if (std::optional<int64_t> known = value.getConstant())
    return getAffineConstantExpr(*known, context);
  symbols.push_back(value);
  return getAffineSymbolExpr(symbols.size() - 1, context);
}

FlatView::FlatView(Cursor &cursor, const mdh::View &view, ValueRange opSymbols)
    : buffer(view.source), padding(view.attr.getPadding()),
      symbols(opSymbols.begin(), opSymbols.end()) {
  MLIRContext *context = view.attr.getContext();
  const LoopNest &nest = cursor.nest;
  auto addGuard = [&](AffineExpr guard) {
    std::optional<mdh::IndexRange> range =
        mdh::boundOverBox(guard, nest.extents);
    if (!range || range->min < 0)
      guards.push_back(guard);
  };
  auto addDims = [&](AffineExpr expr, bool isIndex) {
    for (unsigned dim : getUsedDims(expr)) {
      // Neighbouring threads follow the shortest stride that a dimension has.
      if (nest.isOnDevice() && isIndex)
        dimOrder.remove(dim);
      dimOrder.insert(dim);
    }
  };

  if (isa<MemRefType>(buffer.getType())) {
    FlatArray array(cursor.lanes, view.source);
    buffer = array.buffer;
    address = getAffineConstantExpr(0, context);
    AffineMap map = view.attr.getMap();
    for (auto [original, size, stride] :
         llvm::zip_equal(map.getResults(), array.sizes, array.strides)) {
      AffineExpr index = nest.applyMerges(original);
      address = address + index * refer(stride, context);
      addDims(index, /*isIndex=*/true);
      if (!padding)
        continue;
      addGuard(index);
      addGuard(refer(size, context) - 1 - index);
    }
    // Dimensions that were merged and lie side by side become one again.
    if (!nest.merged.empty() && address.isPureAffine())
      address = simplifyAffineExpr(address, map.getNumDims(), symbols.size());
  }

  IntegerSetAttr bounds = view.attr.getBounds();
  if (!bounds)
    return;
  IntegerSet set = bounds.getValue();
  for (auto [original, isEquality] :
       llvm::zip_equal(set.getConstraints(), set.getEqFlags())) {
    AffineExpr constraint = nest.applyMerges(original);
    addDims(constraint, /*isIndex=*/false);
    addGuard(constraint);
    if (isEquality)
      addGuard(-constraint);
  }
}

LaneIndex FlatView::locate(Cursor &cursor, ValueRange extraDims) const {
  SmallVector<LaneIndex> point = cursor.getPoint(origin);
  point.append(extraDims.begin(), extraDims.end());
  return cursor.lanes.evaluate(address, point, symbols);
}

Value FlatView::read(LaneBuilder &lanes, ArrayRef<LaneIndex> point,
                     Value laneMask) const {
  Value inside;
  for (AffineExpr guard : guards)
    inside = lanes.both(
        inside, lanes.isNonNegative(lanes.evaluate(guard, point, symbols)));
  Value fallback = inside ? lanes.constant(padding) : Value();
  if (!address)
    return lanes.select(inside, buffer, fallback);

  LaneIndex index = lanes.evaluate(address, point, symbols);
  for (Value other : prefetched) {
    // A vector may be longer than a line.
    int64_t lineLanes = std::max<int64_t>(
        kAlignmentBytes * 8 /
            DataLayout().getTypeSizeInBits(getElementTypeOrSelf(other)),
        1);
    for (int64_t lane = 0; index.isContiguous() && lane < lanes.numLanes;
         lane += lineLanes)
      lanes.prefetch(other, lanes.add(index, prefetchDistance + lane),
                     /*locality=*/2);
  }
  // Lane 0 is never idle, so an address that all lanes share is a valid one.
  if (!index.isUniform() || tam::isVector(inside))
    inside = lanes.both(inside, laneMask);
  return lanes.load(buffer, index, inside, fallback);
}

const OperandStage *decompose::findLastStage(const LoopNest &nest,
                                             unsigned input) {
  for (const OperandStage &stage : llvm::reverse(nest.stages))
    if (stage.input == input)
      return &stage;
  return nullptr;
}

/// The largest value of a layout's index, given each dimension's.
static LaneIndex getLargest(LaneBuilder &lanes, AffineExpr index,
                            ArrayRef<LaneIndex> dims) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return lanes.evaluate(index, dims, {});
  LaneIndex left = getLargest(lanes, binary.getLHS(), dims);
  LaneIndex right = getLargest(lanes, binary.getRHS(), dims);
  if (index.getKind() == AffineExprKind::Mod)
    return lanes.min(left, lanes.sub(right, 1));
  MLIRContext *context = index.getContext();
  return lanes.evaluate(getAffineBinaryOpExpr(index.getKind(),
                                              getAffineDimExpr(0, context),
                                              getAffineSymbolExpr(0, context)),
                        left, right);
}

LaneIndex StagedTile::layOut(Cursor &cursor) {
  LaneBuilder &lanes = cursor.lanes;
  MLIRContext *context = lanes.builder.getContext();
  uint64_t boundedPoints = 1;
  for (unsigned dim : getUsedDims(stage.layout))
    if (ShapedType::isStatic(stage.tile[dim]))
      boundedPoints =
          llvm::SaturatingMultiply<uint64_t>(boundedPoints, stage.tile[dim]);
  SmallVector<LaneIndex> lastPoint;
  for (unsigned dim = 0; dim < stage.tile.size(); ++dim) {
    LaneIndex size = cursor.getMaxSize(dim, stage.position);
    if (boundedPoints > kMaxElementsSizedByTile)
      size = lanes.min(size, cursor.getExtent(dim));
    lastPoint.push_back(lanes.sub(size, lanes.min(size, 1)));
  }
  layout.origin = stage.position;
  layout.address = getAffineConstantExpr(0, context);
  LaneIndex stride = 1;
  for (AffineExpr index : llvm::reverse(stage.layout)) {
    layout.address = index * layout.refer(stride, context) + layout.address;
    stride =
        lanes.mul(stride, lanes.add(getLargest(lanes, index, lastPoint), 1));
  }
  return stride;
}

StagedTile::StagedTile(Cursor &cursor, const OperandStage &stage,
                       Type elementType)
    : stage(stage), numElements(layOut(cursor)),
      scratch(cursor, stage.position, stage.home, elementType,
              cursor.lanes.mul(numElements, stage.depth)) {}

FlatView StagedTile::getView(Cursor &cursor, const FlatView &source,
                             const LaneIndex &iteration) {
  // A scalar is already as near as it can be.
  if (!source.address)
    return source;
  LaneBuilder &lanes = cursor.lanes;
  Buffer buffer = scratch.get(cursor);
  LaneIndex start = lanes.add(
      buffer.start,
      lanes.mul(lanes.countLeftOver(iteration, stage.depth), numElements));
  FlatView view = layout;
  view.buffer = buffer.memref;
  view.dimOrder = source.dimOrder;
  view.address = view.address + view.refer(start, lanes.builder.getContext());
  return view;
}

/// Whether the view depends on the dimensions of `window` only through their
/// sum, in which `pivot` has factor 1.
static bool dependsOnlyOnSum(const FlatView &view, AffineExpr window,
                             unsigned pivot, unsigned rank) {
  AffineExpr pivotExpr = getAffineDimExpr(pivot, window.getContext());
  BitSet others = getUsedDims(window) - getUsedDims(pivotExpr);
  auto cancels = [&](AffineExpr expr) {
    // The stretched pivot also visits gaps, which only a linear view keeps in
    // bounds.
    bool divides = false;
    expr.walk([&](AffineExpr part) {
      divides |= isa<AffineBinaryOpExpr>(part) &&
                 part.getKind() != AffineExprKind::Add &&
                 part.getKind() != AffineExprKind::Mul;
    });
    AffineExpr shifted = expr.replace(pivotExpr, pivotExpr * 2 - window);
    return !divides && (getUsedDims(simplifyAffineExpr(shifted, rank,
                                                       view.symbols.size())) &
                        others)
                           .empty();
  };
  return cancels(view.address) && llvm::all_of(view.guards, cancels);
}

/// Visits each element of a halo such as `y + r` once, by letting one of its
/// dimensions span it and holding the others at 0.
static void stretchHalos(LaneBuilder &lanes, const FlatView &source,
                         ArrayRef<AffineExpr> layout,
                         MutableArrayRef<LaneIndex> sizes) {
  for (auto [position, window] : llvm::enumerate(layout)) {
    BitSet dims = getUsedDims(window);
    BitSet elsewhere = getUsedDims(layout.take_front(position)) |
                       getUsedDims(layout.drop_front(position + 1));
    auto factors = getLinearFactors(window, sizes.size());
    if (dims.size() < 2 || !factors || !(dims & elsewhere).empty())
      continue;
    unsigned pivot = llvm::find(*factors, 1) - factors->begin();
    if (pivot == sizes.size() ||
        !dependsOnlyOnSum(source, window, pivot, sizes.size()))
      continue;
    stretch(lanes, {pivot, *factors}, sizes);
  }
}

void StagedTile::emitCopy(Cursor &cursor, const FlatView &source,
                          const FlatView &target) {
  SmallVector<LaneIndex> tile = cursor.getSizes();
  stretchHalos(cursor.lanes, source, stage.layout, tile);
  TileBox(cursor, tile, source.dimOrder.getArrayRef())
      .emitCopy(source, target, stage.memory->name, stage.numUnits,
                /*isAsync=*/stage.depth > 1);
}

void StagedTile::fill(Cursor &cursor, const FlatView &source,
                      const LaneIndex &iteration) {
  if (source.address)
    cursor.lanes.ifThen(cursor.isTileNonEmpty(), [&] {
      emitCopy(cursor, source, getView(cursor, source, iteration));
    });
}
