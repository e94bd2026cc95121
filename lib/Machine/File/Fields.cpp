//===- Fields.cpp - The keys of a machine file ----------------------------===//

#include "Fields.h"

#include "FieldKinds.h"
#include "mdhc/Machine/Catalog.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;

static constexpr int64_t kMaxInstructionExtent = 256;

/// Reads "k / 2 % 4" or "k % 4".
static std::optional<TensorInstruction::Digit> parseDigit(StringRef text) {
  auto [quotient, count] = text.split('%');
  auto [dim, step] = quotient.split('/');
  TensorInstruction::Digit digit{dim.trim().str()};
  auto parseSize = [](StringRef size, int64_t &value) {
    return to_integer(size.trim(), value, 10) && value >= 1 &&
           value <= kMaxInstructionExtent;
  };
  if (!parseSize(count, digit.count) ||
      (quotient.contains('/') && !parseSize(step, digit.step)))
    return std::nullopt;
  return digit;
}

std::string file::printDigits(ArrayRef<TensorInstruction::Digit> digits) {
  auto print = [](const TensorInstruction::Digit &digit) {
    return digit.dim + (digit.step == 1 ? "" : " / " + itostr(digit.step)) +
           " % " + itostr(digit.count);
  };
  return join(map_range(digits, print), ", ");
}

static Field digits(StringRef key,
                    std::vector<TensorInstruction::Digit> &member) {
  auto parse = [&member](StringRef text) {
    for (StringRef part : split(text, ',')) {
      std::optional<TensorInstruction::Digit> digit = parseDigit(part);
      if (!digit || member.size() == kMaxListLength)
        return false;
      member.push_back(*digit);
    }
    return true;
  };
  return {key,     Presence::Required,
          &member, "indices such as 'i % 8, k / 2 % 4'",
          parse,   [&member] { return printDigits(member); }};
}

using enum Presence;

static Field perCycle(StringRef key, double &member) {
  return number(key, Optional, member, 0.01, 64);
}

Fields file::getFields(Machine &machine) {
  Field backend = choice("backend", Optional, machine.backend,
                         {"openmp", "reference", "cuda", "opencl"});
  // A file that names one of those is read as an accelerator's.
  backend.expectation += ", " + join(ArrayRef(kAcceleratorBackends), ", ");
  return {word("name", Required, machine.name, "_-."),
          backend,
          word("triple", Required, machine.triple, "_-."),
          word("cpu", Required, machine.cpu, "_-."),
          word("features", Optional, machine.features, "_-.+,"),
          number("clock", Optional, machine.clockHz, 1e6, 1e11, kClockUnits),
          number("fork_cycles", Optional, machine.forkCycles, 0, 1e9),
          number("idle_watts", Optional, machine.idleWatts, 0, 1000)};
}

Fields file::getFields(VectorUnit &unit) {
  return {powerOfTwo("bits", Required, unit.bits, 64, 2048),
          number("registers", Required, unit.registers, 4, 256),
          perCycle("arithmetic_per_cycle", unit.arithmeticPerCycle),
          number("simple_per_cycle", Optional, unit.simplePerCycle, 0, 64),
          perCycle("loads_per_cycle", unit.loadsPerCycle),
          perCycle("stores_per_cycle", unit.storesPerCycle),
          perCycle("shuffles_per_cycle", unit.shufflesPerCycle),
          perCycle("scalar_per_cycle", unit.scalarPerCycle),
          perCycle("gathered_per_cycle", unit.gatheredPerCycle),
          perCycle("scattered_per_cycle", unit.scatteredPerCycle),
          number("issue_width", Optional, unit.issueWidth, 1, 64),
          number("reorder_window", Optional, unit.reorderWindow, 0, 65536),
          number("latency_cycles", Optional, unit.latencyCycles, 1, 1000),
          flag("mask_registers", unit.hasMaskRegisters),
          flag("bf16_dots", unit.hasBF16Dots),
          flag("u8i8_dots", unit.hasU8I8Dots),
          flag("i16_dots", unit.hasI16Dots),
          joules("joules_per_instruction", unit.joulesPerInstruction),
          joules("joules_per_operation", unit.joulesPerOperation)};
}

