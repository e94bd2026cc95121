//===- Plan.cpp - The order of ops and sequential loops -------------------===//
//
// Statements that depend on each other in no cycle get ops of their own, as in
// Allen and Kennedy's algorithm. A cycle that is no op gets a sequential loop,
// within which fewer dependences remain. That loop may count a different
// dimension of each statement, which turns a factorization by rows into one
// with a single sequential loop.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include "Rewrites.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

namespace {

/// Loops, `depth` deep, of which none runs in parallel.
struct Serial {
  unsigned depth;
  const Loop *loop;
  /// Without one, a box around the points would write outside them.
  std::optional<Dependence> cause;
};

struct Schedule {
  void append(Schedule other) {
    llvm::append_range(steps, std::move(other.steps));
    llvm::append_range(serials, other.serials);
    cost += other.cost;
    parallelDepth = std::max(parallelDepth, other.parallelDepth);
  }
  const Serial *findFatal() const {
    const auto *deepest = std::ranges::max_element(serials, {}, &Serial::depth);
    return !serials.empty() && deepest->depth >= parallelDepth ? deepest
                                                               : nullptr;
  }
  bool hasLoops() const {
    return llvm::any_of(steps, [](const Step &step) { return step.loop; });
  }

  std::vector<Step> steps;
  /// The elements that are written, and a toll for each op that starts.
  double cost = 0;
  /// The most loops and dimensions around a point of a parallel op.
  unsigned parallelDepth = 0;
  SmallVector<Serial, 0> serials;
};

/// Statements, within one iteration of the sequential loops so far.
struct Group {
  SmallVector<Member> members;
  std::vector<Dependence> dependences;
  Constraints context;

  unsigned find(const Statement *statement) const {
    return std::ranges::lower_bound(members, statement, {},
                                    &Member::statement) -
           members.begin();
  }
  unsigned getDepth() const { return members.front().fixed.size(); }
};

/// For each member, the dimension that a sequential loop counts.
using Clock = SmallVector<unsigned>;

class Planner {
public:
  explicit Planner(Nest &nest) : nest(nest) {}
  Schedule distribute(const Group &group);

private:
  Schedule planCycle(const Group &group);
  Schedule planLoop(const Group &group, const Clock &clock);
  void tryClocks(const Group &group, Clock &clock, Schedule &best);

  Nest &nest;
  /// Bounds the search for better loops than the source's own.
  int budget = 4000;
};

} // namespace

/// The strongly connected parts, each before those that depend on it, and
/// otherwise in the order of the text.
static SmallVector<Group, 0> findCycles(const Group &group) {
  unsigned count = group.members.size();
  SmallVector<llvm::BitVector> needs(count, llvm::BitVector(count));
  for (const Dependence &each : group.dependences)
    if (!each.commutes)
      needs[group.find(each.sink)].set(group.find(each.source));
  for (unsigned middle : llvm::seq(count)) {
    needs[middle].set(middle);
    for (llvm::BitVector &row : needs)
      if (row[middle])
        row |= needs[middle];
  }

  SmallVector<Group, 0> cycles;
  SmallVector<size_t> homes(count, SIZE_MAX);
  std::function<void(unsigned)> place = [&](unsigned member) {
    if (homes[member] != SIZE_MAX)
      return;
    for (unsigned other : needs[member].set_bits())
      if (!needs[other][member])
        place(other);
    cycles.push_back({.context = group.context});
    for (unsigned other : needs[member].set_bits()) {
      if (!needs[other][member])
        continue;
      homes[other] = cycles.size() - 1;
      cycles.back().members.push_back(group.members[other]);
    }
  };
  llvm::for_each(llvm::seq(count), place);
  for (const Dependence &each : group.dependences)
    if (size_t home = homes[group.find(each.sink)];
        home == homes[group.find(each.source)])
      cycles[home].dependences.push_back(each);
  return cycles;
}

Schedule Planner::distribute(const Group &group) {
  Schedule schedule;
  for (const Group &cycle : findCycles(group))
    schedule.append(planCycle(cycle));
  return schedule;
}

