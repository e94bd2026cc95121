//===- Sharding.h - A function as parts that share no memory ----*- C++ -*-===//

#ifndef MDHC_TRANSFORMS_SHARDING_SHARDING_H
#define MDHC_TRANSFORMS_SHARDING_SHARDING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace mdhc::sharding {

/// The end is excluded.
struct Range {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const Range &) const = default;
};

/// A range for each axis or dimension. Empty for a value that is only ever
/// taken whole: a scalar, or a tensor with a run-time extent or no elements.
using Box = llvm::SmallVector<Range, 4>;

/// Where to cut: an op, by its position among those that stand directly in the
/// function, and one of its dimensions.
struct Split {
  unsigned op, dim;
};

/// A function that runs on one worker.
struct Part {
  struct Slice {
    unsigned argument;
    Box box;
  };

  mlir::OwningOpRef<mlir::func::FuncOp> function;
  /// Its last arguments, as slices of the original function's.
  llvm::SmallVector<Slice> slices;
  /// The points of its ops, and the bytes of its slices and of its results.
  double points = 0, inputBytes = 0, resultBytes = 0;
};

struct Sharded {
  /// Whether the parts' results are combined, and not only put side by side.
  bool combines;
  std::vector<Part> parts;
  /// Takes the results of all parts first, and gives the original results.
  Part rest;
};

/// The splits into `numParts` that are worth a look: of the last ops, which
/// leave least to the rest, and of the largest.
llvm::SmallVector<Split> findSplits(mlir::func::FuncOp function,
                                    int64_t numParts);

/// Gives each part a range in proportion to its share. `function` is left as it
/// is. On failure, says why the op cannot be cut so.
llvm::Expected<Sharded> shard(mlir::func::FuncOp function, Split split,
                              llvm::ArrayRef<double> shares);

} // namespace mdhc::sharding

#endif // MDHC_TRANSFORMS_SHARDING_SHARDING_H
