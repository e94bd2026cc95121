//===- Demand.cpp - What a block needs for one tile -----------------------===//
//
// The body is the straight-line code of one thread: the unrolled loops inside
// the last real loop, on either side of the loops that are dealt to threads.
//
//===----------------------------------------------------------------------===//

#include "Demand.h"

#include "Assumptions.h"

#include <cmath>

using namespace mdhc;
using namespace mdhc::detail;

namespace {
class DemandModel {
public:
  DemandModel(const Grid &grid, const Machine &machine);
  Demand estimate();

private:
  /// Each of `warps` runs `code` so many times.
  void run(const Instructions &code, double times, double warps);
  void run(const Instructions &code, double times) {
    run(code, times, demand.busyWarps);
  }
  Instructions compute(const Problem::Work &work, double lanes) const;
  double countIndexing(const Stream &stream) const;
  double countCopies(BitSet loops) const;
  double countDistinctLoads(const Stream &stream) const;
  double countStateWords(const Fold &fold) const;

  void countBusyThreads();
  void readOperand(unsigned stream);
  void estimateBody();
  void estimateLoops();
  void update(const Fold &fold, double times, double lanes);
  void mergeThreads(const Fold &fold, double slots);
  void estimateFolds();
  void scatter(double updates);
  void writeResults(BitSet live, double lanes);
  void estimateCopy(unsigned source);
  void estimateRegisters();

  const Grid &grid;
  const Geometry &geometry;
  const Problem &problem;
  const LoopNest &nest;
  const Machine &machine;
  const Warp warp;
  const double lockstep, nearLatency;
  /// The registers of one computed value.
  const double words;

  unsigned bodyStart;
  BitSet bodyLoops;
  /// How often a thread runs the body; a scan on threads doubles it.
  double bodies, passes = 1;
  /// Whether stores between the copies of the body keep their loads apart.
  bool reloads;
  /// Of one body: its loads from main memory, and the registers of all loads.
  double farLoads = 0, loadedRegisters = 0;
  /// Registers that are held only while the body, or a copy, runs.
  double bodyRegisters = 0, copyRegisters = 0;
  /// Whether the block already waits for a copy at the position at hand.
  bool isWaiting = false;
  Demand demand;
};
} // namespace

static double getNearLatency(const Machine &machine) {
  const Memory *scratchpad = machine.findScratchpad();
  return (scratchpad ? *scratchpad : machine.memories[1]).latencyCycles;
}

DemandModel::DemandModel(const Grid &grid, const Machine &machine)
    : grid(grid), geometry(grid.geometry), problem(geometry.problem),
      nest(grid.nest), machine(machine), warp(grid, machine),
      lockstep(machine.device->lockstepThreads),
      nearLatency(getNearLatency(machine)),
      words(llvm::divideCeil(problem.widestElementBytes, kWordBytes)),
      bodyStart(grid.start) {
  BitSet loops = grid.kernelLoops - nest.getTensorLoops();
  for (unsigned loop : loops)
    if (nest.loops[loop].kind == Loop::Kind::Sequential ||
        (grid.threadLoops.contains(loop) && !nest.isOneRound(loop)))
      bodyStart = loop + 1;
  for (const OperandStage &stage : nest.stages)
    if (stage.home != Home::Private)
      bodyStart = std::max(bodyStart, stage.position);
  for (const Fold &fold : nest.folds) {
    BitSet split = fold.partialLoops & grid.threadLoops;
    if (split.empty())
      continue;
    bodyStart = std::max(bodyStart, fold.position);
    if (problem.groups[fold.group].scan)
      passes *= 2;
  }
  bodyLoops =
      loops & nest.getLoops(Loop::Kind::Unrolled) & BitSet::from(bodyStart);
  bodies = grid.countStepsTo(bodyStart) * passes;
  reloads = problem.scatter ||
            (!nest.folds.empty() && (nest.folds[0].home != Home::Private ||
                                     !nest.fitsRegisters(nest.folds[0])));
}

