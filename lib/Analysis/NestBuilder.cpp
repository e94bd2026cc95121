//===- NestBuilder.cpp - From directives to loops -------------------------===//

#include "NestBuilder.h"

#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using namespace mdhc::mapping;
using llvm::formatv;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

int64_t NestBuilder::countPieces(unsigned dim, int64_t step) const {
  return tile[dim] == kDynamic ? kDynamic
                               : llvm::divideCeilSigned(tile[dim], step);
}

Loop *NestBuilder::addLoop(Loop::Kind kind, unsigned dim, int64_t step) {
  usedDims.insert(dim);
  int64_t trips = countPieces(dim, step);
  if (trips == 1)
    return nullptr;
  tile[dim] = trips == 0 ? 1 : step;
  return &nest.loops.emplace_back(Loop{kind, dim, step, trips, current});
}

StringRef NestBuilder::getOrderingCombiner(unsigned dim) const {
  int group = problem.dims[dim].group;
  if (group != Problem::kNoGroup && !problem.groups[group].associative)
    return problem.groups[group].combiner;
  return problem.scatter ? problem.scatter->combiner : StringRef();
}

Objection NestBuilder::checkNotMerged(unsigned dim) const {
  if (nest.homes[dim] == dim)
    return {};
  return refuse(formatv("dimension '{0}' was merged away", name(dim)),
                formatv("name '{0}', which stands for all that were merged",
                        name(nest.homes[dim])));
}

Objection NestBuilder::checkIndependent(unsigned dim,
                                        StringRef levelName) const {
  if (!orderedDims.contains(dim))
    return {};
  std::string remedy = formatv("keep '{0}' temporal", name(dim));
  for (auto [other, candidate] : llvm::enumerate(problem.dims)) {
    if (orderedDims.contains(other) || candidate.expectedExtent <= 1)
      continue;
    remedy += formatv(", or map '{0}' instead", candidate.name).str();
    break;
  }
  int group = problem.dims[dim].group;
  bool steps = group != Problem::kNoGroup && !problem.groups[group].associative;
  StringRef combiner = getOrderingCombiner(dim);
  return refuse(
      formatv(steps ? "cannot deal dimension '{0}' to '{1}' units: they would "
                      "race for the state of '{2}', which is not associative"
                    : "cannot deal dimension '{0}' to '{1}' units: they would "
                      "race for outputs that '{2}' must update in order",
              name(dim), levelName, combiner),
      remedy, combiner);
}

Objection NestBuilder::apply(const Temporal &temporal) {
  if (Objection objection = checkNotMerged(temporal.dim))
    return objection;
  if (temporal.unroll) {
    int64_t trips = countPieces(temporal.dim, temporal.size);
    if (trips == kDynamic)
      return refuse(formatv("cannot unroll '{0}': its extent is known only at "
                            "run time",
                            name(temporal.dim)),
                    "cut it into tiles of a fixed size first");
    numCopies = multiplySizes(numCopies, std::max<int64_t>(trips, 1));
    if (numCopies > kMaxUnrolledCopies)
      return refuse(formatv("unrolling makes {0} copies of the scalar "
                            "function; the limit is {1}",
                            numCopies, kMaxUnrolledCopies),
                    "unroll a smaller tile");
  }
  addLoop(temporal.unroll ? Loop::Kind::Unrolled : Loop::Kind::Sequential,
          temporal.dim, temporal.size);
  return {};
}

/// Tiles go to whole groups if the next cluster regroups the current level.
int64_t NestBuilder::countGroups(StringRef levelName) const {
  for (const Directive &later : llvm::drop_begin(mapping, current))
    if (const auto *cluster = std::get_if<Cluster>(&later))
      return cluster->level == levelName
                 ? std::max<int64_t>(numUnits / cluster->numUnits, 1)
                 : numUnits;
  return numUnits;
}

