//===- Array.cpp - What the parts of an array hold and move ---------------===//

#include "Array.h"

#include "../Geometry.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/Twine.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

void mdhc::detail::addNetwork(const ArrayLevel &level, BitSet loops,
                              bool isOutput, Roles &roles, Sharing &sharing) {
  Sharing own{isOutput ? level.reduces : level.multicasts,
              isOutput || level.forwards};
  if (loops.empty() || (own.isOnce && own.isPassedOn))
    return;
  roles.shares = roles.shares | loops;
  sharing = {sharing.isOnce && own.isOnce,
             sharing.isPassedOn && own.isPassedOn};
}

namespace {
class ArrayModel {
public:
  ArrayModel(const Problem &problem, const LoopNest &nest,
             const Accelerator &chip, CostReport &report);
  void run();

private:
  double getBytes(int64_t ofType) const {
    return chip.elementBytes > 0 ? chip.elementBytes : ofType;
  }
  /// The loops that the levels from `begin` up to `end` deal.
  BitSet getDealtLoops(unsigned begin, unsigned end) const;
  BitSet getStepsBefore(unsigned position) const {
    return (loops - plan.dealtLoops) - BitSet::from(position);
  }
  unsigned getMain() const { return chip.memories.size() - 1; }

  void addOperand(const Problem::Access &access, StringRef name, bool isOutput);
  double measureTile(const ArrayOperand &operand, unsigned memory,
                     unsigned position);
  void placeOperands(unsigned memory);
  double countCrossings(const ArrayOperand &operand, unsigned memory,
                        unsigned depth);
  void countTraffic(unsigned index);
  void addResultInputs();
  void addTime();

  const Problem &problem;
  const LoopNest &nest;
  const ArrayPlan &plan;
  const Accelerator &chip;
  CostReport &report;
  const Tile extents;
  const BitSet loops;
  Steps steps;
  SmallVector<ArrayOperand, 3> operands;
  /// For each level, what it carries inwards and outwards.
  SmallVector<std::array<double, 2>, 2> carried;
};
} // namespace

ArrayModel::ArrayModel(const Problem &problem, const LoopNest &nest,
                       const Accelerator &chip, CostReport &report)
    : problem(problem), nest(nest), plan(*nest.array), chip(chip),
      report(report), extents(getExpectedExtents(problem, nest)),
      loops(BitSet::from(0) - BitSet::from(plan.tiers.back().end)),
      steps(nest, extents, loops), carried(chip.levels.size()) {}

BitSet ArrayModel::getDealtLoops(unsigned begin, unsigned end) const {
  BitSet dealt;
  for (const ArrayPlan::Tier &tier : plan.tiers)
    if (begin <= tier.level && tier.level < end)
      dealt = dealt | (BitSet::from(tier.begin) - BitSet::from(tier.end));
  return dealt & plan.dealtLoops;
}

void ArrayModel::addOperand(const Problem::Access &access, StringRef name,
                            bool isOutput) {
  double bytes = getBytes(access.elementBytes);
  if (isOutput && !problem.groups.empty()) {
    const Problem::Group &group = problem.groups.back();
    bytes = (chip.elementBytes > 0 ? chip.elementBytes * group.stateBytes.size()
                                   : group.getStateBytes()) /
            static_cast<double>(problem.outputs.size());
  }
  operands.push_back({access, OperandFlow(access, nest), isOutput, bytes});
  for (LevelReport &level : report.levels)
    level.operands.push_back({.name = name.str(), .elementBytes = bytes});
  report.levels.back().operands.back().elementBytes =
      getBytes(access.elementBytes);
}

/// The bytes that one instance of `memory` has of the tile at `position`.
double ArrayModel::measureTile(const ArrayOperand &operand, unsigned memory,
                               unsigned position) {
  Roles roles{.steps = getStepsBefore(position),
              .first = getDealtLoops(0, chip.getDepth(chip.memories[memory]))};
  return operand.flow.measureFirst(steps, roles, {}) * operand.elementBytes;
}

