//===- Explanation.cpp - Gathering a program's mappings and costs ---------===//

#include "Format.h"
#include "Parts.h"
#include "mdhc/Analysis/Legality.h"
#include "mdhc/Analysis/Offload.h"
#include "mdhc/Dialect/Mapping/IR/MappingFile.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Search/Database.h"
#include "mdhc/Search/Rankings.h"
#include "mdhc/Search/Sketches.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

#include <cmath>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::explain;
using Origin = OpExplanation::Origin;

static constexpr unsigned kNumRunnersUp = 3;

double Explanation::sum(
    llvm::function_ref<double(const CostReport &)> getFigure) const {
  double total = 0;
  for (const OpExplanation &op : ops)
    total += op.runs * getFigure(op.report);
  return total;
}

Silicon Explanation::getNeededSilicon() const {
  SmallVector<double> needed(machine.accelerator->memories.size());
  for (const OpExplanation &op : ops)
    if (op.report.chip)
      for (auto [bytes, level] : llvm::zip_equal(needed, op.report.levels))
        bytes = std::max(bytes, level.bufferBytes);
  return machine.accelerator->getSilicon(needed);
}

namespace {
/// Watches the scheduler, to tell where each of its mappings came from.
class OriginTracker : public PassInstrumentation {
public:
  OriginTracker(StringRef schedule, const Machine &machine,
                DenseMap<Operation *, Origin> &origins)
      : schedule(schedule), machine(machine), origins(origins) {}

  void runBeforePass(Pass *pass, Operation *root) override {
    if (pass->getArgument() != "mdh-schedule")
      return;
    // The scheduler is about to read the same files, and reports their faults.
    MLIRContext *context = root->getContext();
    ScopedDiagnosticHandler silence(context,
                                    [](Diagnostic &) { return success(); });
    if (!getFixedOrigin() && schedule != "auto")
      filePlans = mapping::readMappingFile(schedule, context, root->getLoc())
                      .value_or(filePlans);
    root->walk([&](mdh::HomOp op) { origins[op] = getOrigin(op); });
  }

private:
  std::optional<Origin> getFixedOrigin() const {
    return llvm::StringSwitch<std::optional<Origin>>(schedule)
        .Case("model", Origin::Model)
        .Case("naive", Origin::Naive)
        .StartsWith("random:", Origin::Random)
        .Default(std::nullopt);
  }

  Origin getOrigin(mdh::HomOp op) const {
    if (std::optional<Origin> fixed = getFixedOrigin())
      return *fixed;
    for (const mapping::FilePlan &filePlan : filePlans)
      if (std::string reason;
          filePlan.namesRoles
              ? findSketch(filePlan, op, machine, reason).has_value()
              : !mapping::findMismatch(filePlan.plan, op))
        return Origin::File;
    if (mapping::getPlan(op))
      return Origin::Program;
    return !machine.accelerator && lookUpTunedMapping(op, machine)
               ? Origin::Database
               : Origin::Model;
  }

  StringRef schedule;
  const Machine &machine;
  DenseMap<Operation *, Origin> &origins;
  SmallVector<mapping::FilePlan> filePlans;
};
} // namespace

static void locate(mdh::HomOp op, OpExplanation &explained) {
  if (auto name = op.getLoc()->findInstanceOf<NameLoc>())
    explained.name = name.getName().str();
  if (auto place = op.getLoc()->findInstanceOf<FileLineColLoc>()) {
    explained.file = place.getFilename().str();
    explained.line = place.getLine();
    explained.column = place.getColumn();
  }
}

std::pair<double, bool> explain::countRuns(mdh::HomOp op,
                                           const ConstantAnalysis &constants) {
  if (!op.hasBufferSemantics() && constants.isConstant(op.getResult(0)))
    return {0, true};
  double runs = 1;
  bool isKnown = true;
  for (Operation *parent = op->getParentOp(); !isa<func::FuncOp>(parent);
       parent = parent->getParentOp()) {
    auto loop = dyn_cast<LoopLikeOpInterface>(parent);
    if (std::optional<APInt> trips =
            loop ? loop.getStaticTripCount() : std::nullopt)
      runs *= trips->roundToDouble();
    else
      isKnown = false;
  }
  return {runs, isKnown};
}

