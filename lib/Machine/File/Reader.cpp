//===- Reader.cpp - Reading a machine file --------------------------------===//

#include "RecordReader.h"
#include "mdhc/Machine/Catalog.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;
using enum Presence;
using Section = RecordReader::Section;

namespace {
/// The keys of instructions differ between devices and tensor machines.
struct InstructionFields {
  Fields (*instruction)(TensorInstruction &);
  Fields (*dim)(TensorInstruction::Dim &);
  Fields (*operand)(TensorInstruction::Operand &);
};
} // namespace

template <typename T>
static Section listSection(RecordReader &reader, StringRef key, StringRef what,
                           std::vector<T> &items,
                           Fields (*getItemFields)(T &)) {
  return {key, [=, &reader, &items](yaml::Node *node) {
            return reader.readList(node, what, items, getItemFields);
          }};
}

static Section instructionsSection(RecordReader &reader,
                                   std::vector<TensorInstruction> &instructions,
                                   InstructionFields fields,
                                   Presence presence) {
  auto getSections = [=, &reader](TensorInstruction &instruction) {
    return std::vector<Section>{listSection(reader, "dims", "a dimension",
                                            instruction.dims, fields.dim),
                                listSection(reader, "operands", "an operand",
                                            instruction.operands,
                                            fields.operand)};
  };
  return {"instructions",
          [=, &reader, &instructions](yaml::Node *node) {
            return reader.readList(node, "an instruction", instructions,
                                   fields.instruction, getSections);
          },
          presence};
}

static Expected<Machine> readMachine(RecordReader &reader) {
  Machine machine;
  Section sections[] = {
      reader.getVersionSection(),
      {"vector",
       [&](yaml::Node *node) {
         return reader.readRecord(node, "a vector unit",
                                  getFields(machine.vector));
       }},
      {"tlb",
       [&](yaml::Node *node) {
         return reader.readRecord(node, "a TLB", getFields(machine.tlb));
       },
       Optional},
      {"device",
       [&](yaml::Node *node) {
         reader.valueNodes[&machine.device] = node;
         return reader.readRecord(node, "a device",
                                  getFields(machine.device.emplace()));
       },
       Optional},
      instructionsSection(reader, machine.instructions,
                          {getFields, getFields, getFields}, Optional),
      listSection(reader, "levels", "a level", machine.levels, getFields),
      listSection(reader, "memories", "a memory", machine.memories, getFields)};
  if (reader.readRecord(reader.getRoot(), "a machine", getFields(machine),
                        sections) &&
      reader.check(findMistake(machine)))
    return machine;
  return reader.getError();
}

static Expected<Machine> readAccelerator(RecordReader &reader,
                                         Accelerator::Kind kind) {
  Accelerator chip{.kind = kind};
  Section sections[] = {
      reader.getVersionSection(),
      chip.isArray()
          ? listSection(reader, "levels", "a level", chip.levels, getFields)
          : instructionsSection(
                reader, chip.instructions,
                {getTensorFields, getTensorFields, getTensorFields}, Required),
      listSection(reader, "memories", "a memory", chip.memories, getFields)};
  if (reader.readRecord(reader.getRoot(),
                        chip.isArray() ? "an array" : "a tensor machine",
                        getFields(chip), sections) &&
      reader.check(findMistake(chip)))
    return attachToHost(std::move(chip));
  return reader.getError();
}

/// The back end decides which keys there are, and may come after them. To
/// skip their values, LLVM's parser would recurse without limit.
static std::optional<Accelerator::Kind> findAcceleratorKind(StringRef yaml) {
  for (StringRef rest = yaml; rest.contains("backend");) {
    StringRef before;
    std::tie(before, rest) = rest.split("backend");
    StringRef value = rest.ltrim("\"' \t");
    if (before.substr(before.find_last_of("\r\n") + 1).contains('#') ||
        !value.consume_front(":"))
      continue;
    value = value.ltrim("\"' \t\r\n").take_while(isAlnum);
    for (auto [kind, name] : enumerate(kAcceleratorBackends))
      if (value.equals_insensitive(name))
        return static_cast<Accelerator::Kind>(kind);
  }
  return std::nullopt;
}

Expected<Machine> mdhc::parseMachine(StringRef yaml, StringRef fileName) {
  RecordReader reader(yaml, fileName);
  std::optional<Accelerator::Kind> kind = findAcceleratorKind(yaml);
  return kind ? readAccelerator(reader, *kind) : readMachine(reader);
}
