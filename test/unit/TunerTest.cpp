#include "AnalysisFixture.h"

#include "mdhc/Search/Bandit.h"
#include "mdhc/Search/CorrectedModel.h"
#include "mdhc/Search/Search.h"
#include "mdhc/Search/Tuner.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

using namespace mdhc;
using mapping::Mapping;

static std::string getKey(const Mapping &mapping) {
  return Space::getKey(mapping).str().str();
}

static int64_t countTrips(const LoopNest &nest, Loop::Kind kind, unsigned dim) {
  return nest.getMaxTrips(nest.getLoops(kind) &
                          nest.getLoopsOver(BitSet::of(dim)));
}

namespace {

/// A machine whose speed drifts and jitters, on a clock of its own.
class SimulatedTestbed : public Testbed {
public:
  double getTime() const override { return now; }
  bool isInterrupted() const override { return now >= interruptTime; }
  unsigned getNumBuilders() const override { return 2; }
  void startBuild(unsigned id, const Mapping &mapping, bool) override {
    mappings[id] = mapping;
    building.push_back(id);
  }
  std::optional<Build> awaitBuild(GiveUp giveUp) override {
    if (!wait(0.03, giveUp))
      return std::nullopt;
    unsigned id = building.front();
    building.pop_front();
    return Build{id, {}};
  }
  void resumeBuilds() override {}

  Outcome time(unsigned id, const TimingLimits &limits,
               GiveUp giveUp) override {
    Outcome outcome = behave(mappings.at(id));
    if (!wait(std::min(outcome.seconds, limits.maxSeconds) +
                  limits.sliceSeconds,
              giveUp))
      return {TrialStatus::Abandoned};
    if (outcome.seconds > limits.maxSeconds)
      return {TrialStatus::TooSlow};
    outcome.seconds *=
        std::exp(0.15 * std::sin(now) + 0.06 * (random.fraction() - 0.5)) *
        (random.chance(0.04) ? 0.6 : 1) * (random.chance(0.04) ? 2 : 1);
    return outcome;
  }

  std::function<Outcome(const Mapping &)> behave;
  double interruptTime = kForever;

private:
  bool wait(double seconds, GiveUp giveUp) {
    for (double end = now + seconds; now < end && !giveUp();)
      now = std::min(now + 0.001, end);
    return !giveUp();
  }

  double now = 0;
  Random random{1};
  std::map<unsigned, Mapping> mappings;
  std::deque<unsigned> building;
};

class TunerTest : public AnalysisFixture {
protected:
  TunerTest() { loadMatmul(96, 128, 64); }

  /// At best 1 ms, for a register tile that the cost model does not favour.
  double getTrueSeconds(const Mapping &mapping) {
    LoopNest nest = resolve(mapping);
    auto distance = [&](unsigned dim, double best) {
      return std::abs(
          std::log2(countTrips(nest, Loop::Kind::Unrolled, dim) / best));
    };
    return 1e-3 * std::exp(0.5 * (countTrips(nest, Loop::Kind::Lanes, 1) == 1) +
                           0.3 * nest.getLoops(Loop::Kind::Threads).empty() +
                           0.2 * distance(0, 2) + 0.2 * distance(1, 4));
  }

  llvm::Expected<TuningResult> tryToTune(const TuningOptions &options,
                                         llvm::ArrayRef<Mapping> incumbents) {
    testbed.emplace();
    testbed->behave = behave;
    testbed->interruptTime = interruptTime;
    tried.clear();
    statuses.clear();
    return tuneMapping(*problem, machine, incumbents, {}, options, *testbed,
                       [&](const Trial &trial) {
                         tried.push_back(getKey(trial.mapping));
                         statuses.push_back(trial.outcome.status);
                       });
  }
  TuningResult tune(const TuningOptions &options) {
    return llvm::cantFail(tryToTune(options, getNaiveMapping(*problem)));
  }

  std::function<Outcome(const Mapping &)> behave = [this](const Mapping &m) {
    return Outcome{TrialStatus::Ok, getTrueSeconds(m)};
  };
  double interruptTime = kForever;
  std::optional<SimulatedTestbed> testbed;
  std::vector<std::string> tried;
  std::vector<TrialStatus> statuses;
};

} // namespace

TEST(Bandit, FollowsTheArmThatPays) {
  Bandit bandit(4);
  Random random(0);
  for (unsigned paying : {2, 0}) {
    std::array<int, 4> pulls = {};
    for (int pull = 0; pull < 300; ++pull) {
      unsigned arm = bandit.choose(random);
      bandit.credit(arm, arm == paying && random.chance(0.5) ? 1 : 0);
      pulls[arm] += pull >= 100;
    }
    EXPECT_GT(pulls[paying], 120);
    EXPECT_GT(*llvm::min_element(pulls), 0);
  }
}

