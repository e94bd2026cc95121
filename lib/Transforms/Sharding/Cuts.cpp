//===- Cuts.cpp - An op as pieces, and what joins them --------------------===//

#include "Cuts.h"

#include "Boxes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::sharding;

static bool widens(const mdh::Combiner &combiner, TypeRange types) {
  return llvm::any_of(types, [&](Type type) {
    Type element = getElementTypeOrSelf(type);
    return combiner.getAccumulatorType(element) != element;
  });
}

static llvm::Error checkReduction(mdh::HomOp op, unsigned dim) {
  mdh::Combiner combiner = op.getCombiner(op.getDim(dim).getCombiner());
  if (!combiner.associative)
    return llvm::createStringError("its combiner is not associative");
  for (unsigned position : llvm::seq(op.getRank())) {
    mdh::DimAttr other = op.getDim(position);
    if (!other.getCombiner() || position == dim)
      continue;
    bool isAlike = other.getCombiner() == combiner.name;
    if (position < dim && (!isAlike || !combiner.commutative ||
                           other.getKind() == mdh::DimKind::Scan))
      return llvm::createStringError("it must be complete before '" +
                                     other.getName().getValue() + "' combines");
    if (!isAlike && widens(combiner, op.getStateTypes()))
      return llvm::createStringError("its partial results would be rounded");
  }
  return llvm::Error::success();
}

llvm::Expected<CutKind> sharding::classifyCut(mdh::HomOp op, unsigned dim) {
  if (getAllPoints(op).empty() || op.hasBufferSemantics())
    return llvm::createStringError(
        "the op has no points, a run-time extent, or buffers");
  if (findPlacement(op, dim))
    return CutKind::Concat;
  if (op.getDim(dim).getKind() == mdh::DimKind::Scan)
    return llvm::createStringError("each part of a scan needs the one before");
  if (op.getDim(dim).getKind() == mdh::DimKind::Reduce) {
    if (llvm::Error error = checkReduction(op, dim))
      return error;
    return CutKind::Reduce;
  }
  if (!op.getScatterAttr())
    return llvm::createStringError("it has no axis of the results to itself");
  mdh::Combiner combiner = op.getCombiner(op.getScatterAttr());
  auto boxes = llvm::map_to_vector(op.getResults(), getWholeBox);
  if (!combiner.associative || !combiner.commutative ||
      widens(combiner, op.getResultTypes()) || boxes.front().empty() ||
      boxes.front().size() >= mdh::kMaxRank || !llvm::all_equal(boxes))
    return llvm::createStringError("its scatter cannot be done in parts");
  return CutKind::Scatter;
}

//===----------------------------------------------------------------------===//
// Side by side
//===----------------------------------------------------------------------===//

static void cutValue(Value value, ArrayRef<OpOperand *> uses, unsigned axis,
                     ArrayRef<sharding::Range> ranges, int64_t offset,
                     Pieces &pieces) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Box whole = getWholeBox(value);
  SmallVector<Value> slabs;
  for (auto [index, range, own] : llvm::enumerate(ranges, pieces)) {
    // What the op leaves of a destination goes to the first and the last.
    Box box = whole;
    if (index > 0)
      box[axis].begin = range.begin + offset;
    if (index + 1 < ranges.size())
      box[axis].end = range.end + offset;
    own.push_back(buildSlice(builder, value, whole, box));
    slabs.push_back(own.back());
  }
  Value joined = tensor::ConcatOp::create(builder, value.getLoc(), axis, slabs);
  for (OpOperand *use : uses)
    use->set(joined);
}

/// Where the op's results are only returned, the function's other results are
/// cut alike if they have such a dimension.
static Pieces cutConcat(mdh::HomOp op, unsigned dim,
                        ArrayRef<sharding::Range> ranges) {
  SmallVector<std::pair<mdh::HomOp, unsigned>> owners = {{op, dim}};
  Operation *terminator = op->getBlock()->getTerminator();
  auto isOnlyReturned = [&](mdh::HomOp other) {
    return llvm::all_of(other->getUsers(),
                        [&](Operation *user) { return user == terminator; });
  };
  for (Value result : terminator->getOperands()) {
    auto other = result.getDefiningOp<mdh::HomOp>();
    if (!other || !isOnlyReturned(op) ||
        llvm::is_contained(llvm::make_first_range(owners), other))
      continue;
    for (unsigned own : llvm::seq(other.getRank())) {
      if (other.getDim(own).getExtent() == op.getDim(dim).getExtent() &&
          findPlacement(other, own)) {
        owners.emplace_back(other, own);
        break;
      }
    }
  }
  Pieces pieces(ranges.size());
  for (auto [owner, own] : owners) {
    Placement placement = *findPlacement(owner, own);
    for (auto [result, axis] :
         llvm::zip_equal(owner.getResults(), placement.axes)) {
      // A part that read what is joined would need all of it.
      SmallVector<OpOperand *> uses;
      for (OpOperand &use : result.getUses())
        if (owner == op || use.getOwner() == terminator)
          uses.push_back(&use);
      if (!uses.empty())
        cutValue(result, uses, axis, ranges, placement.offset, pieces);
    }
  }
  return pieces;
}

