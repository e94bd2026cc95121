//===- Cost.h - An analytical estimate of a mapping's time ------*- C++ -*-===//

#ifndef MDHC_ANALYSIS_COST_H
#define MDHC_ANALYSIS_COST_H

#include "mdhc/Analysis/LoopNest.h"

namespace mdhc {

struct Cost {
  /// From the op's start to its end.
  double cycles = 0;
  /// What all threads together would need if memory cost nothing. Where they
  /// run in lockstep, the sum of the cycles for which each resource is busy.
  double issueCycles = 0;
  /// For each memory of the machine, the bytes that the one before it fetches
  /// from it or beyond and writes back. Registers and the first cache have 0.
  llvm::SmallVector<double, 6> trafficBytes;
  /// Vector registers that the innermost loop wants; those beyond the
  /// machine's spill.
  double registers = 0;
  /// The length of the innermost code, with its copies for partial tiles.
  double instructions = 0;
  /// The busiest thread's share of the work.
  double longestShare = 1;
  /// How often threads are started, or kernels launched.
  double forks = 0;
  /// On an accelerator: the energy, and the share of the fullest buffer that
  /// the mapping needs. Above 1 it overflows.
  double joules = 0, fullness = 0;
};

/// Estimates one call at the problem's expected extents, with the caches as an
/// earlier call left them.
Cost estimateCost(const Problem &problem, const LoopNest &nest,
                  const Machine &machine);

} // namespace mdhc

#endif // MDHC_ANALYSIS_COST_H
