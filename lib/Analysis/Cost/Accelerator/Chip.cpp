//===- Chip.cpp - The cost of an op on an accelerator ---------------------===//

#include "Chip.h"

#include "../../NestParts.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

SmallVector<int64_t, 12>
mdhc::detail::getExpectedExtents(const Problem &problem, const LoopNest &nest) {
  SmallVector<int64_t, 12> extents(problem.getRank(), 1);
  for (auto [dim, home] : zip_equal(problem.dims, nest.homes))
    extents[home] = multiplySizes(extents[home], dim.expectedExtent);
  return extents;
}

CostReport mdhc::detail::reportChipCost(const Problem &problem,
                                        const LoopNest &nest,
                                        const Accelerator &chip) {
  CostReport report{.operatorClass = problem.operatorClass, .macs = 1};
  ChipReport &own = report.chip.emplace();
  for (const Problem::Dim &dim : problem.dims)
    report.macs *= dim.expectedExtent;
  report.levels.reserve(chip.memories.size());
  for (const ChipMemory &memory : chip.memories)
    report.levels.push_back({memory.name});
  if (report.macs > 0)
    (nest.array ? modelArray : modelOffload)(problem, nest, chip, report);

  Cost &cost = report.cost;
  report.seconds = cost.cycles / chip.clockHz;
  report.idleJoules = report.seconds * chip.idleWatts;
  report.joules = report.computeJoules + report.idleJoules;
  for (const NetworkReport &network : own.networks)
    report.joules += network.joules;
  SmallVector<double> needed;
  for (auto [memory, level] : zip_equal(chip.memories, report.levels)) {
    for (const OperandUse &use : level.operands) {
      level.footprintBytes += use.footprintBytes;
      level.bufferBytes += use.bufferBytes;
      level.readBytes += use.readBytes;
      level.writtenBytes += use.writtenBytes;
    }
    level.joules =
        (level.readBytes + level.writtenBytes) * memory.getJoulesPerByte();
    report.joules += level.joules;
    needed.push_back(level.bufferBytes);
    cost.fullness =
        std::max(cost.fullness, level.bufferBytes / memory.capacityBytes);
  }
  cost.joules = report.joules;

  double pointJoules = nest.array
                           ? chip.joulesPerOperation
                           : nest.tensorTile->instruction->joulesPerPoint;
  own.macUnits = pointJoules > 0 ? report.joules / pointJoules : 0;
  Silicon silicon = chip.getSilicon(needed);
  own.squareMicrons = silicon.squareMicrons;
  own.watts = silicon.watts;
  if (report.limits.empty())
    report.limits.push_back({"arithmetic"});
  sort(report.limits, [](const Limit &left, const Limit &right) {
    return std::tie(right.cycles, left.name) <
           std::tie(left.cycles, right.name);
  });
  return report;
}
