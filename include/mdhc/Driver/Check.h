//===- Check.h - Comparing results with the reference -----------*- C++ -*-===//

#ifndef MDHC_DRIVER_CHECK_H
#define MDHC_DRIVER_CHECK_H

#include "mdhc/Driver/Array.h"
#include "mdhc/Driver/Compiler.h"
#include "mdhc/Import/C.h"

namespace mdhc {

/// Runs `module` on the reference target, which rewrites it, and compares what
/// that gives with `results`. Says on `os` how closely they agree, or reports
/// an error. Where the reference would be slow, it computes a sample.
llvm::LogicalResult checkAgainstReference(mlir::ModuleOp module,
                                          const CompileOptions &options,
                                          llvm::ArrayRef<Array> inputs,
                                          llvm::ArrayRef<Array> results,
                                          llvm::raw_ostream &os);

/// The same with the C function that `module` was raised from, built by Clang.
llvm::LogicalResult checkAgainstOriginal(mlir::ModuleOp module,
                                         const c::Origin &origin,
                                         llvm::ArrayRef<Array> inputs,
                                         llvm::ArrayRef<Array> results,
                                         llvm::raw_ostream &os);

/// Some elements of the reference's results, few enough to compare many times.
struct SpotCheck {
  struct Spot {
    int64_t result, position;
    /// The one that the result's type has.
    double real;
    int64_t integer;
    /// The median magnitude of the result.
    double typical;
  };

  /// Runs `module` on the reference target, which rewrites it.
  static llvm::FailureOr<SpotCheck> prepare(mlir::ModuleOp module,
                                            llvm::ArrayRef<Array> inputs,
                                            llvm::ArrayRef<Shape> resultShapes);
  llvm::Error verify(llvm::ArrayRef<Array> results) const;

  std::vector<Spot> spots;
  double tolerance = 0;
};

} // namespace mdhc

#endif // MDHC_DRIVER_CHECK_H