TEST_F(TunerTest, MeasurementsCorrectTheModelForUnseenMappings) {
  Scorer scorer(*problem, machine);
  CorrectedModel model(*problem, machine);
  // The model is taken to miss that unrolling `i` is slow.
  auto getTruth = [&](const LoopNest &nest) {
    return scorer.score(nest) +
           0.3 * std::log2(countTrips(nest, Loop::Kind::Unrolled, 0));
  };
  Space space(*problem, machine);
  Random random(0);
  std::vector<LoopNest> nests;
  while (nests.size() < 250) {
    auto result =
        buildLoopNest(*problem, space.getMapping(space.draw(random)), machine);
    if (auto *nest = std::get_if<LoopNest>(&result))
      nests.push_back(*nest);
  }

  double offset = 0, rawError = 0, correctedError = 0;
  for (unsigned id = 0; id < 150; ++id) {
    model.observe(id, nests[id], {getTruth(nests[id]), 0});
    offset += (getTruth(nests[id]) - scorer.score(nests[id])) / 150;
  }
  for (const LoopNest &nest : llvm::drop_begin(nests, 150)) {
    rawError += std::abs(scorer.score(nest) + offset - getTruth(nest));
    correctedError += std::abs(model.predict(nest).logSeconds - getTruth(nest));
  }
  EXPECT_LT(correctedError, 0.8 * rawError);
}

TEST_F(TunerTest, FindsTheOptimumAndTriesNothingTwice) {
  for (bool usesModel : {true, false}) {
    TuningResult result = tune({.seconds = usesModel ? 8.0 : 30.0,
                                .patience = 0,
                                .usesModel = usesModel});
    EXPECT_LT(getTrueSeconds(result.mapping), 1.01e-3) << usesModel;
    EXPECT_NEAR(*result.incumbentSeconds / *result.seconds,
                getTrueSeconds(getNaiveMapping(*problem)) / 1e-3, 0.4);
    EXPECT_TRUE(result.isBeaten[0]);
    EXPECT_EQ(llvm::StringSet(llvm::from_range, tried).size(), tried.size());
    for (const char *technique :
         {"annealing", "evolution", "pattern", "random"})
      EXPECT_GT(result.trialsByTechnique[technique], 0) << technique;
    EXPECT_EQ(result.trialsByTechnique.contains("model"), usesModel);
  }
}

TEST_F(TunerTest, EffortShiftsAwayFromRandomDraws) {
  TuningResult result = tune(
      {.seconds = 1e3, .maxTrials = 400, .patience = 0, .usesModel = false});
  // An even share would be 100.
  EXPECT_LT(result.trialsByTechnique["random"], 80);
}

TEST_F(TunerTest, LuckDoesNotUnseatTheIncumbent) {
  std::string incumbent = getKey(getNaiveMapping(*problem));
  behave = [&](const Mapping &mapping) {
    return Outcome{TrialStatus::Ok,
                   getKey(mapping) == incumbent ? 1e-3 : 1.02e-3};
  };
  for (uint64_t seed = 0; seed < 10; ++seed) {
    TuningResult result =
        tune({.seconds = 1.0 + seed, .seed = seed, .usesModel = false});
    EXPECT_EQ(getKey(result.mapping), incumbent) << seed;
    EXPECT_FALSE(result.isBeaten[0]);
  }
}

TEST_F(TunerTest, ASecondIncumbentWinsOrHoldsItsGround) {
  Mapping naive = getNaiveMapping(*problem);
  Mapping best = findBestMapping(*problem, machine);
  behave = [&](const Mapping &mapping) {
    return Outcome{TrialStatus::Ok,
                   getKey(mapping) == getKey(best) ? 1e-3 : 2e-3};
  };
  TuningResult result = cantFail(tryToTune({.maxTrials = 5}, {naive, best}));
  EXPECT_EQ(getKey(result.mapping), getKey(best));
  EXPECT_EQ(result.isBeaten, (llvm::SmallVector<bool, 2>{true, false}));
  result = cantFail(tryToTune({.maxTrials = 5}, {best, naive}));
  EXPECT_EQ(getKey(result.mapping), getKey(best));
  EXPECT_EQ(result.isBeaten, (llvm::SmallVector<bool, 2>{false, true}));
}