void DemandModel::countBusyThreads() {
  if (grid.threadLoops.empty())
    return;
  const Loop &first = nest.loops[grid.threadLoops.front()];
  double units = 1;
  for (unsigned loop : nest.getBand(grid.threadLoops.front()))
    units *= geometry.getTrips(loop);
  units = std::min<double>(units, first.numUnits);
  demand.busyWarps = std::ceil(units * first.unitWidth / lockstep);
  demand.busyThreads = std::min(demand.busyWarps * warp.countBusyThreads(),
                                units * first.unitWidth);
}

void DemandModel::run(const Instructions &code, double times, double warps) {
  demand.executed.add(code, times * warps);
  // A warp has one of the multiprocessor's schedulers, and its share of units.
  SlotCycles slots(code, machine.vector);
  demand.warpCycles += times * machine.vector.issueWidth *
                       std::max({slots.arithmetic, slots.scalar, slots.issue});
}

/// A thread's lanes share their loads and stores, but not their arithmetic.
Instructions DemandModel::compute(const Problem::Work &work,
                                  double lanes) const {
  return {.arithmetic = work.arithmetic * lanes * words,
          .loads = work.gathers * lanes,
          .scalar =
              lanes * (work.scalar + work.gathers * (kAddressInstructions +
                                                     kBoundInstructions))};
}

/// The instructions of an access whose address is not a constant away from that
/// of its neighbour, or that tests bounds.
double DemandModel::countIndexing(const Stream &stream) const {
  const Pattern &pattern = stream.pattern;
  bool isPadded = stream.access->padded && !stream.stage;
  double instructions = 0;
  for (const Pattern::Index &index : pattern.indices) {
    if (isPadded)
      instructions += kBoundInstructions * (index.underflows + index.overflows);
    for (const Pattern::Term &term : index.terms)
      if (term.divisor != 1 &&
          (isPadded ||
           index.strideBytes * term.factor !=
               pattern.getDistanceBytes(term.dim, 1) * term.divisor))
        instructions += kQuotientInstructions;
  }
  return instructions;
}

double DemandModel::countCopies(BitSet loops) const {
  return grid.countSteps(loops & bodyLoops);
}

/// Copies along two dimensions of a window meet the same values again.
double DemandModel::countDistinctLoads(const Stream &stream) const {
  if (reloads)
    return countCopies(bodyLoops);
  double loads = countCopies(nest.getLoopsOver(stream.pattern.dims));
  for (const Pattern::Index &index : stream.pattern.indices) {
    BitSet dims;
    for (const Pattern::Term &term : index.terms)
      if (term.isLinear())
        dims.insert(term.dim);
    BitSet window = nest.getLoopsOver(dims);
    if (dims.size() < 2 || !(window & geometry.laneLoops).empty())
      continue;
    double span = 1;
    for (const Pattern::Term &term : index.terms)
      for (unsigned loop : nest.getLoopsOver(BitSet::of(term.dim)) & bodyLoops)
        span += std::abs(term.factor) * (geometry.getTrips(loop) - 1) *
                nest.loops[loop].step;
    loads *= std::min(span / countCopies(window), 1.0);
  }
  return loads;
}

