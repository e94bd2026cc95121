//===- Values.h - Expressions as scalar ops ---------------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_VALUES_H
#define MDHC_LIB_IMPORT_C_VALUES_H

#include "Nest.h"
#include "mlir/IR/Builders.h"

namespace mdhc::c {

struct ValueBuilder {
  mlir::Value build(const Expr *expr);
  /// As an `index`.
  mlir::Value buildIndex(const Expr *expr);

  mlir::OpBuilder &builder;
  /// The current value of each variable.
  const llvm::DenseMap<const Variable *, mlir::Value> &memory;
  std::function<mlir::Value(mlir::AffineExpr, mlir::Location)> buildAffine;
  /// Inside an op, this starts with the affine reads of arrays.
  llvm::DenseMap<const Expr *, mlir::Value> known{0};
  bool isInOp = true;

private:
  mlir::Value buildRead(const Expr *read);
  mlir::Value buildCast(const Expr *cast);
  mlir::Value buildSelect(const Expr *select);
  mlir::Value buildOperation(const Expr *expr);
};

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_VALUES_H
