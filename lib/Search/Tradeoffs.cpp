//===- Tradeoffs.cpp - An op's time against its energy --------------------===//

#include "Tradeoffs.h"

#include "mdhc/Analysis/CostReport.h"
#include "mdhc/Search/Scorer.h"
#include "mlir/IR/BuiltinAttributes.h"

#include <cmath>

using namespace mdhc;
using namespace mdhc::mapping;

/// The names of a design's parts would not outlive it.
static void keepNames(Mapping &mapping, mlir::MLIRContext *context) {
  auto keep = [&](llvm::StringRef &name) {
    name = mlir::StringAttr::get(context, name).getValue();
  };
  for (Directive &directive : mapping) {
    if (auto *cluster = std::get_if<Cluster>(&directive))
      keep(cluster->level);
    if (auto *stage = std::get_if<Stage>(&directive))
      keep(stage->memory);
    if (auto *tensorize = std::get_if<Tensorize>(&directive))
      keep(tensorize->instruction);
  }
}

double TradeoffSearch::score(const Space &space, const Space::Point &point,
                             const Machine &machine) {
  Mapping mapping = space.getMapping(point);
  auto [entry, isNew] =
      scores.try_emplace(space.identify(mapping), Scorer::kIllegal);
  if (!isNew)
    return entry->second;
  auto result = buildLoopNest(op.problem, mapping, machine);
  const auto *nest = std::get_if<LoopNest>(&result);
  if (!nest)
    return entry->second;

  ++numScored;
  CostReport report = reportCost(op.problem, *nest, machine);
  if (report.cost.fullness <= 1 &&
      llvm::none_of(front, [&](const Tradeoff &other) {
        return other.seconds <= report.seconds && other.joules <= report.joules;
      })) {
    std::erase_if(front, [&](const Tradeoff &other) {
      return report.seconds <= other.seconds && report.joules <= other.joules;
    });
    front.push_back({report.seconds, report.joules, std::move(mapping)});
  }
  return entry->second = scoreOnChip(report.cost, energyWeight);
}

std::vector<Tradeoff> TradeoffSearch::run(const Machine &machine,
                                          unsigned numSteps) {
  if (op.runs == 0)
    return {{0, 0, getNaiveMapping(op.problem)}};
  Space space = op.sketch ? Space(op.problem, machine, *op.sketch)
                          : Space(op.problem, machine);
  scores.clear();
  llvm::erase_if(winners, [&](const Space::Point &point) {
    return !llvm::equal(point, space.getShape(), std::less<>());
  });

  Space::Point best;
  double bestScore = Scorer::kIllegal;
  auto consider = [&](const Space::Point &point) {
    double tried = score(space, point, machine);
    if (tried < bestScore || best.empty())
      std::tie(best, bestScore) = std::tie(point, tried);
    return tried;
  };
  llvm::for_each(winners, consider);
  if (front.empty()) {
    constexpr unsigned kFirstSteps = 1500;
    llvm::for_each(space.getStartingPoints(), consider);
    numSteps = std::max(numSteps, winners.empty() ? kFirstSteps : 0);
  }

  // A long walk can afford to climb out of a valley.
  constexpr double kHeatPerStep = 5e-5, kMaxHeat = 0.1;
  double heat = std::min(kHeatPerStep * numSteps, kMaxHeat);
  Space::Point current = best;
  double currentScore = bestScore;
  for (unsigned step = 0; step < numSteps && !space.getFreeParameters().empty();
       ++step) {
    Space::Point next = current;
    space.mutate(next, random);
    double cooled =
        heat * std::pow(1 - static_cast<double>(step) / numSteps, 2);
    if (double tried = consider(next);
        tried <= currentScore - cooled * std::log(random.fraction()))
      std::tie(current, currentScore) = std::tie(next, tried);
  }

  constexpr size_t kMaxWinners = 24;
  llvm::erase(winners, best);
  winners.insert(winners.begin(), best);
  winners.truncate(std::min(winners.size(), kMaxWinners));
  for (Tradeoff &tradeoff : front)
    keepNames(tradeoff.mapping, op.problem.context);
  return std::exchange(front, {});
}
