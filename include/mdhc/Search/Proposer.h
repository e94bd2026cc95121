//===- Proposer.h - Deciding what to measure next ---------------*- C++ -*-===//

#ifndef MDHC_SEARCH_PROPOSER_H
#define MDHC_SEARCH_PROPOSER_H

#include "mdhc/Search/Bandit.h"
#include "mdhc/Search/CorrectedModel.h"
#include "mdhc/Search/Techniques.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSet.h"

namespace mdhc {

struct Proposal {
  mapping::Mapping mapping;
  /// Empty if it is not known.
  Space::Point point;
  /// The position among the techniques; nothing for an incumbent.
  std::optional<unsigned> technique;
};

/// The bandit picks a technique, and the model the best of its suggestions.
class Proposer {
public:
  Proposer(const Problem &problem, const Machine &machine, uint64_t seed,
           bool usesModel);

  /// Keeps `proposal` from being proposed, and finds its point if the model
  /// would have proposed it.
  void adopt(Proposal &proposal);
  /// A legal mapping that it has not given before, if it finds one. `progress`
  /// is the share of the budget that is spent.
  std::optional<Proposal> propose(double progress);
  /// Ends the trial of `proposal`, which has no rating if it failed.
  void observe(unsigned id, const Proposal &proposal,
               std::optional<Rating> rating);
  /// Replaces the rating that was observed under `id`.
  void revise(unsigned id, const Proposal &proposal, Rating rating);

  llvm::StringRef getTechniqueName(const Proposal &proposal) const;

private:
  /// Lower for what is more worth measuring; kIllegal if it is known or
  /// illegal.
  double assess(const Space::Point &point);
  std::optional<Proposal> proposeWith(unsigned technique);
  unsigned chooseTechnique();
  double getReward(double rating) const;

  const Problem &problem;
  const Machine &machine;
  const Space space;
  SearchState state;
  std::optional<CorrectedModel> model;
  /// What the search starts from; the first technique suggests these.
  std::vector<Space::Point> seeds;
  std::vector<std::unique_ptr<Technique>> techniques;
  Bandit bandit;
  llvm::StringSet<> proposed;
  /// By key, since the last proposal.
  llvm::StringMap<double> assessments;
  /// The cautious rating of each trial, incumbents included.
  llvm::DenseMap<unsigned, double> ratings;
};

} // namespace mdhc

#endif // MDHC_SEARCH_PROPOSER_H
