//===- Decomposer.cpp - Emitting the loop nest of one op ------------------===//
//
// Values flow from the scalar function through the nest's folds, innermost
// first, to the outputs. A scan passes them on as they come. A total holds them
// back until its loops end, which cuts the flow into sweeps: one sweep over the
// loops inside it fills its slots, and a second, without the loops that it
// combined, hands the slots on.
//
//===----------------------------------------------------------------------===//

#include "Decomposer.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;

Decomposer::Decomposer(OpBuilder &builder, mdh::HomOp op,
                       const Problem &problem, const LoopNest &nest,
                       const Machine &machine, ArrayRef<LaneIndex> extents,
                       ValueRange symbols, int64_t numOuterThreads)
    : cursor(builder, op.getLoc(), nest, machine, extents, numOuterThreads),
      op(op), problem(problem), nest(nest), lanes(cursor.lanes),
      prefetcher(cursor, findLookaheads(problem, nest, machine)),
      restriction(cursor, op.getWhereAttr()) {
  bindInputs(symbols);
  stages.emplace(cursor, inputs);
  for (const Fold &fold : nest.folds) {
    StringAttr name =
        builder.getStringAttr(problem.groups[fold.group].combiner);
    accumulators.emplace_back(
        cursor, fold,
        TupleCombiner(lanes, op.getCombiner(name), op.getStateTypes()));
  }
  cursor.dims = op.getDims();
  bindOutputs();
  if (nest.tensorTile)
    tensorStep.emplace(cursor);
}

void Decomposer::bindInputs(ValueRange symbols) {
  cursor.symbols.assign(symbols.begin(), symbols.end());
  inputs.clear();
  for (const mdh::View &view : op.getSpec().inputs)
    inputs.emplace_back(cursor, view, symbols);
}

void Decomposer::bindOutputs() {
  outputs.emplace(cursor, op, problem,
                  accumulators.empty() ? nullptr
                                       : &accumulators.back().combiner);
}

void Decomposer::moveTo(const Cursor &host, ArrayRef<LaneIndex> sizes,
                        ValueRange symbols) {
  cursor.moveTo(host, sizes);
  bindInputs(symbols);
  bindOutputs();
}

FlatView &Decomposer::getRead(unsigned read) {
  return read < inputs.size() ? inputs[read]
                              : outputs->getRead(read - inputs.size());
}

void Decomposer::run() {
  unsigned numFolds = nest.folds.size();
  arrive(0, {0, numFolds + 1, BitSet::from(0), BitSet()});
  if (outputs->scatter)
    outputs->scatter->close();
}

/// Tiles are computed before the accumulators of their position are opened, so
/// that they last for all of those accumulators' sweeps.
void Decomposer::arrive(unsigned position, const Sweep &sweep) {
  if (!withFusedTiles) {
    emit(position, sweep);
    return;
  }
  auto body = [&] {
    writeEmptyTotals(position, sweep);
    emit(position, sweep);
  };
  if (sweep.begin == 0)
    withFusedTiles(position, body);
  else
    body();
}

/// An empty reduction makes no contribution to a total that the outputs hold.
/// An op that runs alone has plain loops for that case; in a group those would
/// need their operands whole.
void Decomposer::writeEmptyTotals(unsigned position, const Sweep &sweep) {
  if (nest.folds.empty() || sweep.end <= nest.folds.size())
    return;
  const Fold &fold = nest.folds.back();
  if (fold.kind != Fold::Kind::InOutput || fold.position != position)
    return;
  BitSet reduced;
  for (unsigned dim = 0; dim < problem.getRank(); ++dim)
    if (!problem.isKept(dim))
      reduced.insert(dim);
  LaneIndex numPoints = 1;
  for (unsigned dim : problem.groups.front().dims)
    numPoints = lanes.mul(numPoints, lanes.min(cursor.getSize(dim), 1));
  lanes.ifThen(lanes.isLess(numPoints, 1), [&] {
    cursor.visit(position, sweep.liveLoops - nest.getLoopsOver(reduced), [&] {
      outputs->write(accumulators.back().combiner.getIdentity(),
                     cursor.getLaneMask());
    });
  });
}