static void listDims(mdh::HomOp op, const Problem &problem,
                     OpExplanation &explained) {
  using Extent = OpExplanation::Dim::Extent;
  for (auto [position, dim] : llvm::enumerate(problem.dims)) {
    mdh::DimAttr attr = op.getDim(position);
    explained.dims.push_back(
        {dim.name.str(), dim.expectedExtent,
         dim.isGuessed      ? Extent::Guess
         : attr.isDynamic() ? Extent::Hint
                            : Extent::Constant,
         mdh::stringifyDimKind(attr.getKind()).str(),
         attr.getCombiner() ? attr.getCombiner().str() : ""});
  }
}

/// `problem` is what `nest` computes: a tile of the op, if that is fused.
static OpExplanation describe(mdh::HomOp op, mapping::PlanAttr plan,
                              const Problem &problem, const LoopNest &nest,
                              const CostReport &report, const Machine &machine,
                              ArrayRef<FuseLine> fuses = {},
                              bool writesNest = true) {
  OpExplanation explained{.mapping = getMappingText(plan),
                          .lanes = nest.numLanes,
                          .report = report};
  if (writesNest)
    explained.nest = writeNest(op, problem, nest, machine, fuses);
  if (nest.tensorTile)
    explained.instruction = nest.tensorTile->instruction->name;
  locate(op, explained);
  listDims(op, nest.isOnAccelerator() ? problem : Problem(op), explained);
  return explained;
}

static LogicalResult explainOp(mdh::HomOp op, const Machine &machine,
                               CostAnalysis &costs, Rankings &rankings,
                               std::vector<OpExplanation> &ops) {
  const MappingCost *cost = costs.get(op, machine);
  if (!cost)
    return failure();
  OpExplanation &explained =
      ops.emplace_back(describe(op, mapping::getPlan(op), costs.getProblem(op),
                                cost->nest, cost->report, machine));
  // Without points, any mapping does as well as another.
  if (cost->report.macs > 0 && std::isfinite(cost->report.seconds))
    explained.runnersUp = judgeRunnersUp(op, rankings.get(op), machine, costs);
  if (explained.runnersUp.size() > kNumRunnersUp)
    explained.runnersUp.resize(kNumRunnersUp);
  return success();
}

static void warnOfOverflows(mdh::HomOp op, const CostReport &report,
                            const Accelerator &chip) {
  for (auto [memory, level] : llvm::zip_equal(chip.memories, report.levels)) {
    if (level.bufferBytes <= memory.capacityBytes)
      continue;
    auto parts = llvm::map_range(level.operands, [](const OperandUse &use) {
      return formatNumber(use.bufferBytes) + " for " + use.name;
    });
    (emitWarning(op.getLoc())
     << "the mapping overflows buffer '" << memory.name << "': it needs "
     << formatNumber(level.bufferBytes) << " bytes (" << llvm::join(parts, ", ")
     << "), and there are " << formatNumber(memory.capacityBytes))
            .attachNote(op.getLoc())
        << "use smaller tiles, or a larger buffer; the figures are for one "
           "that is large enough";
  }
}

/// An architect who gives the mappings wants their figures, and has no time for
/// a search.
static LogicalResult explainGivenOp(mdh::HomOp op, const Machine &machine,
                                    bool writesNest,
                                    std::vector<OpExplanation> &ops) {
  Problem problem(op);
  FailureOr<LoopNest> nest = checkMapping(op, problem, machine, op.getLoc());
  if (succeeded(nest))
    ops.push_back(describe(op, mapping::getPlan(op), problem, *nest,
                           reportCost(problem, *nest, machine), machine,
                           /*fuses=*/{}, writesNest));
  return nest;
}

/// Lists the producers, and then the root.
static LogicalResult explainGroup(mdh::HomOp root, const Machine &machine,
                                  std::vector<OpExplanation> &ops) {
  FailureOr<FusedNest> fused = checkFusedMapping(root, machine, root.getLoc());
  if (failed(fused))
    return failure();
  size_t first = ops.size();
  std::vector<SmallVector<FuseLine, 0>> fuses(fused->members.size());
  for (auto [index, member, resolved, report] :
       llvm::enumerate(fused->group.members, fused->members,
                       reportCosts(*fused, machine))) {
    ops.push_back(describe(member.op, member.plan, resolved.problem,
                           resolved.nest, report, machine, fuses[index]));
    ops.back().isInGroup = true;
    if (member.op == root)
      break;
    ops.back().fusedInto = first + fused->group.getRoot();
    fuses[member.computedAt.member].push_back(
        {resolved.position, first + index, &resolved.problem});
  }
  return success();
}

