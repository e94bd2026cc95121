//===- Schedule.cpp - Giving each op a mapping ----------------------------===//

#include "mdhc/Analysis/Legality.h"
#include "mdhc/Analysis/Offload.h"
#include "mdhc/Dialect/Mapping/IR/MappingFile.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Search/Database.h"
#include "mdhc/Search/Fusing.h"
#include "mdhc/Search/Rankings.h"
#include "mdhc/Search/Search.h"
#include "mdhc/Search/Sketches.h"
#include "mdhc/Transforms/Constants/Constants.h"
#include "mdhc/Transforms/Passes.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"

namespace mdhc {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "mdhc/Transforms/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

namespace {
/// Where mappings come from.
struct Source {
  enum class Kind : uint8_t { Auto, Model, Naive, Random };
  Kind kind = Kind::Auto;
  uint64_t seed = 0;
  SmallVector<mapping::FilePlan> filePlans;
};

class Scheduler {
public:
  Scheduler(const Machine &machine, Source source)
      : machine(machine), source(std::move(source)),
        filePlanIsUsed(this->source.filePlans.size()) {}

  LogicalResult run(Operation *scope);

private:
  bool pairWithWholeOps(Operation *scope);
  void takeGivenPlans(Operation *scope, ArrayRef<mdh::HomOp> ops);
  LogicalResult takeRolePlans(ArrayRef<mdh::HomOp> ops);
  void fillOpenSizes(ArrayRef<mdh::HomOp> ops);
  void chooseFuses(Operation *scope, ArrayRef<mdh::HomOp> ops);
  /// A mapping that fits no op is most likely misspelt.
  LogicalResult checkFilePlansUsed(ArrayRef<mdh::HomOp> ops) const;
  uint64_t getNextSeed();
  const mapping::FilePlan *takeFilePlan(mdh::HomOp op);
  mapping::PlanAttr choose(mdh::HomOp op);
  mapping::PlanAttr lookUp(mdh::HomOp op);

