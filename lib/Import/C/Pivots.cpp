//===- Pivots.cpp - Splitting a statement around a pivot ------------------===//

#include "Rewrites.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

/// The distances from the written element to the row or column that is read, if
/// a loop that the target does not name chooses that.
static SmallVector<AffineExpr> findPivots(const Statement &statement) {
  const Expr *target = statement.target;
  llvm::SmallSetVector<AffineExpr, 2> distances;
  for (const Expr *read : statement.getReads()) {
    if (read->variable != target->variable || !read->isAffineRead() ||
        !target->isAffineRead())
      continue;
    for (auto [written, used] : llvm::zip(target->operands, read->operands)) {
      auto pivot = dyn_cast<AffineDimExpr>(used->index);
      if (pivot && llvm::none_of(target->operands, [&](const Expr *index) {
            return index->index.isFunctionOfDim(pivot.getPosition());
          }))
        distances.insert(written->index - pivot);
    }
  }
  return SmallVector<AffineExpr>(distances.getArrayRef());
}

bool c::splitAtPivots(Nest &nest) {
  constexpr size_t kMaxPivots = 2;
  std::vector<Statement> all;
  for (const Statement &statement : nest.statements) {
    std::vector<Statement> pieces = {statement};
    SmallVector<AffineExpr> distances = findPivots(statement);
    for (AffineExpr distance : ArrayRef(distances).take_front(kMaxPivots)) {
      for (const Statement &whole : std::exchange(pieces, {})) {
        for (mdh::Constraint side : {mdh::Constraint{-distance - 1},
                                     {distance, true},
                                     {distance - 1}}) {
          pieces.push_back(whole);
          pieces.back().domain.push_back(side);
          if (mdh::isEmpty(pieces.back().domain))
            pieces.pop_back();
        }
      }
    }
    llvm::append_range(all, pieces);
  }
  return std::exchange(nest.statements, all).size() < all.size();
}