//===----------------------------------------------------------------------===//
// Partial results
//===----------------------------------------------------------------------===//

namespace {
/// Each part's results have a first axis of extent 1, along which they are
/// stacked for the op that merges them.
class PartialsBuilder {
public:
  PartialsBuilder(mdh::HomOp op, unsigned dim, ArrayRef<sharding::Range> ranges)
      : op(op), dim(dim), ranges(ranges), builder(op), loc(op.getLoc()) {}

  Pieces cutReduction();
  Pieces cutScatter();

private:
  Box getPoints(sharding::Range range) {
    Box points = getAllPoints(op);
    points[dim] = range;
    return points;
  }
  mdh::DimAttr makeDim(StringAttr name, int64_t extent, StringAttr combiner) {
    return mdh::DimAttr::get(
        op.getContext(), name, extent, /*hint=*/0,
        combiner ? mdh::DimKind::Reduce : mdh::DimKind::Concat, combiner);
  }
  mdh::HomOp buildMerge(mdh::HomSpec spec, AffineMap toStacks);
  void finishWideSums(mdh::HomOp merge, const mdh::Combiner &combiner);

  mdh::HomOp op;
  const unsigned dim;
  ArrayRef<sharding::Range> ranges;
  OpBuilder builder;
  Location loc;
  Pieces pieces;
};
} // namespace

mdh::HomOp PartialsBuilder::buildMerge(mdh::HomSpec spec, AffineMap toStacks) {
  spec.inputs.clear();
  for (size_t component : llvm::seq(pieces.front().size())) {
    auto partials = llvm::map_to_vector(
        pieces, [&](ArrayRef<Value> own) { return own[component]; });
    spec.inputs.push_back({tensor::ConcatOp::create(builder, loc, 0, partials),
                           mdh::ViewAttr::get(toStacks)});
  }
  // Names go by position, and might now clash.
  for (mdh::View &view : spec.finishInputs)
    view.attr = mdh::ViewAttr::get(op.getContext(), view.attr.getMap(),
                                   view.attr.getBounds(),
                                   view.attr.getPadding(), /*name=*/nullptr);
  IRMapping mapping;
  mdh::HomOp merge =
      buildWithCombiners(builder, op, spec, op.getResultTypes(), mapping);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&merge.getScalarFunction());
  for (const mdh::View &view : spec.inputs)
    body->addArgument(getElementTypeOrSelf(view.source), loc);
  mdh::YieldOp::create(builder, loc, body->getArguments());
  op->replaceAllUsesWith(merge);
  return merge;
}

/// `init` has the narrow type, so it is read last in `finish`, and joins there.
void PartialsBuilder::finishWideSums(mdh::HomOp merge,
                                     const mdh::Combiner &combiner) {
  Block *block = builder.createBlock(&merge.getFinish());
  for (Value partial : pieces.front())
    block->addArgument(getElementTypeOrSelf(partial), loc);
  for (Value input : merge.getFinishInputs())
    block->addArgument(getElementTypeOrSelf(input), loc);
  size_t numInits = op.getInits().size();
  SmallVector<Value> values(block->getArguments().drop_back(numInits));
  for (auto [index, type] : llvm::enumerate(op.getStateTypes())) {
    Value &state = values[index];
    bool isWide = state.getType() != type;
    if (numInits > 0) {
      Value init = block->getArguments().take_back(numInits)[index];
      if (isWide)
        init = arith::ExtFOp::create(builder, loc, state.getType(), init);
      state = mdh::buildCombine(builder, loc, *combiner.builtin, init, state);
    }
    if (isWide)
      state = arith::TruncFOp::create(builder, loc, type, state);
  }
  if (!op.hasFinish())
    return (void)mdh::YieldOp::create(builder, loc, values);
  IRMapping mapping;
  mapping.map(op.getFinish().getArguments(), values);
  for (Operation &nested : op.getFinish().front())
    builder.clone(nested, mapping);
}