  const Machine &machine;
  Source source;
  SmallVector<bool> filePlanIsUsed;
  /// Where the plans from a file stand in it.
  DenseMap<Operation *, Location> planLocs;
  uint64_t numDraws = 0;
  /// What the database has for each key of an op.
  llvm::StringMap<std::optional<TunedMapping>> lookedUp;
  Rankings rankings{machine, /*count=*/1};
};
} // namespace

static FailureOr<Source> parseSource(StringRef text, Location loc) {
  if (text == "auto")
    return Source{Source::Kind::Auto};
  if (text == "model")
    return Source{Source::Kind::Model};
  if (text == "naive")
    return Source{Source::Kind::Naive};

  Source source;
  if (StringRef seed = text; seed.consume_front("random:")) {
    source.kind = Source::Kind::Random;
    if (seed.getAsInteger(10, source.seed))
      return emitError(loc) << "the seed in schedule '" << text
                            << "' is not a whole number; write it as in "
                               "'random:7'";
    return source;
  }
  if (!llvm::sys::fs::exists(text))
    return emitError(loc) << "unknown schedule '" << text
                          << "'; use auto, model, naive, random:SEED or the "
                             "path of a file of mappings";
  FailureOr<SmallVector<mapping::FilePlan>> plans =
      mapping::readMappingFile(text, loc.getContext(), loc);
  if (failed(plans))
    return failure();
  source.filePlans = std::move(*plans);
  return source;
}

/// The first that fits and is not yet taken, else the last that fits.
const mapping::FilePlan *Scheduler::takeFilePlan(mdh::HomOp op) {
  const mapping::FilePlan *found = nullptr;
  for (auto [candidate, isUsed] :
       llvm::zip_equal(source.filePlans, filePlanIsUsed)) {
    if (failed(mapping::resolve(candidate.plan, op, nullptr)))
      continue;
    found = &candidate;
    if (!std::exchange(isUsed, true))
      break;
  }
  return found;
}

/// Asks once for like ops, so that a damaged entry is reported once.
mapping::PlanAttr Scheduler::lookUp(mdh::HomOp op) {
  if (machine.accelerator)
    return nullptr;
  auto [entry, isNew] = lookedUp.try_emplace(getOpKey(op));
  std::optional<TunedMapping> &tuned = entry->getValue();
  if (isNew)
    tuned = lookUpTunedMapping(op, machine);
  return tuned ? mapping::toPlan(tuned->mapping, op) : nullptr;
}

/// Ops of one program draw differently, and so do neighbouring seeds.
uint64_t Scheduler::getNextSeed() {
  constexpr uint64_t kDrawsApart = 0x9E3779B97F4A7C15;
  return source.seed + kDrawsApart * numDraws++;
}

mapping::PlanAttr Scheduler::choose(mdh::HomOp op) {
  switch (source.kind) {
  case Source::Kind::Naive:
    return mapping::toPlan(getNaiveMapping(Problem(op)), op);
  case Source::Kind::Random:
    return mapping::toPlan(
        drawRandomMapping(Problem(op), machine, getNextSeed()), op);
  case Source::Kind::Auto:
    if (mapping::PlanAttr tuned = lookUp(op))
      return tuned;
    break;
  case Source::Kind::Model:
    break;
  }
  return rankings.get(op).front();
}

/// Pairs the file's mappings one to one with the ops that then run whole, as
/// `explain` prints them, or changes nothing. Which ops those are shows only
/// from the last one back.
bool Scheduler::pairWithWholeOps(Operation *scope) {
  SmallVector<std::pair<mdh::HomOp, mapping::PlanAttr>> replaced;
  SmallVector<mdh::HomOp> unpaired = mapping::findWholeOps(scope);
  for (const mapping::FilePlan &entry : llvm::reverse(source.filePlans)) {
    if (unpaired.empty() || mapping::findMismatch(entry.plan, unpaired.back()))
      break;
    mdh::HomOp op = unpaired.pop_back_val();
    mapping::PlanAttr own = mapping::getPlan(op);
    replaced.emplace_back(op, own);
    mapping::setPlan(op, entry.plan);
    planLocs.try_emplace(op, entry.loc);
    if (mapping::fusesProducers(entry.plan) || mapping::fusesProducers(own)) {
      unpaired = mapping::findWholeOps(scope);
      unpaired.pop_back_n(replaced.size());
    }
  }
  if (unpaired.empty() && replaced.size() == source.filePlans.size()) {
    llvm::fill(filePlanIsUsed, true);
    return true;
  }
  for (auto [op, own] : replaced)
    mapping::setPlan(op, own);
  planLocs.clear();
  return false;
}

/// Leaves a plan on the ops that the program or a file has one for.
void Scheduler::takeGivenPlans(Operation *scope, ArrayRef<mdh::HomOp> ops) {
  if (!source.filePlans.empty() && pairWithWholeOps(scope))
    return;
  for (mdh::HomOp op : ops) {
    if (const mapping::FilePlan *fromFile = takeFilePlan(op)) {
      mapping::setPlan(op, fromFile->plan);
      planLocs.try_emplace(op, fromFile->loc);
    } else if (source.kind != Source::Kind::Auto) {
      mapping::setPlan(op, nullptr);
    }
  }
}

/// Roles fit any op, so each takes the first mapping that is legal for it.
LogicalResult Scheduler::takeRolePlans(ArrayRef<mdh::HomOp> ops) {
  std::string reason;
  for (mdh::HomOp op : ops) {
    std::string own;
    if (auto sketch = findSketch(source.filePlans, op, machine, own)) {
      mapping::setPlan(op, mapping::toPlan(*sketch, op));
      planLocs.try_emplace(op, source.filePlans.front().loc);
    } else if (reason.empty() || !Problem(op).formula.operation.empty()) {
      reason = own;
    }
  }
  llvm::fill(filePlanIsUsed, true);
  if (ops.empty() || !planLocs.empty())
    return success();
  return emitError(source.filePlans.front().loc)
         << "no mapping in this file is legal for any op: " << reason;
}

void Scheduler::fillOpenSizes(ArrayRef<mdh::HomOp> ops) {
  OpClasses classes;
  llvm::MapVector<std::pair<Operation *, Attribute>, SmallVector<mdh::HomOp>>
      alike;
  for (mdh::HomOp op : ops)
    if (mapping::PlanAttr plan = mapping::getPlan(op))
      if (auto sketch = mapping::resolve(plan, op, nullptr);
          succeeded(sketch) && llvm::any_of(*sketch, mapping::hasOpenSizes))
        alike[{classes.getRepresentative(op), plan}].push_back(op);
  if (alike.empty())
    return;
  SmallVector<mapping::PlanAttr> filled(alike.size());
  parallelFor(ops.front()->getContext(), 0, alike.size(), [&](size_t index) {
    mdh::HomOp op = alike.begin()[index].second.front();
    filled[index] = mapping::toPlan(
        mdhc::fillOpenSizes(
            Problem(op), machine,
            *mapping::resolve(mapping::getPlan(op), op, nullptr)),
        op);
  });
  for (auto [entry, plan] : llvm::zip_equal(alike, filled))
    for (mdh::HomOp op : entry.second)
      mapping::setPlan(op, plan);
}

/// What is constant is computed when compiling, and needs no mention.
static void listHostOps(Operation *scope, const Accelerator &chip) {
  ConstantAnalysis constants(scope);
  for (mdh::HomOp op : mapping::findWholeOps(scope)) {
    auto mapping = mapping::resolve(mapping::getPlan(op), op, nullptr);
    if (!usesAccelerator(*mapping, chip) &&
        (op.hasBufferSemantics() || !constants.isConstant(op->getResult(0))))
      emitRemark(op.getLoc())
          << "this op runs on the host: " << explainHosting(Problem(op), chip);
  }
}

/// `ops` have just been given plans of their own.
void Scheduler::chooseFuses(Operation *scope, ArrayRef<mdh::HomOp> ops) {
  if (source.kind == Source::Kind::Naive || machine.accelerator)
    return;
  // What is constant is computed once, which no tile can beat.
  ConstantAnalysis constants(scope);
  auto varies = [&](mdh::HomOp op) {
    return !op.hasBufferSemantics() && !constants.isConstant(op->getResult(0));
  };
  SmallVector<mdh::HomOp> varying = llvm::filter_to_vector(ops, varies);
  if (source.kind != Source::Kind::Random) {
    chooseFusedGroups(varying, machine);
    return;
  }
  for (mdh::HomOp op : varying)
    mapping::setPlan(op, drawRandomFuses(op, machine, varies, getNextSeed()));
  SmallVector<mdh::HomOp> wholeOps = mapping::findWholeOps(scope);
  DenseSet<Operation *> whole(wholeOps.begin(), wholeOps.end());
  for (mdh::HomOp op : varying)
    if (!whole.contains(op))
      mapping::setPlan(op, nullptr);
}

LogicalResult Scheduler::run(Operation *scope) {
  SmallVector<mdh::HomOp> ops;
  scope->walk([&](mdh::HomOp op) { ops.push_back(op); });
  if (source.filePlans.empty() || !source.filePlans.front().namesRoles)
    takeGivenPlans(scope, ops);
  else if (failed(takeRolePlans(ops)))
    return failure();
  fillOpenSizes(ops);
  SmallVector<mdh::HomOp> unplanned =
      llvm::filter_to_vector(mapping::findWholeOps(scope), [](mdh::HomOp op) {
        return !mapping::getPlan(op);
      });
  rankings.prefetch(llvm::filter_to_vector(unplanned, [&](mdh::HomOp op) {
    return source.kind == Source::Kind::Model ||
           (source.kind == Source::Kind::Auto && !lookUp(op));
  }));
  for (mdh::HomOp op : unplanned)
    mapping::setPlan(op, choose(op));
  chooseFuses(scope, unplanned);

  bool allLegal = true;
  for (mdh::HomOp op : mapping::findWholeOps(scope))
    allLegal &= succeeded(checkMapping(op, Problem(op), machine,
                                       planLocs.lookup_or(op, op.getLoc())));
  if (!allLegal || failed(checkFilePlansUsed(ops)))
    return failure();
  if (machine.accelerator && !machine.accelerator->isArray())
    listHostOps(scope, *machine.accelerator);
  return success();
}

LogicalResult Scheduler::checkFilePlansUsed(ArrayRef<mdh::HomOp> ops) const {
  if (ops.empty() || source.filePlans.empty() ||
      llvm::is_contained(filePlanIsUsed, true))
    return success();
  const mapping::FilePlan &first = source.filePlans.front();
  return mapping::resolve(first.plan, ops.front(), [&] {
    return emitError(first.loc) << "no mapping in this file fits any op: ";
  });
}

namespace {
struct SchedulePass : mdhc::impl::SchedulePassBase<SchedulePass> {
  using Base::Base;

  LogicalResult run() {
    FailureOr<Machine> machine = resolveTarget(getContext(), target, threads);
    if (failed(machine))
      return failure();
    FailureOr<Source> source =
        parseSource(schedule, UnknownLoc::get(&getContext()));
    if (failed(source))
      return failure();
    return Scheduler(*machine, std::move(*source)).run(getOperation());
  }

  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }
};
} // namespace
