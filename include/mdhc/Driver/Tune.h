//===- Tune.h - The command mdhc tune ---------------------------*- C++ -*-===//

#ifndef MDHC_DRIVER_TUNE_H
#define MDHC_DRIVER_TUNE_H

#include "mdhc/Driver/Commands.h"
#include "mdhc/Search/TuningOptions.h"

namespace mdhc {

struct TuneCommandOptions {
  /// `seconds` bounds the whole command; the other limits are for each op.
  TuningOptions tuning;
  /// Paths, or empty: for the program with its mappings, and for the trials.
  std::string output, log;
  bool asJSON = false;
  /// The only op to tune, from 1; 0 for all.
  size_t op = 0;
  /// The path of the only mappings to try, or empty.
  std::string candidates;
};

/// docs/tuning.md describes it. It forks, and handles SIGINT and SIGTERM, so it
/// is for a process that does nothing else.
llvm::LogicalResult tuneCommand(const CommandOptions &options,
                                const TuneCommandOptions &tune);

} // namespace mdhc

#endif // MDHC_DRIVER_TUNE_H