Pieces PartialsBuilder::cutReduction() {
  mdh::Combiner combiner = op.getCombiner(op.getDim(dim).getCombiner());
  mdh::HomSpec merged = op.getSpec();
  SmallVector<AffineExpr> indices = {builder.getAffineConstantExpr(0)};
  SmallVector<int64_t> shape = {1};
  for (auto [position, own] : llvm::enumerate(merged.dims)) {
    bool isKept = own.getKind() != mdh::DimKind::Reduce;
    if (isKept) {
      indices.push_back(builder.getAffineDimExpr(position));
      shape.push_back(own.getExtent());
    }
    own = position == dim
              ? makeDim(own.getName(), ranges.size(), combiner.name)
              : makeDim(own.getName(), isKept ? own.getExtent() : 1, nullptr);
  }
  auto getMap = [&] {
    return AffineMap::get(op.getRank(), merged.symbols.size(), indices,
                          op.getContext());
  };
  auto types = llvm::map_to_vector(op.getStateTypes(), [&](Type type) -> Type {
    return RankedTensorType::get(shape, combiner.getAccumulatorType(type));
  });

  for (sharding::Range range : ranges) {
    mdh::HomSpec spec = restrictSpec(op, getPoints(range));
    spec.inits = spec.finishInputs = {};
    spec.dests.clear();
    spec.scatter = nullptr;
    spec.outputMaps.assign(types.size(), getMap());
    IRMapping mapping;
    mdh::HomOp partial = buildRestricted(builder, op, getPoints(range), spec,
                                         types, /*keepsFinish=*/false, mapping);
    Operation *yield = partial.getScalarFunction().front().getTerminator();
    OpBuilder inside(yield);
    for (auto [value, type] : llvm::zip_equal(yield->getOpOperands(), types))
      if (Type wide = getElementTypeOrSelf(type); wide != value.get().getType())
        value.set(arith::ExtFOp::create(inside, loc, wide, value.get()));
    pieces.emplace_back(partial.getResults());
  }

  bool isWide = widens(combiner, op.getStateTypes());
  merged.where = {};
  if (isWide)
    llvm::append_range(merged.finishInputs, std::exchange(merged.inits, {}));
  indices.front() = builder.getAffineDimExpr(dim);
  mdh::HomOp merge = buildMerge(merged, getMap());
  if (IRMapping mapping; isWide)
    finishWideSums(merge, combiner);
  else
    op.getFinish().cloneInto(&merge.getFinish(), mapping);
  return pieces;
}

Pieces PartialsBuilder::cutScatter() {
  mdh::Combiner combiner = op.getCombiner(op.getScatterAttr());
  SmallVector<int64_t> shape = getShape(getWholeBox(op.getResult(0)));
  shape.insert(shape.begin(), 1);
  SmallVector<Value> identities;
  for (auto [component, type] : llvm::enumerate(op.getOutputTypes()))
    identities.push_back(arith::ConstantOp::create(
        builder, loc,
        DenseElementsAttr::get(type.clone(shape),
                               Attribute(combiner.getIdentity(
                                   component, type.getElementType())))));
  for (sharding::Range range : ranges) {
    mdh::HomSpec spec = restrictSpec(op, getPoints(range));
    spec.dests = identities;
    for (AffineMap &map : spec.outputMaps)
      map = map.insertResult(builder.getAffineConstantExpr(0), 0);
    IRMapping mapping;
    pieces.emplace_back(buildRestricted(builder, op, getPoints(range), spec,
                                        ValueRange(identities).getTypes(),
                                        /*keepsFinish=*/true, mapping)
                            .getResults());
  }

  mdh::HomSpec merged{.combiners = op.getSpec().combiners};
  merged.dims = {
      makeDim(builder.getStringAttr("part"), ranges.size(), combiner.name)};
  for (auto [axis, extent] : llvm::enumerate(llvm::drop_begin(shape)))
    merged.dims.push_back(
        makeDim(builder.getStringAttr("d" + Twine(axis)), extent, nullptr));
  AffineMap toStacks = builder.getMultiDimIdentityMap(shape.size());
  for (Value dest : op.getDests()) {
    merged.outputMaps.push_back(toStacks.dropResult(0));
    merged.inits.push_back(
        {dest, mdh::ViewAttr::get(merged.outputMaps.back())});
  }
  buildMerge(merged, toStacks);
  return pieces;
}

Pieces sharding::cut(mdh::HomOp op, unsigned dim, CutKind kind,
                     ArrayRef<Range> ranges) {
  if (kind == CutKind::Concat)
    return cutConcat(op, dim, ranges);
  PartialsBuilder partials(op, dim, ranges);
  return kind == CutKind::Reduce ? partials.cutReduction()
                                 : partials.cutScatter();
}
