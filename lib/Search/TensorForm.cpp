//===- TensorForm.cpp - Mappings for a tensor machine ---------------------===//
//
// Loops over the accumulator's tiles, loops over parts of their sums, and loops
// over the instruction's pieces, with each input staged among the first two.
//
//===----------------------------------------------------------------------===//

#include "Form.h"
#include "Sizes.h"
#include "mdhc/Analysis/Offload.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::mapping;

namespace {
class TensorForm final : public Form {
public:
  TensorForm(const Problem &problem, SmallVector<OffloadMatch, 2> ways);

  SmallVector<uint8_t, 64> getShape() const override;
  SmallVector<Point, 0> getStartingPoints() const override;
  Mapping getMapping(const Point &point) const override;
  unsigned getRelativeCost() const override { return 6; }
  bool choosesLayouts() const override { return true; }

private:
  /// Each of the instruction's dimensions and operands has a player or a depth.
  /// After these come each dimension's size, and then its place in the order.
  enum Parameter : unsigned {
    kWay,
    kUnfoldsWindows,
    kPlayers,
    kDepths = kPlayers + 3,
    kWholeSums = kDepths + 3,
    kSizes = kWholeSums + 2,
  };
  static constexpr uint8_t kNumPlaces = 3, kMaxDepth = 3;

  /// What the instruction takes of each dimension, after merges.
  struct Pieces {
    SmallVector<int64_t, 12> extents, sizes;
    SmallVector<unsigned, 12> homes;
  };

  Pieces castRoles(const Point &point, Mapping &mapping) const;
  Stage getStage(const Point &point, unsigned operand, BitSet dims) const;

  const Problem &problem;
  const unsigned rank;
  SmallVector<OffloadMatch, 2> ways;
  SmallVector<Sizes, 0> sizes;
};
} // namespace

TensorForm::TensorForm(const Problem &problem,
                       SmallVector<OffloadMatch, 2> ways)
    : problem(problem), rank(problem.getRank()), ways(std::move(ways)) {
  // A dimension may stand for all that can be merged with it.
  for (unsigned dim : seq(rank)) {
    int64_t extent = problem.dims[dim].expectedExtent;
    for (const OffloadMatch &way : this->ways) {
      for (BitSet players : way.match.dims) {
        int64_t merged = 1;
        for (unsigned part : players)
          merged *= problem.dims[part].expectedExtent;
        if (!players.empty() && players.front() == dim)
          extent = std::max(extent, merged);
      }
    }
    sizes.push_back(listSizes(extent, problem.dims[dim].expectedExtent));
  }
}

SmallVector<uint8_t, 64> TensorForm::getShape() const {
  SmallVector<uint8_t, 64> shape(kSizes + 2 * rank, 2);
  shape[kWay] = ways.size();
  shape[kUnfoldsWindows] = 1 + any_of(problem.inputs, [](const auto &input) {
                             return input.mixesDims;
                           });
  for (unsigned role : seq(3)) {
    unsigned most = 0;
    for (const OffloadMatch &way : ways)
      most = std::max(most, way.match.dims[role].size());
    shape[kPlayers + role] = most > 1 ? most + 1 : 1;
    shape[kDepths + role] = kMaxDepth;
  }
  for (unsigned dim : seq(rank)) {
    shape[kSizes + dim] = sizes[dim].size();
    shape[kSizes + rank + dim] = problem.isKept(dim) ? kNumPlaces : 1;
  }
  return shape;
}

SmallVector<Form::Point, 0> TensorForm::getStartingPoints() const {
  SmallVector<uint8_t, 64> shape = getShape();
  SmallVector<Point, 0> points;
  for (int64_t wanted : {1, 4, 16, 128}) {
    Point point(shape.size());
    std::fill_n(&point[kDepths], 3, wanted > 1);
    for (unsigned dim : seq(rank))
      point[kSizes + dim] = findSize(sizes[dim], wanted);
    for (point[kWay] = 0; point[kWay] < shape[kWay]; ++point[kWay]) {
      for (uint8_t columns : seq(shape[kPlayers + 1])) {
        for (uint8_t depth : seq(shape[kPlayers + 2])) {
          points.push_back(point);
          points.back()[kPlayers + 1] = columns;
          points.back()[kPlayers + 2] = depth;
        }
      }
    }
  }
  return points;
}

