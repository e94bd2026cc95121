//===- Emit.h - From a plan to mdh ------------------------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_EMIT_H
#define MDHC_LIB_IMPORT_C_EMIT_H

#include "Plan.h"
#include "mlir/IR/Builders.h"

namespace mdhc::c {

struct Emitter {
  /// A tensor's, or a number's for a variable without axes.
  mlir::Type getType(const Variable &variable) const;
  /// Gives a value to each variable that has none yet.
  void declareLocals();
  void emit(llvm::ArrayRef<Step> steps);
  mlir::Value buildAffine(mlir::AffineExpr expr, mlir::ValueRange dims,
                          mlir::Location loc);

  Nest &nest;
  mlir::OpBuilder &builder;
  /// The current value of each variable.
  llvm::DenseMap<const Variable *, mlir::Value> memory{0};
  /// Of the sequential loops.
  llvm::SmallVector<mlir::Value> counters;

private:
  void emitLoop(const Step &step);
  void emitGuarded(const Form &form);
  void emitPoint(const Form &form);
};

/// Builds the op of a form that has dimensions, and updates the memory.
void emitOps(Emitter &emitter, const Form &form);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_EMIT_H