Objection NestBuilder::checkLanes(unsigned dim, int64_t size) const {
  if (laneDims.contains(dim))
    return refuse(formatv("dimension '{0}' is already on lanes", name(dim)),
                  "deal it to lanes once");
  int group = problem.dims[dim].group;
  if (!laneDims.empty() && problem.dims[laneDims.front()].group != group)
    return refuse(formatv("'{0}' and '{1}' cannot share a vector: their "
                          "combine operators differ",
                          name(laneDims.front()), name(dim)),
                  "give the lanes one of them, and unroll the other");
  if (group != Problem::kNoGroup && problem.groups[group].scan && size != 1)
    return refuse(formatv("lanes cannot scan pieces of {0}: each would need "
                          "its neighbour's total first",
                          size),
                  formatv("use spatial({0}, 1)", name(dim)));
  return {};
}

/// The last dimension takes the lanes it can fill, and so on outwards.
void NestBuilder::dealToLanes(const Spatial &spatial, int64_t numLanes) {
  SmallVector<int64_t, 4> counts(spatial.dims.size());
  for (size_t i = counts.size(); i-- > 0;) {
    int64_t pieces = countPieces(spatial.dims[i], spatial.sizes[i]);
    counts[i] =
        pieces == kDynamic || pieces >= numLanes
            ? numLanes
            : std::min<int64_t>(llvm::bit_ceil<uint64_t>(pieces), numLanes);
    numLanes /= counts[i];
  }
  for (auto [dim, size, count] :
       llvm::zip_equal(spatial.dims, spatial.sizes, counts))
    addLoop(Loop::Kind::Sequential, dim, multiplySizes(size, count));
  for (auto [dim, size, count] :
       llvm::zip_equal(spatial.dims, spatial.sizes, counts))
    if (Loop *loop = addLoop(Loop::Kind::Lanes, dim, size))
      loop->maxTrips = count;
}

void NestBuilder::dealToThreads(const Spatial &spatial) {
  int64_t numGroups = countGroups();
  Loop::Kind kind = machine.device && numGroups == 1 ? Loop::Kind::Sequential
                                                     : Loop::Kind::Threads;
  unsigned first = nest.loops.size();
  for (auto [dim, size] : llvm::zip_equal(spatial.dims, spatial.sizes))
    addLoop(kind, dim, size);
  if (kind == Loop::Kind::Sequential)
    return;

  BitSet band = BitSet::from(first) - BitSet::from(nest.loops.size());
  if (machine.device && level == &machine.levels.front()) {
    nest.gridLoops = nest.gridLoops | band;
    // Blocks without a tile are not launched, and need no workspace.
    if (int64_t tiles = nest.getMaxTrips(band); tiles != kDynamic)
      numGroups = std::clamp<int64_t>(tiles, 1, numGroups);
  }
  for (unsigned loop : band) {
    nest.loops[loop].numUnits = numGroups;
    nest.loops[loop].level = level;
  }
}

Objection NestBuilder::checkSingleGrid() const {
  if (nest.gridLoops.empty() ||
      nest.gridLoops == nest.getBand(nest.gridLoops.front()))
    return {};
  return refuse(formatv("cannot deal tiles within a group of '{0}' units: they "
                        "cannot wait for one another",
                        level->name),
                "list both dimensions in one spatial directive");
}

Objection NestBuilder::checkHasNoTiles(StringRef levelName) const {
  if (!unitsHaveTiles)
    return {};
  return refuse(formatv("the '{0}' units already have their tiles", levelName),
                "list both dimensions in one spatial directive, or descend "
                "with cluster first");
}

Objection NestBuilder::apply(const Spatial &spatial) {
  if (Objection objection = checkHasNoTiles(level->name))
    return objection;
  unitsHaveTiles = true;
  bool onLanes = level->kind == UnitLevel::Kind::Lane;
  for (auto [dim, size] : llvm::zip_equal(spatial.dims, spatial.sizes)) {
    if (Objection objection = checkNotMerged(dim))
      return objection;
    if (Objection objection = checkIndependent(dim, level->name))
      return objection;
    if (!onLanes)
      continue;
    if (Objection objection = checkLanes(dim, size))
      return objection;
    laneDims.insert(dim);
  }
  if (onLanes) {
    dealToLanes(spatial, countGroups());
    return {};
  }
  dealToThreads(spatial);
  return checkSingleGrid();
}

