//===- Demand.h - What a block needs for one tile ---------------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_DEVICE_DEMAND_H
#define MDHC_LIB_ANALYSIS_COST_DEVICE_DEMAND_H

#include "../Instructions.h"
#include "Warp.h"

namespace mdhc::detail {

/// Some of a block's accesses to one stream.
struct Accesses {
  unsigned stream;
  bool writes;
  Request request;
  /// By all warps together.
  double count;
};

/// Of all the warps of a block, for one tile of the grid.
struct Demand {
  /// Each is issued for a whole warp.
  Instructions executed, copied;
  double tensorInstructions = 0, tensorPoints = 0;
  llvm::SmallVector<Accesses, 8> accesses;
  /// Cycles of the scratchpad or the first cache for accumulators and spills.
  double statePasses = 0;
  /// What goes to main memory besides `accesses`: partial results, and
  /// data-dependent addresses.
  double stateBytes = 0, indirectBytes = 0;
  double barriers = 0;

  /// What one warp would take with a scheduler to itself, were it not for main
  /// memory, and how often it waits for that.
  double warpCycles = 0, warpWaits = 0;
  /// The same of the stretches in which the whole block stands still.
  double blockCycles = 0, blockWaits = 0;
  /// The latencies that must pass while copies run ahead of the block.
  double pipelinedWaits = 0;

  /// Of each thread: those that it wants, gets and lacks.
  double wantedRegisters = 0, registers = 0, spilledRegisters = 0;
  /// The length of the innermost code.
  double codeSize = 0;
  /// The warps that have points, and their threads that do.
  double busyWarps = 1, busyThreads = 1;
};

Demand estimateDemand(const Grid &grid, const Machine &machine);

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_DEVICE_DEMAND_H
