//===- TensorUnit.cpp - The machine's instruction, repeated ---------------===//

#include "TensorUnit.h"

using namespace mlir;
using namespace mdhc::simulator;

void TensorUnit::endRun() {
  cycles += std::max(std::exchange(runCycles, 0), loadCycles);
}

LogicalResult TensorUnit::multiply(Corners corners) {
  // Rows, columns and depth.
  std::array<int64_t, 3> shape = {1, 1, 1};
  std::array<std::array<int64_t, 3>, 3> strides = {};
  for (auto [role, dim] : llvm::enumerate(roles)) {
    if (dim < 0)
      continue;
    shape[role] = sizes[dim];
    if (shape[role] > instruction.dims[role].extent)
      return failure();
    for (auto [own, operand] : llvm::zip_equal(strides, operands))
      own[role] = operand.strides[dim];
  }
  auto [rows, columns, depth] = shape;
  if (rows * columns * depth != llvm::product_of(sizes))
    return failure();

  const uint64_t *a = &operands[0].values[corners[0]];
  const uint64_t *b = &operands[1].values[corners[1]];
  uint64_t *sums = &operands[2].values[corners[2]];
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      uint64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += a[i * strides[0][0] + k * strides[0][2]] *
               b[j * strides[1][1] + k * strides[1][2]];
      sums[i * strides[2][0] + j * strides[2][1]] += sum;
    }
  }

  macs += rows * columns * depth;
  Corners numUsed = {rows * depth, depth * columns, rows * columns};
  for (auto [described, operand, corner, used] :
       llvm::zip_equal(instruction.operands, operands, corners, numUsed)) {
    if (described.loadCycles > 0) {
      if (heldCorner == corner)
        continue;
      endRun();
      heldCorner = corner;
      loadCycles = described.loadCycles;
    }
    operand.numUsed += used;
  }
  runCycles += instruction.issueCycles;
  return success();
}

LogicalResult TensorUnit::walk(size_t cut, Corners corners) {
  if (cut == dims.size())
    return multiply(corners);
  int64_t dim = dims[cut], whole = sizes[dim];
  for (int64_t begin = 0; begin < whole; begin += sizes[dim]) {
    sizes[dim] = std::min(steps[cut], whole - begin);
    if (failed(walk(cut + 1, corners)))
      return failure();
    for (auto [corner, operand] : llvm::zip_equal(corners, operands))
      corner += sizes[dim] * operand.strides[dim];
  }
  sizes[dim] = whole;
  return success();
}