/// A cluster that passes over a level of threads may span all of its units.
int64_t NestBuilder::countAvailable(const UnitLevel &target) const {
  if (&target == level)
    return numUnits;
  int64_t available = target.count;
  if (target.kind == UnitLevel::Kind::Thread)
    for (const UnitLevel *passed = level + 1; passed < &target; ++passed)
      available *= passed->count;
  return available;
}

Objection NestBuilder::checkFits(const Cluster &cluster,
                                 int64_t available) const {
  if (cluster.numUnits <= available)
    return {};
  return refuse(formatv("a cluster of {0} '{1}' units does not fit in the {2} "
                        "that there are",
                        cluster.numUnits, cluster.level, available),
                formatv("use at most {0}", available));
}

Objection NestBuilder::apply(const Cluster &cluster) {
  const UnitLevel *target = machine.findLevel(cluster.level);
  if (!target)
    return refuseUnknown("level", "levels", cluster.level, machine.levels);
  if (target < level)
    return refuse(formatv("cannot go back up from '{0}' to '{1}'", level->name,
                          target->name),
                  "descend in the order: " + listNames(machine.levels));
  if (Objection objection = checkFits(cluster, countAvailable(*target)))
    return objection;
  level = target;
  numUnits = cluster.numUnits;
  unitsHaveTiles = false;
  return {};
}

Objection NestBuilder::apply(const Merge &merge) {
  unsigned first = merge.dims.front();
  for (unsigned dim : merge.dims) {
    if (Objection objection = checkNotMerged(dim))
      return objection;
    if (usedDims.contains(dim) || !nest.stages.empty())
      return refuse(
          formatv("cannot merge '{0}' after tiling or staging it", name(dim)),
          "move the merge to the front");
    if (problem.dims[dim].group != problem.dims[first].group)
      return refuse(formatv("cannot merge '{0}' and '{1}': they do not "
                            "combine as one",
                            name(first), name(dim)),
                    "merge concat dimensions, or adjacent reductions with one "
                    "commutative combiner");
    if (orderedDims.contains(dim))
      return refuse(formatv("cannot merge '{0}': its points must be visited "
                            "in order",
                            name(dim)),
                    "remove the merge", getOrderingCombiner(dim));
    if (dim != first && tile[dim] == kDynamic)
      return refuse(formatv("cannot merge '{0}' into '{1}': its extent is "
                            "known only at run time",
                            name(dim), name(first)),
                    "list it first");
  }

  SmallVector<AffineExpr> parts;
  for (unsigned dim = 0; dim < problem.getRank(); ++dim)
    parts.push_back(getAffineDimExpr(dim, problem.context));
  if (nest.merged.empty())
    nest.merged.assign(parts.begin(), parts.end());
  for (unsigned dim : llvm::reverse(llvm::drop_begin(merge.dims))) {
    int64_t divisor = std::max<int64_t>(tile[dim], 1);
    parts[dim] = parts[first] % divisor;
    parts[first] = parts[first].floorDiv(divisor);
    nest.extents[first] = tile[first] = multiplySizes(tile[first], tile[dim]);
    nest.extents[dim] = tile[dim] = 1;
    llvm::replace(nest.homes, dim, first);
  }
  for (AffineExpr &expr : nest.merged)
    expr = expr.replaceDims(parts);
  return {};
}

Objection NestBuilder::checkHasAccumulator() const {
  if (!problem.groups.empty())
    return {};
  return refuse("there is no 'acc': no dimension reduces or scans",
                "remove the directive");
}

Objection NestBuilder::checkLayoutDims(const Stage &stage) const {
  for (unsigned dim :
       nest.merged.empty() ? BitSet() : getUsedDims(stage.layout))
    if (Objection objection = checkNotMerged(dim))
      return objection;
  return {};
}

