//===- Exploration.cpp - Searching hardware and mappings together ---------===//
//
// Area and power follow from a design alone, and rule most out before anything
// is mapped. Half of the rest that are tried are drawn at random, and half lie
// next to the best so far.
//
//===----------------------------------------------------------------------===//

#include "mdhc/Search/Exploration.h"

#include "Tradeoffs.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <map>
#include <set>

using namespace llvm;
using namespace mdhc;
using Objective = DesignSpace::Objective;
using Picks = SmallVector<unsigned>;

double DesignPoint::getObjective(Objective objective) const {
  switch (objective) {
  case Objective::EnergyDelay:
    return seconds * joules;
  case Objective::Time:
    return seconds;
  case Objective::Energy:
    return joules;
  case Objective::Area:
    return silicon.squareMicrons;
  case Objective::Power:
    return silicon.watts;
  }
  llvm_unreachable("unknown objective");
}

void mdhc::keepFront(std::vector<DesignPoint> &points, const DesignSpace &space,
                     size_t limit) {
  auto getKey = [&](const DesignPoint &point) {
    return std::tuple(point.getObjective(space.objective), point.seconds,
                      point.joules, point.silicon.squareMicrons,
                      space.scores.empty() ? 0 : -space.scores[point.program],
                      point.program, ArrayRef(point.picks));
  };
  sort(points, [&](const DesignPoint &left, const DesignPoint &right) {
    return getKey(left) < getKey(right);
  });
  auto sift = [&](double slack) {
    std::vector<DesignPoint> kept;
    for (DesignPoint &point : points) {
      auto beats = [&](const DesignPoint &other) {
        return (space.scores.empty() ? other.program == point.program
                                     : space.scores[other.program] >=
                                           space.scores[point.program]) &&
               other.seconds <= point.seconds * slack &&
               other.joules <= point.joules * slack &&
               other.silicon.squareMicrons - point.silicon.squareMicrons <=
                   std::abs(point.silicon.squareMicrons) * (slack - 1);
      };
      if (none_of(kept, beats))
        kept.push_back(std::move(point));
    }
    points = std::move(kept);
  };
  sift(1);
  for (int round = 0; points.size() > limit && round < 48; ++round)
    sift(1 + 0.005 * std::pow(1.3, round));
}

namespace {
class Explorer {
public:
  Explorer(const DesignSpace &space, ArrayRef<ExploredOp> ops);
  Exploration run();

private:
  bool isAffordable(const Picks &picks);
  /// Takes designs that are new and affordable.
  void offer(const Picks &picks, std::vector<Picks> &batch, size_t limit);
  void offerRandom(std::vector<Picks> &batch, size_t limit);
  void offerNeighbours(std::vector<Picks> &batch, size_t limit);
  void map(ArrayRef<Picks> designs, unsigned numSteps);
  void combine(const Picks &picks, ArrayRef<std::vector<Tradeoff>> fronts);
  std::vector<Picks> getLeaders(size_t limit) const;
  /// The largest factor by which a point exceeds a limit, or 1.
  double getExcess(const DesignPoint &point) const {
    return std::max({1.0, point.seconds / space.limits.seconds,
                     point.joules / space.limits.joules});
  }
  std::string describeObstacle() const;

  const DesignSpace &space;
  ArrayRef<ExploredOp> ops;
  std::vector<TradeoffSearch> searches;
  Random random{0};
  std::set<Picks> offered;
  /// Of all the designs, in mixed radix; saturating.
  uint64_t numDesigns = 1, numDraws = 0;
  std::vector<uint64_t> shuffled;
  /// The best rating of each design that holds all ops: its excess, and then
  /// its objective.
  std::map<Picks, std::array<double, 3>> ratings;
  DesignPoint least{
      .seconds = HUGE_VAL, .joules = HUGE_VAL, .silicon = {HUGE_VAL, HUGE_VAL}};
  Exploration result;
};
} // namespace