void DemandModel::readOperand(unsigned index) {
  const Stream &stream = geometry.streams[index];
  const Pattern &pattern = stream.pattern;
  if (pattern.indices.empty())
    return;
  if (stream.stage && stream.stage->home == Home::Private) {
    bodyRegisters += pattern.countElements() * stream.stage->depth * words;
    return;
  }

  BitSet moving = nest.getLoopsOver(pattern.dims);
  Request request;
  double registers = nest.getMaxTrips(moving & geometry.laneLoops) * words;
  Instructions code;
  if (nest.tensorTile) {
    const auto *input = llvm::find(nest.tensorTile->inputs,
                                   stream.access - problem.inputs.data());
    if (input == nest.tensorTile->inputs.end())
      return;
    request =
        warp.loadFragment(stream, input - nest.tensorTile->inputs.begin());
    registers = request.instructions * request.accessBytes / kWordBytes;
    // Narrow elements arrive in a register each, and are then packed.
    code.arithmetic = std::max(request.instructions - registers, 0.0);
    registers += code.arithmetic;
  } else {
    request = warp.access(
        stream, stream.getScratchpad() && !reloads ? bodyLoops : BitSet());
    if (pattern.elementBytes < problem.widestElementBytes)
      code.arithmetic = registers * request.copies;
  }

  double values = countDistinctLoads(stream);
  double requests = values / request.copies;
  double indexing = countIndexing(stream);
  code.loads = request.instructions;
  code.scalar = request.instructions * indexing;
  run(code, bodies * requests);
  demand.codeSize += requests * code.getTotal();
  demand.accesses.push_back(
      {index, /*writes=*/false, request, bodies * requests * demand.busyWarps});
  if (!stream.getScratchpad()) {
    farLoads += requests * request.instructions;
    if (!stream.isRepeat)
      run({.scalar = kAddressInstructions}, bodies);
  }

  // A value stays in a register from its first use to its last. The compiler
  // keeps what it can of irregular addresses outside the loop.
  BitSet reusing = reloads ? BitSet() : bodyLoops - moving;
  double held =
      reusing.empty() ? 1 : countCopies(moving & BitSet::from(reusing.front()));
  bodyRegisters += registers * held * request.copies;
  loadedRegisters += registers * (values - held);
  demand.wantedRegisters +=
      (stream.isRepeat ? 0 : kAddressRegisters) +
      (indexing > 0 ? kAddressRegisters * requests * request.instructions : 0);
}

void DemandModel::estimateBody() {
  for (auto [index, stream] : llvm::enumerate(geometry.streams))
    if (stream.role == Stream::Role::Operand)
      readOperand(index);

  double copies = countCopies(bodyLoops);
  double slots =
      nest.folds.empty()
          ? copies
          : countCopies(nest.folds[0].slotLoops | nest.folds[0].partialLoops);
  double busy = demand.warpCycles, chain = 0;
  if (nest.tensorTile) {
    const TensorInstruction &instruction = *nest.tensorTile->instruction;
    double points = instruction.countPoints();
    demand.tensorInstructions = bodies * copies * demand.busyWarps;
    demand.tensorPoints = demand.tensorInstructions * points;
    demand.codeSize += copies;
    // The warp issues its other instructions while these run.
    demand.warpCycles =
        std::max(busy, bodies * copies * points * machine.vector.issueWidth /
                           instruction.pointsPerCycle);
    chain = instruction.latencyCycles;
  } else {
    Instructions code = compute(problem.bodyWork, nest.numLanes);
    run(code, bodies * copies);
    demand.codeSize += copies * code.getTotal();
    bodyRegisters += std::min(code.getTotal(), 3 * words * nest.numLanes);
    if (!nest.folds.empty()) {
      const Fold &fold = nest.folds.front();
      const Problem::Work &work = problem.groups[fold.group].work;
      update(fold, bodies * copies, nest.numLanes);
      demand.codeSize += copies * compute(work, nest.numLanes).getTotal();
      chain = machine.vector.latencyCycles * std::max(work.depth, 1.0);
    }
  }
  demand.warpCycles =
      std::max(demand.warpCycles, busy + bodies * copies / slots * chain);

  // The loads of a body go out together, as far as they can.
  double waits = reloads ? copies : std::ceil(farLoads / kLoadsInFlight);
  if (farLoads > 0)
    demand.warpWaits += bodies * waits;
  else
    demand.warpCycles += bodies * (reloads ? copies : 1) * nearLatency;
  if (problem.bodyWork.gathers > 0)
    demand.warpWaits += bodies * std::max(waits, 1.0);
  demand.indirectBytes = bodies * copies * demand.busyThreads * nest.numLanes *
                         problem.indirectLines *
                         machine.memories.back().lineBytes;
}

