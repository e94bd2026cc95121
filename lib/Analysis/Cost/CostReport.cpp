//===- CostReport.cpp - A mapping's cost, with its reasons ----------------===//

#include "mdhc/Analysis/CostReport.h"

#include "Accelerator/Chip.h"
#include "Coefficients.h"
#include "Estimate.h"
#include "llvm/ADT/Twine.h"

#include <cmath>

using namespace mdhc;
using namespace mdhc::detail;
using llvm::ArrayRef;

namespace {
class Reporter {
public:
  Reporter(const Problem &problem, const LoopNest &nest, const Machine &machine)
      : problem(problem), nest(nest), machine(machine),
        estimate(problem, nest, machine), geometry(estimate.geometry) {}
  CostReport build();

private:
  double getTileBytes(const Stream &stream, unsigned position) const;
  double getBufferBytes(const Stream &stream) const;
  double countLanes(BitSet dims) const;
  double countSharingThreads(const Stream &stream) const;
  Flow getAccesses(unsigned stream) const;
  const Memory &getHome(const Stream &stream) const;

  void describeWork();
  void describeKernel();
  void describeRegisters(LevelReport &level) const;
  void describeMemory(unsigned memory, LevelReport &level);
  std::vector<Limit> getCoreLimits() const;
  void describeLimits();
  void describeEnergy();

  const Problem &problem;
  const LoopNest &nest;
  const Machine &machine;
  Estimate estimate;
  const Geometry &geometry;
  CostReport report;
};
} // namespace

double Reporter::getTileBytes(const Stream &stream, unsigned position) const {
  if (stream.isRepeat)
    return 0;
  ArrayRef<double> tile = geometry.getTile(std::max(position, stream.begin));
  return stream.pattern.measure(tile, tile).elements *
         stream.pattern.elementBytes;
}

double Reporter::getBufferBytes(const Stream &stream) const {
  if (stream.stage)
    return stream.pattern.countElements() * stream.pattern.elementBytes *
           stream.stage->depth;
  double bytes = getTileBytes(stream, stream.begin);
  for (unsigned loop :
       stream.fold->partialLoops & nest.getLoops(Loop::Kind::Threads))
    bytes *= std::ceil(geometry.getTrips(loop));
  return bytes;
}

/// The lanes that are busy along `dims`, on average, or the points of a tensor
/// instruction.
double Reporter::countLanes(BitSet dims) const {
  double lanes = 1;
  for (unsigned loop : geometry.laneLoops & nest.getLoopsOver(dims))
    lanes *= geometry.getMeanTile(nest.loops.size())[nest.loops[loop].dim];
  if (nest.tensorTile)
    for (unsigned dim : nest.tensorTile->dims)
      if (dims.contains(dim))
        lanes *= geometry.getMeanTile(nest.tensorTile->position)[dim];
  return lanes;
}

double Reporter::countSharingThreads(const Stream &stream) const {
  if (stream.isWritten() || stream.begin > geometry.band.front())
    return 1;
  double tiles = 1;
  for (unsigned loop : geometry.band - nest.getLoopsOver(stream.pattern.dims))
    tiles *= geometry.getTrips(loop);
  return std::min<double>(tiles, report.threads);
}

/// What loads and stores move.
Flow Reporter::getAccesses(unsigned index) const {
  const Stream &stream = geometry.streams[index];
  double bytes = countAccessedBytes(geometry, estimate.issue, index);
  if (stream.role == Stream::Role::Output && problem.scatter)
    return {bytes, bytes};
  if (stream.role == Stream::Role::Output)
    // All but the first contribution to a total read the output back.
    return {std::max(bytes - getTileBytes(stream, 0), 0.0), bytes};
  Flow flow{bytes, stream.isWritten() ? bytes : 0};
  if (stream.stage)
    flow.writtenBytes = countAccessedBytes(geometry, estimate.issue, index - 1);
  return {flow.readBytes * estimate.passes,
          flow.writtenBytes * estimate.passes};
}

