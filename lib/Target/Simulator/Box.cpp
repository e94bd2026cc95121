//===- Box.cpp - Addresses over the points of a box -----------------------===//

#include "Box.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mdhc;

static int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> point,
                        ArrayRef<int64_t> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t left = evaluate(binary.getLHS(), point, symbols);
  int64_t right = evaluate(binary.getRHS(), point, symbols);
  if (expr.getKind() == AffineExprKind::Add)
    return static_cast<uint64_t>(left) + right;
  if (expr.getKind() == AffineExprKind::Mul)
    return static_cast<uint64_t>(left) * right;
  if (right <= 0)
    return 0;
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(left, right);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(left, right)
             : llvm::divideCeilSigned(left, right);
}

/// Whether `expr` is a sum of terms that each use at most one dimension.
static bool isSeparable(AffineExpr expr, unsigned rank) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return isSeparable(binary.getLHS(), rank) &&
           isSeparable(binary.getRHS(), rank);
  if (expr.getKind() == AffineExprKind::Mul &&
      binary.getRHS().isSymbolicOrConstant())
    return isSeparable(binary.getLHS(), rank);
  unsigned numUsed = 0;
  for (unsigned dim = 0; dim < rank; ++dim)
    numUsed += expr.isFunctionOfDim(dim);
  return numUsed <= 1;
}

std::vector<int64_t> simulator::tabulate(AffineExpr expr,
                                         ArrayRef<int64_t> sizes,
                                         ArrayRef<int64_t> symbols) {
  SmallVector<int64_t> point(sizes.size());
  std::vector<int64_t> values(llvm::product_of(sizes));
  if (values.empty() || !isSeparable(expr, sizes.size())) {
    for (int64_t &value : values) {
      value = evaluate(expr, point, symbols);
      for (size_t dim = sizes.size(); dim-- > 0; point[dim] = 0)
        if (++point[dim] < sizes[dim])
          break;
    }
    return values;
  }

  // Each step along a dimension repeats what is known of those after it.
  values[0] = evaluate(expr, point, symbols);
  size_t numKnown = 1;
  for (size_t dim = sizes.size(); dim-- > 0; numKnown *= sizes[dim]) {
    for (point[dim] = 1; point[dim] < sizes[dim]; ++point[dim]) {
      uint64_t shift =
          static_cast<uint64_t>(evaluate(expr, point, symbols)) - values[0];
      for (size_t index = 0; index < numKnown; ++index)
        values[point[dim] * numKnown + index] = values[index] + shift;
    }
    point[dim] = 0;
  }
  return values;
}

SmallVector<int64_t> simulator::getStrides(ArrayRef<int64_t> sizes) {
  SmallVector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0; stride *= sizes[dim])
    strides[dim] = sizes[dim] > 1 ? stride : 0;
  return strides;
}