void Decomposer::emit(unsigned position, const Sweep &sweep) {
  if (cursor.needsKernel(position, sweep.liveLoops)) {
    cursor.enterKernel([&] { emit(position, sweep); });
    return;
  }
  if (outputs->scatter && sweep.end > nest.folds.size() &&
      outputs->scatter->needsBlockCopies()) {
    outputs->scatter->withBlockCopies([&] { emit(position, sweep); });
    return;
  }
  for (unsigned index = std::min<unsigned>(sweep.end, nest.folds.size());
       index-- > sweep.begin;) {
    const Fold &fold = nest.folds[index];
    if (fold.position == position && fold.kind != Fold::Kind::InOutput &&
        !sweep.openFolds.contains(index)) {
      emitFold(index, sweep);
      return;
    }
  }

  llvm::SaveAndRestore unstaged(inputs);
  if (sweep.begin == 0) {
    prefetcher.arrive(position, inputs);
    stages->fill(position);
  }
  cursor.withWholeTiles(findHarmlessExcess(position, sweep), position,
                        [&] { emitLoop(position, sweep); });
}

/// The dimensions along which a partial tile may as well be computed whole,
/// with no guards: all that it reads lies in the scratchpad, and the results
/// beyond its end stay in registers that nobody reads.
BitSet Decomposer::findHarmlessExcess(unsigned position, const Sweep &sweep) {
  if (sweep.begin != 0 || sweep.end != 1 || nest.stages.empty() ||
      nest.stages.back().position != position || nest.folds.empty() ||
      nest.folds[0].kind != Fold::Kind::Total ||
      nest.folds[0].home != Home::Private || !sweep.openFolds.contains(0) ||
      !nest.isOnDevice() || !accumulators[0].combiner.combiner.builtin ||
      problem.isRestricted || problem.runsLaneByLane ||
      !llvm::all_of(op.getScalarFunction().front().without_terminator(),
                    [](Operation &inner) { return isPure(&inner); }))
    return {};
  BitSet dims;
  for (unsigned dim = 0; dim < problem.getRank(); ++dim)
    if (problem.dims[dim].group == Problem::kNoGroup)
      dims.insert(dim);
  for (auto [index, input] : llvm::enumerate(problem.inputs)) {
    const OperandStage *stage = findLastStage(nest, index);
    bool isStaged =
        stage && stage->home == Home::Scratchpad && inputs[index].address;
    for (unsigned original : input.dims) {
      BitSet dim = BitSet::of(nest.homes[original]);
      if (!isStaged ||
          !((nest.getLoopsOver(dim) & BitSet::from(stage->position)) -
            BitSet::from(position))
               .empty())
        dims = dims - dim;
    }
  }
  return dims;
}

void Decomposer::emitLoop(unsigned position, const Sweep &sweep) {
  if (position == nest.loops.size()) {
    emitPoint(sweep);
    return;
  }
  if (sweep.begin == 0) {
    if (tensorStep && position == nest.tensorTile->position) {
      lanes.ifThen(cursor.isTileNonEmpty(),
                   [&] { tensorStep->emit(inputs, accumulators.front()); });
      return;
    }
    stages->startPipelines(position);
  }
  const Loop &loop = nest.loops[position];
  std::optional<LaneIndex> reach;
  if (loop.kind == Loop::Kind::Sequential && !nest.isOnDevice() &&
      canSkipTiles(position, sweep))
    reach = restriction.getReach(loop.dim);
  cursor.enter(
      position, sweep.liveLoops, [&](unsigned next) { emitTile(next, sweep); },
      reach);
}

/// Emits as much as `where` leaves of the tile that a loop has just cut. The
/// innermost tile gets a second body, without masks, for when that is all.
void Decomposer::emitTile(unsigned position, const Sweep &sweep) {
  const Loop &loop = nest.loops[position - 1];
  auto emitWithMasks = [&] {
    lanes.ifThen(canSkipTiles(position - 1, sweep)
                     ? restriction.mayHavePoints(loop.dim)
                     : Value(),
                 [&] { arrive(position, sweep); });
  };
  BitSet loops = nest.getLoops(Loop::Kind::Sequential) |
                 nest.getLoops(Loop::Kind::Threads);
  if (!restriction.isLinear() || sweep.begin != 0 || nest.isOnDevice() ||
      cursor.isOnLanes() ||
      (loops & BitSet::from(position - 1)) != BitSet::of(position - 1) ||
      position == nest.loops.size() ||
      (!nest.fuses.empty() && nest.fuses.back().position >= position)) {
    emitWithMasks();
    return;
  }
  Sweep unmasked = sweep;
  unmasked.hasAllPoints = true;
  lanes.ifThen(
      restriction.hasAllPoints(), [&] { arrive(position, unmasked); },
      emitWithMasks);
}

