//===- Offloader.cpp - Emitting a nest for a tensor machine ---------------===//
//
// Such a machine has no instruction for one point. The loops outside the
// innermost stage are entered as for any other, and each step inside is one op
// on a whole tile.
//
//===----------------------------------------------------------------------===//

#include "Offloader.h"

#include "Decomposer.h"
#include "TileBox.h"
#include "mdhc/Dialect/MDH/IR/IndexMaps.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;

namespace {
/// Where tiles of an operand are kept.
struct Place {
  StringRef memory;
  Type element;
  unsigned position;
  int64_t depth;
  SmallVector<AffineExpr, 8> layout;
  ArrayRef<int64_t> largest;
};

class Offloader {
public:
  Offloader(OpBuilder &builder, mdh::HomOp op, const Problem &problem,
            const LoopNest &nest, const Machine &machine);
  void run();

private:
  using TileBody = function_ref<void(const FlatView &)>;

  void withTile(const Place &place, TileBody body);
  void load(const FlatView &source, const Place &place, ArrayRef<Halo> halos,
            TileBody body);
  /// Beside the accumulator, one element for each point of `dims`.
  Place placeWithResults(ArrayRef<unsigned> dims, Type element) const;

  void arrive(unsigned position);
  void loadStages(unsigned position, ArrayRef<OperandStage> stages);
  void contract();
  void map(ArrayRef<FlatView> sources, function_ref<Value(ValueRange)> compute);
  void finish(SmallVector<FlatView, 0> tiles, ArrayRef<FlatView> pending);
  Value applyFinish(ValueRange elements);

  Cursor cursor;
  OpBuilder &builder;
  mdh::HomOp op;
  const Problem &problem;
  const LoopNest &nest;
  const Offload &offload;
  const TensorTile &piece;
  SmallVector<unsigned> allDims, keptDims;
  /// Each is a staged tile while there is one. The views of `init` come before
  /// those of `finish`.
  SmallVector<FlatView, 0> inputs, resultInputs;
  FlatView output, accumulator;
};
} // namespace

Offloader::Offloader(OpBuilder &builder, mdh::HomOp op, const Problem &problem,
                     const LoopNest &nest, const Machine &machine)
    : cursor(builder, op.getLoc(), nest, machine, getExtents(op), 1),
      builder(builder), op(op), problem(problem), nest(nest),
      offload(*nest.offload), piece(*nest.tensorTile),
      allDims(llvm::to_vector(llvm::seq(problem.getRank()))),
      keptDims(llvm::filter_to_vector(
          allDims, [&](unsigned dim) { return problem.isKept(dim); })) {
  mdh::HomSpec spec = op.getSpec();
  for (const mdh::View &view : spec.inputs)
    inputs.emplace_back(cursor, view, spec.symbols);
  for (const mdh::View &view :
       llvm::concat<mdh::View>(spec.inits, spec.finishInputs)) {
    FlatView &flat = resultInputs.emplace_back(cursor, view, spec.symbols);
    // The host reads a tensor of one value, and passes it as a scalar.
    if (flat.address && view.attr.getMap().getNumResults() == 0) {
      flat.buffer = flat.read(cursor, /*laneMask=*/{});
      flat.address = {};
    }
  }
  output =
      FlatView(cursor, {spec.dests[0], mdh::ViewAttr::get(spec.outputMaps[0])},
               spec.symbols);
}

void Offloader::withTile(const Place &place, TileBody body) {
  FlatView view;
  view.origin = place.position;
  view.address = builder.getAffineConstantExpr(0);
  constexpr uint64_t kBeyondAnyBuffer = uint64_t{1} << 52;
  int64_t size = 1;
  for (AffineExpr index : llvm::reverse(place.layout)) {
    view.address = index * size + view.address;
    size = std::min<uint64_t>(
        llvm::SaturatingMultiply<uint64_t>(
            size, mdh::boundOverBox(index, place.largest)->max + 1),
        kBeyondAnyBuffer);
  }
  auto tile = tam::TileOp::create(builder, op.getLoc(), place.depth);
  OpBuilder::InsertionGuard guard(builder);
  Type type = MemRefType::get(size, place.element, AffineMap(),
                              builder.getStringAttr(place.memory));
  view.buffer = builder.createBlock(&tile.getRegion(), {}, type, op.getLoc())
                    ->getArgument(0);
  builder.setInsertionPoint(tam::YieldOp::create(builder, op.getLoc()));
  body(view);
}

void Offloader::load(const FlatView &source, const Place &place,
                     ArrayRef<Halo> halos, TileBody body) {
  withTile(place, [&](const FlatView &tile) {
    SmallVector<LaneIndex> sizes = cursor.getSizes();
    for (const Halo &halo : halos)
      stretch(cursor.lanes, halo, sizes);
    TileBox(cursor, sizes, source.dimOrder.getArrayRef())
        .emitCopy(source, tile, place.memory);
    body(tile);
  });
}

Place Offloader::placeWithResults(ArrayRef<unsigned> dims, Type element) const {
  return {
      piece.instruction->getAccumulator().memory,
      element,
      offload.accumulatorPosition,
      offload.accumulatorDepth,
      llvm::map_to_vector<8>(
          dims, [&](unsigned dim) { return builder.getAffineDimExpr(dim); }),
      offload.accumulatorTile};
}

