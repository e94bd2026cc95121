//===- Steps.h - The steps of an array, in classes --------------*- C++ -*-===//
//
// At each step one loop advances, and those inside it start over. Steps differ
// only where a tile is partial, so a few classes stand for all of them, and the
// classes along one dimension do not depend on those along another.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_STEPS_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_STEPS_H

#include "IndexSet.h"
#include "mdhc/Analysis/LoopNest.h"
#include "llvm/Support/Allocator.h"

namespace mdhc::detail {

using Tile = llvm::SmallVector<int64_t, 12>;

/// What each loop is to a count. Any other's iterations are taken together.
struct Roles {
  /// Their iterations follow one another.
  BitSet steps;
  /// Each unit is counted by itself, and the counts are summed.
  BitSet apart;
  /// Each unit has a share of its own in one count.
  BitSet shares;
  /// Only the first unit counts, whose tile is the largest.
  BitSet first;

  BitSet getAll() const { return steps | apart | shares | first; }
  bool operator==(const Roles &) const = default;
};

/// The indices along one dimension that a unit has in a step, and had in the
/// step before.
struct Share {
  IndexSet now, before;
};

/// Steps, and units apart, that look alike along one dimension.
struct StepClass {
  double count = 1;
  /// How many times as many indices there are as `shares` lists.
  double scale = 1;
  /// The sizes of the first unit's tile, which decides how long loops run.
  int64_t lead, leadBefore;
  llvm::SmallVector<Share, 1> shares;
};

using StepClasses = llvm::SmallVector<StepClass, 2>;

/// The steps that the loops in `range` take through a tile.
class Steps {
public:
  /// In place of a loop that advances.
  static constexpr int kFirstStep = -1;

  Steps(const LoopNest &nest, llvm::ArrayRef<int64_t> tile, BitSet range);

  /// The steps at which loop `advancing` goes on, and those inside it start
  /// over. The classes depend only on the roles of the loops up to that one,
  /// and on those that are apart. The result lasts as long as this does.
  const StepClasses &classify(unsigned dim, const Roles &roles, int advancing);

private:
  struct Known {
    Roles roles;
    /// The loops up to the one that advances, and whether that is the last.
    BitSet outer;
    bool advances, isFirst;
    StepClasses classes;
  };

  void descend(StepClass state, BitSet loops, const Known &query,
               StepClasses &classes) const;

  const LoopNest &nest;
  const Tile tile;
  /// For each dimension.
  llvm::SmallVector<BitSet, 12> loopsOver;
  llvm::SmallVector<llvm::SmallVector<const Known *, 6>, 12> knownByDim;
  llvm::SpecificBumpPtrAllocator<Known> allocator;
  /// For each loop, the iterations at which a unit's piece may change size.
  llvm::SmallVector<llvm::SmallVector<int64_t, 4>, 24> edges;
};

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_STEPS_H
