//===- Box.cpp - The index space of an op ---------------------------------===//

#include "Box.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

Constraints Member::getDomain() const {
  MLIRContext *context = statement->loc.getContext();
  Constraints domain = statement->domain;
  for (mdh::Constraint &constraint : domain)
    for (auto [symbol, dim] : llvm::enumerate(fixed))
      constraint.expr = constraint.expr.replace(
          getAffineDimExpr(dim, context), getAffineSymbolExpr(symbol, context));
  return domain;
}

/// A first value of the dimension, in outer ones, that at least halves its
/// extent.
static AffineExpr findSkew(const Constraints &domain, unsigned depth,
                           int64_t &extent) {
  AffineExpr best;
  for (auto [expr, isEquality] : domain) {
    AffineExpr above =
        isEquality && findSlope(expr, depth) == -1 ? -expr : expr;
    AffineExpr first =
        simplify(getAffineDimExpr(depth, expr.getContext()) - above);
    if (first.isSymbolicOrConstant() ||
        llvm::any_of(llvm::seq(depth, kMaxLoopDepth),
                     [&](unsigned dim) { return first.isFunctionOfDim(dim); }))
      continue;
    if (int64_t span = findExactRange(domain, above).max + 1;
        2 * span <= extent) {
      extent = span;
      best = first;
    }
  }
  return best;
}

/// Narrows the dimension to the bounds that the symbols put on it.
static void followSymbols(const Constraints &domain, const Constraints &context,
                          AffineExpr &origin, Box::Dim &dim) {
  AffineExpr here = getAffineDimExpr(dim.depth, origin.getContext());
  SmallVector<AffineExpr> ends = {origin + dim.largest};
  Constraints bounds = mdh::project(domain, dim.depth);
  Constraints reached = mdh::project(domain, std::nullopt);
  llvm::append_range(reached, context);
  for (mdh::Constraint bound : bounds) {
    std::optional<int64_t> slope = findSlope(bound.expr, dim.depth);
    if (slope == 1 && mdh::implies(reached, {here - bound.expr - origin}))
      origin = simplify(here - bound.expr);
    else if (slope == -1)
      ends.push_back(simplify(here + bound.expr + 1));
  }
  dim.largest = findExactRange(domain, here - origin).max + 1;
  for (AffineExpr end : ends) {
    AffineExpr limit = simplify(end - origin);
    auto isNoMore = [&](AffineExpr other) {
      return mdh::implies(reached, {limit - other});
    };
    if (!mdh::implies(reached, {limit - dim.largest}) &&
        llvm::none_of(dim.limits, isNoMore))
      dim.limits.push_back(limit);
  }
}

Box::Box(const Member &member, const Constraints &context, Fit fit)
    : known(context) {
  MLIRContext *mlirContext = member.statement->loc.getContext();
  Constraints domain = member.getDomain();
  llvm::append_range(domain, context);
  auto require = [&](Constraints &list, mdh::Constraint constraint) {
    if (mdh::implies(known, constraint))
      return;
    list.push_back(constraint);
    if (&list == &guard)
      known.push_back(constraint);
  };
  if (!context.empty())
    for (mdh::Constraint constraint : mdh::project(domain, std::nullopt))
      require(guard, constraint);

  for (unsigned depth : llvm::seq<unsigned>(member.statement->loops.size())) {
    if (member.isFixed(depth)) {
      point.push_back(getAffineSymbolExpr(
          llvm::find(member.fixed, depth) - member.fixed.begin(), mlirContext));
      continue;
    }
    mdh::IndexRange range =
        findExactRange(domain, getAffineDimExpr(depth, mlirContext));
    Dim dim{depth, {}, range.max - range.min + 1};
    AffineExpr origin = getAffineConstantExpr(range.min, mlirContext);
    if (fit >= Moving && !context.empty())
      followSymbols(domain, context, origin, dim);
    if (AffineExpr first =
            fit == Skewed ? findSkew(domain, depth, dim.largest) : nullptr) {
      origin = translate(first);
      dim.limits.clear();
    }
    point.push_back(origin);
    if (dim.largest == 1)
      continue;
    AffineExpr here = getAffineDimExpr(dims.size(), mlirContext);
    point.back() = origin + here;
    for (AffineExpr limit : dim.limits) {
      require(guard, {limit - 1});
      known.push_back({limit - 1 - here});
    }
    known.append({{here}, {dim.largest - 1 - here}});
    dims.push_back(dim);
  }
  for (auto [expr, isEquality] : member.statement->domain) {
    AffineExpr translated = translate(expr);
    require(translated.isSymbolicOrConstant() ? guard : where,
            {translated, isEquality});
  }
}

SmallVector<int64_t> Box::getExtents() const {
  return llvm::map_to_vector(dims, [](const Dim &dim) {
    return dim.limits.empty() ? dim.largest : ShapedType::kDynamic;
  });
}

bool Box::staysInside(AffineExpr index, int64_t extent) const {
  bool isLinear =
      llvm::all_of(llvm::seq<unsigned>(dims.size()), [&](unsigned dim) {
        return findSlope(index, dim).has_value();
      });
  // An op's check at run time is exact only for a linear index.
  if (!isLinear) {
    auto range = mdh::boundOverBox(
        index, llvm::map_to_vector(dims, std::mem_fn(&Dim::largest)));
    bool isStatic = llvm::none_of(getExtents(), ShapedType::isDynamic) && range;
    if (!isStatic)
      return range && range->min >= 0 && range->max < extent;
  }
  return impliesAll(known, {{index}, {extent - 1 - index}});
}
