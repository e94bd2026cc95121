//===- SplitFinish.cpp - Finishing sums on the host -----------------------===//

#include "mdhc/Transforms/Fusion/Passes.h"

#include "mdhc/Analysis/Offload.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mlir/IR/PatternMatch.h"

namespace mdhc {
#define GEN_PASS_DEF_SPLITFINISHPASS
#include "mdhc/Transforms/Fusion/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

static void splitFinish(mdh::HomOp op, const Problem &problem) {
  IRRewriter rewriter(op);
  mdh::HomSpec sums = op.getSpec();
  mdh::HomSpec rest{.symbols = sums.symbols, .dests = sums.dests};
  SmallVector<AffineExpr> kept, renumbered;
  SmallVector<int64_t> shape;
  for (auto [dim, attr, extent] :
       llvm::enumerate(sums.dims, op.getMixedExtents())) {
    renumbered.push_back(rewriter.getAffineDimExpr(kept.size()));
    if (!problem.isKept(dim))
      continue;
    kept.push_back(rewriter.getAffineDimExpr(dim));
    shape.push_back(attr.getExtent());
    rest.dims.push_back(attr);
    if (attr.isDynamic())
      rest.extents.push_back(cast<Value>(extent));
  }
  unsigned numSymbols = sums.symbols.size();
  AffineMap toSums =
      AffineMap::get(op.getRank(), numSymbols, kept, op.getContext());
  auto renumber = [&](auto mapOrSet) {
    return mapOrSet.replaceDimsAndSymbols(renumbered, {}, kept.size(),
                                          numSymbols);
  };
  for (AffineMap map : std::exchange(sums.outputMaps, {toSums}))
    rest.outputMaps.push_back(renumber(map));
  SmallVector<mdh::View> finishInputs = std::exchange(sums.finishInputs, {});
  sums.dests.clear();

  auto first = mdh::HomOp::create(
      rewriter, op.getLoc(),
      RankedTensorType::get(shape, problem.formula.sumType), sums);
  first.getScalarFunction().takeBody(op.getScalarFunction());
  rest.inputs = {{first.getResult(0), mdh::ViewAttr::get(renumber(toSums))}};
  for (auto [source, view] : finishInputs) {
    IntegerSetAttr bounds = view.getBounds();
    rest.inputs.push_back(
        {source,
         mdh::ViewAttr::get(
             op.getContext(), renumber(view.getMap()),
             bounds ? IntegerSetAttr::get(renumber(bounds.getValue())) : bounds,
             view.getPadding(), /*name=*/nullptr)});
  }
  auto second =
      mdh::HomOp::create(rewriter, op.getLoc(), op.getResultTypes(), rest);
  second.getScalarFunction().takeBody(op.getFinish());
  rewriter.replaceOp(op, second);
}

namespace {
struct SplitFinishPass : mdhc::impl::SplitFinishPassBase<SplitFinishPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target);
    if (failed(machine))
      return signalPassFailure();
    const Accelerator *chip = machine->accelerator.get();
    if (!chip || chip->isArray())
      return markAllAnalysesPreserved();
    getOperation()->walk([&](mdh::HomOp op) {
      if (!op.hasFinish() || op.hasBufferSemantics() || op.getScatterAttr() ||
          !op.getSpec().combiners.empty() || mapping::getPlan(op))
        return;
      Problem problem(op);
      if (!matchSums(problem, *chip).empty() &&
          matchOffload(problem, *chip).empty())
        splitFinish(op, problem);
    });
  }
};
} // namespace
