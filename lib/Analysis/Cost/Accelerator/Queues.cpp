//===- Queues.cpp - The time and traffic of a tensor machine --------------===//
//
// Loads, computing and stores each have a queue, and wait for one another only
// to fill and free the slots of buffers. Tiles of one shape do the same to all
// of those clocks, so each shape is timed once.
//
//===----------------------------------------------------------------------===//

#include "../Geometry.h"
#include "Chip.h"
#include "Clocks.h"
#include "mdhc/Analysis/Offload.h"
#include "llvm/ADT/Sequence.h"

#include <map>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

namespace {
using Tile = SmallVector<int64_t, 12>;

/// When each queue is free, and when the tensor unit's pipeline is empty. The
/// times at which the buffers' slots are free come after these.
enum : unsigned { kLoad, kCompute, kStore, kDrained, kFirstSlot };

/// The slots that take one operand's tiles in turn.
struct Ring {
  std::string name;
  const ChipMemory *memory;
  unsigned position;
  int64_t depth, slotElements;
  /// In the buffer, and in main memory.
  int64_t bytes, mainBytes;
  BitSet dims;
  SmallVector<Halo, 2> halos;
  unsigned firstClock = 0;

  double countElements(Tile tile) const;
};

/// What a stretch of the program adds up to.
struct Counts {
  /// For each ring, in elements.
  struct Use {
    double moved = 0, read = 0, written = 0;
  };

  void add(const Counts &other, double times);

  SmallVector<Use, 4> uses;
  double tensorCycles = 0, vectorCycles = 0, vectorOperations = 0;
  double loadCycles = 0, storeCycles = 0, instructions = 0;
};

struct Stretch {
  Clocks clocks;
  Counts counts;
};

class QueueModel {
public:
  QueueModel(const Problem &problem, const LoopNest &nest,
             const Accelerator &chip);
  void describe(CostReport &report);

private:
  /// The rings of the instruction's operands, and then those of `finish`.
  static constexpr unsigned kAccumulator = 2;

  Stretch start() const;
  const Stretch &walk(unsigned position, const Tile &tile);
  void load(unsigned ring, const Tile &tile, Stretch &stretch) const;
  void release(unsigned ring, Stretch &stretch) const;
  void runVectors(const Tile &tile, double operations, Stretch &stretch) const;
  void store(const Tile &tile, Stretch &stretch) const;
  bool countInstructions(unsigned position, Tile &tile, Counts &counts) const;

  const Problem &problem;
  const LoopNest &nest;
  const Accelerator &chip;
  const Offload &offload;
  const TensorInstruction &instruction;
  const double latency;
  SmallVector<Ring, 4> rings;
  unsigned numClocks = kFirstSlot;
  /// The input that the unit holds, if it does.
  std::optional<unsigned> held;
  std::map<std::pair<unsigned, Tile>, Stretch> known;
};
} // namespace

double Ring::countElements(Tile tile) const {
  for (const Halo &halo : halos) {
    int64_t span = 1;
    for (auto [size, factor] : zip_equal(tile, halo.factors))
      if (factor != 0)
        span += (std::exchange(size, 1) - 1) * factor;
    tile[halo.pivot] = span;
  }
  double elements = 1;
  for (unsigned dim : dims)
    elements *= tile[dim];
  return elements;
}

void Counts::add(const Counts &other, double times) {
  for (auto [use, more] : zip_equal(uses, other.uses))
    use = {use.moved + times * more.moved, use.read + times * more.read,
           use.written + times * more.written};
  for (double Counts::*figure :
       {&Counts::tensorCycles, &Counts::vectorCycles, &Counts::vectorOperations,
        &Counts::loadCycles, &Counts::storeCycles, &Counts::instructions})
    this->*figure += times * other.*figure;
}

QueueModel::QueueModel(const Problem &problem, const LoopNest &nest,
                       const Accelerator &chip)
    : problem(problem), nest(nest), chip(chip), offload(*nest.offload),
      instruction(*nest.tensorTile->instruction),
      latency(std::ceil(chip.memories.back().latencyCycles)) {
  for (auto [input, operand] :
       zip(nest.tensorTile->inputs, instruction.operands)) {
    const OperandStage &stage = nest.stages[nest.stages[0].input != input];
    const Problem::Access &access = problem.inputs[input];
    if (operand.loadCycles > 0)
      held = rings.size();
    rings.push_back({access.name, chip.findMemory(operand.memory),
                     stage.position, stage.depth, getStagedElements(stage),
                     getElementBytes(operand), access.elementBytes,
                     getLoopDims(access, nest),
                     findHalos(problem, nest, stage)});
  }
  auto addResultRing = [&](std::string name, BitSet dims, int64_t bytes,
                           int64_t mainBytes) {
    Ring ring{std::move(name),
              chip.findMemory(instruction.getAccumulator().memory),
              offload.accumulatorPosition,
              offload.accumulatorDepth,
              0,
              bytes,
              mainBytes,
              dims};
    ring.slotElements =
        std::min(ring.countElements(offload.accumulatorTile), 0x1p62);
    rings.push_back(std::move(ring));
  };
  BitSet kept = (BitSet::from(0) - BitSet::from(problem.getRank())) -
                problem.groups[0].dims;
  addResultRing(getOutputName(problem, 0), kept,
                getElementBytes(instruction.getAccumulator()),
                problem.outputs[0].elementBytes);
  for (auto [index, access] : enumerate(problem.resultInputs))
    if (!access.indices.empty())
      addResultRing(getResultInputName(problem, index),
                    getLoopDims(access, nest), access.elementBytes,
                    access.elementBytes);
  for (Ring &ring : rings)
    ring.firstClock = std::exchange(numClocks, numClocks + ring.depth);
}

