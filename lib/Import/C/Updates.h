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

/// Where `value` differs from `target`, or null for anywhere, and what it is
/// there. An index that depends on data need not be valid elsewhere.
std::pair<const Expr *, const Expr *> splitCondition(Nest &nest, const Expr *target,
                                                     const Expr *value);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_UPDATES_H
