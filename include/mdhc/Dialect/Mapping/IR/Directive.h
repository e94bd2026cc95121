//===- Directive.h - A mapping as plain data --------------------*- C++ -*-===//
//
// Analyses and searches work on these structs, in which dimensions and operands
// are numbers. The attributes of the dialect hold the same with names.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_DIALECT_MAPPING_IR_DIRECTIVE_H
#define MDHC_DIALECT_MAPPING_IR_DIRECTIVE_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Attributes.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <variant>
#include <vector>

namespace mdhc::mapping {

/// A size or a number of units that is written `?`, for the scheduler to fill.
constexpr int64_t kOpenSize = INT64_MIN;

struct Temporal {
  unsigned dim;
  int64_t size;
  bool unroll = false;
};

struct Spatial {
  llvm::SmallVector<unsigned, 4> dims;
  llvm::SmallVector<int64_t, 4> sizes;
};

struct Cluster {
  llvm::StringRef level;
  int64_t numUnits;
};

/// The merged dimension counts row-major, and takes the place of the first.
struct Merge {
  llvm::SmallVector<unsigned, 4> dims;
};

struct Stage {
  /// The `operand` that stands for the combiner's state.
  static constexpr int kAccumulator = -1;

  /// The position among the op's inputs.
  int operand;
  llvm::StringRef memory;
  /// The buffer's indices, in terms of positions within the tile; empty for
  /// the view's own order.
  llvm::SmallVector<mlir::AffineExpr, 4> layout;
  int64_t depth = 1;
};

struct Fuse {
  /// The position among the op's inputs, and then those of `finish`.
  unsigned operand;
  /// A plan in the producer's names.
  mlir::Attribute producerPlan;
};

struct Tensorize {
  llvm::StringRef instruction;
};

using Directive =
    std::variant<Temporal, Spatial, Cluster, Merge, Stage, Fuse, Tensorize>;

/// Outermost first. Its strings belong to the context or to the machine.
using Mapping = std::vector<Directive>;

bool hasOpenSizes(const Directive &directive);

} // namespace mdhc::mapping

#endif // MDHC_DIALECT_MAPPING_IR_DIRECTIVE_H
