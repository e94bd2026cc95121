//===- Bind.cpp - A machine's buffers and instruction shapes --------------===//

#include "mdhc/Conversion/TAMToTIS/Passes.h"

#include "mdhc/Dialect/TIS/IR/TIS.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Machine/Accelerator.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mdhc {
#define GEN_PASS_DEF_BINDTISPASS
#include "mdhc/Conversion/TAMToTIS/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

static uint64_t getBytes(tis::BufferOp buffer) {
  uint64_t bytes = tis::getElementBytes(buffer);
  for (int64_t size : buffer.getType().getShape())
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  return bytes;
}

/// Addresses that are given stay, for the simulator to judge.
static LogicalResult placeBuffers(tis::LaunchOp launch,
                                  const Accelerator &chip) {
  llvm::StringMap<uint64_t> usedBytes;
  for (tis::BufferOp buffer : launch.getOps<tis::BufferOp>()) {
    uint64_t &used = usedBytes[tis::getScratchpadName(buffer)];
    if (std::optional<uint64_t> address = buffer.getAddress())
      used = std::max(used, llvm::SaturatingAdd(*address, getBytes(buffer)));
  }
  for (tis::BufferOp buffer : launch.getOps<tis::BufferOp>()) {
    StringRef name = tis::getScratchpadName(buffer);
    const ChipMemory *memory = chip.findMemory(name);
    if (!memory || memory->kind != Memory::Kind::Scratchpad)
      return emitError(buffer.getLoc())
             << "machine '" << chip.name << "' has no buffer '" << name
             << "'; start again from '--emit mdh', which suits every target";
    if (buffer.getAddress())
      continue;
    uint64_t &used = usedBytes[name], capacity = memory->capacityBytes;
    if (used > capacity || getBytes(buffer) > capacity - used)
      return emitError(buffer.getLoc())
             << "the tiles overflow buffer '" << name
             << "': " << buffer.getType().getDimSize(0) << " of "
             << buffer.getType().getDimSize(1) << " elements need "
             << getBytes(buffer) << " bytes, and "
             << capacity - std::min(used, capacity) << " of " << capacity
             << " are free; stage a smaller tile, or lower its depth";
    buffer.setAddress(used);
    used += getBytes(buffer);
  }
  return success();
}

static LogicalResult fitToInstruction(tis::TensorOp op,
                                      const Accelerator &chip) {
  const TensorInstruction *instruction =
      chip.findInstruction(op.getInstruction());
  if (!instruction)
    return emitError(op.getLoc())
           << "machine '" << chip.name << "' has no instruction "
           << op.getInstructionAttr() << "; use '"
           << chip.instructions.front().name << "'";
  for (auto [slot, operand] :
       llvm::zip(op->getOperands(), instruction->operands))
    if (tis::getScratchpadName(slot) != operand.memory ||
        llvm::to_string(getElementTypeOrSelf(slot)) != operand.type)
      return emitError(op.getLoc())
             << "instruction '" << instruction->name << "' of machine '"
             << chip.name << "' needs '" << operand.name << "' as "
             << operand.type << " in '" << operand.memory << "', but it is "
             << slot.getType()
             << "; start again from '--emit mdh', which suits every target";

  SmallVector<int64_t> shape(op.getSizes().size(), 1);
  for (auto [role, dim] : llvm::zip_equal(instruction->dims, op.getRoles())) {
    if (dim < 0)
      continue;
    shape[dim] = role.extent;
    for (auto [map, operand] :
         llvm::zip_equal(op.getMaps().getAsValueRange<AffineMapAttr>(),
                         instruction->operands))
      if (!operand.uses(role.name) && map.isFunctionOfDim(dim))
        return emitError(op.getLoc())
               << "dimension " << dim << " cannot be the instruction's '"
               << role.name << "', along which '" << operand.name
               << "' stays the same; give it another role, or none";
  }
  SmallVector<int64_t> dims(op.getCutDims()), steps(op.getCutSteps());
  for (auto [dim, size, extent] : llvm::enumerate(op.getSizes(), shape)) {
    int64_t largest = getConstantIntValue(size).value_or(INT64_MAX);
    for (auto [cut, step] : llvm::zip_equal(op.getCutDims(), op.getCutSteps()))
      if (cut == static_cast<int64_t>(dim))
        largest = std::min(largest, step);
    if (largest <= extent)
      continue;
    dims.push_back(dim);
    steps.push_back(extent);
  }
  op.setCutDims(dims);
  op.setCutSteps(steps);
  return success();
}

static LogicalResult bind(tis::LaunchOp launch, const Machine &machine) {
  if (!machine.accelerator || machine.accelerator->isArray())
    return emitError(launch.getLoc())
           << "'" << machine.name
           << "' is not a tensor machine; choose a target such as 'vta'";
  const Accelerator &chip = *machine.accelerator;
  WalkResult walk = launch.walk([&](tis::TensorOp op) -> WalkResult {
    return fitToInstruction(op, chip);
  });
  return walk.wasInterrupted() ? failure() : placeBuffers(launch, chip);
}

namespace {
struct BindTISPass : mdhc::impl::BindTISPassBase<BindTISPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target);
    if (failed(machine))
      return signalPassFailure();
    getOperation()->walk([&](tis::LaunchOp launch) {
      if (failed(bind(launch, *machine)))
        signalPassFailure();
    });
  }
};
} // namespace
