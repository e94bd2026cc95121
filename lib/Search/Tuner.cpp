//===- Tuner.cpp - Choosing a mapping by measuring ------------------------===//

#include "mdhc/Search/Tuner.h"

#include "Referee.h"
#include "mdhc/Search/Proposer.h"

#include <cmath>
#include <numeric>

using namespace mdhc;
using llvm::ArrayRef;
using llvm::StringRef;

StringRef mdhc::getName(TrialStatus status) {
  constexpr StringRef kNames[] = {"ok",      "too_slow", "wrong",    "failed",
                                  "crashed", "hung",     "abandoned"};
  return kNames[llvm::to_underlying(status)];
}

StringRef mdhc::getName(StopReason reason) {
  constexpr StringRef kNames[] = {"time", "trials", "patience", "exhausted",
                                  "interrupted"};
  return kNames[llvm::to_underlying(reason)];
}

namespace {
class Tuner {
public:
  Tuner(const TuningOptions &options, Testbed &testbed,
        llvm::function_ref<void(const Trial &)> onTrial)
      : options(options), testbed(testbed), onTrial(onTrial), referee(testbed),
        start(testbed.getTime()), end(start + options.seconds) {}

  llvm::Expected<TuningResult> run(const Problem &problem,
                                   const Machine &machine,
                                   ArrayRef<mapping::Mapping> incumbents,
                                   ArrayRef<mapping::Mapping> given);

private:
  bool isIncumbent(unsigned id) const { return id < numIncumbents; }
  double getFinalsSeconds(double seconds) const;
  double getSearchEnd() const;
  std::optional<StopReason> findReasonToStop() const;
  std::optional<Proposal> getNext(int64_t numStarted);
  void startBuilds();
  Outcome measure(unsigned id);
  void record(unsigned id, Outcome outcome);
  llvm::Error search();
  void holdFinals();

  const TuningOptions &options;
  Testbed &testbed;
  llvm::function_ref<void(const Trial &)> onTrial;
  Referee referee;
  std::optional<Proposer> proposer;
  const double start, end;

  /// By the number that the testbed knows them by. The incumbents come first.
  std::vector<Proposal> candidates;
  unsigned numIncumbents = 0, numIncumbentsTimed = 0;
  /// Those that wait for a builder.
  std::deque<unsigned> queue;
  /// These wait for the incumbents, which they are compared with.
  ArrayRef<mapping::Mapping> givenLeft;
  unsigned numBuilding = 0;
  int64_t numTrialsAtLastGain = 0;
  double ratingAtLastGain = kForever;
  TuningResult result;
};
} // namespace

/// A tenth of `seconds`, or more where calls are long.
double Tuner::getFinalsSeconds(double seconds) const {
  constexpr double kMaxUsualSeconds = 3, kMinRounds = 6;
  double finals = std::min(seconds / 10, kMaxUsualSeconds);
  if (referee.getStandings().empty())
    return finals;
  double turn = referee.getTurnSeconds(referee.getStandings().front());
  return std::max(finals, kMinRounds * (3 * turn + referee.getTurnSeconds(0)));
}

double Tuner::getSearchEnd() const {
  if (numIncumbentsTimed < numIncumbents)
    return end;
  return end - std::min(getFinalsSeconds(options.seconds), options.seconds / 4);
}

std::optional<StopReason> Tuner::findReasonToStop() const {
  if (testbed.isInterrupted())
    return StopReason::Interrupted;
  if (testbed.getTime() >= getSearchEnd())
    return StopReason::Time;
  if (numIncumbentsTimed < numIncumbents)
    return std::nullopt;
  if (options.maxTrials > 0 && result.numTrials >= options.maxTrials)
    return StopReason::Trials;
  if (options.patience > 0 &&
      result.numTrials - numTrialsAtLastGain >= options.patience)
    return StopReason::Patience;
  return std::nullopt;
}

