//===- Extract.cpp - A function that computes only what is asked for ------===//

#include "Extract.h"

#include "Boxes.h"
#include "mdhc/Dialect/MDH/IR/IndexMaps.h"
#include "mdhc/Dialect/Utils/UsedValues.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::sharding;

double sharding::countAllPoints(Operation *op) {
  if (auto hom = dyn_cast<mdh::HomOp>(op))
    return countPoints(getAllPoints(hom));
  double points = 0;
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      points += countAllPoints(&nested);
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
  return points * (trips ? trips->roundToDouble() : 1);
}

static double countBytes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element = getElementTypeOrSelf(type);
  return (tensor && tensor.hasStaticShape() ? tensor.getNumElements() : 1) *
         (element.isIntOrFloat()
              ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
              : sizeof(int64_t));
}

static Type getPartType(Value value, const Box &box) {
  return box.empty() ? value.getType()
                     : cast<ShapedType>(value.getType()).clone(getShape(box));
}

/// Of an op whose operand and result have boxes; else nothing.
static SmallVector<ReassociationIndices> getReshapeGroups(Operation *op) {
  if (!isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) ||
      getWholeBox(op->getOperand(0)).empty() ||
      getWholeBox(op->getResult(0)).empty())
    return {};
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(op);
  return collapse ? collapse.getReassociationIndices()
                  : cast<tensor::ExpandShapeOp>(op).getReassociationIndices();
}

/// Null unless `op` takes a box out of a tensor.
static tensor::ExtractSliceOp getPlainSlice(Operation *op) {
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  return slice && slice->getNumOperands() == 1 && slice.hasUnitStride() &&
                 !getWholeBox(slice).empty() &&
                 getWholeBox(slice.getSource()).size() ==
                     getWholeBox(slice).size()
             ? slice
             : nullptr;
}

namespace {
class Extractor {
public:
  Part run(func::FuncOp function, ValueRange results, ValueRange given,
           bool keepsChecks);

private:
  /// What an op that is not simply copied works on.
  struct Narrowing {
    /// An `mdh.hom`'s points, or the part of another op's operand.
    Box box;
    /// Whether none of the op's points writes what is held of its results.
    bool isIdle = false;
  };

  void need(Value value, const Box &box);
  void needWhole(Value value) { need(value, getWholeBox(value)); }
  void narrow(Operation *op);
  void narrowHom(mdh::HomOp op);
  void needView(const mdh::View &view, ArrayRef<int64_t> extents);
  void narrowReshape(Operation *op, ArrayRef<ReassociationIndices> groups);

  Value get(OpBuilder &builder, Value value, const Box &box);
  AffineMap toHeld(AffineMap map, Value tensor) const;
  void build(OpBuilder &builder, Operation *op);
  void buildHom(OpBuilder &builder, mdh::HomOp op, const Narrowing &narrowing);

  /// What is needed of each value, and once its op is narrowed, what is held.
  DenseMap<Value, Box> boxes;
  DenseMap<Operation *, Narrowing> narrowings;
  IRMapping mapping;
};
} // namespace

//===----------------------------------------------------------------------===//
// From the results backwards
//===----------------------------------------------------------------------===//

void Extractor::need(Value value, const Box &box) {
  Box &known = boxes.try_emplace(value, box).first->second;
  known = unite(known, box);
}

void Extractor::needView(const mdh::View &view, ArrayRef<int64_t> extents) {
  Box box = getWholeBox(view.source);
  for (auto [range, index] : llvm::zip(box, view.attr.getMap().getResults())) {
    // A view that only meets padding keeps one element, which it never reads.
    if (std::optional<mdh::IndexRange> read = mdh::boundOverBox(index, extents))
      range = {std::clamp<int64_t>(read->min, 0, range.end - 1),
               std::clamp<int64_t>(read->max, 0, range.end - 1) + 1};
  }
  need(view.source, box);
}