/// What no directive stages, a unit's buffer holds for one step of its level.
/// A shared one needs as much, and holds the largest tile that fits.
void ArrayModel::placeOperands(unsigned memory) {
  const ChipMemory &buffer = chip.memories[memory];
  LevelReport &level = report.levels[memory];
  unsigned depth = chip.getDepth(buffer), byDefault = loops.size();
  if (depth > 0)
    byDefault = find_if(plan.tiers, [&](const ArrayPlan::Tier &tier) {
                  return tier.level + 1 == depth;
                })->end;

  double free = buffer.capacityBytes;
  for (auto [index, operand, use] : enumerate(operands, level.operands)) {
    ArrayOperand::Holding holding{byDefault};
    for (const ArrayPlan::Stage &stage : plan.stages)
      if (stage.memory == memory &&
          stage.operand == (operand.isOutput ? mapping::Stage::kAccumulator
                                             : static_cast<int>(index)))
        holding = {stage.position, stage.depth, true};
    if (memory > 0)
      holding.position =
          std::min(holding.position, operand.holdings.back().position);
    operand.holdings.push_back(holding);
    use.footprintBytes = measureTile(operand, memory, holding.position);
    use.bufferBytes = use.footprintBytes * holding.depth;
    level.position = std::max(level.position, holding.position);
    if (holding.isStaged)
      free -= use.bufferBytes;
  }
  if (depth > 0)
    return;

  auto fits = [&](unsigned position) {
    double bytes = 0;
    for (const ArrayOperand &operand : operands)
      if (const auto &holding = operand.holdings.back(); !holding.isStaged)
        bytes +=
            measureTile(operand, memory, std::min(position, holding.position));
    // Whole arrays have no next tile to make room for.
    return bytes * (position == 0 ? 1 : 2) <= free;
  };
  if (chip.filling == Accelerator::Filling::Maestro || fits(0))
    level.position = 0;
  else
    level.position =
        *partition_point(seq(level.position + 1), [&](unsigned at) {
          return at < level.position && (at == 0 || !fits(at));
        });
  for (auto [operand, use] : zip_equal(operands, level.operands)) {
    ArrayOperand::Holding &holding = operand.holdings.back();
    if (holding.isStaged || holding.position <= level.position)
      continue;
    holding.position = level.position;
    use.footprintBytes = measureTile(operand, memory, holding.position);
  }
}

/// The elements that enter or leave the instances of `memory`, as they are
/// counted where there are only `depth` levels: further out, one transfer may
/// serve several instances.
double ArrayModel::countCrossings(const ArrayOperand &operand, unsigned memory,
                                  unsigned depth) {
  const ArrayOperand::Holding &holding = operand.holdings[memory];
  unsigned ownDepth = chip.getDepth(chip.memories[memory]);
  if (ownDepth == 0 && !holding.isStaged && !operand.isOutput &&
      chip.filling == Accelerator::Filling::Maestro &&
      all_of(operand.access.shape, [](int64_t size) { return size >= 0; }))
    return product_of(operand.access.shape, 1.0);

  Roles roles{.steps = getStepsBefore(holding.position),
              .apart = getDealtLoops(0, depth)};
  Sharing sharing;
  for (unsigned level : seq(depth, ownDepth))
    addNetwork(chip.levels[level], getDealtLoops(level, level + 1),
               operand.isOutput, roles, sharing);
  Overlapping count = operand.flow.sum(steps, roles, sharing);
  // Partial results leave a unit after each tile, even if the next is the same.
  return count.all - (operand.isOutput && ownDepth > 0 ? 0 : count.kept);
}

void ArrayModel::countTraffic(unsigned index) {
  const ArrayOperand &operand = operands[index];
  OperandUse &nearest = report.levels.front().operands[index];
  nearest.readBytes = report.macs * operand.elementBytes;
  if (operand.isOutput)
    nearest.writtenBytes = nearest.readBytes;

  for (unsigned memory = 0; memory < getMain(); ++memory) {
    OperandUse &near = report.levels[memory].operands[index];
    OperandUse &far = report.levels[memory + 1].operands[index];
    unsigned depth = chip.getDepth(chip.memories[memory]);
    double inside = countCrossings(operand, memory, depth), outside = inside;
    for (unsigned farDepth = chip.getDepth(chip.memories[memory + 1]);
         depth-- > farDepth;) {
      report.chip->networks[depth].bytes += outside * operand.elementBytes;
      outside = countCrossings(operand, memory, depth);
      carried[depth][operand.isOutput] += outside * operand.elementBytes;
    }
    far.spatialReuse = inside / outside;
    if (!operand.isOutput) {
      near.writtenBytes = inside * near.elementBytes;
      far.readBytes = outside * far.elementBytes;
      near.temporalReuse = near.readBytes / near.writtenBytes;
      continue;
    }
    // A unit does not read a sum that it starts, which pays for sending it.
    if (memory > 0)
      near.readBytes = inside * near.elementBytes;
    far.writtenBytes = outside * far.elementBytes;
    near.temporalReuse = near.writtenBytes / (inside * near.elementBytes);
    if (memory + 1 < getMain())
      continue;
    // Main memory cannot add: what is not yet complete comes back.
    double results = operand.flow.measureFirst(steps, {}, {});
    far.readBytes = (outside - results) * near.elementBytes;
    far.writtenBytes = far.readBytes + results * far.elementBytes;
  }
}

