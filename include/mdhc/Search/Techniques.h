//===- Techniques.h - Ways to come up with the next point -------*- C++ -*-===//

#ifndef MDHC_SEARCH_TECHNIQUES_H
#define MDHC_SEARCH_TECHNIQUES_H

#include "mdhc/Search/Space.h"

#include <memory>

namespace mdhc {

struct RatedPoint {
  Space::Point point;
  /// The logarithm of its time.
  double rating;
};

/// What all techniques share.
struct SearchState {
  const Space &space;
  Random random;
  /// Every point that has been measured, fastest first.
  std::vector<RatedPoint> population;
  /// The share of the budget that is spent.
  double progress = 0;
};

class Technique {
public:
  explicit Technique(llvm::StringRef name, unsigned numClimbs = 0,
                     unsigned numCompared = 150)
      : name(name), numClimbs(numClimbs), numCompared(numCompared) {}
  virtual ~Technique() = default;

  /// A point, which may be illegal or known. `attempt` counts those that were
  /// suggested for the same trial. The population is not empty.
  virtual Space::Point suggest(SearchState &state, unsigned attempt) = 0;
  /// Tells how one of its own points did.
  virtual void observe(SearchState &state, const RatedPoint &rated) {}

  const llvm::StringRef name;
  /// How many steps the model may take from its favourite suggestion.
  const unsigned numClimbs;
  /// How many of its suggestions the model chooses among.
  const unsigned numCompared;
};

/// These two need no population.
std::unique_ptr<Technique> createRandomSearch();
std::unique_ptr<Technique> createListSearch(llvm::StringRef name,
                                            std::vector<Space::Point> points);

std::unique_ptr<Technique> createAnnealing();
std::unique_ptr<Technique> createEvolution();
std::unique_ptr<Technique> createPatternSearch();

} // namespace mdhc

#endif // MDHC_SEARCH_TECHNIQUES_H