/// Where a stream's loads and stores go.
const Memory &Reporter::getHome(const Stream &stream) const {
  if (const Memory *scratchpad = stream.getScratchpad())
    return *machine.findMemory(scratchpad->name);
  return *llvm::find_if(machine.memories, [](const Memory &memory) {
    return memory.kind == Memory::Kind::Cache ||
           memory.kind == Memory::Kind::Main;
  });
}

void Reporter::describeWork() {
  report.cost = estimate.cost;
  report.seconds = report.cost.cycles / machine.clockHz;
  report.operatorClass = problem.operatorClass;
  report.spilledRegisters = estimate.issue.spilledRegisters;
  report.laneUtilization =
      countLanes(BitSet::from(0)) /
      (nest.tensorTile ? nest.tensorTile->instruction->countPoints()
                       : nest.numLanes);
  double tiles = 1;
  for (unsigned loop : geometry.band)
    tiles *= std::ceil(geometry.getTrips(loop));
  report.threads = std::min<double>(tiles, geometry.numThreads);

  report.macs = 1;
  for (const Problem::Dim &dim : problem.dims)
    report.macs *= dim.expectedExtent;
  // Each reduction leaves fewer values for the next.
  double values = report.macs;
  // A tensor instruction widens its inputs at no cost.
  double slots = nest.tensorTile ? values * (1 - problem.fusedProducts)
                                 : values * problem.bodyWork.arithmetic;
  double products = values * problem.bodyWork.products;
  for (const Problem::Group &group : llvm::reverse(problem.groups)) {
    slots += values * group.work.arithmetic;
    products += values * group.work.products;
    for (unsigned dim : group.scan ? BitSet() : group.dims)
      values /= std::max<double>(problem.dims[dim].expectedExtent, 1);
  }
  slots += values * problem.finishWork.arithmetic;
  products += values * problem.finishWork.products;
  report.operations = slots + report.macs * problem.fusedProducts;

  const VectorUnit &unit = machine.vector;
  double cycles =
      SlotCycles({.arithmetic = slots, .products = products}, unit).arithmetic;
  double perCycle =
      cycles > 0 ? report.operations / cycles : unit.arithmeticPerCycle;
  report.peakOperationsPerSecond =
      perCycle * machine.clockHz * machine.getNumCores() *
      std::max(unit.bits / 8.0 / problem.widestElementBytes, 1.0);
  if (machine.device)
    describeKernel();
}

void Reporter::describeKernel() {
  const Grid &grid = *estimate.grid;
  KernelReport &kernel = report.kernel.emplace();
  kernel.launches = report.cost.forks;
  kernel.tiles = grid.tiles;
  kernel.blockThreads = nest.blockThreads;
  kernel.scratchpadBytes = nest.scratchpadBytes;
  if (estimate.kernel)
    estimate.kernel->describe(kernel);
  kernel.waves = grid.tiles / (kernel.residentBlocks * machine.getNumCores());
  kernel.balance = 1 / (estimate.longestShare * machine.getNumCores());
  if (!estimate.kernel)
    return;

  const Demand &demand = estimate.kernel->demand;
  double lockstep = machine.device->lockstepThreads;
  report.threads = std::min(grid.tiles * demand.busyThreads, 0x1p62);
  report.laneUtilization *= demand.busyThreads / (demand.busyWarps * lockstep);
  // Each thread computes on one word at a time.
  report.peakOperationsPerSecond *=
      lockstep / llvm::divideCeil(problem.widestElementBytes, 4) /
      std::max(machine.vector.bits / 8.0 / problem.widestElementBytes, 1.0);
  if (nest.tensorTile && report.macs > 0)
    report.peakOperationsPerSecond =
        report.operations / report.macs * machine.clockHz *
        nest.tensorTile->instruction->pointsPerCycle * machine.getNumCores();
}

