//===- TensorInstruction.h - Instructions as homomorphisms ------*- C++ -*-===//

#ifndef MDHC_MACHINE_TENSORINSTRUCTION_H
#define MDHC_MACHINE_TENSORINSTRUCTION_H

#include <cstdint>
#include <string>
#include <vector>

namespace mdhc {

/// Applies `function` to its inputs at each point of a small index space, and
/// combines the values into an accumulator along the dimensions that the
/// accumulator lacks. The threads of one unit of `level` run it together.
struct TensorInstruction {
  struct Dim {
    std::string name;
    int64_t extent = 1;
  };

  /// The index `dim / step % count`.
  struct Digit {
    std::string dim;
    int64_t step = 1, count = 1;
  };

  /// A tile that is spread over the registers of threads. Both lists count
  /// row-major: one numbers the threads, the other the elements of each.
  struct Operand {
    std::string name;
    /// As MLIR spells it; integers are signed.
    std::string type;
    std::vector<Digit> threads, elements;
    /// On a tensor machine: the buffer that it is read from, and how long the
    /// unit needs to take in a tile that it then holds; 0 if it holds none.
    std::string memory;
    int64_t loadCycles = 0;

    bool uses(const std::string &dim) const;
    int64_t countThreads() const;
    int64_t countElements() const;
  };

  std::string name;
  /// What the back end emits.
  std::string opcode;
  std::string level;
  std::string function, combiner;
  /// Whether it rounds its inputs, so that only a written mapping may use it.
  bool lossy = false;
  /// Of all the units that share a multiprocessor.
  double pointsPerCycle = 1;
  /// On a tensor machine, from the start of one to the start of the next.
  int64_t issueCycles = 1;
  double latencyCycles = 1;
  double joulesPerPoint = 0;
  std::vector<Dim> dims;
  /// The inputs, then the accumulator.
  std::vector<Operand> operands;

  const Operand &getAccumulator() const { return operands.back(); }
  int64_t countPoints() const;
  /// The position in `dims`, or their number if there is none of that name.
  unsigned findDim(const std::string &dimName) const;
};

} // namespace mdhc

#endif // MDHC_MACHINE_TENSORINSTRUCTION_H
