//===- Flow.h - An operand's elements, step by step -------------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_FLOW_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_FLOW_H

#include "Steps.h"

namespace mdhc::detail {

/// How the units with shares get their elements.
struct Sharing {
  /// An element that several need counts once.
  bool isOnce = true;
  /// What any of them had in the step before is at hand.
  bool isPassedOn = true;
};

/// The elements in a step, and those of them that need not arrive.
struct Overlapping {
  double all = 0, kept = 0;
};

/// The elements of an array that a view or an output reaches. They are a
/// product of sets, one for each axis, so each axis is counted by itself.
class OperandFlow {
public:
  OperandFlow(const Problem::Access &access, const LoopNest &nest);

  /// In a step that has one of `classes` for each dimension.
  Overlapping measure(llvm::ArrayRef<const StepClass *> classes,
                      Sharing sharing) const;
  /// Summed over all steps.
  Overlapping sum(Steps &steps, const Roles &roles, Sharing sharing) const;
  /// In the first step.
  double measureFirst(Steps &steps, const Roles &roles, Sharing sharing) const {
    return sum(steps, roles, sharing, Steps::kFirstStep).all;
  }

private:
  /// A sum of multiples of dimensions, divided. Each dimension is in one axis;
  /// one that the operand ignores has an axis with the factor 0.
  struct Axis {
    struct Term {
      unsigned dim;
      int64_t factor;
    };
    /// The smallest factor first.
    llvm::SmallVector<Term, 2> terms;
    int64_t divisor = 1;
  };

  static Overlapping measure(const Axis &axis,
                             llvm::ArrayRef<const StepClass *> classes,
                             Sharing sharing);
  Overlapping sum(Steps &steps, const Roles &roles, Sharing sharing,
                  int advancing) const;

  llvm::SmallVector<Axis, 8> axes;
  unsigned rank;
};

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_FLOW_H
