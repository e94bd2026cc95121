//===- RewriteContractions.cpp - Choosing among equal sums of products ----===//

#include "mdhc/Transforms/Contractions/Passes.h"

#include "Replacement.h"
#include "mdhc/Dialect/Mapping/IR/FusedGroup.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Dialect/Mapping/IR/MappingFile.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Search/Estimates.h"
#include "mdhc/Transforms/Layout/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"

namespace mdhc {
#define GEN_PASS_DEF_REWRITECONTRACTIONSPASS
#include "mdhc/Transforms/Contractions/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;
using namespace mdhc::contractions;

/// The model sees each op as if it had the caches to itself, which flatters a
/// chain of them.
static constexpr double kWorthwhile = 0.85;
/// A shorter op gains less than the search for further ops' mappings takes.
static constexpr double kMinPoints = 1 << 22;

/// Of the ops that run in each call. Their weights are as cold as the
/// original's.
static double estimate(const Replacement &replacement, bool isCold,
                       ConstantAnalysis constants, Estimates &estimates) {
  double cycles = 0;
  for (Operation *added : replacement.getOps()) {
    constants.update(added);
    auto op = dyn_cast<mdh::HomOp>(added);
    if (!op || constants.isConstant(op.getResult(0)))
      continue;
    Problem problem(op);
    for (auto [input, source] :
         llvm::zip_equal(problem.inputs, op.getInputs())) {
      input.isConstant = constants.isConstant(source) && !input.padded;
      input.isCold = isCold && (input.isConstant || isa<BlockArgument>(source));
    }
    cycles += estimates.getCycles(problem);
  }
  return cycles;
}

namespace {
struct Outcome {
  bool hasChanged = false, wantsLayouts = false;
};

struct RewriteContractionsPass
    : mdhc::impl::RewriteContractionsPassBase<RewriteContractionsPass> {
  using Base::Base;

  /// Null if the original is the best.
  std::unique_ptr<Replacement> choose(const Contraction &original,
                                      const Machine &machine,
                                      const ConstantAnalysis &constants,
                                      Estimates &estimates) {
    double points = 1;
    for (int64_t extent : original.extents)
      points *= static_cast<double>(extent);
    if (points < kMinPoints && !always)
      return nullptr;
    Replacements proposals;
    if (!strictMath)
      proposals = proposeWinograd(original);
    if (proposals.empty() &&
        (!strictMath || isa<arith::MulIOp>(original.getProduct())))
      proposals = proposeDotProducts(original, machine.vector, constants);
    if (proposals.empty())
      proposals = proposeWidening(original, constants);
    if (proposals.empty())
      return nullptr;

    std::unique_ptr<Replacement> best;
    double fewest =
        always ? HUGE_VAL
               : kWorthwhile * estimates.getCycles(Problem(original.op));
    for (std::unique_ptr<Replacement> &proposal : proposals) {
      double cycles =
          estimate(*proposal, original.op->hasAttr(kColdInputsAttrName),
                   constants, estimates);
      if (cycles < fewest) {
        best = std::move(proposal);
        fewest = cycles;
      }
    }
    return best;
  }

  Outcome rewrite(ModuleOp module, const Machine &machine) {
    SmallVector<mdh::HomOp> ops;
    module.walk([&](mdh::HomOp op) { ops.push_back(op); });
    if (llvm::any_of(ops, [](mdh::HomOp op) {
          return mapping::fusesProducers(mapping::getPlan(op));
        }))
      return {};
    ConstantAnalysis constants(module);
    Estimates estimates(machine);
    Outcome outcome;
    for (mdh::HomOp op : ops) {
      if (op.hasBufferSemantics() || mapping::getPlan(op) ||
          constants.isConstant(op.getResult(0)))
        continue;
      std::optional<Contraction> contraction = Contraction::match(op);
      auto best = contraction
                      ? choose(*contraction, machine, constants, estimates)
                      : nullptr;
      if (!best)
        continue;
      best->accept();
      outcome.hasChanged = true;
      outcome.wantsLayouts |= best->wantsLayouts;
    }
    return outcome;
  }

  /// The file may have been written for the program as it is, or for the
  /// rewritten one that `explain` shows.
  FailureOr<Outcome> rewriteIfMappingsAsk(const Machine &machine) {
    // The scheduler reads it next, and a pipe can be read only once.
    if (!llvm::sys::fs::is_regular_file(mappings.getValue()))
      return Outcome();
    FailureOr<SmallVector<mapping::FilePlan>> plans = mapping::readMappingFile(
        mappings, &getContext(), UnknownLoc::get(&getContext()));
    if (failed(plans))
      return failure();
    if (mapping::fitInOrder(*plans, getOperation()))
      return Outcome();
    OwningOpRef<ModuleOp> copy = getOperation().clone();
    Outcome outcome = rewrite(*copy, machine);
    if (!mapping::fitInOrder(*plans, *copy))
      return Outcome();
    getOperation().getBodyRegion().takeBody(copy->getBodyRegion());
    return outcome;
  }

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target, threads);
    if (failed(machine))
      return signalPassFailure();
    if (machine->device || machine->accelerator)
      return;
    FailureOr<Outcome> outcome = mappings.empty()
                                     ? rewrite(getOperation(), *machine)
                                     : rewriteIfMappingsAsk(*machine);
    if (failed(outcome))
      return signalPassFailure();
    OpPassManager update(ModuleOp::getOperationName());
    update.addPass(createMarkInputsPass({target, threads}));
    if (outcome->wantsLayouts)
      update.addPass(createChooseLayoutsPass({target, threads}));
    if (outcome->hasChanged && failed(runPipeline(update, getOperation())))
      signalPassFailure();
  }
};
} // namespace