Objection NestBuilder::apply(const Stage &stage) {
  const Memory *memory = machine.findMemory(stage.memory);
  if (!memory)
    return refuseUnknown("memory", "memories", stage.memory, machine.memories);
  if (stage.depth > 1 &&
      llvm::none_of(ArrayRef(mapping).take_front(current),
                    [](const Directive &earlier) {
                      return std::holds_alternative<Temporal>(earlier);
                    }))
    return refuse(formatv("a depth of {0} has no temporal directive to "
                          "pipeline",
                          stage.depth),
                  "put one before the stage, or drop the depth");

  unsigned position = nest.loops.size();
  if (stage.operand == Stage::kAccumulator) {
    if (Objection objection = checkHasAccumulator())
      return objection;
    if (!(laneDims & problem.groups.back().dims).empty())
      return refuse(formatv("cannot stage 'acc' while lanes hold parts of it "
                            "along '{0}'",
                            name(laneDims.front())),
                    "stage it before dealing that dimension to lanes");
    accumulatorStages.push_back({position, memory, current});
    return {};
  }

  if (!laneDims.empty())
    return refuse(formatv("cannot stage '{0}' for each lane apart",
                          problem.inputs[stage.operand].name),
                  "stage it before dealing tiles to lanes");
  if (Objection objection = checkLayoutDims(stage))
    return objection;
  // Where the nearest loop runs only once, there is nothing to run ahead of.
  bool pipelined = false;
  if (stage.depth > 1 && position > 0) {
    const Loop &outer = nest.loops.back();
    if (outer.kind == Loop::Kind::Threads)
      return refuse("a pipeline cannot reach across a spatial directive",
                    "put a temporal directive with several tiles between them");
    if (llvm::any_of(nest.stages, [&](const OperandStage &earlier) {
          return earlier.position == position &&
                 static_cast<int>(earlier.input) == stage.operand;
        }))
      return refuse(formatv("a pipeline cannot run ahead of the earlier stage "
                            "of '{0}' that it copies from",
                            problem.inputs[stage.operand].name),
                    "put a temporal directive with several tiles between them");
    pipelined = true;
  }
  nest.stages.push_back({position, static_cast<unsigned>(stage.operand), memory,
                         llvm::to_vector<8>(stage.layout), tile,
                         pipelined ? stage.depth : 1, current});
  return settleLayout(problem, nest, nest.stages.back());
}

/// What depends on the producer is left to buildFusedNest.
Objection NestBuilder::apply(const Fuse &) {
  if (!laneDims.empty())
    return refuse("cannot fuse for each lane apart",
                  "fuse before dealing tiles to lanes");
  if (!nest.getLoops(Loop::Kind::Unrolled).empty())
    return refuse("cannot fuse inside an unrolled loop, which would copy all "
                  "of the producer's code",
                  "fuse before the directives that unroll");
  nest.fuses.push_back({static_cast<unsigned>(nest.loops.size()), current});
  return {};
}

/// Ordered dimensions must nest as declared, each finishing before the next
/// step of the one before.
Objection NestBuilder::checkOrder() const {
  auto inSameOrder = [&](unsigned left, unsigned right) {
    return problem.isKept(left) == problem.isKept(right);
  };
  BitSet ordered = nest.getLoopsOver(orderedDims);
  for (unsigned outer : ordered) {
    for (unsigned inner : ordered &BitSet::from(outer)) {
      unsigned early = nest.loops[outer].dim, late = nest.loops[inner].dim;
      if (early <= late || !inSameOrder(early, late))
        continue;
      StringRef combiner = getOrderingCombiner(early);
      return Refusal{
          nest.loops[outer].directive,
          formatv("cutting '{0}' before '{1}' reorders the values that '{2}' "
                  "combines, and it is not commutative",
                  name(early), name(late), combiner),
          formatv("put temporal({0}, 1) first", name(late)), combiner};
    }
  }
  return {};
}

