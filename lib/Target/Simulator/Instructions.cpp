//===- Instructions.cpp - What instructions compute and cost --------------===//

#include "Box.h"
#include "Launch.h"
#include "TensorUnit.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>
#include <cstring>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::simulator;
using tis::Queue;

/// The most that the simulator keeps of one instruction's operand, or of a
/// scratchpad.
static constexpr int64_t kMaxElements = int64_t{1} << 27;
static constexpr int64_t kMaxScratchpadBytes = int64_t{1} << 31;

static LogicalResult checkBox(Operation *op, ArrayRef<int64_t> sizes) {
  uint64_t points = 1;
  for (int64_t size : sizes)
    points = llvm::SaturatingMultiply<uint64_t>(points, size);
  if (points <= kMaxElements &&
      llvm::all_of(sizes, [](int64_t size) { return size > 0; }))
    return success();
  return emitError(op->getLoc())
         << "'" << op->getName() << "' has an operand of the sizes [" << sizes
         << "]; the simulator takes from 1 to " << kMaxElements
         << " points, so use another tile";
}

static AffineExpr getAddress(ArrayAttr maps, unsigned operand) {
  return cast<AffineMapAttr>(maps[operand]).getValue().getResult(0);
}

int64_t Launch::Elements::get(size_t index) const {
  auto read = [&](auto value) -> int64_t {
    std::memcpy(&value, data + offsets[index] * sizeof value, sizeof value);
    return value;
  };
  switch (array->elementBytes) {
  case 1:
    return read(int8_t());
  case 2:
    return read(int16_t());
  case 4:
    return read(int32_t());
  default:
    return read(int64_t());
  }
}

void Launch::Elements::set(size_t index, int64_t value) const {
  auto write = [&](auto narrow) {
    std::memcpy(data + offsets[index] * sizeof narrow, &narrow, sizeof narrow);
  };
  switch (array->elementBytes) {
  case 1:
    return write(static_cast<int8_t>(value));
  case 2:
    return write(static_cast<int16_t>(value));
  case 4:
    return write(static_cast<int32_t>(value));
  default:
    return write(value);
  }
}

LogicalResult Launch::execute(tis::BufferOp op) {
  const ChipMemory *memory = chip.findMemory(tis::getScratchpadName(op));
  if (!memory || !op.getAddress())
    return op.emitOpError("is not bound to this machine; run 'tis-bind'");
  int64_t address = *op.getAddress(), bytes = tis::getElementBytes(op);
  double end = address + static_cast<double>(op.getType().getDimSize(0)) *
                             op.getType().getDimSize(1) * bytes;
  if (end > std::min(memory->capacityBytes, kMaxScratchpadBytes))
    return emitError(op.getLoc())
           << "overflow: " << op.getType() << " at " << address
           << " does not fit the "
           << std::min(memory->capacityBytes, kMaxScratchpadBytes)
           << " bytes of '" << memory->name
           << "' that are simulated; move it, or make it smaller";
  std::vector<char> &contents = scratchpads[memory - chip.memories.data()];
  // Nothing should depend on what a buffer held before, so it is not zero.
  contents.resize(std::max<size_t>(contents.size(), end), 0x55);
  arrays[op] = {nullptr, memory, address, op.getType().getDimSize(1), bytes};
  return success();
}

LogicalResult Launch::execute(tis::NextOp op) {
  Array slot = arrays.at(op.getSlots());
  slot.address += turns[op.getSlots()]++ %
                  op.getSlots().getType().getDimSize(0) * slot.numElements *
                  slot.elementBytes;
  arrays[op] = slot;
  return success();
}