void DemandModel::estimateLoops() {
  run({.scalar =
           kTileInstructions +
           kPlaceInstructions * (nest.gridLoops | grid.threadLoops).size()},
      1, std::ceil(nest.blockThreads / lockstep));
  BitSet partialDims;
  for (unsigned loop : grid.kernelLoops - nest.getTensorLoops()) {
    if (loop < bodyStart && nest.loops[loop].kind == Loop::Kind::Sequential) {
      run({.scalar = kIterationInstructions},
          grid.countStepsTo(loop + 1) * passes);
      demand.wantedRegisters += 1;
    } else if (!nest.hasOnlyWholePieces(loop) ||
               geometry.variesInLength(loop)) {
      partialDims.insert(nest.loops[loop].dim);
    }
  }
  // Partial tiles get a body of their own, which tests each copy, unless their
  // idle points would only read the scratchpad and fill idle accumulators.
  BitSet guardedDims;
  for (const Stream &stream : geometry.streams)
    if (stream.role == Stream::Role::Operand &&
        (!stream.getScratchpad() || reloads || nest.folds.empty()))
      guardedDims = guardedDims | stream.pattern.dims;
  for (const Problem::Group &group : problem.groups)
    guardedDims = guardedDims | group.dims;
  partialDims = partialDims & guardedDims;
  for (unsigned dim : partialDims) {
    double copies = countCopies(nest.getLoopsOver(BitSet::of(dim)));
    run({.scalar = kBoundInstructions * copies}, bodies);
    demand.wantedRegisters += kAddressRegisters;
  }
  demand.codeSize *= 1 + partialDims.size();
}

double DemandModel::countStateWords(const Fold &fold) const {
  double state = 0;
  for (int64_t bytes : problem.groups[fold.group].stateBytes)
    state += llvm::divideCeil(bytes, kWordBytes);
  return state * (fold.perLane ? nest.numLanes : 1);
}

void DemandModel::update(const Fold &fold, double times, double lanes) {
  const Problem::Group &group = problem.groups[fold.group];
  if (group.scan && !fold.perLane)
    lanes *= 1 + std::log2(lanes);
  Instructions code = compute(group.work, lanes);
  if (fold.home != Home::Private || !nest.fitsRegisters(fold)) {
    double state = countStateWords(fold);
    code.add({.loads = state, .stores = state, .scalar = kAddressInstructions});
    demand.statePasses += 2 * state * times * demand.busyWarps;
    if (fold.home == Home::Workspace) {
      demand.stateBytes += 2 * state * kWordBytes * times * demand.busyThreads;
      demand.warpWaits += times;
    } else {
      demand.warpCycles += times * nearLatency;
    }
  }
  run(code, times);
}

/// The threads' partial results of each of `slots` meet in the scratchpad.
void DemandModel::mergeThreads(const Fold &fold, double slots) {
  double partials = 1;
  for (unsigned loop : fold.partialLoops & grid.threadLoops)
    partials *= geometry.getTrips(loop);
  double together = grid.countMergingThreads(fold, machine);
  // A scan goes over the partial results twice.
  double loads = std::ceil(partials / together) *
                 (problem.groups[fold.group].scan ? 2 : 1);
  double shuffles = std::log2(together);
  double state = countStateWords(fold);
  Instructions code{.loads = state * loads, .shuffles = state * shuffles};
  code.add(compute(problem.groups[fold.group].work,
                   fold.perLane ? nest.numLanes : 1),
           loads + shuffles);
  demand.executed.add(code, slots * demand.busyWarps);
  demand.statePasses += slots * demand.busyWarps * (code.loads + code.shuffles);
  demand.blockCycles +=
      slots *
      (code.getTotal() +
       nearLatency * (std::ceil(loads / kLoopLoadsInFlight) + shuffles));
  demand.barriers += 2 * grid.countStepsTo(fold.position);
}

