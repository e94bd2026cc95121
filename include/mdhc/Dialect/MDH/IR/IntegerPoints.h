//===- IntegerPoints.h - Questions about the points of a set ----*- C++ -*-===//

#ifndef MDHC_DIALECT_MDH_IR_INTEGERPOINTS_H
#define MDHC_DIALECT_MDH_IR_INTEGERPOINTS_H

#include "mdhc/Dialect/MDH/IR/IndexMaps.h"
#include "mdhc/Dialect/MDH/IR/IndexSyntax.h"

namespace mdhc::mdh {

/// All must hold. They may use any dimensions and symbols.
using Constraints = llvm::SmallVector<Constraint, 0>;

/// Whether no integers satisfy them. Exact for quasi-affine constraints, and
/// false for others.
bool isEmpty(llvm::ArrayRef<Constraint> set);
/// Whether `claim` holds at every point of the set.
bool implies(llvm::ArrayRef<Constraint> set, Constraint claim);

/// Bounds on `expr`, if the set has points and bounds it. They may be loose.
std::optional<IndexRange> findRange(llvm::ArrayRef<Constraint> set,
                                    mlir::AffineExpr expr);

/// Linear constraints that hold wherever the set's do, but have no dimension
/// other than `kept`, if that.
Constraints project(llvm::ArrayRef<Constraint> set,
                    std::optional<unsigned> kept);

} // namespace mdhc::mdh

#endif // MDHC_DIALECT_MDH_IR_INTEGERPOINTS_H
