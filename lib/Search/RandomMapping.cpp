//===- RandomMapping.cpp - Drawing from all legal mappings ----------------===//
//
// Every prefix of a mapping is a mapping, so one can be grown a directive at a
// time, keeping each proposal that leaves it legal.
//
//===----------------------------------------------------------------------===//

#include "Drawer.h"
#include "mdhc/Analysis/Cost.h"
#include "mdhc/Analysis/Offload.h"
#include "mdhc/Search/Search.h"

#include <cmath>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

Drawer::Drawer(const Problem &problem, const Machine &machine, uint64_t seed)
    : problem(problem), machine(machine), random(seed) {
  for (const Problem::Dim &dim : problem.dims)
    tile.push_back(std::max<int64_t>(dim.expectedExtent, 1));
}

/// Keeps out mappings that would spend seconds starting threads or compiling,
/// or gigabytes on partial results.
bool Drawer::isAffordable(const LoopNest &nest) const {
  constexpr double kMaxForks = 2000, kMaxLaunches = 100;
  constexpr double kMaxSlots = 1 << 24, kMaxCopiedLanes = 256;
  int64_t copies = nest.getMaxTrips(nest.getLoops(Loop::Kind::Unrolled) -
                                    nest.getTensorLoops());
  if (copies * std::max<int64_t>(nest.numLanes, 8) > kMaxCopiedLanes ||
      estimateCost(problem, nest, machine).forks >
          (machine.device ? kMaxLaunches : kMaxForks) ||
      (machine.device && !isAffordableOnDevice(nest)))
    return false;
  return llvm::all_of(nest.folds, [&](const Fold &fold) {
    double slots = 1;
    for (unsigned index : fold.slotLoops | fold.partialLoops) {
      const Loop &loop = nest.loops[index];
      slots *= loop.maxTrips >= 0
                   ? loop.maxTrips
                   : problem.dims[loop.dim].expectedExtent / loop.step + 1;
    }
    return fold.kind == Fold::Kind::InOutput || slots <= kMaxSlots;
  });
}

bool Drawer::tryAdding(Directive directive) {
  mapping.push_back(std::move(directive));
  auto result = buildLoopNest(problem, mapping, machine);
  const auto *nest = std::get_if<LoopNest>(&result);
  if (nest && isAffordable(*nest))
    return true;
  mapping.pop_back();
  return false;
}

/// Every order of magnitude is as likely.
int64_t Drawer::drawSize(int64_t limit) {
  return static_cast<int64_t>(std::pow(limit + 1, random.fraction()));
}

SmallVector<unsigned, 4> Drawer::drawDims(unsigned maxCount) {
  SmallVector<unsigned, 4> dims;
  for (uint64_t count = 1 + random.below(maxCount); count > 0; --count) {
    // Dimensions that are used up come second, but they are legal too.
    unsigned dim = random.below(tile.size());
    if (tile[dim] == 1)
      dim = random.below(tile.size());
    if (!llvm::is_contained(dims, dim))
      dims.push_back(dim);
  }
  return dims;
}

void Drawer::addTemporal() {
  unsigned dim = drawDims(1).front();
  int64_t size = drawSize(tile[dim]);
  if (!tryAdding(Temporal{dim, size}))
    return;
  tile[dim] = size;
  int64_t inner = llvm::divideCeilSigned(size, 2 + random.below(4));
  if (random.chance(0.4) && tryAdding(Temporal{dim, inner, /*unroll=*/true}))
    tile[dim] = inner;
}

void Drawer::addSpatial(bool onLanes) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    Spatial spatial{drawDims(onLanes ? 2 : 3), {}};
    for (unsigned dim : spatial.dims)
      spatial.sizes.push_back(onLanes && random.chance(0.75)
                                  ? 1
                                  : drawSize(onLanes ? 4 : tile[dim]));
    if (!tryAdding(spatial))
      continue;
    for (auto [dim, size] : llvm::zip_equal(spatial.dims, spatial.sizes))
      tile[dim] = std::min(tile[dim], size);
    return;
  }
}

