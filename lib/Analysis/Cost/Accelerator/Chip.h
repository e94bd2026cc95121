//===- Chip.h - The cost of an op on an accelerator -------------*- C++ -*-===//
//
// A scratchpad holds what the mapping puts there and nothing else, so unlike
// with caches the traffic is counted, and no constant is fitted.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CHIP_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CHIP_H

#include "mdhc/Analysis/CostReport.h"
#include "mdhc/Machine/Accelerator.h"

namespace mdhc::detail {

/// The extents that the nest's loops cut, as they are expected to be.
llvm::SmallVector<int64_t, 12> getExpectedExtents(const Problem &problem,
                                                  const LoopNest &nest);

/// These fill in a report that has its points and an empty entry for each
/// memory: the cycles, limits and operands, and the energy of computing.
void modelArray(const Problem &problem, const LoopNest &nest,
                const Accelerator &chip, CostReport &report);
void modelOffload(const Problem &problem, const LoopNest &nest,
                  const Accelerator &chip, CostReport &report);

CostReport reportChipCost(const Problem &problem, const LoopNest &nest,
                          const Accelerator &chip);

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CHIP_H