/// Unrolling is not all that copies code.
Objection NestBuilder::checkCodeSize() const {
  int64_t copies = numCopies * nest.numLanes;
  if (problem.runsLaneByLane && copies > kMaxUnrolledCopies)
    return Refusal{
        nest.loops[nest.getLoops(Loop::Kind::Lanes).front()].directive,
        formatv("lanes take turns in this op, so with unrolling they make {0} "
                "copies of its code; the limit is {1}",
                copies, kMaxUnrolledCopies),
        "unroll a smaller tile, or use fewer lanes"};

  constexpr int64_t kMaxCopiesOfLoops = 32;
  BitSet aroundLoops = nest.getLoopsUnrolledAroundLoops();
  if (nest.getMaxTrips(aroundLoops) > kMaxCopiesOfLoops)
    return Refusal{
        nest.loops[aroundLoops.front()].directive,
        formatv(
            "unrolling makes {0} copies of the loops inside; the limit is {1}",
            nest.getMaxTrips(aroundLoops), kMaxCopiesOfLoops),
        "move the unrolled directives inside all other loops and stages"};

  constexpr unsigned kMaxScansOnThreads = 4;
  unsigned numScans = 0;
  for (unsigned index : nest.getLoops(Loop::Kind::Threads)) {
    const Loop &loop = nest.loops[index];
    int group = problem.dims[loop.dim].group;
    if (group != Problem::kNoGroup && problem.groups[group].scan &&
        ++numScans > kMaxScansOnThreads)
      return Refusal{loop.directive,
                     formatv("more than {0} scans are dealt to threads, and "
                             "each doubles the code and the work",
                             kMaxScansOnThreads),
                     formatv("keep '{0}' temporal", name(loop.dim))};
  }
  return {};
}

Objection NestBuilder::planAccumulators() {
  Objection objection = planFolds(problem, accumulatorStages, nest);
  if (objection || !machine.device)
    return objection;
  objection = placeFolds(nest);
  if (objection || !nest.tensorTile || nest.folds[0].home == Home::Private)
    return objection;
  // An instruction accumulates in registers, if only for its own tile.
  accumulatorStages.push_back({nest.tensorTile->position,
                               &machine.memories.front(),
                               nest.tensorTile->directive});
  nest.folds.clear();
  return planAccumulators();
}

Objection NestBuilder::applyAll() {
  if (auto open = llvm::find_if(mapping, hasOpenSizes); open != mapping.end())
    return Refusal{static_cast<unsigned>(open - mapping.begin()),
                   "a size is still open",
                   "write it out, or let 'mdh-schedule' fill it in; it fills "
                   "none inside a fuse"};
  for (; current < mapping.size(); ++current) {
    if (Objection objection =
            std::visit([&](const auto &directive) { return apply(directive); },
                       mapping[current]))
      return objection;
    if (nest.loops.size() + tile.size() > BitSet::kCapacity &&
        nest.loops.size() + tile.size() - llvm::count(tile, 1) >
            BitSet::kCapacity)
      return refuse(
          formatv("the mapping has more than {0} loops", BitSet::kCapacity),
          "use fewer levels of tiles");
  }
  return finish();
}

std::variant<LoopNest, Refusal> NestBuilder::build() {
  if (Objection objection = applyAll())
    return std::move(*objection);
  return std::move(nest);
}

void NestBuilder::addLeftoverLoops() {
  for (unsigned dim = 0; dim < problem.getRank(); ++dim)
    addLoop(Loop::Kind::Sequential, dim, 1);
}

Objection NestBuilder::finish() {
  addLeftoverLoops();
  for (Loop &loop : llvm::reverse(nest.loops)) {
    if (loop.kind != Loop::Kind::Lanes)
      continue;
    loop.laneStride = nest.numLanes;
    nest.numLanes *= loop.maxTrips;
  }
  if (machine.device) {
    if (Objection objection = arrangeBlock(machine, nest))
      return objection;
    if (Objection objection = placeStages(problem, nest))
      return objection;
  } else {
    for (OperandStage &stage : nest.stages)
      if (nest.countThreadsAt(stage.position) == 1)
        stage.numUnits = nest.countThreadsAt(nest.loops.size());
  }
  if (Objection objection = checkOrder())
    return objection;
  if (Objection objection = planAccumulators())
    return objection;
  if (Objection objection = checkCodeSize())
    return objection;
  if (Objection objection = checkWaste(problem, nest))
    return objection;
  return claimScratchpads(problem, machine, nest);
}
