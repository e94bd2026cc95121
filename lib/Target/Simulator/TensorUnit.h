//===- TensorUnit.h - The machine's instruction, repeated -------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SIMULATOR_TENSORUNIT_H
#define MDHC_LIB_TARGET_SIMULATOR_TENSORUNIT_H

#include "mdhc/Dialect/TIS/IR/TIS.h"
#include "mdhc/Machine/TensorInstruction.h"

namespace mdhc::simulator {

/// Repeats the machine's instruction over the pieces of a `tis.tensor`.
class TensorUnit {
public:
  /// An operand's values along the dimensions that it depends on.
  struct Operand {
    std::vector<uint64_t> values;
    llvm::SmallVector<int64_t> strides;
    int64_t numUsed = 0;
  };

  TensorUnit(tis::TensorOp op, const TensorInstruction &instruction,
             llvm::ArrayRef<int64_t> sizes)
      : instruction(instruction), roles(op.getRoles()), dims(op.getCutDims()),
        steps(op.getCutSteps()), sizes(sizes) {}

  /// Fails if a piece does not have the instruction's shape.
  llvm::LogicalResult run() {
    llvm::LogicalResult result = walk(0, {});
    endRun();
    return result;
  }

  std::array<Operand, 3> operands;
  int64_t cycles = 0, macs = 0;

private:
  using Corners = std::array<int64_t, 3>;

  llvm::LogicalResult walk(size_t cut, Corners corners);
  llvm::LogicalResult multiply(Corners corners);
  void endRun();

  const TensorInstruction &instruction;
  llvm::ArrayRef<int64_t> roles, dims, steps;
  llvm::SmallVector<int64_t> sizes;
  /// Where the input that the unit holds starts, and the cycles that it takes
  /// to come in and has been used for. The next one comes in meanwhile.
  std::optional<int64_t> heldCorner;
  int64_t loadCycles = 0, runCycles = 0;
};

} // namespace mdhc::simulator

#endif // MDHC_LIB_TARGET_SIMULATOR_TENSORUNIT_H