void Reporter::describeRegisters(LevelReport &level) const {
  level.position =
      nest.tensorTile ? nest.tensorTile->position : geometry.blockStart;
  double points = report.macs * estimate.passes;
  for (auto [index, stream] : llvm::enumerate(geometry.streams)) {
    if (stream.role != Stream::Role::Operand)
      continue;
    double fetched = getAccesses(index).readBytes;
    double sharing = countLanes(BitSet::from(0) - stream.pattern.dims);
    double used = points * stream.pattern.elementBytes / sharing;
    level.operands.push_back(
        {.name = stream.getName(problem),
         .isStagedCopy = stream.stage != nullptr,
         .footprintBytes = getTileBytes(stream, level.position),
         .readBytes = used,
         .temporalReuse = fetched > 0 ? used / fetched : 0,
         .spatialReuse = sharing});
  }
  if (nest.folds.empty() || !nest.fitsRegisters(nest.folds.front()))
    return;
  const Fold &fold = nest.folds.front();
  double stateBytes = problem.groups[fold.group].getStateBytes();
  double held = stateBytes * (fold.perLane ? nest.numLanes : 1) *
                nest.getMaxTrips((fold.slotLoops | fold.partialLoops) -
                                 fold.ownerLoops - geometry.laneLoops);
  double updates = 1;
  for (unsigned loop : fold.loops - fold.partialLoops)
    updates *= geometry.getTrips(loop);
  if (nest.tensorTile)
    points /= countLanes(problem.groups.back().dims);
  level.operands.push_back({.name = "acc",
                            .footprintBytes = held,
                            .bufferBytes = held,
                            .readBytes = points * stateBytes,
                            .writtenBytes = points * stateBytes,
                            .temporalReuse = updates});
}

void Reporter::describeMemory(unsigned index, LevelReport &level) {
  const Memory &memory = machine.memories[index];
  bool isScratchpad = memory.kind == Memory::Kind::Scratchpad;
  if (memory.kind == Memory::Kind::Cache)
    level.position = CacheModel(estimate.reuse, memory).findHeldPosition();
  if (isScratchpad)
    level.position = nest.loops.size();
  const TrafficCost::Level &time = estimate.traffic.levels[index];
  level.cycles = estimate.kernel
                     ? time.bandwidthCycles
                     : (time.getMovingCycles() + time.latencyCycles) *
                           estimate.passes * estimate.longestShare;

  for (auto [position, stream] : llvm::enumerate(geometry.streams)) {
    bool isHome = &getHome(stream) == &memory;
    if (!isHome && (isScratchpad || stream.getScratchpad() || stream.isRepeat))
      continue;
    if (isScratchpad)
      level.position = std::min(level.position, stream.begin);
    Flow flow = estimate.traffic.getFlow(position, index);
    if (stream.role != Stream::Role::Output)
      flow.readBytes *= estimate.passes;
    if (isHome)
      flow = getAccesses(position);
    OperandUse use{
        .name = stream.getName(problem),
        .isStagedCopy = stream.stage != nullptr,
        .footprintBytes =
            getTileBytes(stream, isScratchpad ? stream.begin : level.position),
        .readBytes = flow.readBytes,
        .writtenBytes = flow.writtenBytes,
        .spatialReuse = memory.per.empty() ? countSharingThreads(stream) : 1};
    const Memory *named = stream.stage  ? stream.stage->memory
                          : stream.fold ? stream.fold->memory
                                        : nullptr;
    if (stream.getScratchpad())
      named = stream.getScratchpad();
    // A buffer that names no memory that could hold it is in main memory.
    if (!named || named->kind == Memory::Kind::Registers)
      named = &machine.memories.back();
    if ((stream.stage || stream.fold) && named->name == memory.name)
      use.bufferBytes = getBufferBytes(stream);

    // What it hands on for each byte that comes from further out.
    const Memory *source = llvm::find_if(
        ArrayRef(machine.memories).drop_front(index + 1),
        [](const Memory &m) { return m.kind != Memory::Kind::Scratchpad; });
    double fetched = stream.stage && isScratchpad ? flow.writtenBytes : 0;
    if (memory.kind == Memory::Kind::Cache)
      fetched =
          estimate.traffic.getFlow(position, source - machine.memories.data())
              .readBytes *
          (stream.role == Stream::Role::Output ? 1 : estimate.passes);
    if (fetched > 0)
      use.temporalReuse = std::max(flow.readBytes, flow.writtenBytes) / fetched;
    level.operands.push_back(std::move(use));
  }
}

