//===- InPlace.cpp - Reading the array that an op writes ------------------===//

#include "InPlace.h"

#include "mdhc/Dialect/MDH/IR/IntegerPoints.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mdhc::mdh;

namespace {
/// Writes `index` values as sums of those that are not sums themselves.
struct Terms {
  AffineExpr express(Value value, unsigned depth = 0);
  /// Says that `index` is below `extent`.
  void addLimits(AffineExpr index, Value extent, Constraints &set);

  llvm::SetVector<Value> unknowns;
};
} // namespace

AffineExpr Terms::express(Value value, unsigned depth) {
  constexpr unsigned kMaxDepth = 5;
  constexpr int64_t kMaxFactor = 1 << 6, kMaxConstant = int64_t{1} << 30;
  MLIRContext *context = value.getContext();
  if (std::optional<int64_t> constant = getConstantIntValue(value);
      constant && *constant > -kMaxConstant && *constant < kMaxConstant)
    return getAffineConstantExpr(*constant, context);
  Operation *op = value.getDefiningOp();
  if (depth < kMaxDepth &&
      isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op)) {
    AffineExpr left = express(op->getOperand(0), depth + 1);
    if (!isa<arith::MulIOp>(op))
      return left + express(op->getOperand(1), depth + 1) *
                        (isa<arith::AddIOp>(op) ? 1 : -1);
    if (std::optional<int64_t> factor = getConstantIntValue(op->getOperand(1));
        factor && *factor > -kMaxFactor && *factor < kMaxFactor)
      return left * *factor;
  }
  unknowns.insert(value);
  return getAffineSymbolExpr(llvm::find(unknowns, value) - unknowns.begin(),
                             context);
}

void Terms::addLimits(AffineExpr index, Value extent, Constraints &set) {
  auto least = extent.getDefiningOp<arith::MinSIOp>();
  if (!least)
    return set.push_back({express(extent) - 1 - index});
  addLimits(index, least.getLhs(), set);
  addLimits(index, least.getRhs(), set);
}

static bool areDisjoint(HomOp op, AffineMap read, AffineMap written) {
  unsigned rank = op.getRank();
  Terms terms;
  auto symbols = llvm::map_to_vector(
      op.getSymbols(), [&](Value symbol) { return terms.express(symbol); });
  Constraints meeting;
  for (auto [dim, extent] : llvm::enumerate(op.getMixedExtents())) {
    for (size_t side : {dim, dim + rank}) {
      AffineExpr index = getAffineDimExpr(side, op.getContext());
      meeting.push_back({index});
      if (std::optional<int64_t> constant = getConstantIntValue(extent))
        meeting.push_back({*constant - 1 - index});
      else
        terms.addLimits(index, cast<Value>(extent), meeting);
    }
  }
  for (auto [from, to] :
       llvm::zip_equal(read.getResults(), written.getResults()))
    meeting.push_back(
        {(from - to.shiftDims(rank, rank)).replaceSymbols(symbols), true});
  return isEmpty(meeting);
}

bool mdhc::mdh::mayShareBuffer(HomOp op, OpOperand &read, OpOperand &dest) {
  // Past this, the solver could take long.
  constexpr unsigned kMaxDims = 6;
  auto find = [](OpOperand &operand,
                 MutableOperandRange range) -> std::optional<size_t> {
    for (auto [index, each] : llvm::enumerate(range))
      if (&each == &operand)
        return index;
    return std::nullopt;
  };
  std::optional<size_t> output = find(dest, op.getDestsMutable());
  std::optional<size_t> input = find(read, op.getInputsMutable());
  std::optional<size_t> init = find(read, op.getInitsMutable());
  std::optional<size_t> late = find(read, op.getFinishInputsMutable());
  if (!output || read.get() != dest.get() || op.getScatter() ||
      op.getRank() > kMaxDims)
    return false;
  HomSpec spec = op.getSpec();
  const View *view = input  ? &spec.inputs[*input]
                     : init ? &spec.inits[*init]
                     : late ? &spec.finishInputs[*late]
                            : nullptr;
  if (!view)
    return false;
  auto has = [&](DimKind kind) {
    return llvm::any_of(spec.dims,
                        [&](DimAttr dim) { return dim.getKind() == kind; });
  };
  AffineMap written = spec.outputMaps[*output];
  // Partial results may lie in the destination, once `init` has been read.
  if (view->attr.getMap() == written && !has(DimKind::Scan) &&
      (init || !has(DimKind::Reduce)))
    return true;
  return areDisjoint(op, view->attr.getMap(), written);
}
