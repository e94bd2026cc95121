//===- ArrayNest.cpp - Directives on a spatial array ----------------------===//

#include "NestBuilder.h"
#include "mdhc/Machine/Accelerator.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using namespace mdhc::mapping;
using llvm::formatv;

namespace {
class ArrayNestBuilder final : public NestBuilder {
public:
  ArrayNestBuilder(const Problem &problem, const Mapping &mapping,
                   const Machine &machine)
      : NestBuilder(problem, mapping, machine), chip(*machine.accelerator),
        plan(nest.array.emplace()) {
    numUnits = chip.levels.front().count;
    plan.tiers.push_back({0, 0, 0});
  }

private:
  using NestBuilder::apply;
  Objection apply(const Spatial &spatial) override;
  Objection apply(const Cluster &cluster) override;
  Objection apply(const Stage &stage) override;
  Objection apply(const Fuse &) override {
    return refuse("an array computes one op at a time", "remove the fuse");
  }
  Objection apply(const Tensorize &) override {
    return refuse(formatv("the array '{0}' has no instructions", chip.name),
                  "deal the tile to its units with spatial instead");
  }
  Objection finish() override;

  const std::string &getLevelName() const {
    return chip.levels[plan.tiers.back().level].name;
  }
  int64_t countExpectedPieces(unsigned dim, int64_t size) const;
  void startTier(unsigned level);
  void descendTo(unsigned level);

  const Accelerator &chip;
  ArrayPlan &plan;
};
} // namespace

int64_t ArrayNestBuilder::countExpectedPieces(unsigned dim,
                                              int64_t size) const {
  int64_t extent = tile[dim];
  if (ShapedType::isDynamic(extent)) {
    extent = 1;
    for (auto [part, home] : llvm::zip_equal(problem.dims, nest.homes))
      if (home == dim)
        extent = multiplySizes(extent, part.expectedExtent);
  }
  return std::max<int64_t>(llvm::divideCeilSigned(extent, size), 1);
}

/// The last dimension takes the units that it can fill, and so on outwards, so
/// that each round covers a box.
Objection ArrayNestBuilder::apply(const Spatial &spatial) {
  if (Objection objection = checkHasNoTiles(getLevelName()))
    return objection;
  unitsHaveTiles = true;
  int64_t available = plan.tiers.back().numUnits = countGroups(getLevelName());
  SmallVector<int64_t, 4> counts(spatial.dims.size());
  for (size_t index = counts.size(); index-- > 0;) {
    unsigned dim = spatial.dims[index];
    if (Objection objection = checkNotMerged(dim))
      return objection;
    if (Objection objection = checkIndependent(dim, getLevelName()))
      return objection;
    if (problem.dims[dim].group != Problem::kNoGroup && problem.isKept(dim))
      return refuse(formatv("cannot deal the scan over '{0}' to units in "
                            "lockstep: each needs its neighbour's total first",
                            name(dim)),
                    formatv("keep '{0}' temporal", name(dim)));
    counts[index] =
        std::min(countExpectedPieces(dim, spatial.sizes[index]), available);
    available /= counts[index];
  }
  for (auto [dim, size, count] :
       llvm::zip_equal(spatial.dims, spatial.sizes, counts))
    addLoop(Loop::Kind::Sequential, dim, multiplySizes(size, count));
  for (auto [dim, size] : llvm::zip_equal(spatial.dims, spatial.sizes))
    if (addLoop(Loop::Kind::Sequential, dim, size) &&
        nest.loops.size() <= BitSet::kCapacity)
      plan.dealtLoops.insert(nest.loops.size() - 1);
  return {};
}

void ArrayNestBuilder::startTier(unsigned level) {
  unsigned position = plan.tiers.back().end = nest.loops.size();
  plan.tiers.push_back({position, position, level});
}

void ArrayNestBuilder::descendTo(unsigned level) {
  while (plan.tiers.back().level < level)
    startTier(plan.tiers.back().level + 1);
}

Objection ArrayNestBuilder::apply(const Cluster &cluster) {
  const ArrayLevel *target = chip.findLevel(cluster.level);
  if (!target)
    return refuseUnknown("level", "levels", cluster.level, chip.levels);
  unsigned from = plan.tiers.back().level, to = target - chip.levels.data();
  if (to < from)
    return refuse(formatv("cannot go back up from '{0}' to '{1}'",
                          getLevelName(), target->name),
                  "descend in the order: " + listNames(chip.levels));
  if (Objection objection =
          checkFits(cluster, to == from ? numUnits : target->count))
    return objection;
  // Without tiles for the groups, only one of them is used.
  if (to == from && unitsHaveTiles)
    startTier(to);
  descendTo(to);
  numUnits = cluster.numUnits;
  unitsHaveTiles = false;
  return {};
}

Objection ArrayNestBuilder::apply(const Stage &stage) {
  const ChipMemory *memory = chip.findMemory(stage.memory);
  if (!memory || memory->kind == Memory::Kind::Main)
    return refuseUnknown("buffer", "buffers", stage.memory,
                         llvm::drop_end(chip.memories));
  if (stage.operand == Stage::kAccumulator)
    if (Objection objection = checkHasAccumulator())
      return objection;
  if (!stage.layout.empty())
    return refuse("an array's buffers hold each element once, in no layout",
                  "remove the layout");
  unsigned index = memory - chip.memories.data();
  for (const ArrayPlan::Stage &earlier : plan.stages)
    if (earlier.operand == stage.operand && earlier.memory <= index)
      return refuse(formatv("the operand is already staged in '{0}'",
                            chip.memories[earlier.memory].name),
                    "stage it once in each buffer, from the outermost inwards");
  plan.stages.push_back({static_cast<unsigned>(nest.loops.size()),
                         stage.operand, index, stage.depth});
  return {};
}

Objection ArrayNestBuilder::finish() {
  descendTo(chip.levels.size() - 1);
  plan.tiers.back().end = nest.loops.size();
  addLeftoverLoops();
  if (Objection objection = checkOrder())
    return objection;
  if (Objection objection = planAccumulators())
    return objection;
  if (Objection objection = checkCodeSize())
    return objection;
  return checkWaste(problem, nest);
}

std::variant<LoopNest, Refusal>
mdhc::detail::buildArrayNest(const Problem &problem, const Mapping &mapping,
                             const Machine &machine) {
  return ArrayNestBuilder(problem, mapping, machine).build();
}