/// Init and finish apply as results leave the chip, and read each element once.
void ArrayModel::addResultInputs() {
  for (auto [index, access] : enumerate(problem.resultInputs)) {
    double each = getBytes(access.elementBytes);
    double bytes = OperandFlow(access, nest).measureFirst(steps, {}, {}) * each;
    report.levels.back().operands.push_back(
        {.name = getResultInputName(problem, index),
         .readBytes = bytes,
         .elementBytes = each});
  }
}

/// A multiply-add, or any other instruction, takes a cycle.
static double countCyclesPerPoint(const Problem &problem) {
  auto count = [](const Problem::Work &work) {
    return work.arithmetic + work.gathers + work.scalar;
  };
  double reduced = 1;
  for (auto [dim, described] : enumerate(problem.dims))
    if (!problem.isKept(dim))
      reduced *= described.expectedExtent;
  double cycles = count(problem.bodyWork);
  if (!problem.groups.empty())
    cycles += count(problem.groups.back().work);
  if (problem.formula.operation == "mul" &&
      problem.groups.back().combiner == "add")
    cycles = 1;
  return std::max(cycles, 1.0) + count(problem.finishWork) / reduced;
}

void ArrayModel::addTime() {
  double cyclesPerPoint = countCyclesPerPoint(problem);
  ArrayTime time = timeArray(nest, chip, operands, extents, cyclesPerPoint);
  double &cycles = report.cost.cycles = time.cycles;
  auto addLimit = [&](const Twine &name, double alone) {
    cycles = std::max(cycles, alone);
    if (alone > 0)
      report.limits.push_back({name.str(), alone});
  };
  auto countInstances = [&](unsigned depth) {
    return static_cast<double>(nest.getMaxTrips(getDealtLoops(0, depth)));
  };
  addLimit("arithmetic", time.arithmetic);
  for (auto [depth, level, network, own] :
       enumerate(chip.levels, time.networks, report.chip->networks)) {
    double bytes = *max_element(carried[depth]) / countInstances(depth);
    // The bytes of a transfer's last cycle are part of its latency.
    double streaming = bytes / level.bytesPerCycle -
                       (level.latencyCycles < 1 ? network.steps : 0);
    addLimit(level.name + " network", std::max(network.cycles, streaming));
    own.joules = own.bytes * level.joulesPerByte;
    own.peakBytesPerCycle = network.peakNeed;
    own.meanBytesPerCycle = network.summedNeed / network.steps;
  }
  for (auto [memory, level] : zip_equal(chip.memories, report.levels)) {
    if (memory.bytesPerCycle == 0)
      continue;
    for (const OperandUse &use : level.operands)
      level.cycles += (use.readBytes + use.writtenBytes) /
                      memory.bytesPerCycle /
                      countInstances(chip.getDepth(memory));
    if (memory.kind == Memory::Kind::Main &&
        chip.filling == Accelerator::Filling::Maestro)
      level.cycles = time.paced;
    addLimit(memory.name + " bandwidth", level.cycles);
  }
  cycles += chip.memories.back().latencyCycles;

  double work = report.macs * cyclesPerPoint, units = chip.countMultipliers();
  bool isProduct = problem.formula.operation == "mul";
  report.operations = work + (isProduct ? report.macs : 0);
  report.peakOperationsPerSecond =
      report.operations / work * units * chip.clockHz;
  report.computeJoules = work * chip.joulesPerOperation;
  report.threads = nest.getMaxTrips(plan.dealtLoops);
  report.chip->busyUnits = work / time.arithmetic;
  report.chip->utilization = work / (cycles * units);
}

void ArrayModel::run() {
  for (LevelReport &level : report.levels)
    level.operands.reserve(problem.inputs.size() + problem.outputs.size());
  for (const Problem::Access &input : problem.inputs)
    addOperand(input, input.name, /*isOutput=*/false);
  for (auto [index, output] : enumerate(problem.outputs))
    addOperand(output, getOutputName(problem, index), /*isOutput=*/true);
  for (const ArrayLevel &level : chip.levels)
    report.chip->networks.push_back({level.name});

  for (unsigned memory = 0; memory < getMain(); ++memory)
    placeOperands(memory);
  for (unsigned index = 0; index < operands.size(); ++index)
    countTraffic(index);
  addResultInputs();
  addTime();
}

void mdhc::detail::modelArray(const Problem &problem, const LoopNest &nest,
                              const Accelerator &chip, CostReport &report) {
  ArrayModel(problem, nest, chip, report).run();
}
