//===- Exploration.h - Searching hardware and mappings together -*- C++ -*-===//

#ifndef MDHC_SEARCH_EXPLORATION_H
#define MDHC_SEARCH_EXPLORATION_H

#include "mdhc/Analysis/Problem.h"
#include "mdhc/Dialect/Mapping/IR/Directive.h"
#include "mdhc/Machine/DesignSpace.h"

namespace mdhc {

/// Ops of a program that are alike.
struct ExploredOp {
  Problem problem;
  /// How often they run, together.
  double runs = 1;
  /// The mapping to keep to, which may have open sizes.
  std::optional<mapping::Mapping> sketch;
};

/// A design, with a mapping for each op.
struct DesignPoint {
  size_t program = 0;
  /// One for each choice of the space.
  llvm::SmallVector<unsigned> picks;
  /// Their strings belong to the ops' context.
  std::vector<mapping::Mapping> mappings;
  double seconds = 0, joules = 0;
  Silicon silicon;

  /// Lower is better.
  double getObjective(DesignSpace::Objective objective) const;
};

struct Exploration {
  /// Those within all limits, in no order.
  std::vector<DesignPoint> points;
  int64_t numDesigns = 0, numMappings = 0;
  /// If there are no points, what stood in the way.
  std::string obstacle;
};

/// Gives the same result each time, on however many threads the ops' context
/// has.
Exploration explore(const DesignSpace &space, llvm::ArrayRef<ExploredOp> ops);

/// Leaves those that no other beats in time, energy and area, best first. Only
/// one for the same program, or for one with no lower score, can beat another.
/// Of near neighbours, only one stays if there would be more than `limit`.
void keepFront(std::vector<DesignPoint> &points, const DesignSpace &space,
               size_t limit);

} // namespace mdhc

#endif // MDHC_SEARCH_EXPLORATION_H