void Decomposer::emitFold(unsigned index, Sweep sweep) {
  Accumulator &accumulator = accumulators[index];
  accumulator.open();
  sweep.openFolds.insert(index);
  if (accumulator.fold.kind == Fold::Kind::Carry) {
    emitCarry(index, sweep);
    return;
  }
  if (nest.prefetchesOutputs(index))
    cursor.visit(accumulator.fold.position,
                 sweep.liveLoops - accumulator.fold.loops,
                 [&] { outputs->prefetch(); });
  if (problem.isRestricted || !accumulator.isOverwritten())
    accumulator.fillWithIdentity();
  emitTotals(index, sweep);
}

void Decomposer::emitTotals(unsigned index, Sweep sweep) {
  unsigned position = nest.folds[index].position;
  emit(position, {sweep.begin, index + 1, sweep.liveLoops, sweep.openFolds,
                  sweep.hasAllPoints});
  for (; sweep.begin <= index; ++sweep.begin)
    if (!getGroup(sweep.begin).scan)
      sweep.liveLoops = sweep.liveLoops - nest.folds[sweep.begin].loops;
  emit(position, sweep);
}

void Decomposer::emitCarry(unsigned index, const Sweep &sweep) {
  Accumulator &carry = accumulators[index];
  const Fold &fold = carry.fold;
  const Problem::Group &group = getGroup(index);
  auto forEachSlot = [&](function_ref<void()> body) {
    BitSet laneLoops =
        fold.perLane ? nest.getLoops(Loop::Kind::Lanes) : BitSet();
    cursor.visit(fold.position, fold.slotLoops | laneLoops, body);
  };
  Sweep totalsOnly{sweep.begin, index + 1, sweep.liveLoops, sweep.openFolds};

  if (!isLastOfGroup(index) && !fold.partialLoops.empty()) {
    // Threads scan a piece that follows others, whose total comes first.
    Accumulator &whole = accumulators[index + 1];
    bool needsPrefixes = sweep.end > nest.folds.size() ||
                         nest.folds[sweep.end - 1].group != fold.group;
    carry.fillWithIdentity();
    emit(fold.position, totalsOnly);
    forEachSlot([&] {
      Tuple before = whole.load();
      whole.store(carry.combiner.combine(before, carry.loadTotal()));
      if (needsPrefixes)
        carry.scanPartialsAfter(before);
    });
    if (needsPrefixes)
      emit(fold.position, sweep);
    return;
  }
  if (!isLastOfGroup(index)) {
    Accumulator &whole = accumulators[index + 1];
    forEachSlot([&] { carry.store(whole.load()); });
    emit(fold.position, sweep);
    forEachSlot([&] { whole.store(carry.load()); });
    return;
  }

  if (group.associative)
    carry.fillWithIdentity();
  else
    forEachSlot([&] { carry.store(outputs->readInit()); });
  if (!group.scan) {
    emitTotals(index, sweep);
    return;
  }
  if (!fold.partialLoops.empty()) {
    // Each thread first finds its piece's total, and then scans the piece
    // again, starting from the total of the pieces before it.
    emit(fold.position, totalsOnly);
    carry.scanPartials();
  }
  emit(fold.position, sweep);
}

/// Whether leaving out a tile of `loop` that has no points changes nothing.
bool Decomposer::canSkipTiles(unsigned loop, const Sweep &sweep) const {
  if (!problem.isRestricted || sweep.begin != 0 || cursor.isOnLanes() ||
      nest.loops[loop].kind == Loop::Kind::Unrolled)
    return false;
  if (!nest.folds.empty() && (!sweep.openFolds.contains(0) || getGroup(0).scan))
    return false;
  // A pipeline counts on every iteration to copy for a later one.
  return llvm::none_of(nest.stages, [&](const OperandStage &stage) {
    return stage.depth > 1 && stage.position == loop + 1;
  });
}

