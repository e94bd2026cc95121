//===- Proposer.cpp - Deciding what to measure next -----------------------===//

#include "mdhc/Search/Proposer.h"

#include "mdhc/Search/Search.h"

#include <cmath>

using namespace mdhc;

namespace {
/// Positions among the techniques.
enum : unsigned { kSeeds, kRandom, kNumTechniques = 5 };
} // namespace

Proposer::Proposer(const Problem &problem, const Machine &machine,
                   uint64_t seed, bool usesModel)
    : problem(problem), machine(machine), space(problem, machine),
      state{space, Random(seed)}, bandit(kNumTechniques) {
  constexpr unsigned kNumRanked = 128;
  if (usesModel) {
    model.emplace(problem, machine);
    for (RankedMapping &ranked : rankMappings(problem, machine, kNumRanked))
      if (!ranked.point.empty())
        seeds.push_back(std::move(ranked.point));
  }
  // Those with lanes come first, as they are the quickest to time.
  if (seeds.empty())
    llvm::append_range(seeds, llvm::reverse(space.getStartingPoints()));

  techniques.push_back(createListSearch(usesModel ? "model" : "start", seeds));
  techniques.push_back(createRandomSearch());
  techniques.push_back(createAnnealing());
  techniques.push_back(createEvolution());
  techniques.push_back(createPatternSearch());
}

llvm::StringRef Proposer::getTechniqueName(const Proposal &proposal) const {
  return proposal.technique ? techniques[*proposal.technique]->name
                            : "incumbent";
}

void Proposer::adopt(Proposal &proposal) {
  llvm::SmallString<128> key = space.identify(proposal.mapping);
  proposed.insert(key);
  for (const Space::Point &point : seeds)
    if (space.identify(space.getMapping(point)) == key)
      proposal.point = point;
}

double Proposer::assess(const Space::Point &point) {
  mapping::Mapping mapping = space.getMapping(point);
  llvm::SmallString<128> key = space.identify(mapping);
  auto [entry, isNew] = assessments.try_emplace(key, Scorer::kIllegal);
  if (!isNew || proposed.contains(key))
    return entry->second;
  auto result = buildLoopNest(problem, mapping, machine);
  const auto *nest = std::get_if<LoopNest>(&result);
  if (!nest)
    return entry->second;
  if (!model)
    return entry->second = 0;

  // What is uncertain gets the benefit of the doubt while there is time left
  // to follow it up.
  constexpr double kFirstOptimism = 1.5, kLastOptimism = 0.5;
  Rating prediction = model->predict(*nest);
  return entry->second =
             prediction.logSeconds -
             prediction.deviation *
                 std::lerp(kFirstOptimism, kLastOptimism, state.progress);
}

std::optional<Proposal> Proposer::proposeWith(unsigned position) {
  constexpr unsigned kMaxAttempts = 600;
  Technique &technique = *techniques[position];
  Space::Point best;
  double bestAssessment = Scorer::kIllegal;
  auto consider = [&](Space::Point point) {
    if (double assessment = assess(point); assessment < bestAssessment) {
      best = std::move(point);
      bestAssessment = assessment;
    }
  };

  for (unsigned attempt = 0;
       attempt <
       (best.empty() ? kMaxAttempts : (model ? technique.numCompared : 0));
       ++attempt)
    consider(technique.suggest(state, attempt));
  if (best.empty())
    return std::nullopt;
  for (unsigned step = 0; model && step < technique.numClimbs; ++step) {
    Space::Point next = best;
    space.mutate(next, state.random);
    consider(std::move(next));
  }

  mapping::Mapping mapping = space.getMapping(best);
  proposed.insert(space.identify(mapping));
  return Proposal{std::move(mapping), std::move(best), position};
}

/// The first trials give the other techniques something to work on.
unsigned Proposer::chooseTechnique() {
  constexpr size_t kNumSeedTrials = 8, kNumRandomTrials = 8;
  size_t numSeedTrials = std::min(seeds.size(), kNumSeedTrials);
  if (proposed.size() < numSeedTrials)
    return kSeeds;
  if (!model && proposed.size() < numSeedTrials + kNumRandomTrials)
    return kRandom;
  return bandit.choose(state.random);
}

std::optional<Proposal> Proposer::propose(double progress) {
  if (space.getFreeParameters().empty())
    return std::nullopt;
  state.progress = std::clamp(progress, 0.0, 1.0);
  assessments.clear();
  // Draws until each technique has failed.
  BitSet failed = state.population.empty()
                      ? BitSet::from(kRandom + 1) - BitSet::from(kNumTechniques)
                      : BitSet();
  for (unsigned technique = chooseTechnique(); failed.size() < kNumTechniques;
       technique = bandit.choose(state.random)) {
    if (failed.contains(technique))
      continue;
    if (std::optional<Proposal> proposal = proposeWith(technique))
      return proposal;
    failed.insert(technique);
    bandit.credit(technique, 0);
  }
  return std::nullopt;
}

/// Gains become rare, so a near miss earns a little too.
double Proposer::getReward(double rating) const {
  constexpr double kForLeading = 0.4, kLargeGain = 0.05;
  constexpr double kForTying = 0.1, kNearMiss = 0.15;
  double gain = Scorer::kIllegal;
  for (double other : llvm::make_second_range(ratings))
    gain = std::min(gain, other - rating);
  if (gain > 0)
    return std::lerp(kForLeading, 1.0, std::min(gain / kLargeGain, 1.0));
  return kForTying * std::exp(gain / kNearMiss);
}

void Proposer::revise(unsigned id, const Proposal &proposal, Rating rating) {
  ratings[id] = rating.getCautious();
  if (model)
    model->observe(
        id,
        std::get<LoopNest>(buildLoopNest(problem, proposal.mapping, machine)),
        rating);
  if (proposal.point.empty())
    return;
  llvm::erase_if(state.population, [&](const RatedPoint &rated) {
    return rated.point == proposal.point;
  });
  state.population.insert(std::ranges::upper_bound(state.population,
                                                   ratings[id], {},
                                                   &RatedPoint::rating),
                          {proposal.point, ratings[id]});
}

void Proposer::observe(unsigned id, const Proposal &proposal,
                       std::optional<Rating> rating) {
  if (proposal.technique)
    bandit.credit(*proposal.technique,
                  rating ? getReward(rating->getCautious()) : 0);
  if (!rating)
    return;
  revise(id, proposal, *rating);
  if (proposal.technique)
    techniques[*proposal.technique]->observe(state,
                                             {proposal.point, ratings[id]});
}