void Extractor::narrowHom(mdh::HomOp op) {
  Narrowing narrowing{getAllPoints(op)};
  auto held = llvm::map_to_vector(op.getResults(), getWholeBox);
  for (auto [dim, points] : llvm::enumerate(narrowing.box)) {
    std::optional<Placement> placement = findPlacement(op, dim);
    if (!placement)
      continue;
    Box wanted;
    for (auto [result, axis] :
         llvm::zip_equal(op.getResults(), placement->axes))
      if (auto found = boxes.find(result); found != boxes.end())
        wanted = unite({found->second[axis]},
                       wanted.empty() ? Box{found->second[axis]} : wanted);
    for (auto [box, axis] : llvm::zip_equal(held, placement->axes))
      box[axis] = wanted.front();
    points = {std::max(points.begin, wanted.front().begin - placement->offset),
              std::min(points.end, wanted.front().end - placement->offset)};
    narrowing.isIdle |= points.size() <= 0;
  }
  narrowings[op] = narrowing;
  for (auto [result, box] : llvm::zip_equal(op.getResults(), held))
    boxes[result] = box;
  for (auto [dest, box] : llvm::zip(op.getDests(), held))
    need(dest, box);
  if (narrowing.isIdle)
    return;

  mdh::HomSpec spec = restrictSpec(op, narrowing.box);
  for (const mdh::View &view :
       llvm::concat<mdh::View>(spec.inputs, spec.inits, spec.finishInputs))
    needView(view, getShape(narrowing.box));
  llvm::SetVector<Value> others(spec.symbols.begin(), spec.symbols.end());
  getUsedValuesDefinedAbove(op->getRegions(), others);
  for (Value value : others)
    needWhole(value);
}

/// Of the axes that become one, only the first that is longer than 1 can be
/// cut.
void Extractor::narrowReshape(Operation *op,
                              ArrayRef<ReassociationIndices> groups) {
  bool expands = isa<tensor::ExpandShapeOp>(op);
  Value source = op->getOperand(0), result = op->getResult(0);
  Box wanted = boxes.at(result), flat;
  Box expanded = getWholeBox(expands ? result : source);
  for (auto [position, group] : llvm::enumerate(groups)) {
    int64_t axis = group.front(), inner = 1;
    while (axis < group.back() && expanded[axis].size() == 1)
      ++axis;
    for (int64_t later = axis + 1; later <= group.back(); ++later)
      inner *= expanded[later].size();
    expanded[axis] =
        expands ? wanted[axis]
                : sharding::Range{
                      wanted[position].begin / inner,
                      llvm::divideCeilSigned(wanted[position].end, inner)};
    flat.push_back({expanded[axis].begin * inner, expanded[axis].end * inner});
  }
  boxes[result] = expands ? expanded : flat;
  narrowings[op] = {expands ? flat : expanded};
  need(source, narrowings[op].box);
}

void Extractor::narrow(Operation *op) {
  if (auto hom = dyn_cast<mdh::HomOp>(op); hom && !getAllPoints(hom).empty())
    return narrowHom(hom);
  if (auto groups = getReshapeGroups(op); !groups.empty())
    return narrowReshape(op, groups);
  if (tensor::ExtractSliceOp slice = getPlainSlice(op)) {
    Box box = boxes.at(slice);
    for (auto [range, offset] : llvm::zip_equal(box, slice.getStaticOffsets()))
      range = {range.begin + offset, range.end + offset};
    narrowings[op] = {box};
    return need(slice.getSource(), box);
  }
  for (Value result : op->getResults())
    needWhole(result);
  for (Value used : getUsedValues(op))
    needWhole(used);
}

//===----------------------------------------------------------------------===//
// From the arguments forwards
//===----------------------------------------------------------------------===//

Value Extractor::get(OpBuilder &builder, Value value, const Box &box) {
  return buildSlice(builder, mapping.lookup(value), boxes.at(value), box);
}

AffineMap Extractor::toHeld(AffineMap map, Value tensor) const {
  SmallVector<AffineExpr> indices(map.getResults());
  for (auto [index, range] : llvm::zip(indices, boxes.at(tensor)))
    if (range.begin != 0)
      index = simplifyAffineExpr(index - range.begin, map.getNumDims(),
                                 map.getNumSymbols());
  return AffineMap::get(map.getNumDims(), map.getNumSymbols(), indices,
                        map.getContext());
}