/// Whether no pass would change `module`: it is one function of ops that have
/// whole mappings, and do not feed one another. An architect's network is.
static bool isSettled(ModuleOp module, const CompileOptions &options) {
  auto function = llvm::hasSingleElement(*module.getBody())
                      ? dyn_cast<func::FuncOp>(module.getBody()->front())
                      : nullptr;
  if (!function || !function.isPublic() || !function.getBody().hasOneBlock() ||
      options.schedule != "auto" || !options.function.empty() ||
      !options.shapeHints.empty() || options.configurePassManager)
    return false;
  return llvm::all_of(function.front().without_terminator(), [](Operation &op) {
    auto hom = dyn_cast<mdh::HomOp>(op);
    mapping::PlanAttr plan = hom ? mapping::getPlan(hom) : nullptr;
    return plan && !op.use_empty() &&
           llvm::all_of(op.getOperands(), llvm::IsaPred<BlockArgument>) &&
           llvm::none_of(*mapping::resolve(plan, hom, nullptr),
                         mapping::hasOpenSizes);
  });
}

FailureOr<Explanation> mdhc::explainProgram(ModuleOp module,
                                            const CompileOptions &options,
                                            bool writesNests) {
  FailureOr<Machine> machine =
      resolveTarget(*module.getContext(), options.target, options.threads);
  if (failed(machine))
    return failure();
  if (machine->backend == Machine::Backend::Reference)
    return emitError(UnknownLoc::get(module.getContext()))
           << "target '" << options.target
           << "' ignores mappings, so there is nothing to explain; for plain "
              "loops use --target cpu --schedule naive";

  DenseMap<Operation *, Origin> origins;
  CompileOptions tracked = options;
  tracked.packsConstants = false;
  tracked.configurePassManager = [&](PassManager &pm) {
    pm.addInstrumentation(
        std::make_unique<OriginTracker>(options.schedule, *machine, origins));
    return options.configurePassManager ? options.configurePassManager(pm)
                                        : success();
  };
  bool skipsPasses = machine->accelerator && isSettled(module, options);
  if (!skipsPasses && failed(lowerToStage(module, Stage::Mapped, tracked)))
    return failure();

  Explanation explanation{.schedule = options.schedule, .machine = *machine};
  CostAnalysis costs(module);
  ConstantAnalysis constants(module);
  // Some will turn out to be one mapping, written in several ways.
  Rankings rankings(*machine, 3 * kNumRunnersUp);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic() || function.isExternal())
      continue;
    explanation.function = function.getName();
    std::vector<OpExplanation> &ops = explanation.ops;
    for (mdh::HomOp op : mapping::findWholeOps(function)) {
      size_t first = ops.size();
      Origin origin =
          origins.lookup_or(op, skipsPasses ? Origin::Program : Origin::Model);
      if (failed(mapping::fusesProducers(mapping::getPlan(op))
                     ? explainGroup(op, *machine, ops)
                 : machine->accelerator && origin != Origin::Model
                     ? explainGivenOp(op, *machine, writesNests, ops)
                     : explainOp(op, *machine, costs, rankings, ops)))
        return failure();
      for (OpExplanation &explained : llvm::drop_begin(ops, first)) {
        if (!std::isfinite(explained.report.seconds))
          return emitError(op.getLoc())
                 << "this op has too many points to predict its time; give "
                    "smaller extents, or likely ones with --shape";
        std::tie(explained.runs, explained.runsAreKnown) =
            countRuns(op, constants);
        if (const Accelerator *chip = machine->accelerator.get()) {
          if (!explained.report.chip)
            explained.hostReason = explainHosting(Problem(op), *chip);
          else if (explained.runs > 0)
            warnOfOverflows(op, explained.report, *chip);
        }
        // The database holds single ops.
        explained.origin = origin == Origin::Database && explained.isInGroup
                               ? Origin::Model
                               : origin;
      }
    }
  }
  return explanation;
}
