//===- Writer.cpp - Writing a machine file --------------------------------===//

#include "Fields.h"
#include "mdhc/Machine/Catalog.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;

/// The first line starts with `lead`, and the others with as many spaces.
template <typename T>
static std::string printRecord(const T &record, std::string lead,
                               Fields (*getRecordFields)(T &) = getFields) {
  // Fields can also write.
  T copy = record;
  std::string yaml;
  for (const Field &field : getRecordFields(copy)) {
    std::string value = field.print();
    if (!value.empty())
      yaml += (lead + field.key + ": " + value + "\n").str();
    lead.assign(lead.size(), ' ');
  }
  return yaml;
}

template <typename T>
static std::string printList(StringRef key, const std::vector<T> &items,
                             size_t indent = 0,
                             Fields (*getItemFields)(T &) = getFields) {
  std::string margin(indent, ' ');
  std::string yaml = items.empty() ? "" : margin + key.str() + ":\n";
  for (const T &item : items)
    yaml += printRecord(item, margin + "  - ", getItemFields);
  return yaml;
}

static std::string printAccelerator(const Accelerator &chip) {
  std::string yaml = printRecord(chip, "") + printList("levels", chip.levels) +
                     printList("memories", chip.memories);
  if (!chip.instructions.empty())
    yaml += "instructions:\n";
  for (const TensorInstruction &instruction : chip.instructions)
    yaml += printRecord(instruction, "  - ", getTensorFields) +
            printList("dims", instruction.dims, 4, getTensorFields) +
            printList("operands", instruction.operands, 4, getTensorFields);
  return yaml;
}

std::string mdhc::toYAML(const Machine &machine) {
  std::string yaml = "version: " + itostr(kVersion) + "\n";
  if (machine.accelerator)
    return yaml + printAccelerator(*machine.accelerator);
  yaml += printRecord(machine, "");
  yaml += "vector:\n" + printRecord(machine.vector, "  ");
  yaml += "tlb:\n" + printRecord(machine.tlb, "  ");
  yaml += printList("levels", machine.levels);
  yaml += printList("memories", machine.memories);
  if (machine.device)
    yaml += "device:\n" + printRecord(*machine.device, "  ");
  if (!machine.instructions.empty())
    yaml += "instructions:\n";
  for (const TensorInstruction &instruction : machine.instructions)
    yaml += printRecord(instruction, "  - ") +
            printList("dims", instruction.dims, 4) +
            printList("operands", instruction.operands, 4);
  return yaml;
}
