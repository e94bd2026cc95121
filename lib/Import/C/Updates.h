//===- Updates.h - Assignments that are associative -------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_UPDATES_H
#define MDHC_LIB_IMPORT_C_UPDATES_H

#include "Nest.h"
#include "mdhc/Dialect/MDH/IR/Combiner.h"

namespace mdhc::c {

/// Says that the new value is `restarts ? value : combiner(old, value)`.
struct Update {
  mdh::BuiltinCombiner combiner;
  const Expr *value;
  /// Without it, updates commute.
  const Expr *restarts = nullptr;
};

std::optional<Update> matchUpdate(Nest &nest, const Expr *value,
                                  llvm::function_ref<bool(const Expr *)> isOld);
/// Of the element that the statement writes.
std::optional<Update> matchUpdate(Nest &nest, const Statement &statement);

/// A condition without which `value` is just `target`, if the index depends on
/// data. That index need not be valid where it fails.
const Expr *findGuard(Nest &nest, const Expr *target, const Expr *value);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_UPDATES_H
