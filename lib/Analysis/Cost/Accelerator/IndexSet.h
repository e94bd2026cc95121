//===- IndexSet.h - Sets of indices, as runs --------------------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_INDEXSET_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_INDEXSET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace mdhc::detail {

struct IndexRun {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// Runs that are not empty, in rising order and without overlap.
using IndexSet = llvm::SmallVector<IndexRun, 1>;

/// Of runs in any order.
IndexSet unite(IndexSet runs);
IndexSet subtract(llvm::ArrayRef<IndexRun> left,
                  llvm::ArrayRef<IndexRun> right);
/// All sums of an index of `left` and a multiple of one of `right`. If that
/// has too many runs, the one run around them.
IndexSet addMultiples(llvm::ArrayRef<IndexRun> left, int64_t factor,
                      llvm::ArrayRef<IndexRun> right);

inline int64_t countIndices(llvm::ArrayRef<IndexRun> set) {
  int64_t count = 0;
  for (IndexRun run : set)
    count += run.size();
  return count;
}

inline int64_t countCommon(llvm::ArrayRef<IndexRun> left,
                           llvm::ArrayRef<IndexRun> right) {
  int64_t count = 0;
  while (!left.empty() && !right.empty()) {
    count += std::max<int64_t>(std::min(left[0].end, right[0].end) -
                                   std::max(left[0].begin, right[0].begin),
                               0);
    (left[0].end < right[0].end ? left : right).consume_front();
  }
  return count;
}

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_INDEXSET_H