FailureOr<Launch::Elements> Launch::reach(Operation *op, Value memref,
                                          std::vector<int64_t> offsets,
                                          bool writes) {
  const Array &array = arrays.at(memref);
  int64_t lowest = INT64_MAX, highest = INT64_MIN;
  for (int64_t offset : offsets) {
    lowest = std::min(lowest, offset == kSkipped ? lowest : offset);
    highest = std::max(highest, offset);
  }
  if (lowest < 0 || highest >= array.numElements)
    return emitError(op->getLoc())
           << "overflow: '" << op->getName() << "' reaches element "
           << (lowest < 0 ? lowest : highest) << " of " << array.numElements
           << " in '" << array.memory->name
           << "'; make the tile smaller, or its slot larger";

  if (array.memory->kind == Memory::Kind::Main) {
    // Tiles interleave in main memory, so an array counts as a whole there.
    auto begin = reinterpret_cast<uintptr_t>(array.data);
    if (failed(queues.touch(
            "", begin, begin + array.numElements * array.elementBytes, writes)))
      return failure();
    return Elements{&array, array.data, std::move(offsets)};
  }
  if (failed(queues.touch(
          array.memory->name, array.address + lowest * array.elementBytes,
          array.address + (highest + 1) * array.elementBytes, writes)))
    return failure();
  return Elements{
      &array, &scratchpads[array.memory - chip.memories.data()][array.address],
      std::move(offsets)};
}

LogicalResult Launch::transfer(Operation *op, Queue queue, ArrayAttr maps,
                               const Numbers &sizes, const Numbers &symbols,
                               IntegerSetAttr guard, int64_t padding) {
  queues.start(op, queue);
  if (failed(checkBox(op, sizes)))
    return failure();
  std::vector<int64_t> sources = tabulate(getAddress(maps, 0), sizes, symbols);
  llvm::replace(sources, kSkipped, kSkipped + 1);
  if (guard)
    for (auto [constraint, isEquality] : llvm::zip_equal(
             guard.getValue().getConstraints(), guard.getValue().getEqFlags()))
      for (auto [offset, value] :
           llvm::zip_equal(sources, tabulate(constraint, sizes, symbols)))
        if (isEquality ? value != 0 : value < 0)
          offset = kSkipped;
  FailureOr<Elements> from =
      reach(op, op->getOperand(0), std::move(sources), /*writes=*/false);
  if (failed(from))
    return failure();
  FailureOr<Elements> to = reach(op, op->getOperand(1),
                                 tabulate(getAddress(maps, 1), sizes, symbols),
                                 /*writes=*/true);
  if (failed(to))
    return failure();

  int64_t count = to->offsets.size();
  for (int64_t index = 0; index < count; ++index)
    to->set(index,
            from->offsets[index] == kSkipped ? padding : from->get(index));
  getTraffic(*from->array).readBytes += count * from->array->elementBytes;
  getTraffic(*to->array).writtenBytes += count * to->array->elementBytes;
  const Array &far = queue == Queue::Load ? *from->array : *to->array;
  const Array &near = queue == Queue::Load ? *to->array : *from->array;
  queues.occupy(chip.getTransferCycles(*near.memory, count * far.elementBytes),
                std::ceil(far.memory->latencyCycles));
  return success();
}

LogicalResult Launch::execute(tis::LoadOp op) {
  IntegerAttr padding = op.getPaddingAttr();
  return transfer(op, Queue::Load, op.getMaps(), get(op.getSizes()),
                  get(op.getSymbols()), op.getGuardAttr(),
                  padding ? padding.getValue().sextOrTrunc(64).getSExtValue()
                          : 0);
}

LogicalResult Launch::execute(tis::StoreOp op) {
  return transfer(op, Queue::Store, op.getMaps(), get(op.getSizes()),
                  get(op.getSymbols()), /*guard=*/nullptr, /*padding=*/0);
}

