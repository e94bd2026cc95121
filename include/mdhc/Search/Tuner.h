//===- Tuner.h - Choosing a mapping by measuring ----------------*- C++ -*-===//
//
// docs/tuning.md describes the method.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_SEARCH_TUNER_H
#define MDHC_SEARCH_TUNER_H

#include "mdhc/Analysis/LoopNest.h"
#include "mdhc/Search/Testbed.h"
#include "mdhc/Search/TuningOptions.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mdhc {

struct Trial {
  llvm::StringRef technique;
  const mapping::Mapping &mapping;
  /// With the median of all its timings.
  Outcome outcome;
  /// Whether it has taken the lead.
  bool isBest;
  /// Its time over the first incumbent's, without the drift.
  std::optional<double> relativeTime;
};

enum class StopReason : uint8_t {
  Time,
  Trials,
  Patience,
  /// No technique finds a mapping that has not been tried.
  Exhausted,
  Interrupted,
};

/// In lower case.
llvm::StringRef getName(StopReason reason);

struct TuningResult {
  /// The first incumbent, unless another mapping clearly beat it.
  mapping::Mapping mapping;
  /// Of one call. Nothing if the incumbents could not be measured in time.
  std::optional<double> seconds, incumbentSeconds;
  /// For each incumbent, whether `mapping` clearly beat it.
  llvm::SmallVector<bool, 2> isBeaten;
  int64_t numTrials = 0;
  std::map<llvm::StringRef, int64_t> trialsByTechnique;
  StopReason stopReason = StopReason::Time;
};

/// Looks for a mapping that is faster than `incumbents`, of which there is at
/// least one. Fails if one of those does not run or gives wrong results. If
/// any mappings are `given`, it tries those and no others.
llvm::Expected<TuningResult>
tuneMapping(const Problem &problem, const Machine &machine,
            llvm::ArrayRef<mapping::Mapping> incumbents,
            llvm::ArrayRef<mapping::Mapping> given,
            const TuningOptions &options, Testbed &testbed,
            llvm::function_ref<void(const Trial &)> onTrial);

} // namespace mdhc

#endif // MDHC_SEARCH_TUNER_H
