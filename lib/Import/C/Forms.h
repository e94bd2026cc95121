//===- Forms.h - Statements that one op can do ------------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_FORMS_H
#define MDHC_LIB_IMPORT_C_FORMS_H

#include "Box.h"
#include "Dependences.h"
#include "Updates.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mdhc::c {

/// All points of some statements. Its reads see memory as it was before any.
struct Form {
  /// An element that each point writes.
  struct Cell {
    const Expr *target, *value;
    /// Whether it moves along the combining dimension.
    bool isScanned = false;
    /// How many of its earlier values a point may read.
    unsigned history = 0;
  };
  /// The value of a cell, `age + 1` points ago.
  struct Recall {
    unsigned cell, age;
  };

  /// Those along which points are independent, or combine associatively.
  unsigned countParallelDims() const {
    return box.dims.size() - (update ? 0 : combining.count());
  }

  const Statement *statement;
  Box box;
  llvm::SmallVector<Cell, 1> cells;
  /// Among the box's dimensions.
  llvm::SmallBitVector combining;
  llvm::DenseMap<const Expr *, Recall> recalls{0};
  /// Without one, combining is a step.
  std::optional<Update> update;
  bool scatters = false;
};

/// `dependences` are all those among the members, in one iteration of the
/// sequential loops.
std::optional<Form> findForm(Nest &nest, llvm::ArrayRef<Member> members,
                             const Constraints &context,
                             llvm::ArrayRef<Dependence> dependences);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_FORMS_H