Explorer::Explorer(const DesignSpace &space, ArrayRef<ExploredOp> ops)
    : space(space), ops(ops) {
  constexpr double kLean = 8;
  double energyWeight = 1;
  if (space.objective == Objective::Time && std::isinf(space.limits.joules))
    energyWeight = 1 / kLean;
  if (space.objective == Objective::Energy && std::isinf(space.limits.seconds))
    energyWeight = kLean;
  for (const ExploredOp &op : ops)
    searches.emplace_back(op, energyWeight);

  for (const DesignSpace::Choice &choice : space.choices)
    numDesigns = SaturatingMultiply<uint64_t>(numDesigns, choice.values.size());
  constexpr uint64_t kMaxListed = 1 << 16;
  for (uint64_t number = 0; numDesigns <= kMaxListed && number < numDesigns;
       ++number) {
    shuffled.push_back(number);
    std::swap(shuffled.back(), shuffled[random.below(shuffled.size())]);
  }
  numDraws = std::min(numDesigns, kMaxListed);
}

bool Explorer::isAffordable(const Picks &picks) {
  Accelerator design = space.getDesign(picks);
  if (!isSound(design))
    return false;
  Silicon silicon = design.getSilicon();
  least.silicon = {std::min(least.silicon.squareMicrons, silicon.squareMicrons),
                   std::min(least.silicon.watts, silicon.watts)};
  return silicon.squareMicrons <= space.limits.squareMicrons &&
         silicon.watts <= space.limits.watts;
}

void Explorer::offer(const Picks &picks, std::vector<Picks> &batch,
                     size_t limit) {
  if (batch.size() < limit && offered.insert(picks).second &&
      isAffordable(picks))
    batch.push_back(picks);
}

void Explorer::offerRandom(std::vector<Picks> &batch, size_t limit) {
  while (batch.size() < limit && numDraws > 0) {
    uint64_t number = shuffled.empty() ? 0 : shuffled[numDraws - 1];
    --numDraws;
    Picks picks;
    for (const DesignSpace::Choice &choice : space.choices) {
      size_t count = choice.values.size();
      picks.push_back(shuffled.empty() ? random.below(count) : number % count);
      number /= count;
    }
    offer(picks, batch, limit);
  }
}

std::vector<Picks> Explorer::getLeaders(size_t limit) const {
  std::vector<Picks> leaders;
  append_range(leaders, make_first_range(ratings));
  sort(leaders, [&](const Picks &left, const Picks &right) {
    return std::tie(ratings.at(left), left) <
           std::tie(ratings.at(right), right);
  });
  leaders.resize(std::min(leaders.size(), limit));
  return leaders;
}

/// At a limit, one part can only grow if another shrinks, so two may change.
void Explorer::offerNeighbours(std::vector<Picks> &batch, size_t limit) {
  auto forEachStep = [&](const Picks &from, auto visit) {
    for (auto [index, choice] : enumerate(space.choices)) {
      for (unsigned pick : {from[index] - 1, from[index] + 1}) {
        Picks next = from;
        next[index] = pick;
        if (pick < choice.values.size())
          visit(next);
      }
    }
  };
  auto take = [&](const Picks &picks) { offer(picks, batch, limit); };
  for (const Picks &leader : getLeaders(limit)) {
    forEachStep(leader, take);
    forEachStep(leader, [&](const Picks &near) { forEachStep(near, take); });
  }
}