TEST_F(TunerTest, FaultsCostOneTrialEachAndNeverWin) {
  auto getFault = [&](const Mapping &mapping) {
    LoopNest nest = resolve(mapping);
    if (!nest.stages.empty())
      return Outcome{TrialStatus::Wrong, 1e-6, "wrong"};
    if (countTrips(nest, Loop::Kind::Unrolled, 2) == 2)
      return Outcome{TrialStatus::Crashed, 1e-6, "crashed"};
    bool isSlow = countTrips(nest, Loop::Kind::Lanes, 0) > 1;
    return Outcome{TrialStatus::Ok, isSlow ? 1e3 : getTrueSeconds(mapping)};
  };
  behave = getFault;
  TuningResult result =
      tune({.seconds = 100, .maxTrials = 150, .usesModel = false});
  EXPECT_EQ(result.numTrials, 150);
  EXPECT_TRUE(getFault(result.mapping).isOk());
  EXPECT_TRUE(result.isBeaten[0]);
  for (TrialStatus status :
       {TrialStatus::Wrong, TrialStatus::Crashed, TrialStatus::TooSlow})
    EXPECT_TRUE(llvm::is_contained(statuses, status)) << getName(status).str();
}

TEST_F(TunerTest, AMappingThatFailsLaterIsDisqualified) {
  std::string incumbent = getKey(getNaiveMapping(*problem));
  llvm::StringMap<int> numRuns;
  behave = [&](const Mapping &mapping) {
    if (getKey(mapping) == incumbent)
      return Outcome{TrialStatus::Ok, 1e-3};
    bool fails = ++numRuns[getKey(mapping)] > 5;
    return Outcome{fails ? TrialStatus::Wrong : TrialStatus::Ok, 1e-4};
  };
  for (bool usesModel : {true, false})
    EXPECT_EQ(getKey(tune({.maxTrials = 20, .usesModel = usesModel}).mapping),
              incumbent);
}

TEST_F(TunerTest, AWrongIncumbentIsAnError) {
  behave = [](const Mapping &) {
    return Outcome{TrialStatus::Wrong, 0, "off"};
  };
  EXPECT_EQ(toString(tryToTune({}, getNaiveMapping(*problem)).takeError()),
            "off");
}

TEST_F(TunerTest, StopsOnTimeWithTheFinalsIncluded) {
  for (double callSeconds : {1e-5, 0.05, 0.4, 30.0}) {
    behave = [&](const Mapping &mapping) {
      return Outcome{TrialStatus::Ok,
                     1e3 * callSeconds * getTrueSeconds(mapping)};
    };
    TuningResult result = tune({.seconds = 3, .usesModel = false});
    EXPECT_EQ(result.stopReason, StopReason::Time);
    EXPECT_LE(testbed->getTime(), 3.002);
    EXPECT_EQ(result.seconds.has_value(), callSeconds < 1);
  }
}

TEST_F(TunerTest, StopsOnTrialsOrStalledProgress) {
  TuningResult result = tune({.maxTrials = 7});
  EXPECT_EQ(result.stopReason, StopReason::Trials);
  EXPECT_EQ(tried.size(), 7U);
  result = tune({.seconds = 1e3, .patience = 30, .usesModel = false});
  EXPECT_EQ(result.stopReason, StopReason::Patience);
  EXPECT_GT(tried.size(), 30U);
}

TEST_F(TunerTest, StopsWhenNothingIsLeft) {
  for (int64_t extent : {1, 2}) {
    loadMatmul(1, extent, 1);
    EXPECT_EQ(tune({.seconds = 1e3, .patience = 0}).stopReason,
              StopReason::Exhausted);
  }
}

TEST_F(TunerTest, AnInterruptKeepsTheBestSoFar) {
  interruptTime = 2;
  TuningResult result = tune({.seconds = 100});
  EXPECT_EQ(result.stopReason, StopReason::Interrupted);
  EXPECT_LT(testbed->getTime(), 2.5);
  EXPECT_LT(getTrueSeconds(result.mapping),
            getTrueSeconds(getNaiveMapping(*problem)) / 1.5);
}

TEST_F(TunerTest, TheSeedDecidesTheSearch) {
  auto getTrials = [&](uint64_t seed) {
    tune({.maxTrials = 20, .seed = seed, .usesModel = false});
    return tried;
  };
  EXPECT_EQ(getTrials(1), getTrials(1));
  EXPECT_NE(getTrials(1), getTrials(2));
}

TEST_F(TunerTest, WithoutTheModelItsPickIsNotTried) {
  Mapping pick = findBestMapping(*problem, machine);
  TuningResult result =
      cantFail(tryToTune({.maxTrials = 12, .usesModel = false}, pick));
  EXPECT_FALSE(llvm::is_contained(tried, getKey(pick)));
  EXPECT_FALSE(result.trialsByTechnique.contains("incumbent"));
}
