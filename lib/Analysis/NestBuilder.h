//===- NestBuilder.h - From directives to loops -----------------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_NESTBUILDER_H
#define MDHC_LIB_ANALYSIS_NESTBUILDER_H

#include "NestParts.h"
#include "llvm/ADT/StringExtras.h"

namespace mdhc::detail {

template <typename Range>
std::string listNames(const Range &items) {
  return llvm::join(
      llvm::map_range(items, [](const auto &item) { return item.name; }), ", ");
}

/// Applies directives to a shrinking tile.
class NestBuilder {
public:
  NestBuilder(const Problem &problem, const mapping::Mapping &mapping,
              const Machine &machine)
      : problem(problem), mapping(mapping), machine(machine),
        orderedDims(problem.getOrderedDims()), level(&machine.levels.front()),
        numUnits(level->count) {
    for (auto [position, dim] : llvm::enumerate(problem.dims)) {
      nest.extents.push_back(dim.extent);
      nest.homes.push_back(position);
    }
    tile = nest.extents;
  }

  virtual ~NestBuilder() = default;

  std::variant<LoopNest, Refusal> build();

protected:
  // An accelerator has its own units and memories, and so overrides these.
  virtual Objection apply(const mapping::Temporal &temporal);
  virtual Objection apply(const mapping::Spatial &spatial);
  virtual Objection apply(const mapping::Cluster &cluster);
  virtual Objection apply(const mapping::Merge &merge);
  virtual Objection apply(const mapping::Stage &stage);
  virtual Objection apply(const mapping::Fuse &fuse);
  virtual Objection apply(const mapping::Tensorize &tensorize);
  /// Completes the nest once the directives are applied.
  virtual Objection finish();
  Objection applyAll();

  Objection checkNotMerged(unsigned dim) const;
  Objection checkIndependent(unsigned dim, llvm::StringRef levelName) const;
  Objection checkLanes(unsigned dim, int64_t size) const;
  Objection checkOrder() const;
  Objection checkCodeSize() const;
  Objection checkSingleGrid() const;
  Objection checkHasNoTiles(llvm::StringRef levelName) const;
  Objection checkFits(const mapping::Cluster &cluster, int64_t available) const;
  Objection checkHasAccumulator() const;
  Objection checkLayoutDims(const mapping::Stage &stage) const;
  Objection addTensorLoops(const TensorInstruction &instruction,
                           const TensorMatch &match);
  Objection planAccumulators();
  void dealToLanes(const mapping::Spatial &spatial, int64_t numLanes);
  void dealToThreads(const mapping::Spatial &spatial);
  int64_t countGroups() const { return countGroups(level->name); }
  int64_t countGroups(llvm::StringRef levelName) const;
  /// Those of `candidates` that loops still cut, and whose parts all are.
  BitSet keepMergedWhole(BitSet candidates) const;
  int64_t countAvailable(const UnitLevel &target) const;
  int64_t countPieces(unsigned dim, int64_t step) const;
  void addLeftoverLoops();
  /// Returns null if the tile is a single piece.
  Loop *addLoop(Loop::Kind kind, unsigned dim, int64_t step);

  llvm::StringRef name(unsigned dim) const { return problem.dims[dim].name; }
  Refusal refuse(const llvm::Twine &reason, const llvm::Twine &remedy,
                 llvm::StringRef combiner = {}) const {
    return {current, reason.str(), remedy.str(), combiner};
  }
  template <typename List>
  Refusal refuseUnknown(llvm::StringRef what, llvm::StringRef plural,
                        llvm::StringRef wanted, const List &known) const {
    return refuse("machine '" + machine.name + "' has no " + what + " '" +
                      wanted + "'",
                  "its " + plural + " are: " + listNames(known));
  }
  llvm::StringRef getOrderingCombiner(unsigned dim) const;

  LoopNest nest;
  const Problem &problem;
  const mapping::Mapping &mapping;
  const Machine &machine;
  const BitSet orderedDims;
  unsigned current = 0;

  /// The largest extents that the directives so far leave.
  llvm::SmallVector<int64_t, 12> tile;
  BitSet usedDims, laneDims;
  int64_t numCopies = 1;
  llvm::SmallVector<AccumulatorStage, 2> accumulatorStages;

  const UnitLevel *level;
  /// In the current cluster.
  int64_t numUnits;
  bool unitsHaveTiles = false;
};

std::variant<LoopNest, Refusal> buildArrayNest(const Problem &problem,
                                               const mapping::Mapping &mapping,
                                               const Machine &machine);
std::variant<LoopNest, Refusal>
buildOffloadedNest(const Problem &problem, const mapping::Mapping &mapping,
                   const Machine &machine);

/// Why the op's values are not the instruction's; empty if they are.
std::string compareValues(const Problem &problem,
                          const TensorInstruction &instruction);
/// The op's dimensions that could play `role`, if the instruction's inputs are
/// the op's `inputs`.
BitSet findPlayers(const Problem &problem, const TensorInstruction &instruction,
                   llvm::ArrayRef<unsigned> inputs,
                   const TensorInstruction::Dim &role);

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_NESTBUILDER_H