std::optional<Proposal> Tuner::getNext(int64_t numStarted) {
  if (!givenLeft.empty() && numIncumbentsTimed == numIncumbents)
    return Proposal{givenLeft.consume_front()};
  if (!proposer)
    return std::nullopt;
  double progress = (testbed.getTime() - start) / options.seconds;
  if (options.maxTrials > 0)
    progress = std::max(progress, 1.0 * numStarted / options.maxTrials);
  return proposer->propose(progress);
}

void Tuner::startBuilds() {
  testbed.resumeBuilds();
  for (; numBuilding < testbed.getNumBuilders(); ++numBuilding) {
    if (queue.empty()) {
      int64_t numStarted = result.numTrials + numBuilding;
      if (options.maxTrials > 0 && numStarted >= options.maxTrials)
        return;
      std::optional<Proposal> proposal = getNext(numStarted);
      if (!proposal)
        return;
      queue.push_back(candidates.size());
      candidates.push_back(std::move(*proposal));
    }
    unsigned id = queue.front();
    queue.pop_front();
    testbed.startBuild(id, candidates[id].mapping, !isIncumbent(id));
  }
}

Outcome Tuner::measure(unsigned id) {
  // No mapping should take more than this of the budget, unless all do.
  double share = options.seconds / 20, maxSeconds = share;
  if (isIncumbent(id))
    maxSeconds = kForever;
  else if (!referee.getStandings().empty())
    maxSeconds = 2.5 * referee.getSeconds(referee.getStandings().front());
  referee.setDeadline(std::midpoint(getSearchEnd(), end),
                      /*yieldsToInterrupt=*/true);
  Outcome outcome = referee.admit(id, maxSeconds);
  if (!outcome.isOk() || (isIncumbent(id) && !options.usesModel))
    return outcome;

  double until = testbed.getTime() + share;
  referee.rate(id, until);
  outcome.seconds = referee.getSeconds(id);
  std::optional<unsigned> reviewed = referee.reviewLeader(until);
  testbed.resumeBuilds();
  if (proposer && reviewed && *reviewed != id)
    proposer->revise(*reviewed, candidates[*reviewed],
                     *referee.getRating(*reviewed));
  return outcome;
}

void Tuner::record(unsigned id, Outcome outcome) {
  const Proposal &candidate = candidates[id];
  ArrayRef<unsigned> standings = referee.getStandings();
  std::optional<Rating> rating = referee.getRating(id);
  std::optional<double> relativeTime;
  if (std::optional<Rating> first = referee.getRating(0); rating && first)
    relativeTime = std::exp(rating->logSeconds - first->logSeconds);
  // About that much is known of it, and the model should hear it.
  if (outcome.status == TrialStatus::TooSlow && !standings.empty())
    rating = {referee.getRating(standings.front())->logSeconds + std::log(4.0),
              0.5};
  if (proposer)
    proposer->observe(id, candidate, rating);

  bool isBest = !standings.empty() && standings.front() == id;
  StringRef technique = proposer ? proposer->getTechniqueName(candidate)
                        : isIncumbent(id) ? "incumbent"
                                          : "given";
  ++result.numTrials;
  ++result.trialsByTechnique[technique];
  // Noise alone changes the lead now and then.
  constexpr double kMinGain = 0.005;
  if (isBest && rating->getCautious() < ratingAtLastGain - kMinGain) {
    numTrialsAtLastGain = result.numTrials;
    ratingAtLastGain = rating->getCautious();
  }
  onTrial(
      {technique, candidate.mapping, std::move(outcome), isBest, relativeTime});
}

llvm::Error Tuner::search() {
  unsigned retriesLeft = 3;
  while (!findReasonToStop()) {
    startBuilds();
    if (numBuilding == 0)
      break;
    std::optional<Testbed::Build> build =
        testbed.awaitBuild([&] { return findReasonToStop().has_value(); });
    if (!build)
      break;
    --numBuilding;
    unsigned id = build->id;
    Outcome outcome = build->outcome.isOk() ? measure(id) : build->outcome;
    if (outcome.status == TrialStatus::Abandoned)
      continue;
    testbed.resumeBuilds();
    if (options.usesModel || !isIncumbent(id))
      record(id, outcome);

    if (!isIncumbent(id))
      continue;
    if (outcome.isOk())
      ++numIncumbentsTimed;
    else if (outcome.mayBeAccident() && retriesLeft-- > 0)
      queue.push_back(id);
    else
      return llvm::createStringError(outcome.message);
  }
  result.stopReason = findReasonToStop().value_or(StopReason::Exhausted);
  return llvm::Error::success();
}

