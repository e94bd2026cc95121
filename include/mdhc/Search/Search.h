//===- Search.h - Choosing a mapping ----------------------------*- C++ -*-===//

#ifndef MDHC_SEARCH_SEARCH_H
#define MDHC_SEARCH_SEARCH_H

#include "mdhc/Search/Space.h"

namespace mdhc {

/// The legal mapping that the cost model likes best among those it tries. It
/// tries the same ones each time, and fewer for a short op. Where an extent is
/// unknown, the mapping must do well at a small, a middling and a large one.
mapping::Mapping findBestMapping(const Problem &problem,
                                 const Machine &machine);

struct RankedMapping {
  /// In `Space(problem, machine)`; empty if that has no legal point.
  Space::Point point;
  mapping::Mapping mapping;
  /// As `Scorer` gives it.
  double score;
};

/// What findBestMapping picks, then at most `count - 1` runners-up by rising
/// score. Each is the best seen among those that use threads, lanes, registers
/// and stages as it does, so they differ in more than a cache tile.
std::vector<RankedMapping> rankMappings(const Problem &problem,
                                        const Machine &machine, unsigned count);

/// A mapping that is nearly as good, in a fraction of the time: for weighing
/// many variants of an op.
RankedMapping findGoodMapping(const Problem &problem, const Machine &machine);

/// `sketch` with its open sizes filled in as well as the model can. If none are
/// legal, they are all 1.
mapping::Mapping fillOpenSizes(const Problem &problem, const Machine &machine,
                               const mapping::Mapping &sketch);

/// A legal mapping that may use any directive in any order, short of those that
/// would be too slow or too large to test.
mapping::Mapping drawRandomMapping(const Problem &problem,
                                   const Machine &machine, uint64_t seed);

} // namespace mdhc

#endif // MDHC_SEARCH_SEARCH_H