/// Finds the dependence that says best why the group is sequential.
static Serial blame(const Group &group, unsigned depth) {
  const Loop *innermost = group.members.front().statement->loops.back();
  if (group.dependences.empty())
    return {depth, innermost};
  auto rank = [](const Dependence &each) {
    return std::tuple(!each.carrier, each.commutes, each.kind);
  };
  const Dependence &cause =
      *std::ranges::min_element(group.dependences, {}, rank);
  return {depth, cause.carrier ? cause.carrier : innermost, cause};
}

/// Gives the loop the bounds that hold for all members, and adds them to what
/// its body knows.
static Step boundLoop(Group &inner, mdh::IndexRange range) {
  const Member &first = inner.members.front();
  MLIRContext *context = first.statement->loc.getContext();
  AffineExpr counter = getAffineSymbolExpr(inner.getDepth() - 1, context);
  Step step{.loop = first.statement->loops[first.fixed.back()],
            .firsts = {getAffineConstantExpr(range.min, context)},
            .lasts = {getAffineConstantExpr(range.max, context)}};
  inner.context.append({{counter - range.min}, {range.max - counter}});
  for (const Member &member : inner.members) {
    for (mdh::Constraint bound :
         mdh::project(member.getDomain(), std::nullopt)) {
      AffineExpr rest = simplify(bound.expr.replace(counter, counter * 0));
      bool isFirst = simplify(bound.expr - rest - counter) == 0;
      if ((!isFirst && simplify(bound.expr - rest + counter) != 0) ||
          mdh::implies(inner.context, bound) ||
          !llvm::all_of(inner.members, [&](const Member &other) {
            return mdh::implies(other.getDomain(), bound);
          }))
        continue;
      (isFirst ? step.firsts : step.lasts).push_back(isFirst ? -rest : rest);
      inner.context.push_back(bound);
    }
  }
  return step;
}

Schedule Planner::planLoop(const Group &group, const Clock &clock) {
  Group inner{group.members, {}, group.context};
  mdh::IndexRange range{INT64_MAX, INT64_MIN};
  for (auto [member, dim] : llvm::zip(inner.members, clock)) {
    member.fixed.push_back(dim);
    mdh::IndexRange own = findExactRange(
        member.statement->domain, getAffineDimExpr(dim, nest.loc.getContext()));
    range = {std::min(range.min, own.min), std::max(range.max, own.max)};
  }
  for (Dependence each : group.dependences) {
    each.points.push_back({each.getDistance(clock[group.find(each.source)],
                                            clock[group.find(each.sink)]),
                           true});
    if (!mdh::isEmpty(each.points))
      inner.dependences.push_back(std::move(each));
  }
  Step step = boundLoop(inner, range);
  Schedule schedule = distribute(inner);
  if (schedule.parallelDepth == 0 && schedule.serials.empty())
    schedule.serials.push_back(blame(group, inner.getDepth()));
  step.body = std::exchange(schedule.steps, {});
  schedule.steps.push_back(std::move(step));
  schedule.cost *= static_cast<double>(range.max - range.min + 1);
  return schedule;
}

/// Completes `clock` in each way that lets no dependence point back in time.
void Planner::tryClocks(const Group &group, Clock &clock, Schedule &best) {
  constexpr int kPlanningToll = 100;
  if (clock.size() == group.members.size()) {
    budget -= kPlanningToll;
    if (Schedule schedule = planLoop(group, clock); schedule.cost < best.cost)
      best = std::move(schedule);
    return;
  }
  const Member &member = group.members[clock.size()];
  for (unsigned dim : llvm::seq<unsigned>(member.statement->loops.size())) {
    if (member.isFixed(dim) || --budget < 0)
      continue;
    clock.push_back(dim);
    if (llvm::none_of(group.dependences, [&](const Dependence &each) {
          unsigned source = group.find(each.source),
                   sink = group.find(each.sink);
          return !each.commutes && std::max(source, sink) == clock.size() - 1 &&
                 each.allows(-each.getDistance(clock[source], clock[sink]) - 1);
        }))
      tryClocks(group, clock, best);
    clock.pop_back();
  }
}

