//===- Simulator.h - A model of a tensor machine ----------------*- C++ -*-===//

#ifndef MDHC_TARGET_SIMULATOR_H
#define MDHC_TARGET_SIMULATOR_H

#include "mdhc/Machine/Accelerator.h"

namespace mdhc {

struct Call;

/// What a tensor machine did. Its host's work takes no cycles.
struct SimulationCounts {
  struct Traffic {
    int64_t readBytes = 0, writtenBytes = 0;
  };

  int64_t launches = 0, cycles = 0;
  /// Those for which the tensor unit was busy.
  int64_t tensorCycles = 0;
  /// Those of real points: the idle part of an instruction does not count.
  int64_t macs = 0;
  /// One for each memory.
  std::vector<Traffic> traffic;
};

/// Runs programs of the tis dialect, one at a time. It finds the answers that
/// the machine would, and refuses any program whose answer could depend on how
/// fast its queues go.
class Simulator {
public:
  explicit Simulator(const Accelerator &chip);
  ~Simulator();

  /// `program` is a function that holds one `tis.launch`. Each of its arguments
  /// has a word, or if it is a memref, its address and its length.
  llvm::Error run(llvm::StringRef program, const int64_t *arguments);

  const SimulationCounts &getCounts() const { return counts; }
  /// Of the last failure, as a format for printf.
  std::string message;

private:
  struct Programs;

  const Accelerator &chip;
  std::unique_ptr<Programs> programs;
  SimulationCounts counts;
};

/// What compiled code calls. `call->stream` is a Simulator.
void mdhcSimulate(Call *call, const char *program, const int64_t *arguments);

} // namespace mdhc

#endif // MDHC_TARGET_SIMULATOR_H
