//===- AcceleratorChecks.cpp - Accelerators that make sense ---------------===//

#include "Checks.h"

#include "../Names.h"
#include "Fields.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;

static std::optional<Mistake> checkBuffers(const Accelerator &chip) {
  const ChipMemory &main = chip.memories.back();
  for (const ChipMemory &memory : chip.memories) {
    if (chip.memories.size() == 1 ||
        memory.kind !=
            (&memory == &main ? Memory::Kind::Main : Memory::Kind::Scratchpad))
      return blame(memory.kind, "memory " + quote(memory.name) +
                                    " is out of place; list one or more of "
                                    "kind 'scratchpad', then one of kind "
                                    "'main'");
    if (!memory.per.empty() && (!chip.isArray() || &memory == &main))
      return blame(memory.per, "there is only one " + quote(memory.name) +
                                   "; remove 'per'");
    if (!memory.per.empty() && !chip.findLevel(memory.per))
      return blame(memory.per, "unknown level " + quote(memory.per) +
                                   "; the levels are " +
                                   joinNames(chip.levels));
    if (chip.findLevel(memory.name) || chip.findInstruction(memory.name))
      return blame(memory.name,
                   "name " + quote(memory.name) + " is taken; choose another");
    if (memory.latencyCycles > 0 && &memory != &main)
      return blame(memory.latencyCycles,
                   "a scratchpad has no latency of its own; give it to main "
                   "memory, or to the level that it feeds");
  }
  constexpr double kMinBandwidth = 0.001;
  for (const ChipMemory &memory : chip.memories)
    if (memory.bytesPerCycle < kMinBandwidth &&
        (memory.bytesPerCycle > 0 || &memory == &main))
      return blame(memory.name, "memory " + quote(memory.name) +
                                    " needs 'bytes_per_cycle' of at least "
                                    "0.001");
  return std::nullopt;
}

static std::optional<Mistake> checkArray(const Accelerator &chip) {
  int64_t units = 1;
  for (const ArrayLevel &level : chip.levels) {
    units *= level.count;
    if (units > kMaxArrayUnits)
      return blame(level.count, "the levels so far have " + Twine(units) +
                                    " units; the limit is " +
                                    Twine(kMaxArrayUnits));
  }
  const ChipMemory &nearest = chip.memories.front();
  if (chip.getDepth(nearest) != chip.levels.size())
    return blame(nearest.per.empty() ? nearest.name : nearest.per,
                 "each processing element works from a buffer of its own; "
                 "list one first, with 'per: " +
                     chip.levels.back().name + "'");
  for (auto [nearer, memory] : zip(chip.memories, drop_begin(chip.memories)))
    if (!memory.per.empty() && chip.getDepth(memory) >= chip.getDepth(nearer))
      return blame(memory.per, "memory " + quote(memory.name) +
                                   " is out of place; list at most one for "
                                   "each level, from the innermost outwards");
  return std::nullopt;
}

static unsigned getIntegerBits(StringRef type) {
  unsigned bits = 0;
  return type.consume_front("i") && to_integer(type, bits, 10) &&
                 is_contained({8U, 16U, 32U, 64U}, bits) && type[0] != '0'
             ? bits
             : 0;
}

static std::optional<Mistake> checkOperand(const TensorInstruction &instruction,
                                           unsigned index,
                                           const Accelerator &chip) {
  const TensorInstruction::Operand &operand = instruction.operands[index];
  unsigned bits = getIntegerBits(operand.type);
  if (bits == 0)
    return blame(operand.type, "a tensor machine cannot compute with " +
                                   quote(operand.type) +
                                   "; use i8, i16, i32 or i64");
  unsigned sumBits = getIntegerBits(instruction.getAccumulator().type);
  if (sumBits != 0 && bits > sumBits)
    return blame(operand.type, "operand " + quote(operand.name) +
                                   " is wider than the accumulator; narrow it");
  const ChipMemory *buffer = chip.findMemory(operand.memory);
  if (!buffer || buffer->kind == Memory::Kind::Main)
    return blame(operand.memory, "there is no scratchpad " +
                                     quote(operand.memory) + "; name one of " +
                                     joinNames(drop_end(chip.memories)));
  // Rows and depth, depth and columns, and rows and columns.
  constexpr unsigned kUsedDims[][2] = {{0, 2}, {2, 1}, {0, 1}};
  const std::string &first = instruction.dims[kUsedDims[index][0]].name;
  const std::string &second = instruction.dims[kUsedDims[index][1]].name;
  if (operand.elements.size() != 2 || !operand.uses(first) ||
      !operand.uses(second))
    return blame(operand.elements, "a product's " + quote(operand.name) +
                                       " has other dimensions; write '" +
                                       first + ", " + second + "'");
  if (operand.loadCycles > 0 &&
      (index == 2 || (index == 1 && instruction.operands[0].loadCycles > 0)))
    return blame(operand.loadCycles,
                 "the unit can hold only one of its inputs; remove this key");
  return std::nullopt;
}

static std::optional<Mistake>
checkInstruction(const TensorInstruction &instruction,
                 const Accelerator &chip) {
  using Word = std::pair<const std::string *, StringRef>;
  for (auto [word, expected] :
       {Word{&instruction.function, "mul"}, Word{&instruction.combiner, "add"}})
    if (*word != expected)
      return blame(*word, "the simulator has no instruction with " +
                              quote(*word) + " here; write '" + expected + "'");
  if (instruction.dims.size() != 3 || instruction.operands.size() != 3)
    return blame(instruction.name,
                 "a product has three dimensions and three operands; list "
                 "rows, columns and depth, and two inputs and the accumulator");
  for (unsigned index : seq(3))
    if (std::optional<Mistake> mistake = checkOperand(instruction, index, chip))
      return mistake;
  return std::nullopt;
}

std::optional<Mistake> file::findMistake(const Accelerator &accelerator) {
  if (std::optional<Mistake> mistake = checkBuffers(accelerator))
    return mistake;
  for (const TensorInstruction &instruction : accelerator.instructions)
    if (auto mistake = checkInstruction(instruction, accelerator))
      return mistake;
  return accelerator.isArray() ? checkArray(accelerator) : std::nullopt;
}
