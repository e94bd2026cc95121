// Compares the model of spatial arrays with a walk over every point.

#include "AnalysisFixture.h"
#include "mdhc/Analysis/CostReport.h"
#include "mdhc/Machine/Accelerator.h"
#include "mdhc/Search/Space.h"

#include <cmath>
#include <map>
#include <set>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

namespace {

using Numbers = std::vector<int64_t>;
using Elements = std::set<Numbers>;
/// What each unit has, by the counters of the loops that deal to it.
using Holdings = std::map<Numbers, Elements>;

struct Point {
  /// Of each loop.
  Numbers counters;
  /// Of the input, the filter and the output.
  std::array<Numbers, 3> elements;

  Numbers select(BitSet loops) const {
    Numbers selected;
    for (unsigned loop : loops)
      selected.push_back(counters[loop]);
    return selected;
  }
};

constexpr unsigned kOutput = 2;

Elements gatherAll(const Holdings &holdings) {
  Elements all;
  for (const auto &[unit, elements] : holdings)
    all.insert(elements.begin(), elements.end());
  return all;
}

/// What a network carries in one step.
int64_t countCarried(const Holdings &now, Holdings before, bool isOnce,
                     bool isPassedOn) {
  Elements anywhere = gatherAll(before), carried;
  int64_t copies = 0;
  for (const auto &[unit, elements] : now) {
    for (const Numbers &element : elements) {
      if ((isPassedOn ? anywhere : before[unit]).contains(element))
        continue;
      carried.insert(element);
      ++copies;
    }
  }
  return isOnce ? carried.size() : copies;
}

class ArrayCostTest : public AnalysisFixture {
protected:
  void loadConvolution(int64_t k, int64_t c, int64_t y, int64_t r,
                       int64_t stride) {
    this->stride = stride;
    load(llvm::formatv(R"(
      func.func @f(%a: tensor<{1}x{5}xf32>, %b: tensor<{0}x{1}x{3}xf32>) {{
        %o = mdh.hom [k = {0} concat, c = {1} reduce add, y = {2} concat,
                      r = {3} reduce add]
            ins(%a[c, {4} * y + r] : tensor<{1}x{5}xf32>,
                %b[k, c, r] : tensor<{0}x{1}x{3}xf32>) {{
        ^bb0(%x: f32, %w: f32):
          %p = arith.mulf %x, %w : f32
          mdh.yield %p : f32
        } -> [k, y] : tensor<{0}x{2}xf32>
        return
      })",
                       k, c, y, r, stride, (y - 1) * stride + r)
             .str());
  }

  void drawOp() {
    loadConvolution(1 + random.below(7), 1 + random.below(5),
                    1 + random.below(13), 1 + random.below(4),
                    1 + random.below(3));
  }

  /// Each level's units have a buffer.
  void useArray(ArrayRef<int64_t> counts, bool drawsNetworks) {
    chip = *llvm::cantFail(resolveMachine("maestro")).accelerator;
    ArrayLevel level = chip.levels.front();
    ChipMemory buffer = chip.memories.front();
    chip.levels.clear();
    chip.memories.erase(chip.memories.begin());
    for (auto [index, count] : llvm::enumerate(counts)) {
      buffer.per = level.name = "level" + std::to_string(index);
      buffer.name = "buffer" + std::to_string(index);
      level.count = count;
      level.latencyCycles = 1 + random.below(3);
      level.bytesPerCycle = 1 + random.below(6);
      for (bool *feature : {&level.multicasts, &level.reduces, &level.forwards})
        *feature = !drawsNetworks || random.chance(0.5);
      chip.levels.push_back(level);
      chip.memories.insert(chip.memories.begin(), buffer);
    }
    machine = attachToHost(chip);
  }

  Mapping drawMapping(bool stages) {
    Mapping mapping;
    auto drawDim = [&] { return static_cast<unsigned>(random.below(4)); };
    auto drawSize = [&] { return static_cast<int64_t>(1 + random.below(5)); };
    auto addLoops = [&] {
      while (random.chance(0.6))
        mapping.emplace_back(Temporal{drawDim(), drawSize()});
    };
    for (auto [index, level] : llvm::enumerate(machine.accelerator->levels)) {
      for (int64_t units = level.count; units > 1; units /= 2) {
        if (index > 0 || units < level.count)
          mapping.emplace_back(Cluster{level.name, units});
        addLoops();
        for (int operand : {0, 1, Stage::kAccumulator})
          if (stages && units == level.count &&
              index == chip.levels.size() - 1 && random.chance(0.3))
            mapping.emplace_back(
                Stage{operand, machine.accelerator->memories[0].name, {}, 2});
        addLoops();
        Spatial spatial{{drawDim()}, {1 + drawSize() / 3}};
        if (unsigned dim = drawDim(); dim != spatial.dims[0]) {
          spatial.dims.push_back(dim);
          spatial.sizes.push_back(1 + drawSize() / 4);
        }
        mapping.emplace_back(spatial);
        addLoops();
        if (random.chance(0.6))
          break;
      }
    }
    return mapping;
  }

  void listPoints() {
    points.clear();
    Numbers at(4);
    for (bool isDone = false; !isDone;) {
      Point &point = points.emplace_back();
      Numbers rest = at;
      for (const Loop &loop : nest.loops) {
        point.counters.push_back(rest[loop.dim] / loop.step);
        rest[loop.dim] %= loop.step;
      }
      point.elements = {Numbers{at[1], stride * at[2] + at[3]},
                        {at[0], at[1], at[3]},
                        {at[0], at[2]}};
      unsigned dim = 0;
      for (; dim < 4 && ++at[dim] == nest.extents[dim]; ++dim)
        at[dim] = 0;
      isDone = dim == 4;
    }
  }

  BitSet getDealtBy(unsigned begin, unsigned end) const {
    BitSet dealt;
    for (const ArrayPlan::Tier &tier : nest.array->tiers)
      if (begin <= tier.level && tier.level < end)
        dealt = dealt | (BitSet::from(tier.begin) - BitSet::from(tier.end));
    return dealt & nest.array->dealtLoops;
  }

  unsigned findPosition(unsigned operand, unsigned level) const {
    for (const ArrayPlan::Stage &stage : nest.array->stages)
      if (level + 1 == chip.levels.size() &&
          stage.operand == (operand == kOutput ? Stage::kAccumulator
                                               : static_cast<int>(operand)))
        return stage.position;
    return llvm::find_if(nest.array->tiers,
                         [&](const auto &tier) { return tier.level == level; })
        ->end;
  }

  void expectTraffic(const CostReport &report, unsigned operand,
                     unsigned index) {
    const ArrayLevel &level = chip.levels[index];
    BitSet steps = BitSet::from(0) -
                   BitSet::from(findPosition(operand, index)) -
                   nest.array->dealtLoops;
    std::map<Numbers, std::map<Numbers, Holdings>> timeline;
    for (const Point &point : points)
      timeline[point.select(steps)][point.select(getDealtBy(0, index))]
              [point.select(getDealtBy(index, index + 1))]
                  .insert(point.elements[operand]);

    int64_t inside = 0, outside = 0, largest = 0;
    std::map<Numbers, Holdings> before;
    for (const auto &[step, groups] : timeline) {
      for (const auto &[group, now] : groups) {
        inside += countCarried(now, before[group], false, false);
        outside +=
            countCarried(now, before[group],
                         operand == kOutput ? level.reduces : level.multicasts,
                         level.forwards);
        for (const auto &[unit, elements] : now)
          largest = std::max<int64_t>(largest, elements.size());
      }
      if (operand != kOutput)
        before = groups;
    }
    unsigned memory = chip.levels.size() - 1 - index;
    const OperandUse &near = report.levels[memory].operands[operand];
    const OperandUse &far = report.levels[memory + 1].operands[operand];
    EXPECT_EQ(operand == kOutput ? far.writtenBytes : far.readBytes, outside);
    EXPECT_EQ(near.bufferBytes, 2 * largest);
    if (operand != kOutput)
      EXPECT_EQ(near.writtenBytes, inside);
  }

  double countCycles(ArrayRef<Point> tile, unsigned index) const {
    if (index == nest.array->tiers.size())
      return tile.size();
    const ArrayPlan::Tier &tier = nest.array->tiers[index];
    const ArrayLevel &level = chip.levels[tier.level];
    BitSet loops = BitSet::from(tier.begin) - BitSet::from(tier.end);
    std::map<Numbers, std::map<Numbers, std::vector<Point>>> timeline;
    for (const Point &point : tile)
      timeline[point.select(loops - nest.array->dealtLoops)]
              [point.select(loops & nest.array->dealtLoops)]
                  .push_back(point);
    auto getDelay = [&](double elements) {
      return elements == 0 ? 0
                           : level.latencyCycles - 1 +
                                 std::ceil(elements / level.bytesPerCycle);
    };

    double cycles = 0;
    std::array<Holdings, 3> before;
    for (const auto &[step, units] : timeline) {
      std::array<Holdings, 3> now;
      double work = 0, arriving = 0;
      for (const auto &[unit, own] : units) {
        work = std::max(work, countCycles(own, index + 1));
        for (const Point &point : own)
          for (auto [holdings, element] : llvm::zip(now, point.elements))
            holdings[unit].insert(element);
      }
      for (unsigned input : {0, 1})
        arriving += countCarried(now[input], before[input], level.multicasts,
                                 level.forwards);
      double leaving = countCarried(now[kOutput], {}, level.reduces, false);
      cycles += cycles == 0
                    ? getDelay(arriving) + work
                    : std::max({getDelay(arriving), getDelay(leaving), work});
      before = now;
    }
    return cycles;
  }

  CostReport analyse(const Mapping &mapping) {
    nest = resolve(mapping);
    listPoints();
    return reportCost(*problem, nest, machine);
  }

  std::string describe(const Mapping &mapping) {
    std::string text;
    llvm::raw_string_ostream(text) << toPlan(mapping, op) << " of " << op;
    return text;
  }

  Random random{1};
  Accelerator chip;
  int64_t stride = 1;
  LoopNest nest;
  std::vector<Point> points;
};

TEST_F(ArrayCostTest, TrafficIsThatOfEveryPoint) {
  for (int draw = 0; draw < 600 && !HasFailure(); ++draw) {
    drawOp();
    int64_t units = 2 + random.below(11);
    draw % 3 == 0 ? useArray({3, units}, draw % 2)
                  : useArray({units}, draw % 2);
    Mapping mapping = drawMapping(/*stages=*/true);
    SCOPED_TRACE(describe(mapping));
    CostReport report = analyse(mapping);
    EXPECT_EQ(report.macs, points.size());
    for (unsigned level = 0; level < chip.levels.size(); ++level)
      for (unsigned operand : {0, 1, 2})
        expectTraffic(report, operand, level);
  }
}

TEST_F(ArrayCostTest, CyclesAreThoseOfEveryStep) {
  for (int draw = 0; draw < 600 && !HasFailure(); ++draw) {
    drawOp();
    useArray({static_cast<int64_t>(2 + random.below(11))}, draw % 2);
    Mapping mapping = drawMapping(/*stages=*/false);
    SCOPED_TRACE(describe(mapping));
    CostReport report = analyse(mapping);
    const std::vector<OperandUse> &shared = report.levels[1].operands;
    double streaming = std::max(shared[0].readBytes + shared[1].readBytes,
                                shared[kOutput].writtenBytes) /
                       chip.levels[0].bytesPerCycle;
    EXPECT_EQ(report.cost.cycles, std::max(countCycles(points, 0), streaming));
  }
}

// MAESTRO counts 1,300 points here.
TEST_F(ArrayCostTest, RaggedSpatialTilesLoseNoWork) {
  loadMatmul(29, 5, 10);
  useArray({4}, /*drawsNetworks=*/false);
  CostReport report = reportCost(*problem, resolve("spatial(i, 3)"), machine);
  EXPECT_EQ(report.macs, 1450);
  EXPECT_EQ(report.levels[1].operands[0].readBytes, 29 * 10);
  // Each unit gets a copy of b, and keeps it for all three rounds.
  EXPECT_EQ(report.levels[0].operands[1].writtenBytes, 4 * 10 * 5);
}

TEST_F(ArrayCostTest, OneBufferHidesNoTransfer) {
  loadMatmul(16, 1, 8);
  useArray({2}, /*drawsNetworks=*/false);
  chip.levels[0].latencyCycles = chip.levels[0].bytesPerCycle = 1;
  machine = attachToHost(chip);
  auto predict = [&](int depth) {
    std::string text =
        llvm::formatv("spatial(i, 1), stage(a, buffer0, depth {0})", depth);
    return reportCost(*problem, resolve(text), machine).cost.cycles;
  };
  // Each of 8 steps computes for 8 cycles, and receives 16 elements of a.
  EXPECT_EQ(predict(2), (16 + 8 + 8) + 7 * 16);
  EXPECT_EQ(predict(1), (16 + 8 + 8) + 7 * (16 + 8));
}

TEST_F(ArrayCostTest, ASharedBufferHoldsTheLargestTileThatFits) {
  loadMatmul(64, 64, 64);
  useArray({4}, /*drawsNetworks=*/false);
  chip.filling = Accelerator::Filling::Tiles;
  auto countReadsOfB = [&](int64_t capacity) {
    chip.memories[1].capacityBytes = capacity;
    machine = attachToHost(chip);
    LoopNest rows = resolve("temporal(i, 8), temporal(j, 4), spatial(j, 1)");
    return reportCost(*problem, rows, machine).levels[2].operands[1].readBytes;
  };
  EXPECT_EQ(countReadsOfB(3 * 64 * 64), 64 * 64);
  EXPECT_EQ(countReadsOfB(2 * (64 * 64 + 2 * 8 * 64)), 64 * 64);
  EXPECT_EQ(countReadsOfB(2 * (64 * 64 + 2 * 8 * 64) - 1), 8 * 64 * 64);
}

} // namespace