LogicalResult Launch::execute(tis::VectorOp op) {
  queues.start(op, Queue::Compute);
  Numbers sizes = get(op.getSizes()), symbols = get(op.getSymbols());
  if (failed(checkBox(op, sizes)))
    return failure();
  SmallVector<Elements, 4> operands;
  for (unsigned index = 0; index < op.getMaps().size(); ++index) {
    FailureOr<Elements> reached =
        reach(op, op->getOperand(index),
              tabulate(getAddress(op.getMaps(), index), sizes, symbols),
              /*writes=*/index == op.getSources().size());
    if (failed(reached))
      return failure();
    operands.push_back(std::move(*reached));
  }

  // A lane has a register for each value, and the elements take the first.
  Numbers registers;
  DenseMap<Value, unsigned> numbers;
  auto getRegister = [&](Value value) {
    auto [entry, isNew] = numbers.try_emplace(value, registers.size());
    if (isNew)
      registers.push_back(scalars.lookup(value));
    return entry->second;
  };
  struct Step {
    ScalarFunction function;
    std::array<unsigned, 3> operands;
    unsigned result;
  };
  SmallVector<Step, 0> steps;
  int64_t numOperations = 0;
  llvm::for_each(op.getBody()->getArguments(), getRegister);
  for (Operation &inner : op.getBody()->without_terminator()) {
    Step &step = steps.emplace_back(
        Step{getScalarFunction(&inner), {}, getRegister(inner.getResult(0))});
    llvm::transform(inner.getOperands(), step.operands.begin(), getRegister);
    numOperations += !isa<arith::ConstantOp>(inner);
  }
  unsigned result = getRegister(op.getBody()->back().getOperand(0));

  int64_t count = operands.back().offsets.size();
  for (int64_t index = 0; index < count; ++index) {
    for (auto [element, source] :
         llvm::zip(registers, llvm::drop_end(operands)))
      element = source.get(index);
    for (const Step &step : steps) {
      int64_t values[3];
      for (auto [value, number] : llvm::zip(values, step.operands))
        value = registers[number];
      registers[step.result] = *step.function(values);
    }
    operands.back().set(index, registers[result]);
  }
  for (const Elements &source : llvm::drop_end(operands))
    getTraffic(*source.array).readBytes += count * source.array->elementBytes;
  const Array &target = *operands.back().array;
  getTraffic(target).writtenBytes += count * target.elementBytes;
  queues.drain();
  queues.occupy(llvm::divideCeil(count, chip.vectorLanes) *
                    std::max<int64_t>(numOperations, 1),
                /*latency=*/0);
  return success();
}

LogicalResult Launch::execute(tis::TensorOp op) {
  queues.start(op, Queue::Compute);
  const TensorInstruction *instruction =
      chip.findInstruction(op.getInstruction());
  Numbers sizes = get(op.getSizes()), symbols = get(op.getSymbols());
  auto refuseUnbound = [&] {
    return op.emitOpError("is not bound to this machine; run 'tis-bind'");
  };
  if (!instruction)
    return refuseUnbound();

  TensorUnit unit(op, *instruction, sizes);
  SmallVector<Elements, 3> reached;
  for (auto [index, operand] : llvm::enumerate(unit.operands)) {
    AffineExpr address = getAddress(op.getMaps(), index);
    Numbers own = sizes;
    for (auto [dim, size] : llvm::enumerate(own))
      if (!address.isFunctionOfDim(dim))
        size = std::min<int64_t>(size, 1);
    bool isSum = index == op.getSources().size();
    if (failed(checkBox(op, own)))
      return failure();
    FailureOr<Elements> elements = reach(
        op, op->getOperand(index), tabulate(address, own, symbols), isSum);
    if (failed(elements))
      return failure();
    operand.strides = getStrides(own);
    operand.values.resize(elements->offsets.size());
    for (size_t point = 0; !isSum && point < operand.values.size(); ++point)
      operand.values[point] = elements->get(point);
    reached.push_back(std::move(*elements));
  }
  if (failed(unit.run()))
    return refuseUnbound();

  const Elements &sums = reached.back();
  for (auto [point, value] : llvm::enumerate(unit.operands.back().values))
    sums.set(point, sums.get(point) + value);
  for (auto [elements, operand] : llvm::zip_equal(reached, unit.operands))
    getTraffic(*elements.array).readBytes +=
        operand.numUsed * elements.array->elementBytes;
  getTraffic(*sums.array).writtenBytes +=
      unit.operands.back().numUsed * sums.array->elementBytes;
  counts.macs += unit.macs;
  counts.tensorCycles += unit.cycles;
  queues.occupy(unit.cycles, std::ceil(instruction->latencyCycles));
  return success();
}