std::vector<Limit> Reporter::getCoreLimits() const {
  const IssueCost &issue = estimate.issue;
  const TrafficCost &traffic = estimate.traffic;
  double share = estimate.passes * estimate.longestShare;
  std::vector<Limit> limits;
  auto add = [&](const llvm::Twine &name, double cycles) {
    limits.push_back({name.str(), cycles});
  };
  SlotCycles slots(issue.executed, machine.vector);
  add("arithmetic", share * slots.arithmetic);
  add("loads", share * slots.loads);
  add("stores", share * slots.stores);
  add("shuffles", share * slots.shuffles);
  add("gathers", share * slots.gathers);
  add("scalar", share * slots.scalar);
  add("issue", share * slots.issue);
  add("dependences", share * issue.dependences);
  add("loops", share * issue.loops);
  add("staging", share * issue.copies);
  add("merging", issue.serial);
  add(machine.device ? "launches" : "forks",
      report.cost.forks * machine.forkCycles);
  add("call", kCallCycles);
  add("translation", share * traffic.translationCycles);
  add("sharing", share * traffic.sharingCycles);
  for (auto [memory, level] :
       llvm::zip_equal(machine.memories, traffic.levels)) {
    add(memory.name + " bandwidth", share * level.getMovingCycles());
    add(memory.name + " latency", share * level.latencyCycles);
  }
  return limits;
}

void Reporter::describeLimits() {
  for (Limit &limit :
       estimate.kernel ? estimate.kernel->getLimits() : getCoreLimits())
    if (limit.cycles > 0 || report.limits.empty())
      report.limits.push_back(
          {std::move(limit.name), std::min(limit.cycles, report.cost.cycles)});
  llvm::sort(report.limits, [](const Limit &left, const Limit &right) {
    return std::tie(right.cycles, left.name) <
           std::tie(left.cycles, right.name);
  });
}

void Reporter::describeEnergy() {
  const VectorUnit &unit = machine.vector;
  const IssueCost &issue = estimate.issue;
  report.computeJoules =
      (issue.executed.getTotal() + issue.copied.getTotal()) * estimate.passes *
          unit.joulesPerInstruction +
      (nest.tensorTile
           ? report.macs * nest.tensorTile->instruction->joulesPerPoint
           : report.operations * problem.widestElementBytes / 4 *
                 unit.joulesPerOperation);
  report.idleJoules =
      report.seconds * machine.idleWatts * machine.getNumCores();
  report.joules = report.computeJoules + report.idleJoules;
  for (auto [memory, level] :
       llvm::zip_equal(machine.memories, report.levels)) {
    level.joules =
        (level.readBytes + level.writtenBytes) * memory.joulesPerByte;
    report.joules += level.joules;
  }
}

CostReport Reporter::build() {
  describeWork();
  for (auto [index, memory] : llvm::enumerate(machine.memories)) {
    LevelReport &level = report.levels.emplace_back();
    level.memory = memory.name;
    // An empty index space touches nothing.
    if (report.macs == 0)
      continue;
    if (memory.kind == Memory::Kind::Registers)
      describeRegisters(level);
    else
      describeMemory(index, level);
    for (const OperandUse &use : level.operands) {
      level.footprintBytes += use.footprintBytes;
      level.bufferBytes += use.bufferBytes;
      level.readBytes += use.readBytes;
      level.writtenBytes += use.writtenBytes;
    }
  }
  describeLimits();
  describeEnergy();
  return std::move(report);
}

CostReport mdhc::reportCost(const Problem &problem, const LoopNest &nest,
                            const Machine &machine) {
  if (nest.isOnAccelerator())
    return reportChipCost(problem, nest, *machine.accelerator);
  return Reporter(problem, nest, machine).build();
}
