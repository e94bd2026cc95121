//===- Launch.h - One program on its way through the machine ----*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SIMULATOR_LAUNCH_H
#define MDHC_LIB_TARGET_SIMULATOR_LAUNCH_H

#include "Queues.h"
#include "Scalars.h"
#include "mdhc/Target/Simulator.h"

namespace mdhc::simulator {

/// A flat memref.
struct Array {
  /// Null in a scratchpad, whose bytes move as it grows.
  char *data = nullptr;
  const ChipMemory *memory = nullptr;
  int64_t address = 0, numElements = 0, elementBytes = 1;
};

/// Failures are diagnostics.
class Launch {
public:
  Launch(const Accelerator &chip, SimulationCounts &counts)
      : chip(chip), counts(counts), scratchpads(chip.memories.size()) {}

  /// Plays the sequencer.
  mlir::LogicalResult run(mlir::Block &block);
  int64_t getCycles() const { return queues.getEnd(); }

  llvm::DenseMap<mlir::Value, int64_t> scalars;
  llvm::DenseMap<mlir::Value, Array> arrays;

private:
  using Numbers = llvm::SmallVector<int64_t>;

  /// The elements of one operand that an instruction reaches.
  struct Elements {
    int64_t get(size_t index) const;
    void set(size_t index, int64_t value) const;

    const Array *array;
    char *data;
    /// For each point, row-major; kSkipped where there is none.
    std::vector<int64_t> offsets;
  };
  static constexpr int64_t kSkipped = INT64_MIN;

  mlir::LogicalResult run(mlir::Operation *op);
  mlir::LogicalResult runScalar(mlir::Operation *op);
  mlir::LogicalResult runLoop(mlir::Operation *op);
  mlir::LogicalResult runBranch(mlir::Operation *op);
  mlir::LogicalResult execute(tis::BufferOp op);
  mlir::LogicalResult execute(tis::NextOp op);
  mlir::LogicalResult execute(tis::LoadOp op);
  mlir::LogicalResult execute(tis::StoreOp op);
  mlir::LogicalResult execute(tis::TensorOp op);
  mlir::LogicalResult execute(tis::VectorOp op);

  Numbers get(mlir::ValueRange values) const;
  /// Checks that `offsets` lie in `memref`, and that no other queue may be
  /// there.
  mlir::FailureOr<Elements> reach(mlir::Operation *op, mlir::Value memref,
                                  std::vector<int64_t> offsets, bool writes);
  mlir::LogicalResult transfer(mlir::Operation *op, tis::Queue queue,
                               mlir::ArrayAttr maps, const Numbers &sizes,
                               const Numbers &symbols,
                               mlir::IntegerSetAttr guard, int64_t padding);
  SimulationCounts::Traffic &getTraffic(const Array &array) {
    return counts.traffic[array.memory - chip.memories.data()];
  }

  const Accelerator &chip;
  SimulationCounts &counts;
  Queues queues;
  /// As far as they have been used.
  std::vector<std::vector<char>> scratchpads;
  llvm::DenseMap<mlir::Value, int64_t> turns;
  llvm::DenseMap<mlir::Operation *, ScalarFunction> functions;
};

} // namespace mdhc::simulator

#endif // MDHC_LIB_TARGET_SIMULATOR_LAUNCH_H
