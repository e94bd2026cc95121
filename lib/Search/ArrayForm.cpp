//===- ArrayForm.cpp - Mappings for a spatial array -----------------------===//
//
// Loops over the tiles that the shared buffers hold come first. Each level then
// has loops over its steps, and deals any of the dimensions to its units. Every
// stationary dataflow is one choice of those dimensions and of the loops'
// order.
//
//===----------------------------------------------------------------------===//

#include "Form.h"
#include "Sizes.h"
#include "mdhc/Machine/Accelerator.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::mapping;

namespace {
class ArrayForm final : public Form {
public:
  ArrayForm(const Problem &problem, const Accelerator &chip);

  SmallVector<uint8_t, 64> getShape() const override;
  SmallVector<Point, 0> getStartingPoints() const override;
  Mapping getMapping(const Point &point) const override;
  unsigned getRelativeCost() const override { return 3; }

private:
  using Tile = SmallVector<int64_t, 12>;
  /// A point has rows of one parameter for each dimension: these, and then
  /// those of each level.
  enum Row : unsigned { kUnitTile, kOuterOrder, kFirstLevel };
  enum LevelRow : unsigned { kUnits, kLevelTile, kOrder, kRowsPerLevel };
  static constexpr uint8_t kNumPlaces = 4;

  unsigned locate(unsigned row, unsigned dim) const { return row * rank + dim; }
  static unsigned getRow(unsigned level, LevelRow row) {
    return kFirstLevel + level * kRowsPerLevel + row;
  }
  bool canDeal(unsigned dim) const {
    return !problem.getOrderedDims().contains(dim) &&
           (problem.dims[dim].group == Problem::kNoGroup ||
            !problem.isKept(dim));
  }
  int64_t getExtent(unsigned dim) const { return sizes[dim].back(); }

  Tile spread(const Point &point, unsigned level, const Tile &each) const;
  /// Cuts `from` into tiles of `to`. Gives where the last loops that all reduce
  /// begin.
  size_t addLoops(const Point &point, unsigned orderRow, const Tile &from,
                  const Tile &to, Mapping &mapping) const;

  const Problem &problem;
  const Accelerator &chip;
  const unsigned rank;
  SmallVector<Sizes, 0> sizes;
};
} // namespace

ArrayForm::ArrayForm(const Problem &problem, const Accelerator &chip)
    : problem(problem), chip(chip), rank(problem.getRank()) {
  for (const Problem::Dim &dim : problem.dims)
    sizes.push_back(listSizes(dim.expectedExtent));
}

SmallVector<uint8_t, 64> ArrayForm::getShape() const {
  SmallVector<uint8_t, 64> shape(locate(getRow(chip.levels.size(), kUnits), 0));
  for (unsigned dim : seq(rank)) {
    uint8_t numSizes = sizes[dim].size();
    uint8_t numPlaces = numSizes > 1 ? kNumPlaces : 1;
    shape[locate(kUnitTile, dim)] = numSizes;
    shape[locate(kOuterOrder, dim)] = numPlaces;
    for (unsigned level : seq(chip.levels.size())) {
      shape[locate(getRow(level, kUnits), dim)] = canDeal(dim) ? numSizes : 1;
      shape[locate(getRow(level, kLevelTile), dim)] = numSizes;
      shape[locate(getRow(level, kOrder), dim)] = numPlaces;
    }
  }
  return shape;
}

/// Each pair of dimensions across the units, with small tiles and with none.
SmallVector<Form::Point, 0> ArrayForm::getStartingPoints() const {
  constexpr int64_t kSide = 16, kWindow = 3;
  SmallVector<uint8_t, 64> shape = getShape();
  SmallVector<Point, 0> points;
  for (int64_t unitTile : {int64_t{1}, kWindow}) {
    Point plain(shape.size());
    for (unsigned dim : seq(rank)) {
      plain[locate(kUnitTile, dim)] = findSize(sizes[dim], unitTile);
      for (unsigned level : seq(chip.levels.size()))
        plain[locate(getRow(level, kLevelTile), dim)] =
            findSize(sizes[dim], level == 0 ? 2 * kSide : kSide);
    }
    points.push_back(plain);
    for (unsigned first : seq(rank)) {
      for (unsigned second : seq(rank)) {
        if (getExtent(first) == 1 || getExtent(second) == 1 ||
            !canDeal(first) || !canDeal(second))
          continue;
        Point &point = points.emplace_back(plain);
        for (unsigned level : seq(chip.levels.size())) {
          unsigned row = getRow(level, kUnits);
          point[locate(row, first)] = findSize(sizes[first], kSide);
          point[locate(row, second)] = sizes[second].size() - 1;
        }
      }
    }
  }
  return points;
}

