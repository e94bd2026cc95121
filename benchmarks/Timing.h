//===- Timing.h - Timing a piece of the compiler ----------------*- C++ -*-===//

#ifndef MDHC_BENCHMARKS_TIMING_H
#define MDHC_BENCHMARKS_TIMING_H

#include "llvm/ADT/STLExtras.h"

#include <chrono>

/// The median of some runs.
inline double measureSeconds(llvm::function_ref<void()> work) {
  std::array<double, 5> seconds;
  for (double &elapsed : seconds) {
    auto start = std::chrono::steady_clock::now();
    work();
    elapsed =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count();
  }
  llvm::sort(seconds);
  return seconds[seconds.size() / 2];
}

#endif // MDHC_BENCHMARKS_TIMING_H
