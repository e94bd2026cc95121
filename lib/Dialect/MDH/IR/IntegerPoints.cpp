//===- IntegerPoints.cpp - Questions about the points of a set ------------===//

#include "mdhc/Dialect/MDH/IR/IntegerPoints.h"

#include "mlir/Analysis/FlatLinearValueConstraints.h"
#include "mlir/Analysis/Presburger/Simplex.h"
#include "mlir/IR/IntegerSet.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mdh;

/// The numbers of dimensions and of symbols.
static std::pair<unsigned, unsigned> countVariables(ArrayRef<Constraint> set) {
  unsigned numDims = 0, numSymbols = 0;
  for (const Constraint &constraint : set)
    constraint.expr.walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineDimExpr>(part))
        numDims = std::max(numDims, dim.getPosition() + 1);
      else if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
        numSymbols = std::max(numSymbols, symbol.getPosition() + 1);
    });
  return {numDims, numSymbols};
}

static FlatLinearValueConstraints flatten(ArrayRef<Constraint> set) {
  auto [numDims, numSymbols] = countVariables(set);
  SmallVector<AffineExpr> exprs;
  SmallVector<bool> areEqualities;
  for (auto [expr, isEquality] : set) {
    exprs.push_back(expr);
    areEqualities.push_back(isEquality);
  }
  return FlatLinearValueConstraints(
      IntegerSet::get(numDims, numSymbols, exprs, areEqualities));
}

bool mdh::isEmpty(ArrayRef<Constraint> set) {
  return !set.empty() && llvm::all_of(set, [](Constraint c) {
    return c.expr.isPureAffine();
  }) && flatten(set).isIntegerEmpty();
}

bool mdh::implies(ArrayRef<Constraint> set, Constraint claim) {
  Constraints against(set);
  against.push_back({-claim.expr - 1});
  if (!isEmpty(against))
    return false;
  against.back() = {claim.expr - 1};
  return !claim.isEquality || isEmpty(against);
}

std::optional<IndexRange> mdh::findRange(ArrayRef<Constraint> set,
                                         AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return IndexRange{constant.getValue(), constant.getValue()};
  Constraints extended(set);
  extended.push_back({expr});
  unsigned value = countVariables(extended).first;
  extended.back() = {getAffineDimExpr(value, expr.getContext()) - expr, true};
  FlatLinearValueConstraints flat = flatten(extended);
  presburger::Simplex simplex(flat);
  if (simplex.isEmpty())
    return std::nullopt;
  SmallVector<llvm::DynamicAPInt> objective(flat.getNumCols(),
                                            llvm::DynamicAPInt(0));
  objective[value] = 1;
  auto [least, most] = simplex.computeIntegerBounds(objective);
  constexpr int64_t kLimit = int64_t{1} << 62;
  if (!least.isBounded() || !most.isBounded() || *least < -kLimit ||
      *most > kLimit)
    return std::nullopt;
  return IndexRange{int64_t(*least), int64_t(*most)};
}

Constraints mdh::project(ArrayRef<Constraint> set,
                         std::optional<unsigned> kept) {
  if (set.empty())
    return {};
  MLIRContext *context = set.front().expr.getContext();
  FlatLinearValueConstraints flat = flatten(set);
  flat.projectOut(flat.getNumDimAndSymbolVars(), flat.getNumLocalVars());
  SmallVector<AffineExpr> variables;
  for (unsigned dim = flat.getNumDimVars(); dim-- > 0;) {
    if (dim == kept)
      variables.push_back(getAffineDimExpr(dim, context));
    else
      flat.projectOut(dim, 1);
  }
  for (unsigned symbol : llvm::seq(flat.getNumSymbolVars()))
    variables.push_back(getAffineSymbolExpr(symbol, context));
  flat.removeRedundantConstraints();

  Constraints projected;
  auto add = [&](ArrayRef<int64_t> row, int64_t sign) {
    AffineExpr sum = getAffineConstantExpr(sign * row.back(), context);
    for (auto [variable, factor] : llvm::zip(variables, row))
      sum = variable * (sign * factor) + sum;
    projected.push_back({sum});
  };
  for (unsigned row : llvm::seq(flat.getNumInequalities()))
    add(flat.getInequality64(row), 1);
  for (unsigned row : llvm::seq(flat.getNumEqualities()))
    for (int64_t sign : {1, -1})
      add(flat.getEquality64(row), sign);
  return projected;
}