/// Follows the values from the first fold to the outputs.
void DemandModel::estimateFolds() {
  BitSet live = BitSet::from(0);
  double lanes = nest.numLanes;
  for (auto [index, fold] : llvm::enumerate(nest.folds)) {
    const Problem::Group &group = problem.groups[fold.group];
    bool isCopy = fold.kind == Fold::Kind::Carry && index > 0 &&
                  nest.folds[index - 1].group == fold.group;
    if (index > 0)
      update(
          fold,
          grid.countSteps(isCopy ? live - nest.folds[index - 1].loops : live),
          lanes);
    if (!group.scan)
      live = live - fold.loops;
    if (!nest.isInKernel(fold.position))
      continue;

    double slots = grid.countSteps(live - fold.loops);
    double state = countStateWords(fold);
    double copies = grid.countSteps(fold.partialLoops - grid.threadLoops);
    Instructions code{.arithmetic = state * copies};
    code.add(compute(group.work, lanes), copies - 1);
    if (!(fold.partialLoops & geometry.laneLoops).empty())
      code.add(compute(group.work, std::exchange(lanes, 1) - 1));
    run(code, slots);
    if (!(fold.partialLoops & grid.threadLoops).empty())
      mergeThreads(fold, slots);
    if (fold.home == Home::Private)
      demand.wantedRegisters +=
          state * nest.getMaxTrips((fold.slotLoops | fold.partialLoops) &
                                   nest.getLoops(Loop::Kind::Unrolled));
  }
  writeResults(live, lanes);
}

/// Each thread makes so many `updates` of one output.
void DemandModel::scatter(double updates) {
  run({.stores = 1, .scalar = kAddressInstructions + kBoundInstructions},
      updates);
  if (grid.copiedOutputs == 0) {
    demand.statePasses += updates * demand.busyThreads;
    if (!problem.scatter->isAtomic)
      demand.warpWaits += updates;
    return;
  }
  // The block clears its copy, and in the end adds it to the output.
  demand.statePasses += updates * demand.busyWarps * kAtomicPasses;
  run({.loads = 1, .stores = 2, .scalar = 2 * kIterationInstructions},
      std::ceil(grid.copiedOutputs / nest.blockThreads));
  demand.barriers += 2;
  demand.indirectBytes = grid.copiedOutputs * machine.memories.back().lineBytes;
}

void DemandModel::writeResults(BitSet live, double lanes) {
  double results = grid.countSteps(live);
  Instructions code = compute(problem.finishWork, lanes);
  for (auto [index, stream] : llvm::enumerate(geometry.streams)) {
    bool writes = stream.role == Stream::Role::Output;
    if (!writes && stream.role != Stream::Role::ResultInput)
      continue;
    if (writes && problem.scatter) {
      scatter(results * lanes);
      continue;
    }
    Request request = warp.access(
        stream, nest.getTensorLoops() & nest.getLoops(Loop::Kind::Unrolled));
    double instructions = request.instructions / request.copies;
    (writes ? code.stores : code.loads) += instructions;
    code.scalar +=
        instructions * (kAddressInstructions + countIndexing(stream));
    demand.accesses.push_back({static_cast<unsigned>(index), writes, request,
                               results / request.copies * demand.busyWarps});
  }
  run(code, results);
  demand.warpWaits += !problem.resultInputs.empty();
  demand.codeSize +=
      code.getTotal() *
      grid.countSteps(live & nest.getLoops(Loop::Kind::Unrolled));
}