/// Each price of energy in time picks one mapping for each op, and the sum is
/// the best that there is at that price.
void Explorer::combine(const Picks &picks,
                       ArrayRef<std::vector<Tradeoff>> fronts) {
  if (any_of(fronts, [](const auto &front) { return front.empty(); }))
    return;
  auto choose = [&](double secondsPerJoule) {
    DesignPoint point{.picks = picks,
                      .silicon = space.getDesign(picks).getSilicon()};
    for (auto [op, front] : zip_equal(ops, fronts)) {
      const Tradeoff &best =
          *min_element(front, [&](const Tradeoff &a, const Tradeoff &b) {
            return a.seconds + secondsPerJoule * a.joules <
                   b.seconds + secondsPerJoule * b.joules;
          });
      point.seconds += op.runs * best.seconds;
      point.joules += op.runs * best.joules;
      point.mappings.push_back(best.mapping);
    }
    return point;
  };
  DesignPoint fastest = choose(0);
  double price = fastest.joules > 0 ? fastest.seconds / fastest.joules : 0;
  for (double factor : {0., 0.25, 1., 2., 4., 16., 1e6}) {
    DesignPoint point = choose(factor * price);
    least.seconds = std::min(least.seconds, point.seconds);
    least.joules = std::min(least.joules, point.joules);
    std::array<double, 3> rating = {
        getExcess(point), point.getObjective(space.objective), point.seconds};
    auto &best = ratings.try_emplace(picks, rating).first->second;
    best = std::min(best, rating);
    if (getExcess(point) == 1)
      result.points.push_back(std::move(point));
  }
}

void Explorer::map(ArrayRef<Picks> designs, unsigned numSteps) {
  std::vector<Machine> machines;
  for (const Picks &picks : designs)
    machines.push_back(attachToHost(space.getDesign(picks)));
  std::vector fronts(designs.size(),
                     std::vector<std::vector<Tradeoff>>(ops.size()));
  mlir::parallelFor(ops.front().problem.context, 0, ops.size(), [&](size_t op) {
    for (auto [machine, own] : zip_equal(machines, fronts))
      own[op] = searches[op].run(machine, numSteps);
  });
  for (auto [picks, own] : zip_equal(designs, fronts))
    combine(picks, own);
  keepFront(result.points, space, SIZE_MAX);
}

std::string Explorer::describeObstacle() const {
  if (std::isinf(least.silicon.watts))
    return "no design is a machine that could be described; check that the "
           "values go together";
  if (result.numDesigns == 0)
    return formatv("no design is within the limits: the least area is {0:E2} "
                   "um2, and the least power {1:E2} W; raise them, or allow "
                   "smaller parts",
                   least.silicon.squareMicrons, least.silicon.watts);
  if (ratings.empty())
    return "no design has a legal mapping that fits its buffers for every op; "
           "allow larger buffers";
  return formatv("no design is within the limits: the least time is {0:E2} s, "
                 "and the least energy {1:E2} J; raise them, or allow larger "
                 "parts",
                 least.seconds, least.joules);
}

Exploration Explorer::run() {
  constexpr size_t kBatch = 16;
  constexpr unsigned kSurveySteps = 100;
  while (result.numDesigns < space.maxDesigns) {
    size_t limit =
        std::min<size_t>(kBatch, space.maxDesigns - result.numDesigns);
    std::vector<Picks> batch;
    if (2 * result.numDesigns >= space.maxDesigns)
      offerNeighbours(batch, limit);
    offerRandom(batch, limit);
    // A huge space may have few affordable designs, and lists start small.
    if (result.numDesigns == 0)
      offer(Picks(space.choices.size()), batch, limit);
    if (batch.empty())
      offerNeighbours(batch, limit);
    if (batch.empty())
      break;
    result.numDesigns += batch.size();
    sort(batch);
    map(batch, kSurveySteps);
  }

  // The first designs knew nothing of what was found later.
  constexpr size_t kMaxRevisited = 48;
  std::vector<DesignPoint> front = result.points;
  keepFront(front, space, kMaxRevisited);
  std::set<Picks> onFront;
  for (const DesignPoint &point : front)
    onFront.insert(point.picks);
  map(getLeaders(8), 5 * kSurveySteps);
  map(getLeaders(2), 25 * kSurveySteps);
  map(std::vector(onFront.begin(), onFront.end()), kSurveySteps);

  for (const TradeoffSearch &search : searches)
    result.numMappings += search.numScored;
  if (result.points.empty())
    result.obstacle = describeObstacle();
  return std::move(result);
}

Exploration mdhc::explore(const DesignSpace &space, ArrayRef<ExploredOp> ops) {
  return Explorer(space, ops).run();
}
