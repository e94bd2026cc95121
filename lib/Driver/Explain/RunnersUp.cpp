//===- RunnersUp.cpp - Why other mappings lost ----------------------------===//

#include "Parts.h"
#include "Wording.h"
#include "mdhc/Search/Scorer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

#include <cmath>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::explain;
using llvm::formatv;
using Verdict = RunnerUp::Verdict;

/// Predictions closer than this share are a tie.
static constexpr double kTie = 0.01;

std::string explain::getMappingText(mapping::PlanAttr plan) {
  // A file would take an empty list for no mapping at all.
  if (plan.getDirectives().empty())
    return "#mapping.plan<>";
  return StringRef(llvm::to_string(plan)).split('<').second.drop_back().str();
}

/// The choices that a nest makes, always the same ones in the same order.
static SmallVector<Fact, 8> listChoices(const Problem &problem,
                                        const LoopNest &nest) {
  auto list = [](ArrayRef<std::string> items) {
    return items.empty() ? "none" : llvm::join(items, ", ");
  };
  auto listLoops = [&](Loop::Kind kind, bool byTrips,
                       BitSet among = BitSet::from(0)) {
    SmallVector<std::string> items;
    BitSet dealt = nest.array ? nest.array->dealtLoops : BitSet();
    BitSet loops = nest.array && kind == Loop::Kind::Threads
                       ? dealt
                       : nest.getLoops(kind) - dealt;
    for (unsigned index : (loops & among) - nest.getTensorLoops()) {
      const Loop &loop = nest.loops[index];
      items.push_back(getMergedName(problem, nest, loop.dim));
      if (byTrips)
        items.back() += formatv(" x{0}", loop.maxTrips);
      else if (loop.step > 1)
        items.back() += formatv(" by {0}", loop.step);
    }
    return list(items);
  };
  SmallVector<std::string> copies, accumulators;
  for (const OperandStage &stage : nest.stages) {
    int64_t elements = getStagedElements(stage);
    const Problem::Access &input = problem.inputs[stage.input];
    copies.push_back(formatv("{0} to {1}", input.name, stage.memory->name));
    if (!ShapedType::isDynamic(elements))
      copies.back() =
          formatBytes(static_cast<double>(elements) * input.elementBytes) +
          " of " + copies.back();
    if (stage.depth > 1)
      copies.back() += formatv(" x{0}", stage.depth);
  }
  llvm::sort(copies);
  for (const Fold &fold : nest.folds)
    accumulators.emplace_back(fold.kind == Fold::Kind::InOutput ? "the result"
                              : nest.fitsRegisters(fold)        ? "registers"
                                                                : "a buffer");
  return {
      {"blocks", listLoops(Loop::Kind::Threads, false, nest.gridLoops)},
      {nest.array          ? "units"
       : nest.isOnDevice() ? "warps or threads"
                           : "threads",
       listLoops(Loop::Kind::Threads, false, BitSet::from(0) - nest.gridLoops)},
      {"loops", listLoops(Loop::Kind::Sequential, false)},
      {"copies", list(copies)},
      {"accumulators", list(accumulators)},
      {"unrolling", listLoops(Loop::Kind::Unrolled, true)},
      {"lanes", listLoops(Loop::Kind::Lanes, true)},
      {"instruction",
       nest.tensorTile ? nest.tensorTile->instruction->name : "none"}};
}

/// Whether two mappings only write the same choices in different ways.
static bool areSame(const Problem &problem, const MappingCost &left,
                    const MappingCost &right) {
  constexpr double kRounding = 1e-9;
  double cycles = left.report.cost.cycles;
  return std::abs(right.report.cost.cycles - cycles) <= kRounding * cycles &&
         listChoices(problem, left.nest) == listChoices(problem, right.nest);
}

/// The limits that moved most in the direction that the time did.
static std::vector<RunnerUp::LimitChange>
findLimitChanges(const CostReport &other, const CostReport &inUse) {
  std::vector<RunnerUp::LimitChange> changes;
  changes.reserve(other.limits.size());
  for (const Limit &limit : other.limits)
    changes.push_back({limit.name, limit.cycles, 0});
  for (const Limit &limit : inUse.limits) {
    auto found = llvm::find_if(
        changes, [&](const auto &change) { return change.name == limit.name; });
    if (found == changes.end())
      changes.push_back({limit.name, 0, limit.cycles});
    else
      found->inUseCycles = limit.cycles;
  }

  constexpr size_t kMaxChanges = 3;
  constexpr double kLeastShareOfGap = 0.1;
  double gap = other.cost.cycles - inUse.cost.cycles;
  auto getShareOfGap = [&](const RunnerUp::LimitChange &change) {
    return (change.runnerUpCycles - change.inUseCycles) / gap;
  };
  llvm::erase_if(changes, [&](const auto &change) {
    return getShareOfGap(change) < kLeastShareOfGap;
  });
  llvm::sort(changes, [&](const auto &left, const auto &right) {
    return std::pair(-getShareOfGap(left), left.name) <
           std::pair(-getShareOfGap(right), right.name);
  });
  changes.resize(std::min(changes.size(), kMaxChanges));
  return changes;
}

static std::string describeRatio(double ratio) {
  if (ratio >= 2)
    return formatv("{0} times as slow", formatNumber(ratio));
  if (ratio > 0 && ratio <= 0.5)
    return formatv("{0} times as fast", formatNumber(1 / ratio));
  return formatPercent(std::abs(ratio - 1)) +
         (ratio > 1 ? " slower" : " faster");
}