void Tuner::holdFinals() {
  constexpr double kSecondsAfterInterrupt = 0.4;
  bool isInterrupted = testbed.isInterrupted();
  // A search that has ended early can afford more than its share.
  double now = testbed.getTime();
  double until =
      std::min(end, now + (isInterrupted ? kSecondsAfterInterrupt
                                         : 2 * getFinalsSeconds(now - start)));
  referee.setDeadline(until, /*yieldsToInterrupt=*/!isInterrupted);

  // Whoever looks fastest in some rounds has had luck in them, so the winner
  // meets the incumbents in fresh ones.
  constexpr size_t kNumFinalists = 8;
  constexpr double kMaxGap = 0.08;
  std::vector<unsigned> finalists;
  ArrayRef<unsigned> standings = referee.getStandings();
  for (unsigned id : standings)
    if (!isIncumbent(id) && finalists.size() < kNumFinalists &&
        referee.getRating(id)->logSeconds <
            referee.getRating(standings[0])->logSeconds + kMaxGap)
      finalists.push_back(id);
  std::optional<unsigned> challenger =
      referee.findFastest(finalists, std::lerp(now, until, 0.6));

  unsigned winner = 0;
  double ratio = 1;
  auto challenge = [&](unsigned id, double raceEnd) {
    Referee::Verdict verdict = referee.race(winner, id, raceEnd);
    if (!verdict.challengerWins)
      return;
    if (isIncumbent(winner))
      result.isBeaten[winner] = true;
    winner = id;
    ratio *= verdict.ratio;
  };
  for (unsigned id = 1; id < numIncumbents; ++id)
    challenge(id, std::midpoint(testbed.getTime(), until));
  if (challenger)
    challenge(*challenger, until);

  // An incumbent that could not win has not thereby lost.
  for (unsigned id = 1; id < numIncumbents; ++id)
    if (id != winner && !result.isBeaten[id])
      result.isBeaten[id] = referee.race(id, winner, until).challengerWins;

  result.mapping = candidates[winner].mapping;
  result.seconds = referee.getSeconds(winner);
  result.incumbentSeconds = *result.seconds / ratio;
}

llvm::Expected<TuningResult> Tuner::run(const Problem &problem,
                                        const Machine &machine,
                                        ArrayRef<mapping::Mapping> incumbents,
                                        ArrayRef<mapping::Mapping> given) {
  for (const mapping::Mapping &mapping : incumbents) {
    queue.push_back(numIncumbents++);
    candidates.push_back({mapping, {}, std::nullopt});
  }
  result.mapping = incumbents.front();
  result.isBeaten.resize(numIncumbents);

  // The incumbents are built while the model ranks.
  startBuilds();
  givenLeft = given;
  if (given.empty())
    proposer.emplace(problem, machine, options.seed, options.usesModel);
  if (proposer && options.usesModel)
    for (Proposal &incumbent : candidates)
      proposer->adopt(incumbent);

  if (llvm::Error error = search())
    return error;
  if (numIncumbentsTimed == numIncumbents)
    holdFinals();
  if (testbed.isInterrupted())
    result.stopReason = StopReason::Interrupted;
  return std::move(result);
}

llvm::Expected<TuningResult>
mdhc::tuneMapping(const Problem &problem, const Machine &machine,
                  ArrayRef<mapping::Mapping> incumbents,
                  ArrayRef<mapping::Mapping> given,
                  const TuningOptions &options, Testbed &testbed,
                  llvm::function_ref<void(const Trial &)> onTrial) {
  return Tuner(options, testbed, onTrial)
      .run(problem, machine, incumbents, given);
}
