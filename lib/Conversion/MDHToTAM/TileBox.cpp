//===- TileBox.cpp - A tile as the box of one op --------------------------===//

#include "TileBox.h"

#include "mdhc/Dialect/TAM/IR/TAM.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;

void decompose::stretch(LaneBuilder &lanes, const Halo &halo,
                        MutableArrayRef<LaneIndex> sizes) {
  LaneIndex span = 1;
  for (auto [size, factor] : llvm::zip_equal(sizes, halo.factors))
    if (factor != 0)
      span = lanes.add(span,
                       lanes.mul(lanes.sub(std::exchange(size, 1), 1), factor));
  sizes[halo.pivot] = span;
}

TileBox::TileBox(Cursor &cursor, ArrayRef<LaneIndex> tile,
                 ArrayRef<unsigned> dims)
    : cursor(cursor), dims(dims),
      inTile(tile.size(), cursor.lanes.builder.getAffineConstantExpr(0)) {
  for (unsigned dim : dims) {
    if (tile[dim].getConstant() == 1)
      continue;
    inTile[dim] = cursor.lanes.builder.getAffineDimExpr(sizes.size());
    sizes.push_back(cursor.lanes.materialize(tile[dim]));
  }
}

int64_t TileBox::find(unsigned dim) const {
  auto position = dyn_cast<AffineDimExpr>(inTile[dim]);
  return position ? static_cast<int64_t>(position.getPosition()) : -1;
}

SmallVector<AffineExpr> TileBox::translate(const FlatView &view,
                                           ArrayRef<AffineExpr> exprs) {
  MLIRContext *context = cursor.lanes.builder.getContext();
  SmallVector<AffineExpr> point = inTile, symbols;
  SmallVector<LaneIndex> start = cursor.getPoint(view.origin);
  for (unsigned dim : dims)
    point[dim] = point[dim] + shared.refer(start[dim], context);
  for (const LaneIndex &symbol : view.symbols)
    symbols.push_back(shared.refer(symbol, context));
  return llvm::map_to_vector(exprs, [&](AffineExpr expr) {
    return expr.replaceDimsAndSymbols(point, symbols);
  });
}

ArrayAttr TileBox::getMaps(ArrayRef<FlatView> views) {
  auto addresses = llvm::map_to_vector(views, [&](const FlatView &view) {
    return translate(view, view.address)[0];
  });
  return cursor.lanes.builder.getAffineMapArrayAttr(llvm::map_to_vector(
      addresses, [&](AffineExpr address) { return toMap(address); }));
}

SmallVector<Value> TileBox::getSymbols() {
  return llvm::map_to_vector(shared.symbols, [&](const LaneIndex &symbol) {
    return cursor.lanes.materialize(symbol);
  });
}

void TileBox::emitCopy(const FlatView &source, const FlatView &target,
                       StringRef memory, int64_t numUnits, bool isAsync) {
  auto from = llvm::to_vector(source.guards);
  from.push_back(source.address);
  from = translate(source, from);
  AffineExpr to = translate(target, target.address)[0];

  AffineMap sourceMap = toMap(from.pop_back_val());
  IntegerSetAttr guard;
  if (!from.empty())
    guard = IntegerSetAttr::get(
        IntegerSet::get(sizes.size(), shared.symbols.size(), from,
                        SmallVector<bool>(from.size(), false)));
  tam::CopyOp::create(cursor.lanes.builder, cursor.lanes.loc, source.buffer,
                      target.buffer, sizes, getSymbols(), sourceMap, toMap(to),
                      guard, guard ? source.padding : TypedAttr(), memory,
                      numUnits, isAsync);
}
