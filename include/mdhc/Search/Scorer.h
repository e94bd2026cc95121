//===- Scorer.h - The model's opinion of a mapping --------------*- C++ -*-===//

#ifndef MDHC_SEARCH_SCORER_H
#define MDHC_SEARCH_SCORER_H

#include "mdhc/Analysis/Cost.h"

#include <limits>

namespace mdhc {

/// The logarithm of the cycles times a power of the energy, plus a great deal
/// if a buffer overflows.
double scoreOnChip(const Cost &cost, double energyWeight);

class Scorer {
public:
  static constexpr double kIllegal = std::numeric_limits<double>::infinity();

  Scorer(const Problem &problem, const Machine &machine);

  /// The logarithm of the cycles, plus small charges for code and workspace.
  /// Where an extent is unknown, the mean over a small, a middling and a large
  /// one. On an array, the energy counts as much as the cycles.
  double score(const LoopNest &nest) const;
  /// The same, or kIllegal.
  double score(const mapping::Mapping &mapping) const;

private:
  const Problem &problem;
  const Machine &machine;
  /// The problem at each of the sizes that it should run well at.
  llvm::SmallVector<Problem, 0> scenarios;
};

} // namespace mdhc

#endif // MDHC_SEARCH_SCORER_H