Schedule Planner::planCycle(const Group &group) {
  constexpr double kToll = 1000;
  unsigned depth = group.getDepth();
  if (auto form =
          findForm(nest, group.members, group.context, group.dependences)) {
    Schedule schedule{.cost = 1};
    unsigned rank = form->box.dims.size();
    for (auto [index, dim] : llvm::enumerate(form->box.dims))
      if (!form->combining[index] || form->countParallelDims() == 0)
        schedule.cost *= static_cast<double>(dim.largest);
    if (form->countParallelDims() > 0) {
      schedule.parallelDepth = depth + rank;
      schedule.cost += kToll;
    } else {
      schedule.cost *= kToll;
      if (rank > 0)
        schedule.serials.push_back(blame(group, depth + rank));
    }
    schedule.steps.push_back({std::move(form)});
    return schedule;
  }

  // Within the source's own outer loops, its next one is always right.
  Schedule best{.cost = INFINITY};
  const Loops &loops = group.members.front().statement->loops;
  if (llvm::all_of(group.members, [&](const Member &member) {
        return llvm::equal(member.fixed, llvm::seq(depth)) &&
               countCommonLoops(member.statement->loops, loops) > depth;
      })) {
    best = planLoop(group, Clock(group.members.size(), depth));
    if (best.serials.empty() &&
        llvm::none_of(best.steps[0].body,
                      [](const Step &step) { return step.loop; }))
      return best;
  }
  Clock clock;
  tryClocks(group, clock, best);
  return best;
}

static Schedule planAll(Nest &nest) {
  Group all{.dependences = findDependences(nest)};
  for (const Statement &statement : nest.statements)
    all.members.push_back({&statement});
  return Planner(nest).distribute(all);
}

static void explain(InFlightDiagnostic diagnostic, const Serial &serial) {
  if (!serial.cause) {
    diagnostic
        << "its elements do not fill a box, or not regularly; index them "
           "by the counters alone";
    return;
  }
  const Dependence &cause = *serial.cause;
  diagnostic << cause.describe() << " in an earlier iteration";
  if (cause.earlier->loc != cause.later->loc)
    diagnostic.attachNote(cause.earlier->loc) << "the earlier access is here";
  diagnostic.attachNote() << "loops run in parallel if their iterations are "
                             "independent, or combine "
                             "by +, *, min, max or a bitwise operator; a sweep "
                             "can write into a second array";
}

FailureOr<std::vector<Step>> c::plan(Nest &nest) {
  separateScalars(nest);
  expandRunningTotals(nest);
  expandLocals(nest);
  Schedule best = planAll(nest);
  // These cost memory or ops, and so must remove a sequential loop to pay.
  for (auto rewrite : {expandScratchArrays, expandDelays, splitAtPivots}) {
    if (!best.hasLoops() && best.serials.empty())
      break;
    // A schedule points into the statements, which a move leaves in place.
    std::vector<Statement> planned = std::move(nest.statements);
    nest.statements = planned;
    Schedule other = rewrite(nest) ? planAll(nest) : Schedule{.cost = INFINITY};
    if (other.cost < best.cost && (!other.hasLoops() || !best.serials.empty()))
      best = std::move(other);
    else
      nest.statements = std::move(planned);
  }

  if (std::isinf(best.cost))
    return emitError(
        nest.loc, "cannot find an order for these loops; divide the function");
  if (const Serial *fatal = best.findFatal()) {
    explain(emitError(fatal->loop->loc)
                << "cannot raise the loop over '" << fatal->loop->name << "': ",
            *fatal);
    return failure();
  }
  DenseSet<const Loop *> reported;
  for (const Serial &serial : best.serials)
    if (reported.insert(serial.loop).second)
      explain(emitWarning(serial.loop->loc)
                  << "the loop over '" << serial.loop->name
                  << "' stays sequential: ",
              serial);
  return std::move(best.steps);
}
