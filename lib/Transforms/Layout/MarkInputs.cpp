//===- MarkInputs.cpp - What a function knows of its ops' inputs ----------===//

#include "mdhc/Analysis/Problem.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Transforms/Constants/Constants.h"
#include "mdhc/Transforms/Layout/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mdhc {
#define GEN_PASS_DEF_MARKINPUTSPASS
#include "mdhc/Transforms/Layout/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

/// Whether the view gives the same elements in every call, if its source does.
static bool isFixed(mdh::HomOp op, mdh::ViewAttr view) {
  AffineMap map = view.getMap();
  for (unsigned dim : getUsedDims(map.getResults()))
    if (op.getDim(dim).getExtent() <= 0)
      return false;
  return map.getNumResults() > 0 && !view.getPadding() &&
         llvm::none_of(llvm::seq(map.getNumSymbols()), [&](unsigned symbol) {
           return map.isFunctionOfSymbol(symbol);
         });
}

/// 0 unless the value is a tensor of a known size.
static double countBytes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape())
    return 0;
  Type element = type.getElementType();
  return static_cast<double>(type.getNumElements()) *
         llvm::divideCeil(
             element.isIndex() ? 64 : element.getIntOrFloatBitWidth(), 8);
}

static void markInputs(FunctionOpInterface function,
                       const ConstantAnalysis &constants, double cacheBytes) {
  SmallVector<mdh::HomOp> ops;
  function.walk([&](mdh::HomOp op) {
    if (!op.hasBufferSemantics() && !constants.isConstant(op.getResult(0)))
      ops.push_back(op);
  });

  auto outlivesCall = [&](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument ? argument.getOwner()->getParentOp() == function
                    : constants.isConstant(value);
  };
  // Each counts once, where it is first seen.
  auto countLastingBytes = [&](mdh::HomOp op, DenseSet<Value> &seen) {
    double bytes = 0;
    for (Value input : op.getInputs())
      if (outlivesCall(input) && seen.insert(input).second)
        bytes += countBytes(input);
    return bytes;
  };
  double allBytes = 0;
  DenseSet<Value> seenByAny;
  for (mdh::HomOp op : ops)
    allBytes += countLastingBytes(op, seenByAny);

  for (mdh::HomOp op : ops) {
    DenseSet<Value> seen;
    bool isEvicted = allBytes - countLastingBytes(op, seen) > cacheBytes;
    SmallVector<int64_t> constant, cold;
    for (auto [position, view] : llvm::enumerate(op.getSpec().inputs)) {
      if (constants.isConstant(view.source) && isFixed(op, view.attr))
        constant.push_back(position);
      if (isEvicted && outlivesCall(view.source))
        cold.push_back(position);
    }
    auto mark = [&](StringRef name, ArrayRef<int64_t> positions) {
      if (!positions.empty())
        op->setAttr(name, DenseI64ArrayAttr::get(op.getContext(), positions));
    };
    mark(kConstantInputsAttrName, constant);
    mark(kColdInputsAttrName, cold);
  }
}

namespace {
struct MarkInputsPass : mdhc::impl::MarkInputsPassBase<MarkInputsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target, threads);
    if (failed(machine))
      return signalPassFailure();
    if (machine->device || machine->accelerator)
      return;
    double cacheBytes = 0;
    for (const Memory &memory : machine->memories)
      if (memory.kind == Memory::Kind::Cache)
        cacheBytes = memory.getUsableBytes();
    ConstantAnalysis constants(getOperation());
    getOperation().walk([&](FunctionOpInterface function) {
      markInputs(function, constants, cacheBytes);
    });
  }
};
} // namespace