static std::string describeLimitChanges(const RunnerUp &runnerUp) {
  double secondsPerCycle = getShare(runnerUp.seconds, runnerUp.cycles);
  if (runnerUp.limitChanges.empty())
    return "No one limit accounts for it.";
  SmallVector<std::string> items;
  for (const RunnerUp::LimitChange &change : runnerUp.limitChanges)
    items.push_back(
        formatv("{0} from {1} to {2}", change.name,
                formatMetric(change.inUseCycles * secondsPerCycle, "s"),
                formatMetric(change.runnerUpCycles * secondsPerCycle, "s")));
  return formatv("It {0} {1}.", runnerUp.timeRatio > 1 ? "raises" : "lowers",
                 llvm::join(items, ", "));
}

static std::string describeCode(const MappingCost &other,
                                const MappingCost &inUse) {
  auto countLoops = [](const LoopNest &nest) {
    return nest.loops.size() + nest.stages.size();
  };
  if (other.report.cost.instructions == inUse.report.cost.instructions &&
      countLoops(other.nest) == countLoops(inUse.nest))
    return "just as much code";
  return formatv("{0} in {1} loops and copies, against {2} in {3}",
                 formatCount(other.report.cost.instructions, "instruction"),
                 countLoops(other.nest),
                 formatNumber(std::round(inUse.report.cost.instructions)),
                 countLoops(inUse.nest));
}

/// `scoresWorse` is the scorer's view, which weighs more than time.
static void giveVerdict(RunnerUp &runnerUp, bool scoresWorse, bool hasGuesses,
                        StringRef code, double energyRatio) {
  std::string time = formatv("{0} ({1})", describeRatio(runnerUp.timeRatio),
                             formatMetric(runnerUp.seconds, "s"));
  std::string limits = describeLimitChanges(runnerUp);
  if (std::abs(runnerUp.timeRatio - 1) < kTie) {
    runnerUp.verdict = Verdict::Tie;
    runnerUp.reason = formatv(
        "A tie: within {0} ({1}), which the model cannot tell apart. It "
        "has {2}.",
        formatPercent(kTie), formatMetric(runnerUp.seconds, "s"), code);
  } else if (runnerUp.timeRatio > 1) {
    runnerUp.verdict = Verdict::Slower;
    runnerUp.reason = formatv("{0}. {1}", time, limits);
  } else if (!scoresWorse) {
    runnerUp.verdict = Verdict::Preferred;
    runnerUp.reason =
        formatv("{0}, so the model would prefer it. {1}", time, limits);
  } else if (energyRatio > 1) {
    runnerUp.verdict = Verdict::Energy;
    runnerUp.reason = formatv("{0}, but it takes {1} more energy.", time,
                              formatPercent(energyRatio - 1));
  } else if (hasGuesses) {
    runnerUp.verdict = Verdict::OtherSizes;
    runnerUp.reason = formatv("{0} at the guessed size, but it lost once "
                              "smaller sizes and the length of its code were "
                              "counted. It has {1}.",
                              time, code);
  } else {
    runnerUp.verdict = Verdict::CodeSize;
    runnerUp.reason = formatv("{0}, and lost only on the charge for code and "
                              "workspace. It has {1}.",
                              time, code);
  }
  if (runnerUp.isModelsChoice)
    runnerUp.reason += " This is the model's own choice.";
}

std::vector<RunnerUp>
explain::judgeRunnersUp(mdh::HomOp op, ArrayRef<mapping::PlanAttr> ranking,
                        const Machine &machine, CostAnalysis &costs) {
  const Problem &problem = costs.getProblem(op);
  const MappingCost &inUse = *costs.get(op, machine);
  SmallVector<Fact, 8> choices = listChoices(problem, inUse.nest);
  Scorer scorer(problem, inUse.machine);
  double score = scorer.score(inUse.nest);
  bool hasGuesses = llvm::any_of(
      problem.dims, [](const Problem::Dim &dim) { return dim.isGuessed; });

  std::vector<RunnerUp> runnersUp;
  SmallVector<const MappingCost *> seen = {&inUse};
  for (mapping::PlanAttr plan : ranking) {
    const MappingCost &other = *costs.getWith(plan, op, machine);
    if (other.report.cost.fullness > 1 ||
        llvm::any_of(seen, [&](const MappingCost *earlier) {
          return areSame(problem, *earlier, other);
        }))
      continue;
    seen.push_back(&other);
    RunnerUp runnerUp{.mapping = getMappingText(plan),
                      .isModelsChoice = plan == ranking.front(),
                      .cycles = other.report.cost.cycles,
                      .seconds = other.report.seconds};
    for (auto [theirs, ours] :
         llvm::zip_equal(listChoices(problem, other.nest), choices))
      if (theirs.text != ours.text)
        runnerUp.differences.push_back({ours.label, theirs.text, ours.text});
    if (runnerUp.differences.empty())
      runnerUp.differences.push_back(
          {"layouts and order", "as below", "as above"});

    if (inUse.report.cost.cycles > 0)
      runnerUp.timeRatio = runnerUp.cycles / inUse.report.cost.cycles;
    if (std::abs(runnerUp.timeRatio - 1) >= kTie)
      runnerUp.limitChanges = findLimitChanges(other.report, inUse.report);
    giveVerdict(runnerUp, scorer.score(other.nest) > score, hasGuesses,
                describeCode(other, inUse),
                getShare(other.report.cost.joules, inUse.report.cost.joules));
    runnersUp.push_back(std::move(runnerUp));
  }
  return runnersUp;
}