void DemandModel::estimateCopy(unsigned index) {
  const Stream &source = geometry.streams[index];
  const Stream &target = geometry.streams[index + 1];
  const OperandStage &stage = *target.stage;
  if (!nest.isInKernel(stage.position) || source.pattern.indices.empty())
    return;
  CopyRound round = warp.copy(source, target);
  llvm::ArrayRef<double> tile = geometry.getTile(stage.position);
  double vectors = target.pattern.measure(tile, tile).elements / round.elements;
  double width = nest.getWidthAt(stage.position);
  double rounds = std::ceil(vectors / width);
  double visits = grid.countStepsTo(stage.position) * passes;
  double requests = visits * (width > lockstep ? std::ceil(vectors / lockstep)
                                               : rounds * demand.busyWarps);

  double indexing = countIndexing(source) + countIndexing(target);
  Instructions code{.loads = 1,
                    .stores = round.isAsync ? 0 : round.store.instructions,
                    .scalar = 2 * kAddressInstructions + indexing};
  demand.copied.add(code, requests);
  // The widest asynchronous copies go past the first cache.
  if (round.isAsync && round.load.accessBytes * 8 == machine.vector.bits)
    round.load.passes = 0;
  demand.codeSize += rounds * code.getTotal();
  demand.accesses.push_back({index, /*writes=*/false, round.load, requests});
  if (stage.home != Home::Private)
    demand.accesses.push_back(
        {index + 1, /*writes=*/true, round.store, requests});

  double batch = std::min(rounds, kLoadsInFlight);
  demand.wantedRegisters += kAddressRegisters * (1 + (indexing > 0) * batch);
  if (!round.isAsync)
    copyRegisters =
        std::max(copyRegisters,
                 batch * llvm::divideCeil(round.load.accessBytes, kWordBytes));

  // Stages at one position share their barriers, and wait for their first loads
  // together.
  bool isFirst =
      &stage == nest.stages.begin() || (&stage - 1)->position != stage.position;
  isWaiting &= !isFirst;
  if (isFirst && width > 1)
    demand.barriers += visits * (stage.depth > 1 ? 1 : 2);
  if (!round.isAsync) {
    demand.blockCycles += visits * rounds * code.getTotal();
    demand.blockWaits += visits * (std::ceil(rounds / kLoadsInFlight) -
                                   std::exchange(isWaiting, true));
    return;
  }
  demand.warpCycles += visits * rounds * code.getTotal();
  demand.pipelinedWaits =
      std::max(demand.pipelinedWaits, visits / (stage.depth - 1));
  // The pipeline starts empty each time that its loop is entered.
  if (isFirst)
    demand.blockWaits += grid.countStepsTo(stage.position - 1) * passes;
}

void DemandModel::estimateRegisters() {
  demand.wantedRegisters +=
      kBaseRegisters + std::max(bodyRegisters, copyRegisters);
  if (!reloads)
    demand.wantedRegisters +=
        std::clamp(loadedRegisters, 0.0, kLookaheadRegisters);
  demand.registers =
      std::min(demand.wantedRegisters, getRegisterBudget(nest, machine));
  demand.spilledRegisters = demand.wantedRegisters - demand.registers;
  double accesses = kSpillAccesses * demand.spilledRegisters;
  run({.loads = accesses}, bodies);
  demand.statePasses += accesses * bodies * demand.busyWarps;
}

Demand DemandModel::estimate() {
  countBusyThreads();
  estimateBody();
  estimateFolds();
  estimateLoops();
  for (auto [index, stream] : llvm::enumerate(geometry.streams))
    if (stream.role == Stream::Role::CopySource)
      estimateCopy(index);
  estimateRegisters();
  // After a stage's barrier, all warps wait for their first loads at once.
  if (farLoads > 0 && !nest.stages.empty() && demand.barriers > 0)
    demand.blockWaits += grid.countStepsTo(nest.stages.back().position);
  demand.blockCycles += demand.barriers * machine.device->barrierCycles;
  return std::move(demand);
}

Demand mdhc::detail::estimateDemand(const Grid &grid, const Machine &machine) {
  return DemandModel(grid, machine).estimate();
}