void Decomposer::emitPoint(const Sweep &sweep) {
  if (sweep.begin != 0) {
    push(sweep.begin, accumulators[sweep.begin - 1].loadTotal(), {}, sweep);
    return;
  }
  Value where;
  if (IntegerSetAttr set = op.getWhereAttr(); set && !sweep.hasAllPoints)
    where = lanes.contains(set.getValue(), getOriginalPoint(cursor),
                           cursor.getSymbols());
  Value laneMask = cursor.getLaneMask();
  push(0,
       runRegion(cursor, op.getScalarFunction(), {}, inputs, laneMask,
                 lanes.both(laneMask, where)),
       where, sweep);
}

/// Combines `values` into the slot at the cursor, and returns its new state.
Tuple Decomposer::update(Accumulator &accumulator, const Tuple &values,
                         Value where) {
  Value mask = lanes.both(cursor.getLaneMask(), where);
  // An idle lane with a result of its own is never stored, and a built-in
  // combiner cannot fail on what it holds.
  if (accumulator.combiner.combiner.builtin &&
      (accumulator.fold.partialLoops & nest.getLoops(Loop::Kind::Lanes))
          .empty())
    mask = where;
  Tuple before = accumulator.load();
  Tuple after = accumulator.combiner.combine(before, values, mask);
  for (auto [value, old] : llvm::zip_equal(after, before))
    value = lanes.select(mask, value, old);
  accumulator.store(after);
  return after;
}

Tuple Decomposer::scanLanes(Accumulator &accumulator, const Tuple &values,
                            Value where) {
  const TupleCombiner &combiner = accumulator.combiner;
  Tuple prefixes = combiner.combineLanes(
      combiner.neutralize(values, lanes.both(cursor.getLaneMask(), where)),
      /*scan=*/true);
  // The carry waits only for the last lane, not for the whole vector's scan.
  Tuple before = accumulator.load();
  accumulator.store(combiner.combine(
      before, llvm::map_to_vector<2>(prefixes, [&](Value prefix) {
        return lanes.extract(prefix, lanes.numLanes - 1);
      })));
  return combiner.combine(before, prefixes);
}

/// Hands the tuple at the cursor to a fold; outside `where` it does not count.
void Decomposer::push(unsigned index, const Tuple &values, Value where,
                      const Sweep &sweep) {
  if (index >= sweep.end)
    return;
  if (index == nest.folds.size()) {
    outputs->write(values, lanes.both(cursor.getLaneMask(), where));
    return;
  }

  Accumulator &accumulator = accumulators[index];
  if (accumulator.fold.kind == Fold::Kind::InOutput) {
    outputs->accumulate(accumulator.fold,
                        accumulator.combiner.neutralize(values, where),
                        cursor.getLaneMask());
    return;
  }
  if (accumulator.takesOneValuePerSlot()) {
    accumulator.store(accumulator.combiner.neutralize(
        values, lanes.both(cursor.getLaneMask(), where)));
    return;
  }
  if (!getGroup(index).scan) {
    update(accumulator, values, where);
    return;
  }
  Tuple prefix = cursor.isOnLanes() && !accumulator.fold.perLane
                     ? scanLanes(accumulator, values, where)
                     : update(accumulator, values, where);
  while (!isLastOfGroup(index))
    ++index;
  push(index + 1, prefix, {}, sweep);
}

SmallVector<LaneIndex> decompose::getExtents(mdh::HomOp op) {
  return llvm::map_to_vector(op.getMixedExtents(), [](OpFoldResult extent) {
    auto value = dyn_cast<Value>(extent);
    return value ? LaneIndex(value) : LaneIndex(*getConstantIntValue(extent));
  });
}

void decompose::emitLoopNest(OpBuilder &builder, mdh::HomOp op,
                             const Problem &problem, const LoopNest &nest,
                             const Machine &machine) {
  Decomposer decomposer(builder, op, problem, nest, machine, getExtents(op),
                        op.getSymbols());
  decomposer.run();
  decomposer.cursor.freeAll();
}
