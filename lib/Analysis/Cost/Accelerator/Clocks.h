//===- Clocks.h - Times as functions of earlier times -----------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CLOCKS_H
#define MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CLOCKS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cmath>

namespace mdhc::detail {

/// What a stretch of a program does to some clocks. Queues only add delays and
/// wait for the later of two times, so this is a matrix over (max, +): entry
/// (i, j) is how long after clock j's old time clock i's new one is at least.
/// A loop is then a power of its body, and takes logarithmic time to evaluate.
class Clocks {
public:
  /// Changes nothing.
  explicit Clocks(unsigned count)
      : count(count), delays(count * count, -HUGE_VAL) {
    for (unsigned clock = 0; clock < count; ++clock)
      getRow(clock)[clock] = 0;
  }

  void advance(unsigned clock, double cycles) {
    for (double &delay : getRow(clock))
      delay += cycles;
  }
  /// Makes `clock` wait until `cycles` after `other`.
  void waitFor(unsigned clock, unsigned other, double cycles = 0) {
    raise(getRow(clock), getRow(other), cycles);
  }
  /// Takes the first of `depth` clocks, as a queue, and appends a time.
  void rotate(unsigned first, unsigned depth, unsigned other, double cycles) {
    double *begin = getRow(first).begin();
    std::copy(begin + count, begin + depth * count, begin);
    llvm::fill(getRow(first + depth - 1), -HUGE_VAL);
    waitFor(first + depth - 1, other, cycles);
  }

  /// Goes on with `next`, `times` times.
  void append(Clocks next, int64_t times = 1) {
    for (; times > 0; times /= 2) {
      if (times % 2 == 1)
        *this = next.after(*this);
      if (times > 1)
        next = next.after(next);
    }
  }

  /// The time of `clock`, if all started at 0.
  double getTime(unsigned clock) { return *llvm::max_element(getRow(clock)); }

private:
  llvm::MutableArrayRef<double> getRow(unsigned clock) {
    return {&delays[clock * count], count};
  }
  static void raise(llvm::MutableArrayRef<double> row,
                    llvm::ArrayRef<double> other, double cycles) {
    for (size_t index = 0; index < row.size(); ++index)
      row[index] = std::max(row[index], other[index] + cycles);
  }
  Clocks after(Clocks &earlier) {
    Clocks product(count);
    llvm::fill(product.delays, -HUGE_VAL);
    for (unsigned clock = 0; clock < count; ++clock)
      for (auto [other, delay] : llvm::enumerate(getRow(clock)))
        if (delay >= 0)
          raise(product.getRow(clock), earlier.getRow(other), delay);
    return product;
  }

  unsigned count;
  llvm::SmallVector<double, 0> delays;
};

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_ACCELERATOR_CLOCKS_H
