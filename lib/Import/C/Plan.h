//===- Plan.h - The order of ops and sequential loops -----------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_PLAN_H
#define MDHC_LIB_IMPORT_C_PLAN_H

#include "Forms.h"

namespace mdhc::c {

/// An op, or else a sequential loop, whose counter is the next symbol.
struct Step {
  std::optional<Form> form;
  const Loop *loop = nullptr;
  /// The counter goes from the greatest of these to the least of those.
  llvm::SmallVector<mlir::AffineExpr, 2> firsts, lasts;
  std::vector<Step> body;
};

/// Rewrites the nest, and orders its statements so that every dependence holds.
/// Fails if its deepest loops would all stay sequential, and warns of others
/// that do.
llvm::FailureOr<std::vector<Step>> plan(Nest &nest);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_PLAN_H
