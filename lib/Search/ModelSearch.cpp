//===- ModelSearch.cpp - Annealing on the cost model ----------------------===//

#include "mdhc/Search/Scorer.h"
#include "mdhc/Search/Search.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>
#include <map>

using namespace mdhc;
using llvm::SmallVector;

namespace {
struct Candidate {
  Space::Point point;
  double score = Scorer::kIllegal;

  bool operator<(const Candidate &other) const {
    return std::tie(score, point) < std::tie(other.score, other.point);
  }
};

class ModelSearch {
public:
  ModelSearch(const Problem &problem, const Machine &machine)
      : problem(problem), machine(machine), space(problem, machine),
        scorer(problem, machine) {}
  ModelSearch(const Problem &problem, const Machine &machine,
              const mapping::Mapping &sketch)
      : problem(problem), machine(machine), space(problem, machine, sketch),
        scorer(problem, machine) {}
  mapping::Mapping fill();
  std::vector<RankedMapping> run(unsigned count, bool isThorough);

private:
  Candidate walk(SmallVector<Candidate, 0> candidates, double effort);
  Candidate walkFromBest(SmallVector<Candidate, 0> candidates, double effort);
  Candidate guess(llvm::ArrayRef<Candidate> starts);
  double score(const Space::Point &point);
  Candidate anneal(const Candidate &start, unsigned numSteps, double heat);
  Candidate descend(Candidate current);

  const Problem &problem;
  const Machine &machine;
  const Space space;
  const Scorer scorer;
  llvm::StringMap<double> scores;
  /// The best of each family, if runners-up are wanted.
  std::optional<std::map<llvm::SmallString<128>, Candidate>> families;
  Random random{0};
};
} // namespace

/// The mapping without its plain loops, the sizes of threads' tiles, and the
/// details of stages.
static llvm::SmallString<128> getFamily(mapping::Mapping mapping) {
  llvm::erase_if(mapping, [](const mapping::Directive &directive) {
    const auto *temporal = std::get_if<mapping::Temporal>(&directive);
    return temporal && !temporal->unroll;
  });
  for (mapping::Directive &directive : mapping) {
    if (auto *spatial = std::get_if<mapping::Spatial>(&directive))
      spatial->sizes.clear();
    if (auto *stage = std::get_if<mapping::Stage>(&directive))
      stage->depth = 1;
  }
  return Space::getKey(mapping);
}

double ModelSearch::score(const Space::Point &point) {
  mapping::Mapping mapping = space.getMapping(point);
  auto [entry, isNew] = scores.try_emplace(space.identify(mapping));
  if (!isNew)
    return entry->second;
  entry->second = scorer.score(mapping);
  if (families && entry->second != Scorer::kIllegal) {
    Candidate &best = (*families)[getFamily(std::move(mapping))];
    best = std::min(best, Candidate{point, entry->second});
  }
  return entry->second;
}

/// `heat` is the relative loss that a step may well accept at the start.
Candidate ModelSearch::anneal(const Candidate &start, unsigned numSteps,
                              double heat) {
  constexpr double kFinalHeat = 0.01;
  Candidate best = start, current = start;
  for (unsigned time = 0; time < numSteps; ++time) {
    Candidate next = current;
    space.mutate(next.point, random);
    next.score = score(next.point);

    double progress = static_cast<double>(time) / numSteps;
    double temperature = heat * std::pow(kFinalHeat / heat, progress);
    if (next.score < current.score - temperature * std::log(random.fraction()))
      current = std::move(next);
    if (current.score < best.score)
      best = current;
  }
  return best;
}

/// Changes one parameter at a time until none helps.
Candidate ModelSearch::descend(Candidate current) {
  constexpr unsigned kMaxSweeps = 4;
  double before = Scorer::kIllegal;
  for (unsigned sweep = 0; sweep < kMaxSweeps && current.score < before;
       ++sweep) {
    before = current.score;
    for (unsigned parameter : space.getFreeParameters()) {
      Space::Point point = current.point;
      for (uint8_t value = 0; value < space.getShape()[parameter]; ++value) {
        point[parameter] = value;
        if (double tried = score(point); tried < current.score)
          current = {point, tried};
      }
    }
  }
  return current;
}

/// `effort` is a share of the usual number of steps.
Candidate ModelSearch::walk(SmallVector<Candidate, 0> candidates,
                            double effort) {
  // Several short walks escape a poor region more often than one long one.
  constexpr size_t kMinWalks = 12;
  for (size_t index = 0; candidates.size() < kMinWalks; ++index)
    candidates.push_back(Candidate(candidates[index]));

  // Each round halves the field and gives the survivors the same total effort.
  // The steps are fewer where each takes longer.
  constexpr unsigned kStepsPerParameter = 200, kWorkPerRound = 30000;
  unsigned stepsPerRound = std::min<unsigned>(
      kStepsPerParameter * space.getFreeParameters().size(),
      kWorkPerRound /
          (4 + std::min(problem.getRank(), 3 + problem.getRank() / 4) +
           problem.inputs.size() / 2));
  stepsPerRound =
      static_cast<unsigned>(effort * stepsPerRound) / space.getRelativeCost();
  for (double heat : {0.3, 0.2, 0.1, 0.04}) {
    for (Candidate &candidate : candidates)
      candidate = anneal(candidate, stepsPerRound / candidates.size(), heat);
    llvm::sort(candidates);
    candidates.truncate(llvm::divideCeil(candidates.size(), 2));
  }
  return descend(candidates.front());
}

