//===- Box.h - The index space of an op -------------------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_BOX_H
#define MDHC_LIB_IMPORT_C_BOX_H

#include "Nest.h"

namespace mdhc::c {

/// A statement within sequential loops, whose counters are the symbols.
struct Member {
  const Statement *statement;
  /// For each of those loops, the statement's dimension that it counts.
  llvm::SmallVector<unsigned, 2> fixed;

  bool isFixed(unsigned dim) const { return llvm::is_contained(fixed, dim); }
  /// With symbols for the fixed dimensions.
  Constraints getDomain() const;
};

/// A box from zero around the points of a statement.
struct Box {
  enum Fit : uint8_t {
    /// Extents and origins are constant.
    Fixed,
    /// They follow the sequential loops.
    Moving,
    /// An origin may also follow outer dimensions, as in a band or a tile.
    Skewed,
  };
  struct Dim {
    /// Of its loop.
    unsigned depth;
    /// The extent is the least of `largest` and these.
    llvm::SmallVector<mlir::AffineExpr, 2> limits;
    int64_t largest;
  };

  /// `context` is what is known of the symbols.
  Box(const Member &member, const Constraints &context, Fit fit);

  mlir::AffineExpr translate(mlir::AffineExpr ofLoops) const {
    return simplify(ofLoops.replaceDims(point));
  }
  /// Those that are not constant are dynamic.
  llvm::SmallVector<int64_t> getExtents() const;
  bool staysInside(mlir::AffineExpr index, int64_t extent) const;

  /// A loop with one point has none.
  llvm::SmallVector<Dim, 4> dims;
  /// Each loop's dimension, in those of the box.
  llvm::SmallVector<mlir::AffineExpr> point;
  /// For which symbols the op runs, and which points of the box then count.
  Constraints guard, where;
  /// What holds throughout the box.
  Constraints known;
};

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_BOX_H
