//===- Dependences.h - Points that must keep their order --------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_DEPENDENCES_H
#define MDHC_LIB_IMPORT_C_DEPENDENCES_H

#include "Nest.h"

namespace mdhc::c {

/// Two accesses of one element, at least one of which writes it.
struct Dependence {
  enum Kind : uint8_t { Flow, Output, Anti };
  Kind kind;
  const Statement *source, *sink;
  const Expr *earlier, *later;
  /// The outermost loop whose iterations differ, if any do.
  const Loop *carrier;
  /// The sink's dimensions start at `kMaxLoopDepth`.
  Constraints points;
  /// Whether both are parts of updates that may happen in either order.
  bool commutes;

  /// How far the sink's dimension is beyond the source's.
  mlir::AffineExpr getDistance(unsigned sourceDim, unsigned sinkDim) const;
  bool allows(mlir::AffineExpr nonNegative) const;
  /// Such as "'a[i - 1]' reads what 'a[i]' wrote".
  std::string describe() const;
};

/// All that exist, exactly; an index that depends on data may be anything.
std::vector<Dependence> findDependences(Nest &nest);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_DEPENDENCES_H