/// The tile of one step of `level`. The dimension that wants most units gets
/// what the others leave.
ArrayForm::Tile ArrayForm::spread(const Point &point, unsigned level,
                                  const Tile &each) const {
  SmallVector<std::pair<int64_t, unsigned>, 12> wishes;
  for (unsigned dim : seq(rank))
    wishes.emplace_back(sizes[dim][point[locate(getRow(level, kUnits), dim)]],
                        dim);
  sort(wishes);
  Tile step(rank);
  int64_t available = chip.levels[level].count;
  for (auto [wanted, dim] : wishes) {
    int64_t pieces = divideCeil(getExtent(dim), each[dim]);
    int64_t units = evenOut(std::min(wanted, available), 1, pieces);
    step[dim] = std::min(units * each[dim], getExtent(dim));
    available /= units;
  }
  return step;
}

size_t ArrayForm::addLoops(const Point &point, unsigned orderRow,
                           const Tile &from, const Tile &to,
                           Mapping &mapping) const {
  size_t reducingFrom = mapping.size();
  for (uint8_t place : seq(kNumPlaces)) {
    for (unsigned dim : seq(rank)) {
      if (point[locate(orderRow, dim)] != place || to[dim] >= from[dim])
        continue;
      mapping.emplace_back(Temporal{dim, to[dim]});
      if (problem.isKept(dim))
        reducingFrom = mapping.size();
    }
  }
  return reducingFrom;
}

Mapping ArrayForm::getMapping(const Point &point) const {
  // From the inside: a unit's tile, a step of its level, and that level's tile.
  SmallVector<Tile, 3> tiles(1), steps;
  for (unsigned dim : seq(rank))
    tiles[0].push_back(
        evenOut(sizes[dim][point[locate(kUnitTile, dim)]], 1, getExtent(dim)));
  for (unsigned level : reverse(seq(chip.levels.size()))) {
    const Tile &step = steps.emplace_back(spread(point, level, tiles.back()));
    Tile &tile = tiles.emplace_back();
    for (unsigned dim : seq(rank))
      tile.push_back(
          evenOut(sizes[dim][point[locate(getRow(level, kLevelTile), dim)]],
                  step[dim], getExtent(dim)));
  }

  Mapping mapping;
  Tile whole;
  for (const Problem::Dim &dim : problem.dims)
    whole.push_back(dim.extent < 0 ? INT64_MAX : dim.extent);
  size_t reducingFrom =
      addLoops(point, kOuterOrder, whole, tiles.back(), mapping);
  for (auto [level, described] : enumerate(chip.levels)) {
    Tile from = tiles.pop_back_val(), step = steps.pop_back_val();
    if (level > 0)
      mapping.emplace_back(Cluster{described.name, described.count});
    size_t begin = mapping.size();
    size_t own = addLoops(point, getRow(level, kOrder), from, step, mapping);
    if (level > 0 || own > begin)
      reducingFrom = own;
    // Keeping partial results where they are never costs anything.
    for (const ChipMemory &memory : chip.memories)
      if (memory.per == described.name && reducingFrom < mapping.size())
        mapping.insert(mapping.begin() + reducingFrom,
                       Stage{Stage::kAccumulator, memory.name, {}, 2});

    Spatial spatial;
    for (unsigned dim : seq(rank)) {
      if (tiles.back()[dim] >= step[dim])
        continue;
      spatial.dims.push_back(dim);
      spatial.sizes.push_back(tiles.back()[dim]);
    }
    if (!spatial.dims.empty())
      mapping.emplace_back(std::move(spatial));
  }
  return mapping;
}

std::unique_ptr<Form> mdhc::createArrayForm(const Problem &problem,
                                            const Accelerator &chip) {
  return std::make_unique<ArrayForm>(problem, chip);
}