/// A role goes to one of its players, or to all of them merged.
TensorForm::Pieces TensorForm::castRoles(const Point &point,
                                         Mapping &mapping) const {
  const OffloadMatch &way = ways[point[kWay]];
  Pieces pieces;
  for (const Problem::Dim &dim : problem.dims)
    pieces.extents.push_back(dim.expectedExtent);
  pieces.sizes.assign(rank, 1);
  append_range(pieces.homes, seq(rank));
  BitSet taken;
  for (auto [role, described] : enumerate(way.instruction->dims)) {
    Merge players;
    for (unsigned dim : way.match.dims[role] - taken)
      players.dims.push_back(dim);
    if (players.dims.empty() || described.extent == 1)
      continue;
    size_t pick = point[kPlayers + role];
    unsigned chosen = players.dims[pick < players.dims.size() ? pick : 0];
    if (pick >= players.dims.size() && players.dims.size() > 1) {
      for (unsigned dim : drop_begin(players.dims)) {
        pieces.extents[chosen] *= std::exchange(pieces.extents[dim], 1);
        pieces.homes[dim] = chosen;
        taken.insert(dim);
      }
      mapping.emplace_back(std::move(players));
    }
    taken.insert(chosen);
    pieces.sizes[chosen] = described.extent;
  }
  return pieces;
}

Stage TensorForm::getStage(const Point &point, unsigned operand,
                           BitSet dims) const {
  const OffloadMatch &way = ways[point[kWay]];
  Stage stage{Stage::kAccumulator,
              way.instruction->operands[operand].memory,
              {},
              point[kDepths + operand] + 1};
  if (operand == way.match.inputs.size())
    return stage;
  stage.operand = way.match.inputs[operand];
  if (point[kUnfoldsWindows] && problem.inputs[stage.operand].mixesDims)
    for (unsigned dim : dims)
      stage.layout.push_back(mlir::getAffineDimExpr(dim, problem.context));
  return stage;
}

Mapping TensorForm::getMapping(const Point &point) const {
  const OffloadMatch &way = ways[point[kWay]];
  Mapping mapping;
  Pieces pieces = castRoles(point, mapping);
  SmallVector<int64_t, 12> tile(rank);
  auto addLoops = [&](bool isKept, uint8_t place) {
    for (unsigned dim : seq(rank)) {
      if (problem.isKept(dim) != isKept || point[kSizes + rank + dim] != place)
        continue;
      tile[dim] = evenOut(sizes[dim][point[kSizes + dim]], pieces.sizes[dim],
                          pieces.extents[dim]);
      if (pieces.homes[dim] == dim &&
          (tile[dim] < pieces.extents[dim] || problem.dims[dim].extent < 0))
        mapping.emplace_back(Temporal{dim, tile[dim]});
    }
  };
  size_t firstLoop = mapping.size();
  for (uint8_t place : seq(kNumPlaces))
    addLoops(/*isKept=*/true, place);
  mapping.emplace_back(getStage(point, 2, {}));
  addLoops(/*isKept=*/false, 0);

  // A tile is loaded outside the loops that do not change it.
  BitSet heldDims;
  for (unsigned operand : seq(2)) {
    BitSet dims;
    for (unsigned dim : problem.inputs[way.match.inputs[operand]].dims)
      dims.insert(pieces.homes[dim]);
    size_t place = mapping.size();
    for (; place > firstLoop; --place) {
      const auto *loop = std::get_if<Temporal>(&mapping[place - 1]);
      if (loop && dims.contains(loop->dim) &&
          (problem.isKept(loop->dim) || !point[kWholeSums + operand]))
        break;
    }
    while (place < mapping.size() &&
           std::holds_alternative<Stage>(mapping[place]))
      ++place;
    mapping.insert(mapping.begin() + place, getStage(point, operand, dims));
    if (way.instruction->operands[1 - operand].loadCycles == 0)
      heldDims = dims;
  }

  // The unit keeps the tile that it holds for as long as it can.
  for (bool changesHeld : {true, false})
    for (unsigned dim : seq(rank))
      if (heldDims.contains(dim) == changesHeld &&
          tile[dim] > pieces.sizes[dim])
        mapping.emplace_back(Temporal{dim, pieces.sizes[dim]});
  mapping.emplace_back(Tensorize{way.instruction->name});
  return mapping;
}

std::unique_ptr<Form> mdhc::createTensorForm(const Problem &problem,
                                             const Accelerator &chip) {
  SmallVector<OffloadMatch, 2> ways = matchOffload(problem, chip);
  if (ways.empty() || any_of(problem.dims, [](const Problem::Dim &dim) {
        return dim.extent == 0;
      }))
    return nullptr;
  return std::make_unique<TensorForm>(problem, std::move(ways));
}
