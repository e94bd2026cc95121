//===- Array.h - What the parts of an array hold ----------------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_ARRAY_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_ARRAY_H

#include "Chip.h"
#include "Flow.h"

namespace mdhc::detail {

/// An input or an output, on its way through an array's buffers.
struct ArrayOperand {
  /// What one buffer holds: the tile at `position`, `depth` times.
  struct Holding {
    unsigned position;
    int64_t depth = 2;
    bool isStaged = false;
  };

  const Problem::Access &access;
  OperandFlow flow;
  bool isOutput;
  /// On the chip, where an output is a partial result.
  double elementBytes;
  /// One for each scratchpad, nearest first.
  llvm::SmallVector<Holding, 3> holdings;
};

/// The roles of `loops`, which `level` deals, and the sharing that it allows.
void addNetwork(const ArrayLevel &level, BitSet loops, bool isOutput,
                Roles &roles, Sharing &sharing);

struct ArrayTime {
  struct Network {
    /// What its transfers would take alone.
    double cycles = 0;
    /// Of the bandwidth that each step needs, and the number of steps.
    double peakNeed = 0, summedNeed = 0, steps = 0;
  };

  double cycles = 0;
  /// What the first unit computes for, and the floor that MAESTRO's way of
  /// filling sets.
  double arithmetic = 0, paced = 0;
  /// One for each level.
  llvm::SmallVector<Network, 2> networks;
};

ArrayTime timeArray(const LoopNest &nest, const Accelerator &chip,
                    llvm::ArrayRef<ArrayOperand> operands,
                    llvm::ArrayRef<int64_t> extents, double cyclesPerPoint);

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_ARRAY_H