Stretch QueueModel::start() const {
  Stretch stretch{Clocks(numClocks)};
  stretch.counts.uses.resize(rings.size());
  return stretch;
}

void QueueModel::load(unsigned index, const Tile &tile,
                      Stretch &stretch) const {
  const Ring &ring = rings[index];
  double elements = ring.countElements(tile);
  double cycles =
      chip.getTransferCycles(*ring.memory, elements * ring.mainBytes);
  stretch.clocks.waitFor(kLoad, ring.firstClock);
  stretch.clocks.advance(kLoad, cycles);
  stretch.clocks.waitFor(kCompute, kLoad, latency);
  stretch.counts.uses[index].moved += elements;
  stretch.counts.uses[index].written += elements;
  stretch.counts.loadCycles += cycles;
}

/// A token leaves once all earlier instructions of its queue are complete.
void QueueModel::release(unsigned index, Stretch &stretch) const {
  const Ring &ring = rings[index];
  stretch.clocks.rotate(ring.firstClock, ring.depth, kCompute, 0);
  stretch.clocks.waitFor(ring.firstClock + ring.depth - 1, kDrained);
}

void QueueModel::runVectors(const Tile &tile, double operations,
                            Stretch &stretch) const {
  double elements = rings[kAccumulator].countElements(tile);
  double cycles = std::ceil(elements / chip.vectorLanes) * operations;
  stretch.clocks.waitFor(kCompute, kDrained);
  stretch.clocks.advance(kCompute, cycles);
  stretch.counts.uses[kAccumulator].written += elements;
  stretch.counts.vectorCycles += cycles;
  stretch.counts.vectorOperations += elements * operations;
}

/// Finishes the accumulator's tile, and stores it.
void QueueModel::store(const Tile &tile, Stretch &stretch) const {
  const Ring &ring = rings[kAccumulator];
  double elements = ring.countElements(tile);
  Counts &counts = stretch.counts;
  if (problem.hasFinish || problem.numInits > 0) {
    auto others = seq<unsigned>(kAccumulator + 1, rings.size());
    for (unsigned other : others)
      load(other, tile, stretch);
    runVectors(tile,
               std::max(problem.finishWork.arithmetic + problem.numInits, 1.0),
               stretch);
    counts.uses[kAccumulator].read += elements;
    for (unsigned other : others) {
      counts.uses[other].read += elements;
      release(other, stretch);
    }
  }
  double cycles =
      chip.getTransferCycles(*ring.memory, elements * ring.mainBytes);
  stretch.clocks.waitFor(kStore, kCompute);
  stretch.clocks.waitFor(kStore, kDrained);
  stretch.clocks.advance(kStore, cycles);
  stretch.clocks.rotate(ring.firstClock, ring.depth, kStore, latency);
  counts.uses[kAccumulator].moved += elements;
  counts.uses[kAccumulator].read += elements;
  counts.storeCycles += cycles;
}

/// Adds the instructions of the machine's shape that a tile takes. If they all
/// hold the same input, says so and leaves that input to the caller.
bool QueueModel::countInstructions(unsigned position, Tile &tile,
                                   Counts &counts) const {
  const TensorTile &piece = *nest.tensorTile;
  auto countElements = [&](unsigned operand) {
    double elements = 1;
    for (auto [role, dim] : zip_equal(instruction.dims, piece.dims))
      if (dim != TensorTile::kNoDim &&
          instruction.operands[operand].uses(role.name))
        elements *= tile[dim];
    return elements;
  };
  if (position == piece.position) {
    for (unsigned operand = 0; operand <= kAccumulator; ++operand)
      counts.uses[operand].read = countElements(operand);
    counts.uses[kAccumulator].written = counts.uses[kAccumulator].read;
    counts.tensorCycles = instruction.issueCycles;
    counts.instructions = 1;
    return held.has_value();
  }

  const Loop &loop = nest.loops[position];
  int64_t whole = tile[loop.dim];
  bool keepsHeld =
      held && (whole <= loop.step || !rings[*held].dims.contains(loop.dim));
  SmallVector<std::tuple<Counts, int64_t, bool>, 2> parts;
  for (auto [size, times] :
       {std::pair(loop.step, whole / loop.step), {whole % loop.step, 1}}) {
    if (size == 0 || times == 0)
      continue;
    tile[loop.dim] = size;
    Counts part{.uses = SmallVector<Counts::Use, 4>(rings.size())};
    bool isOneRun = countInstructions(position + 1, tile, part);
    keepsHeld &= isOneRun;
    parts.emplace_back(std::move(part), times, isOneRun);
  }
  tile[loop.dim] = whole;
  for (auto &[part, times, isOneRun] : parts) {
    if (isOneRun && !keepsHeld)
      part.tensorCycles = std::max<double>(
          part.tensorCycles, instruction.operands[*held].loadCycles);
    counts.add(part, times);
  }
  if (keepsHeld)
    counts.uses[*held].read = std::get<Counts>(parts[0]).uses[*held].read;
  return keepsHeld;
}

