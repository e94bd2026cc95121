//===- Flow.cpp - An operand's elements, step by step ---------------------===//

#include "Flow.h"

#include <numeric>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;

OperandFlow::OperandFlow(const Problem::Access &access, const LoopNest &nest)
    : rank(nest.extents.size()) {
  SmallVector<AffineExpr, 6> indices;
  BitSet used, repeated;
  for (AffineExpr index : access.indices) {
    BitSet dims = getUsedDims(indices.emplace_back(nest.applyMerges(index)));
    repeated = repeated | (used & dims);
    used = used | dims;
  }

  BitSet taken;
  for (AffineExpr index : indices) {
    BitSet dims = getUsedDims(index);
    Axis axis;
    if (index.getKind() == AffineExprKind::FloorDiv) {
      auto quotient = cast<AffineBinaryOpExpr>(index);
      axis.divisor = cast<AffineConstantExpr>(quotient.getRHS()).getValue();
      index = quotient.getLHS();
    }
    if (!(dims & repeated).empty() || (dims.size() < 2 && axis.divisor == 1))
      continue;
    auto factors = getLinearFactors(index, rank);
    if (!factors || dims.empty())
      continue;
    int64_t common = axis.divisor == 1 ? 0 : 1;
    for (unsigned dim : dims)
      common = std::gcd(common, (*factors)[dim]);
    for (unsigned dim : dims)
      axis.terms.push_back(
          {dim, (*factors)[dim] / std::max<int64_t>(common, 1)});
    llvm::sort(axis.terms, [](Axis::Term left, Axis::Term right) {
      return std::abs(left.factor) < std::abs(right.factor);
    });
    axes.push_back(std::move(axis));
    taken = taken | dims;
  }
  // In any other index, each point is taken to reach an element of its own.
  for (unsigned dim = 0; dim < rank; ++dim)
    if (!taken.contains(dim))
      axes.push_back({{{dim, used.contains(dim)}}});
}

static Overlapping measureShares(ArrayRef<Share> shares, Sharing sharing) {
  IndexSet now, before, fresh;
  for (const Share &share : shares) {
    now.append(share.now);
    before.append(share.before);
  }
  before = unite(std::move(before));
  Overlapping count;
  for (const Share &share : shares) {
    const IndexSet &atHand = sharing.isPassedOn ? before : share.before;
    if (sharing.isOnce) {
      fresh.append(subtract(share.now, atHand));
      continue;
    }
    count.all += countIndices(share.now);
    count.kept += countCommon(share.now, atHand);
  }
  if (!sharing.isOnce)
    return count;
  count.all = countIndices(unite(std::move(now)));
  count.kept = count.all - countIndices(unite(std::move(fresh)));
  return count;
}

static Overlapping measureShare(const Share &share) {
  return {static_cast<double>(countIndices(share.now)),
          static_cast<double>(countCommon(share.now, share.before))};
}

static void divide(IndexSet &set, int64_t divisor) {
  for (IndexRun &run : set)
    run = {llvm::divideFloorSigned(run.begin, divisor),
           llvm::divideFloorSigned(run.end - 1, divisor) + 1};
  set = unite(std::move(set));
}

Overlapping OperandFlow::measure(const Axis &axis,
                                 ArrayRef<const StepClass *> classes,
                                 Sharing sharing) {
  const Axis::Term &first = axis.terms.front();
  const StepClass &leading = *classes[first.dim];
  if (axis.terms.size() == 1 && axis.divisor == 1 &&
      leading.shares.size() == 1 && leading.scale == 1) {
    const Share &only = leading.shares.front();
    if (first.factor != 0)
      return measureShare(only);
    return {only.now.empty() ? 0. : 1.,
            only.now.empty() || only.before.empty() ? 0. : 1.};
  }

  SmallVector<Share, 1> shares = {{{{0, 1}}, {{0, 1}}}};
  double scale = 1;
  for (auto [dim, factor] : axis.terms) {
    SmallVector<Share, 1> sums;
    for (const Share &left : shares)
      for (const Share &right : classes[dim]->shares)
        sums.push_back({addMultiples(left.now, factor, right.now),
                        addMultiples(left.before, factor, right.before)});
    shares = std::move(sums);
    scale *= factor == 0 ? 1 : classes[dim]->scale;
  }
  if (axis.divisor != 1) {
    for (Share &share : shares) {
      divide(share.now, axis.divisor);
      divide(share.before, axis.divisor);
    }
  }
  Overlapping count = shares.size() == 1 ? measureShare(shares.front())
                                         : measureShares(shares, sharing);
  return {count.all * scale, count.kept * scale};
}

Overlapping OperandFlow::measure(ArrayRef<const StepClass *> classes,
                                 Sharing sharing) const {
  Overlapping product{1, 1};
  for (const Axis &axis : axes) {
    Overlapping count = measure(axis, classes, sharing);
    product = {product.all * count.all, product.kept * count.kept};
  }
  return product;
}

Overlapping OperandFlow::sum(Steps &steps, const Roles &roles, Sharing sharing,
                             int advancing) const {
  SmallVector<const StepClass *, 12> classes(rank);
  Overlapping product{1, 1};
  for (const Axis &axis : axes) {
    Overlapping total;
    auto visit = [&](auto &self, ArrayRef<Axis::Term> terms,
                     double count) -> void {
      if (terms.empty()) {
        Overlapping each = measure(axis, classes, sharing);
        total = {total.all + count * each.all, total.kept + count * each.kept};
        return;
      }
      unsigned dim = terms.front().dim;
      for (const StepClass &own : steps.classify(dim, roles, advancing)) {
        classes[dim] = &own;
        self(self, terms.drop_front(), count * own.count);
      }
    };
    visit(visit, axis.terms, 1);
    product = {product.all * total.all, product.kept * total.kept};
  }
  return product;
}

Overlapping OperandFlow::sum(Steps &steps, const Roles &roles,
                             Sharing sharing) const {
  Overlapping total = sum(steps, roles, sharing, Steps::kFirstStep);
  for (unsigned loop : roles.steps) {
    Overlapping part = sum(steps, roles, sharing, loop);
    total = {total.all + part.all, total.kept + part.kept};
  }
  return total;
}
