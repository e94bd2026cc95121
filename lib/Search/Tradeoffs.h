//===- Tradeoffs.h - An op's time against its energy ------------*- C++ -*-===//

#ifndef MDHC_LIB_SEARCH_TRADEOFFS_H
#define MDHC_LIB_SEARCH_TRADEOFFS_H

#include "mdhc/Search/Exploration.h"
#include "mdhc/Search/Space.h"
#include "llvm/ADT/StringMap.h"

namespace mdhc {

struct Tradeoff {
  double seconds, joules;
  mapping::Mapping mapping;
};

/// Maps one op to design after design. What did well on the earlier ones is
/// where it starts on the next, which then takes few steps.
class TradeoffSearch {
public:
  TradeoffSearch(const ExploredOp &op, double energyWeight)
      : op(op), energyWeight(energyWeight) {}

  /// The mappings that fit `machine` and that no other seen beats in both.
  std::vector<Tradeoff> run(const Machine &machine, unsigned numSteps);

  int64_t numScored = 0;

private:
  double score(const Space &space, const Space::Point &point,
               const Machine &machine);

  const ExploredOp &op;
  const double energyWeight;
  Random random{0};
  /// The latest winners first.
  llvm::SmallVector<Space::Point, 0> winners;
  llvm::StringMap<double> scores;
  std::vector<Tradeoff> front;
};

} // namespace mdhc

#endif // MDHC_LIB_SEARCH_TRADEOFFS_H