void Offloader::map(ArrayRef<FlatView> sources,
                    function_ref<Value(ValueRange)> compute) {
  TileBox box(cursor, cursor.getSizes(), keptDims);
  SmallVector<FlatView, 0> views(sources);
  views.push_back(accumulator);
  ArrayAttr maps = box.getMaps(views);
  auto tiles = llvm::map_to_vector(sources, std::mem_fn(&FlatView::buffer));
  auto mapOp =
      tam::MapOp::create(builder, op.getLoc(), tiles, accumulator.buffer,
                         box.sizes, box.getSymbols(), maps);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&mapOp.getRegion());
  for (Value tile : tiles)
    body->addArgument(getElementTypeOrSelf(tile), op.getLoc());
  tam::YieldOp::create(builder, op.getLoc(), compute(body->getArguments()));
}

/// `elements` are the sum, and then those of the views that are not scalars.
Value Offloader::applyFinish(ValueRange elements) {
  SmallVector<Value> arguments = {elements.front()};
  for (auto [index, view] : llvm::enumerate(resultInputs)) {
    Value element = view.buffer;
    if (view.address)
      element = (elements = elements.drop_front()).front();
    if (index < problem.numInits)
      arguments[0] =
          arith::AddIOp::create(builder, op.getLoc(), element, arguments[0]);
    else
      arguments.push_back(element);
  }
  if (!op.hasFinish())
    return arguments[0];
  return cursor.lanes.inlineBlock(op.getFinish().front(), arguments,
                                  /*mask=*/{})[0];
}

/// Loads the views that are `pending`, and then finishes the sums in place.
void Offloader::finish(SmallVector<FlatView, 0> tiles,
                       ArrayRef<FlatView> pending) {
  pending = pending.drop_while([](auto &view) { return !view.address; });
  if (pending.empty())
    return map(tiles, [&](ValueRange values) { return applyFinish(values); });
  const FlatView &view = pending.front();
  load(view,
       placeWithResults(view.dimOrder.getArrayRef(),
                        getElementTypeOrSelf(view.buffer)),
       /*halos=*/{}, [&](const FlatView &tile) {
         tiles.push_back(tile);
         finish(tiles, pending.drop_front());
       });
}

void Offloader::contract() {
  TileBox box(cursor, cursor.getSizes(), allDims);
  FlatView views[] = {inputs[piece.inputs[0]], inputs[piece.inputs[1]],
                      accumulator};
  ArrayAttr maps = box.getMaps(views);
  SmallVector<int64_t> roles, dims, steps;
  for (unsigned dim : piece.dims)
    roles.push_back(dim == TensorTile::kNoDim ? -1 : box.find(dim));
  for (unsigned loop : llvm::seq(offload.instructionPosition, piece.position)) {
    if (box.find(nest.loops[loop].dim) < 0)
      continue;
    dims.push_back(box.find(nest.loops[loop].dim));
    steps.push_back(nest.loops[loop].step);
  }
  tam::ContractOp::create(builder, op.getLoc(),
                          ValueRange{views[0].buffer, views[1].buffer},
                          accumulator.buffer, box.sizes, box.getSymbols(), maps,
                          piece.instruction->name, roles, dims, steps);
}

/// Loads those of `stages` that are at `position`, and goes on inwards.
void Offloader::loadStages(unsigned position, ArrayRef<OperandStage> stages) {
  stages = stages.drop_until(
      [&](const OperandStage &stage) { return stage.position == position; });
  if (stages.empty() && position == offload.instructionPosition)
    return contract();
  if (stages.empty())
    return cursor.enter(position, BitSet::from(0),
                        [&](unsigned next) { arrive(next); });

  const OperandStage &stage = stages.front();
  Type element =
      builder.getIntegerType(8 * getElementBytes(getOperand(nest, stage)));
  FlatView source = inputs[stage.input];
  load(source,
       {stage.memory->name, element, position, stage.depth, stage.layout,
        stage.tile},
       findHalos(problem, nest, stage), [&](const FlatView &tile) {
         inputs[stage.input] = tile;
         loadStages(position, stages.drop_front());
       });
  inputs[stage.input] = source;
}

void Offloader::arrive(unsigned position) {
  if (position != offload.accumulatorPosition)
    return loadStages(position, nest.stages);
  Place place = placeWithResults(keptDims, problem.formula.sumType);
  withTile(place, [&](const FlatView &tile) {
    accumulator = tile;
    map({}, [&](ValueRange) {
      return cursor.lanes.constant(builder.getZeroAttr(place.element));
    });
    loadStages(position, nest.stages);
    if (op.hasFinish() || problem.numInits > 0)
      finish({accumulator}, resultInputs);
    TileBox(cursor, cursor.getSizes(), keptDims)
        .emitCopy(accumulator, output, place.memory);
  });
}

void Offloader::run() {
  auto launch = tam::OffloadOp::create(builder, op.getLoc());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&launch.getRegion());
  builder.setInsertionPoint(tam::YieldOp::create(builder, op.getLoc()));
  arrive(0);
}

void decompose::emitOffload(OpBuilder &builder, mdh::HomOp op,
                            const Problem &problem, const LoopNest &nest,
                            const Machine &machine) {
  Offloader(builder, op, problem, nest, machine).run();
}
