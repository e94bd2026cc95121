//===- Estimate.cpp - The parts of the cost model, together ---------------===//

#include "Estimate.h"

#include "Accelerator/Chip.h"
#include "Coefficients.h"
#include "mdhc/Analysis/Packing.h"

using namespace mdhc;
using namespace mdhc::detail;

/// Transfers overlap well with computation that does not depend on them at
/// once, and that differs between classes of operator.
static Overlap getMemoryOverlap(OperatorClass operatorClass) {
  switch (operatorClass) {
  case OperatorClass::Streaming:
  case OperatorClass::Gather:
    return kStreamingTransfers;
  case OperatorClass::Reduction:
    return kReductionTransfers;
  case OperatorClass::Stencil:
    return kStencilTransfers;
  case OperatorClass::Contraction:
    return kContractionTransfers;
  }
  llvm_unreachable("unknown class");
}

static double countForks(const Geometry &geometry, double passes) {
  const LoopNest &nest = geometry.nest;
  if (geometry.band.empty())
    return 0;
  double forks = geometry.countVisits(geometry.band.front());
  BitSet threadLoops = nest.getLoops(Loop::Kind::Threads);
  for (const Fold &fold : nest.folds)
    if (!(fold.partialLoops & threadLoops).empty() &&
        !(fold.slotLoops & threadLoops).empty())
      forks += geometry.countVisits(fold.position);
  forks *= passes;
  for (const OperandStage &stage : nest.stages)
    if (stage.numUnits > 1 && !isPacked(geometry.problem, nest, stage))
      forks += geometry.countVisits(stage.position);
  return forks;
}

Estimate::Estimate(const Problem &problem, const LoopNest &nest,
                   const Machine &machine)
    : geometry(problem, nest, machine),
      longestShare(geometry.getLongestShare()),
      reuse(geometry, machine, 1 / longestShare),
      grid(machine.device ? std::make_optional<Grid>(geometry, machine)
                          : std::nullopt),
      kernel(machine.runsInLockstep()
                 ? std::make_optional<KernelModel>(*grid, reuse, machine)
                 : std::nullopt),
      issue(kernel ? kernel->getIssue() : estimateIssue(geometry, machine)),
      traffic(kernel ? kernel->traffic
                     : estimateTraffic(reuse, issue, machine)) {
  // A scan on threads goes over its tiles twice. The first pass writes nothing,
  // but waits as long for what it reads.
  for (const Fold &fold : nest.folds) {
    if (fold.kind != Fold::Kind::Carry ||
        (fold.partialLoops & nest.getLoops(Loop::Kind::Threads)).empty())
      continue;
    passes *= 2;
  }

  double work =
      overlap(issue.compute, traffic.compute.getMovingCycles(),
              getMemoryOverlap(problem.operatorClass)) +
      overlap(issue.copies, traffic.copies.getMovingCycles(), kCopyTransfers) +
      traffic.compute.stalls + traffic.copies.stalls;
  cost.forks = grid ? grid->countLaunches() : countForks(geometry, passes);
  cost.cycles = work * passes * longestShare + issue.serial +
                cost.forks * machine.forkCycles * kForkSlack + kCallCycles;
  cost.issueCycles = (issue.compute + issue.copies) * passes + issue.serial;
  cost.registers = issue.registers;
  cost.instructions = issue.codeSize;
  cost.longestShare = longestShare;
  if (kernel)
    cost.cycles = kernel->cycles;
  cost.trafficBytes.resize(machine.memories.size());
  for (unsigned stream = 0; stream < geometry.streams.size(); ++stream) {
    for (auto [memory, bytes] : llvm::enumerate(cost.trafficBytes)) {
      const Flow &flow = traffic.getFlow(stream, memory);
      bytes += flow.readBytes + flow.writtenBytes;
    }
  }
}

Cost mdhc::estimateCost(const Problem &problem, const LoopNest &nest,
                        const Machine &machine) {
  if (nest.isOnAccelerator())
    return reportChipCost(problem, nest, *machine.accelerator).cost;
  return Estimate(problem, nest, machine).cost;
}
