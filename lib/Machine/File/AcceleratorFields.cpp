//===- AcceleratorFields.cpp - The keys of an accelerator's file ----------===//

#include "FieldKinds.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;
using enum Presence;

static constexpr double kMaxSilicon = 1e12, kMaxBandwidth = 0x1p32;
static constexpr int64_t kMaxExtent = 4096;

static Field silicon(StringRef key, double &member) {
  return number(key, Optional, member, 0, kMaxSilicon);
}

static Field polynomial(StringRef key, ArrayLevel::Polynomial &member) {
  auto parse = [&member](StringRef text) {
    auto terms = to_vector(split(text, ','));
    member = {};
    for (auto [term, coefficient] : zip(terms, member))
      coefficient = parseQuantity(term.trim()).value_or(NAN);
    return terms.size() <= member.size() && all_of(member, [](double value) {
             return std::abs(value) <= kMaxSilicon;
           });
  };
  auto print = [&member] {
    return join(
        map_range(member, [](double value) { return printQuantity(value); }),
        ", ");
  };
  return {
      key,     Optional,
      &member, "the coefficients of 1, n and n squared, such as '500, 20, 0.5'",
      parse,   print};
}

/// An operand of a tensor machine has the whole of each dimension it uses.
static Field dimensions(StringRef key,
                        std::vector<TensorInstruction::Digit> &member) {
  auto parse = [&member](StringRef text) {
    member.clear();
    for (StringRef name : split(text, ','))
      member.push_back({name.trim().str()});
    return member.size() <= kMaxListLength;
  };
  auto print = [&member] {
    return join(map_range(member, [](const auto &digit) { return digit.dim; }),
                ", ");
  };
  return {key, Required, &member, "names such as 'i, k'", parse, print};
}

Fields file::getFields(Accelerator &accelerator) {
  Fields fields = {
      word("name", Required, accelerator.name, "_-."),
      choice(
          "backend", Required, accelerator.kind,
          {std::begin(kAcceleratorBackends), std::end(kAcceleratorBackends)}),
      number("clock", Optional, accelerator.clockHz, 1e6, 1e11, kClockUnits),
      number("idle_watts", Optional, accelerator.idleWatts, 0, 1e5),
      joules("joules_per_operation", accelerator.joulesPerOperation),
      silicon("unit_area_um2", accelerator.perUnit.squareMicrons),
      silicon("unit_watts", accelerator.perUnit.watts)};
  if (!accelerator.isArray()) {
    fields.push_back(
        number("vector_lanes", Required, accelerator.vectorLanes, 1, 0x1p20));
    return fields;
  }
  fields.push_back(
      number("element_bytes", Optional, accelerator.elementBytes, 0, 16));
  fields.push_back(
      choice("filling", Optional, accelerator.filling, {"tiles", "maestro"}));
  return fields;
}

Fields file::getFields(ArrayLevel &level) {
  return {word("name", Required, level.name, "_"),
          number("count", Required, level.count, 1, kMaxArrayUnits),
          number("bytes_per_cycle", Required, level.bytesPerCycle, 0.001,
                 kMaxBandwidth),
          number("latency_cycles", Optional, level.latencyCycles, 0, 1e6),
          flag("multicast", level.multicasts),
          flag("reduction", level.reduces),
          flag("forwarding", level.forwards),
          joules("joules_per_byte", level.joulesPerByte),
          polynomial("area_um2", level.area),
          polynomial("area_um2_per_bandwidth", level.areaPerBandwidth),
          polynomial("watts", level.watts),
          polynomial("watts_per_bandwidth", level.wattsPerBandwidth)};
}

Fields file::getFields(ChipMemory &buffer) {
  return {
      word("name", Required, buffer.name, "_"),
      choice("kind", Required, buffer.kind,
             {"registers", "cache", "scratchpad", "main"}),
      number("capacity", Required, buffer.capacityBytes, 1, 0x1p50, kSizeUnits),
      word("per", Optional, buffer.per, "_"),
      number("bytes_per_cycle", Optional, buffer.bytesPerCycle, 0,
             kMaxBandwidth),
      number("latency_cycles", Optional, buffer.latencyCycles, 0, 1e6),
      joules("joules_per_byte", buffer.joulesPerByte),
      joules("joules_per_root_kib", buffer.joulesPerRootKiB),
      silicon("area_um2_per_byte", buffer.perByte.squareMicrons),
      silicon("watts_per_byte", buffer.perByte.watts)};
}

Fields file::getTensorFields(TensorInstruction &instruction) {
  return {word("name", Required, instruction.name, "_"),
          word("function", Required, instruction.function, "_"),
          word("combiner", Required, instruction.combiner, "_"),
          number("cycles", Optional, instruction.issueCycles, 1, 1e6),
          number("latency_cycles", Optional, instruction.latencyCycles, 0, 1e6),
          joules("joules_per_point", instruction.joulesPerPoint)};
}

Fields file::getTensorFields(TensorInstruction::Dim &dim) {
  return {word("name", Required, dim.name, "_"),
          number("extent", Required, dim.extent, 1, kMaxExtent)};
}

Fields file::getTensorFields(TensorInstruction::Operand &operand) {
  return {word("name", Required, operand.name, "_"),
          word("type", Required, operand.type, "_"),
          dimensions("dims", operand.elements),
          word("memory", Required, operand.memory, "_"),
          number("load_cycles", Optional, operand.loadCycles, 0, 1e6)};
}
