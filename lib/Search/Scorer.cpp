//===- Scorer.cpp - The model's opinion of a mapping ----------------------===//

#include "mdhc/Search/Scorer.h"

#include <cmath>

using namespace mdhc;

Scorer::Scorer(const Problem &problem, const Machine &machine)
    : problem(problem), machine(machine), scenarios({problem}) {
  if (llvm::any_of(problem.dims,
                   [](const Problem::Dim &dim) { return dim.isGuessed; }))
    for (int64_t extent : {16, 128})
      for (Problem::Dim &dim : scenarios.emplace_back(problem).dims)
        if (dim.isGuessed)
          dim.expectedExtent = extent;
}

/// Whether accumulators take so much workspace that a user would rather have a
/// slightly slower mapping.
static bool hoardsMemory(const LoopNest &nest) {
  constexpr int64_t kMaxValues = 1 << 24;
  return llvm::any_of(nest.folds, [&](const Fold &fold) {
    return fold.kind != Fold::Kind::InOutput &&
           nest.getMaxTrips(fold.slotLoops | fold.partialLoops) >
               kMaxValues / (fold.perLane ? nest.numLanes : 1);
  });
}

/// The model of threads in lockstep is fitted to no timings, so it pays to stay
/// clear of its edges.
static double chargeForRisks(const Problem &problem, const LoopNest &nest,
                             const Cost &cost, const Machine &machine) {
  // Work that should hide behind other work, or behind the launch, may not.
  constexpr double kPerWork = 0.1;
  double charge = kPerWork * std::log(1 + cost.issueCycles);
  // Registers are allotted by a compiler that the model only guesses at.
  constexpr double kSafeShareOfRegisters = 0.85, kNearSpilling = 0.3;
  if (cost.registers > kSafeShareOfRegisters * machine.vector.registers)
    charge += kNearSpilling;
  // A contraction has too few warps to hide latencies beyond those estimated,
  // unless it copies ahead.
  constexpr double kUnpipelined = 0.15;
  if (problem.operatorClass == OperatorClass::Contraction &&
      machine.device->hasAsyncCopies &&
      llvm::none_of(nest.stages,
                    [](const OperandStage &stage) { return stage.depth > 1; }))
    charge += kUnpipelined;
  return charge;
}

double mdhc::scoreOnChip(const Cost &cost, double energyWeight) {
  // Any mapping that fits beats any that does not, and the way there is
  // downhill.
  constexpr double kOverflow = 100;
  return std::log(1 + cost.cycles) +
         (cost.joules > 0 ? energyWeight * std::log(cost.joules) : 0) +
         (cost.fullness > 1 ? kOverflow * (1 + std::log(cost.fullness)) : 0);
}

double Scorer::score(const LoopNest &nest) const {
  if (nest.isOnAccelerator()) {
    constexpr double kTieBreak = 0.02, kPerDirective = 1e-4;
    return scoreOnChip(estimateCost(problem, nest, machine),
                       nest.array ? 1 : kTieBreak) +
           kPerDirective * nest.loops.size();
  }
  double sum = 0, instructions = 0;
  for (const Problem &scenario : scenarios) {
    Cost cost = estimateCost(scenario, nest, machine);
    // Starting threads takes several times longer when their cores lie far
    // apart, so a short op must gain that much from them.
    constexpr double kSlowForks = 3;
    double risk =
        machine.device ? 0 : kSlowForks * cost.forks * machine.forkCycles;
    sum += std::log(1 + cost.cycles + risk);
    if (machine.runsInLockstep())
      sum += chargeForRisks(problem, nest, cost, machine);
    instructions = std::max(instructions, cost.instructions);
  }
  // Among near equals, less code compiles sooner, reads better and leaves the
  // model less to be wrong about.
  constexpr double kPerInstruction = 2e-4, kPerLoop = 4e-3, kPerStage = 1e-2;
  constexpr double kHoarding = 0.25;
  // Threads in lockstep have an instruction for each lane, and fill their
  // stages in a few of them.
  double weight = machine.runsInLockstep() ? 0.25 : 1;
  return sum / scenarios.size() + weight * kPerInstruction * instructions +
         kPerLoop * nest.loops.size() +
         weight * kPerStage * nest.stages.size() +
         (hoardsMemory(nest) ? kHoarding : 0);
}

double Scorer::score(const mapping::Mapping &mapping) const {
  auto result = buildLoopNest(problem, mapping, machine);
  const auto *nest = std::get_if<LoopNest>(&result);
  return nest ? score(*nest) : kIllegal;
}