void Drawer::addMerge() {
  Merge merge{drawDims(4)};
  if (merge.dims.size() < 2 || !tryAdding(merge))
    return;
  for (unsigned dim : llvm::drop_begin(merge.dims))
    tile[merge.dims.front()] *= std::exchange(tile[dim], 1);
}

/// The view's dimensions in any order, some blocked and some skewed.
SmallVector<AffineExpr, 4> Drawer::drawLayout(const Problem::Access &input) {
  SmallVector<AffineExpr, 4> layout;
  auto insert = [&](AffineExpr index) {
    layout.insert(layout.begin() + random.below(layout.size() + 1), index);
  };
  AffineExpr previous;
  for (unsigned dim : input.dims) {
    AffineExpr index = getAffineDimExpr(dim, problem.context);
    if (random.chance(0.35)) {
      int64_t block = random.pick(std::array{2, 3, 4, 8, 16});
      insert(index.floorDiv(block));
      insert(previous && random.chance(0.3) ? (index + previous) % block
                                            : index % block);
    } else {
      insert(previous = index);
    }
  }
  return layout;
}

void Drawer::addStage() {
  Stage stage{
      static_cast<int>(random.below(problem.inputs.size() + 1)) - 1,
      machine.device
          ? drawDeviceMemory().name
          : machine.memories[random.below(machine.memories.size())].name};
  if (stage.operand != Stage::kAccumulator && random.chance(0.5))
    stage.layout = drawLayout(problem.inputs[stage.operand]);
  if (random.chance(0.25))
    stage.depth = 2 + random.below(2);
  tryAdding(stage);
}

void Drawer::addTilesAndStages(unsigned maxCount) {
  for (uint64_t count = random.below(maxCount + 1); count > 0; --count) {
    if (random.chance(0.6))
      addTemporal();
    else
      addStage();
  }
}

void Drawer::addLevel(const UnitLevel &level, bool isFirst) {
  bool onLanes = level.kind == UnitLevel::Kind::Lane;
  int64_t numUnits = level.count;
  if (onLanes)
    numUnits =
        std::min<int64_t>(numUnits, random.pick(std::array{2, 3, 4, 8, 8, 16}));
  if (!isFirst)
    tryAdding(Cluster{level.name, numUnits});
  if (random.chance(0.8))
    addSpatial(onLanes);
  if (random.chance(0.15)) {
    addTilesAndStages(2);
    if (tryAdding(Cluster{level.name, drawSize(numUnits)}))
      addSpatial(onLanes);
  }
}

Mapping Drawer::draw() {
  if (tile.empty())
    return mapping;
  while (random.chance(0.3))
    addMerge();
  if (machine.device) {
    addDeviceLevels();
    return mapping;
  }
  addTilesAndStages(2);
  for (const UnitLevel &level : machine.levels) {
    addLevel(level, &level == &machine.levels.front());
    addTilesAndStages(level.kind == UnitLevel::Kind::Lane ? 2 : 6);
  }
  return mapping;
}

/// Few prefixes of an accelerator's mappings are legal, so these come from its
/// space. They shrink until they fit its buffers.
static Mapping drawForAccelerator(const Problem &problem,
                                  const Machine &machine, uint64_t seed) {
  constexpr int kMaxDraws = 256;
  Space space(problem, machine);
  Random random(seed);
  for (int draw = 0; draw < kMaxDraws; ++draw) {
    Space::Point point = space.draw(random);
    for (uint8_t &value : point)
      if (random.below(kMaxDraws / 2) < static_cast<uint64_t>(draw))
        value /= 2;
    Mapping mapping = space.getMapping(point);
    auto result = buildLoopNest(problem, mapping, machine);
    const auto *nest = std::get_if<LoopNest>(&result);
    if (nest && estimateCost(problem, *nest, machine).fullness <= 1)
      return mapping;
  }
  return findGoodMapping(problem, machine).mapping;
}

Mapping mdhc::drawRandomMapping(const Problem &problem, const Machine &machine,
                                uint64_t seed) {
  if (const Accelerator *chip = machine.accelerator.get();
      chip && (chip->isArray() || !matchOffload(problem, *chip).empty()))
    return drawForAccelerator(problem, machine, seed);
  return Drawer(problem, machine, seed).draw();
}