Fields file::getFields(TranslationBuffer &tlb) {
  return {number("entries", Required, tlb.entries, 0, 0x1p20),
          powerOfTwo("page_bytes", Optional, tlb.pageBytes, 256, 1 << 30),
          number("miss_cycles", Optional, tlb.missCycles, 0, 1e6)};
}

Fields file::getFields(DeviceTraits &device) {
  return {
      word("chip", Optional, device.chip, "_-."),
      number("multiprocessors", Required, device.multiprocessors, 1,
             kMaxBlocks),
      number("resident_blocks", Optional, device.residentBlocks, 1, 1024),
      number("resident_threads", Optional, device.residentThreads, 1, 65536),
      number("registers", Optional, device.registerBytes, 1, 0x1p30,
             kSizeUnits),
      number("scratchpad", Optional, device.scratchpadBytes, 0, 0x1p30,
             kSizeUnits),
      number("reserved_scratchpad", Optional, device.reservedScratchpadBytes, 0,
             0x1p30, kSizeUnits),
      powerOfTwo("lockstep_threads", Optional, device.lockstepThreads, 1, 64),
      powerOfTwo("banks", Optional, device.banks, 1, 64),
      number("barrier_cycles", Optional, device.barrierCycles, 0, 1e6),
      flag("async_copies", device.hasAsyncCopies),
      flag("matrix_loads", device.hasMatrixLoads),
      flag("doubles", device.hasDoubles),
      flag("emulated", device.isEmulated)};
}

Fields file::getFields(TensorInstruction &instruction) {
  return {word("name", Required, instruction.name, "_"),
          word("opcode", Required, instruction.opcode, "_."),
          word("level", Required, instruction.level, "_"),
          word("function", Required, instruction.function, "_"),
          word("combiner", Required, instruction.combiner, "_"),
          flag("lossy", instruction.lossy),
          number("points_per_cycle", Required, instruction.pointsPerCycle, 0.01,
                 1e9),
          number("latency_cycles", Optional, instruction.latencyCycles, 1, 1e6),
          joules("joules_per_point", instruction.joulesPerPoint)};
}

Fields file::getFields(TensorInstruction::Dim &dim) {
  return {word("name", Required, dim.name, "_"),
          number("extent", Required, dim.extent, 1, kMaxInstructionExtent)};
}

Fields file::getFields(TensorInstruction::Operand &operand) {
  return {word("name", Required, operand.name, "_"),
          word("type", Required, operand.type, "_"),
          digits("threads", operand.threads),
          digits("elements", operand.elements)};
}

Fields file::getFields(UnitLevel &level) {
  return {word("name", Required, level.name, "_"),
          choice("kind", Required, level.kind, {"thread", "lane"}),
          number("count", Required, level.count, 1, kMaxBlocks)};
}

Fields file::getFields(Memory &memory) {
  return {
      word("name", Required, memory.name, "_"),
      choice("kind", Required, memory.kind,
             {"registers", "cache", "scratchpad", "main"}),
      number("capacity", Required, memory.capacityBytes, 1, 0x1p50, kSizeUnits),
      number("usable", Optional, memory.usableBytes, 0, 0x1p50, kSizeUnits),
      word("per", Optional, memory.per, "_"),
      number("bytes_per_cycle", Required, memory.bytesPerCycle, 0.001, 1e6),
      number("total_bytes_per_cycle", Optional, memory.totalBytesPerCycle, 0,
             1e9),
      number("written_bytes_per_cycle", Optional, memory.writtenBytesPerCycle,
             0, 1e6),
      number("latency_cycles", Optional, memory.latencyCycles, 0, 1e6),
      powerOfTwo("line_bytes", Optional, memory.lineBytes, 8, 4096),
      number("ways", Optional, memory.ways, 0, 4096),
      joules("joules_per_byte", memory.joulesPerByte)};
}