/// For a space with many starting points, and no guesses.
Candidate ModelSearch::walkFromBest(SmallVector<Candidate, 0> candidates,
                                    double effort) {
  constexpr size_t kMaxStarts = 8;
  llvm::sort(candidates);
  candidates.truncate(std::min(candidates.size(), kMaxStarts));
  Candidate nearest = descend(candidates.front());
  candidates.push_back(nearest);
  return walk(std::move(candidates), effort);
}

mapping::Mapping ModelSearch::fill() {
  SmallVector<Candidate, 0> candidates;
  for (Space::Point &point : space.getStartingPoints()) {
    double tried = score(point);
    candidates.push_back({std::move(point), tried});
  }
  Candidate best = candidates.front();
  if (!space.getFreeParameters().empty())
    best = std::min(best, walkFromBest(candidates, 1));
  return space.getMapping(best.point);
}

/// Descends from the best guesses for the two best uses of the lanes.
Candidate ModelSearch::guess(llvm::ArrayRef<Candidate> starts) {
  SmallVector<Candidate, 0> candidates(starts);
  for (Candidate &best : candidates)
    for (Space::Point &point : space.getGuesses(best.point))
      if (double tried = score(point); tried < best.score)
        best = {std::move(point), tried};
  llvm::sort(candidates);
  Candidate best = descend(candidates.front());
  constexpr double kHopeless = 0.3;
  if (candidates.size() > 1 && candidates[1].score < best.score + kHopeless)
    best = std::min(best, descend(candidates[1]));
  return best;
}

std::vector<RankedMapping> ModelSearch::run(unsigned count, bool isThorough) {
  if (count > 1)
    families.emplace();
  SmallVector<Candidate, 0> candidates;
  for (Space::Point &point : space.getStartingPoints())
    if (double tried = score(point); tried != Scorer::kIllegal)
      candidates.push_back({std::move(point), tried});
  if (candidates.empty() || space.getFreeParameters().empty()) {
    mapping::Mapping naive = getNaiveMapping(problem);
    return {{{}, naive, scorer.score(naive)}};
  }

  // On a CPU, an op that takes less time than its call has little to gain, and
  // one of a few microseconds not much more. Walks seldom beat a guess by much,
  // so only a long op gets them in full.
  constexpr double kNegligibleCycles = 1000, kShortCycles = 8000,
                   kLongCycles = 2e7;
  Candidate best = *llvm::min_element(candidates);
  if (machine.accelerator &&
      std::get<LoopNest>(
          buildLoopNest(problem, space.getMapping(best.point), machine))
          .isOnAccelerator()) {
    best = walkFromBest(candidates, isThorough ? 1 : 0.2);
  } else if (machine.device) {
    best = walk(candidates, isThorough ? 1 : 0.2);
  } else if (best.score > std::log(kNegligibleCycles)) {
    best = guess(candidates);
    double effort = std::exp(best.score) / kLongCycles;
    if (isThorough && best.score > std::log(kShortCycles))
      best = std::min(best, walk(candidates, std::clamp(effort, 0.25, 1.0)));
  }
  candidates = {best};

  if (families) {
    families->erase(getFamily(space.getMapping(candidates.front().point)));
    llvm::append_range(candidates, llvm::make_second_range(*families));
    llvm::sort(llvm::drop_begin(candidates));
    candidates.truncate(std::min<size_t>(count, candidates.size()));
  }
  std::vector<RankedMapping> ranking;
  for (const Candidate &candidate : candidates)
    ranking.push_back(
        {candidate.point, space.getMapping(candidate.point), candidate.score});
  return ranking;
}

std::vector<RankedMapping> mdhc::rankMappings(const Problem &problem,
                                              const Machine &machine,
                                              unsigned count) {
  return ModelSearch(problem, machine).run(count, /*isThorough=*/true);
}

mapping::Mapping mdhc::findBestMapping(const Problem &problem,
                                       const Machine &machine) {
  return rankMappings(problem, machine, 1).front().mapping;
}

mapping::Mapping mdhc::fillOpenSizes(const Problem &problem,
                                     const Machine &machine,
                                     const mapping::Mapping &sketch) {
  return ModelSearch(problem, machine, sketch).fill();
}

RankedMapping mdhc::findGoodMapping(const Problem &problem,
                                    const Machine &machine) {
  return ModelSearch(problem, machine).run(1, /*isThorough=*/false).front();
}