void Extractor::buildHom(OpBuilder &builder, mdh::HomOp op,
                         const Narrowing &narrowing) {
  SmallVector<Value> dests;
  for (auto [dest, result] : llvm::zip(op.getDests(), op.getResults()))
    dests.push_back(get(builder, dest, boxes.at(result)));
  if (narrowing.isIdle)
    return mapping.map(op.getResults(), dests);

  mdh::HomSpec spec = restrictSpec(op, narrowing.box);
  spec.dests = dests;
  for (Value &symbol : spec.symbols)
    symbol = mapping.lookup(symbol);
  for (mdh::View &view :
       llvm::concat<mdh::View>(spec.inputs, spec.inits, spec.finishInputs))
    view = {mapping.lookup(view.source),
            withMap(view.attr, toHeld(view.attr.getMap(), view.source))};
  SmallVector<Type> types;
  for (auto [map, result] : llvm::zip_equal(spec.outputMaps, op.getResults())) {
    map = toHeld(map, result);
    types.push_back(getPartType(result, boxes.at(result)));
  }
  mdh::HomOp built = buildRestricted(builder, op, narrowing.box, spec, types,
                                     /*keepsFinish=*/true, mapping);
  mapping.map(op.getResults(), built.getResults());
}

void Extractor::build(OpBuilder &builder, Operation *op) {
  auto found = narrowings.find(op);
  if (found == narrowings.end())
    return (void)builder.clone(*op, mapping);
  if (auto hom = dyn_cast<mdh::HomOp>(op))
    return buildHom(builder, hom, found->second);

  Value result = op->getResult(0);
  Value part = get(builder, op->getOperand(0), found->second.box);
  Type type = getPartType(result, boxes.at(result));
  if (isa<tensor::CollapseShapeOp>(op))
    part = tensor::CollapseShapeOp::create(builder, op->getLoc(), type, part,
                                           getReshapeGroups(op));
  else if (isa<tensor::ExpandShapeOp>(op))
    part = tensor::ExpandShapeOp::create(builder, op->getLoc(), type, part,
                                         getReshapeGroups(op));
  mapping.map(result, part);
}

Part Extractor::run(func::FuncOp function, ValueRange results, ValueRange given,
                    bool keepsChecks) {
  for (Value value : llvm::concat<Value>(results, given))
    needWhole(value);
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(function.front().without_terminator())) {
    auto isComputed = [&](Value value) {
      return boxes.contains(value) && !llvm::is_contained(given, value);
    };
    if (op.getNumResults() == 0 ? !keepsChecks
                                : llvm::none_of(op.getResults(), isComputed))
      continue;
    narrow(&op);
    ops.push_back(&op);
  }

  OpBuilder builder(function.getContext());
  Location loc = function.getLoc();
  Part part{func::FuncOp::create(loc, function.getName(),
                                 builder.getFunctionType({}, {}))};
  Block *body = part.function->addEntryBlock();
  for (Value value : given)
    mapping.map(value, body->addArgument(value.getType(), loc));
  for (BlockArgument argument : function.getArguments()) {
    if (!boxes.contains(argument))
      continue;
    Type type = getPartType(argument, boxes.at(argument));
    mapping.map(argument, body->addArgument(type, argument.getLoc()));
    part.slices.push_back({argument.getArgNumber(), boxes.at(argument)});
    part.inputBytes += countBytes(type);
  }

  builder.setInsertionPointToStart(body);
  for (Operation *op : llvm::reverse(ops))
    build(builder, op);
  SmallVector<Value> returned;
  for (Value result : results) {
    returned.push_back(get(builder, result, getWholeBox(result)));
    part.resultBytes += countBytes(result.getType());
  }
  func::ReturnOp::create(builder, loc, returned);
  part.function->setType(
      builder.getFunctionType(body->getArgumentTypes(), results.getTypes()));
  part.points = countAllPoints(*part.function);
  return part;
}

Part sharding::extract(func::FuncOp function, ValueRange results,
                       ValueRange given, bool keepsChecks) {
  return Extractor().run(function, results, given, keepsChecks);
}
