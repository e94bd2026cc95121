//===- Tasks.h - The ops of a program that can be tuned ---------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_TUNE_TASKS_H
#define MDHC_LIB_DRIVER_TUNE_TASKS_H

#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Search/Tuner.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mdhc {

/// Ops that are alike, and so are tuned as one.
struct TuningTask {
  /// The position of the first among the program's ops.
  size_t index;
  /// As getOpKey gives it.
  std::string key;
  llvm::SmallVector<mdh::HomOp, 1> ops;
  /// The predicted seconds of all their runs.
  double cost = 0;
  TuningResult result;
  /// Empty unless the op could not be tuned.
  std::string error;
  /// The database's file, if the result went there.
  std::string storedIn;
};

/// Takes a function whose ops have mappings. Without `mayGuess`, a run-time
/// extent without a hint is an error.
llvm::FailureOr<std::vector<TuningTask>>
collectTasks(mlir::func::FuncOp function, const Machine &machine,
             bool mayGuess);

/// Such as "model.mlir:12:8"; empty if it is not known.
std::string getPlace(const TuningTask &task);

double predictSeconds(const Problem &problem, const mapping::Mapping &mapping,
                      const Machine &machine);

/// Reads a file of whole, legal mappings for `op` alone.
llvm::FailureOr<std::vector<mapping::Mapping>>
readCandidates(llvm::StringRef path, mdh::HomOp op, const Machine &machine);

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_TUNE_TASKS_H