const Stretch &QueueModel::walk(unsigned position, const Tile &tile) {
  if (auto found = known.find({position, tile}); found != known.end())
    return found->second;
  Stretch stretch = start();
  Clocks &clocks = stretch.clocks;
  bool opensAccumulator = position == offload.accumulatorPosition;
  if (opensAccumulator) {
    clocks.waitFor(kCompute, rings[kAccumulator].firstClock);
    runVectors(tile, 1, stretch);
  }
  SmallVector<unsigned, 2> loaded;
  for (const OperandStage &stage : nest.stages)
    if (stage.position == position)
      load(loaded.emplace_back(nest.tensorTile->inputs[0] != stage.input), tile,
           stretch);

  Tile piece = tile;
  if (position == offload.instructionPosition) {
    Counts counts{.uses = SmallVector<Counts::Use, 4>(rings.size())};
    if (countInstructions(position, piece, counts))
      counts.tensorCycles = std::max<double>(
          counts.tensorCycles, instruction.operands[*held].loadCycles);
    clocks.advance(kCompute, counts.tensorCycles);
    clocks.waitFor(kDrained, kCompute, std::ceil(instruction.latencyCycles));
    stretch.counts.add(counts, 1);
  } else {
    const Loop &loop = nest.loops[position];
    for (auto [size, times] : {std::pair(loop.step, tile[loop.dim] / loop.step),
                               {tile[loop.dim] % loop.step, 1}}) {
      if (size == 0 || times == 0)
        continue;
      piece[loop.dim] = size;
      const Stretch &body = walk(position + 1, piece);
      clocks.append(body.clocks, times);
      stretch.counts.add(body.counts, times);
    }
  }

  for (unsigned ring : loaded)
    release(ring, stretch);
  if (opensAccumulator)
    store(tile, stretch);
  return known.try_emplace({position, tile}, std::move(stretch)).first->second;
}

void QueueModel::describe(CostReport &report) {
  Stretch all = walk(0, getExpectedExtents(problem, nest));
  const Counts &counts = all.counts;
  double cycles = report.cost.cycles = all.clocks.getTime(kStore) + latency;
  for (auto [index, ring, use] : enumerate(rings, counts.uses)) {
    bool isStored = index == kAccumulator;
    double slotBytes = static_cast<double>(ring.slotElements) * ring.bytes;
    LevelReport &level = report.levels[ring.memory - chip.memories.data()];
    level.position = std::max(level.position, ring.position);
    level.operands.push_back({.name = ring.name,
                              .footprintBytes = slotBytes,
                              .bufferBytes = slotBytes * ring.depth,
                              .readBytes = use.read * ring.bytes,
                              .writtenBytes = use.written * ring.bytes,
                              .temporalReuse = use.read / use.moved,
                              .elementBytes = static_cast<double>(ring.bytes)});
    report.levels.back().operands.push_back(
        {.name = ring.name,
         .readBytes = isStored ? 0 : use.moved * ring.mainBytes,
         .writtenBytes = isStored ? use.moved * ring.mainBytes : 0,
         .elementBytes = static_cast<double>(ring.mainBytes)});
  }
  report.levels.back().cycles = std::max(counts.loadCycles, counts.storeCycles);
  report.limits = {{"tensor unit", counts.tensorCycles},
                   {"vector unit", counts.vectorCycles},
                   {"load queue", counts.loadCycles},
                   {"store queue", counts.storeCycles}};

  double peak = static_cast<double>(instruction.countPoints());
  report.operations = 2 * report.macs;
  report.peakOperationsPerSecond =
      2 * peak / instruction.issueCycles * chip.clockHz;
  report.laneUtilization = report.macs / (counts.instructions * peak);
  report.computeJoules = report.macs * instruction.joulesPerPoint +
                         counts.vectorOperations * chip.joulesPerOperation;
  report.chip->busyUnits = report.macs / counts.tensorCycles;
  report.chip->utilization =
      report.macs * instruction.issueCycles / (peak * cycles);
}

void mdhc::detail::modelOffload(const Problem &problem, const LoopNest &nest,
                                const Accelerator &chip, CostReport &report) {
  QueueModel(problem, nest, chip).describe(report);
}
