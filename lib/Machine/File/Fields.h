//===- Fields.h - The keys of a machine file --------------------*- C++ -*-===//
//
// One table of fields per struct drives both reading and writing.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_MACHINE_FILE_FIELDS_H
#define MDHC_LIB_MACHINE_FILE_FIELDS_H

#include "mdhc/Machine/Accelerator.h"
#include "llvm/ADT/ArrayRef.h"

#include <functional>

namespace mdhc::file {

constexpr int64_t kVersion = 1;
constexpr size_t kMaxListLength = 16;

enum class Presence : uint8_t { Optional, Required };

/// A key with a scalar value, bound to the member that holds it.
struct Field {
  llvm::StringRef key;
  Presence presence;
  const void *member;
  /// Completes "expected ...".
  std::string expectation;
  /// Returns false for a bad value.
  std::function<bool(llvm::StringRef)> parse;
  std::function<std::string()> print;
};

using Fields = std::vector<Field>;

Fields getFields(Machine &machine);
Fields getFields(VectorUnit &unit);
Fields getFields(TranslationBuffer &tlb);
Fields getFields(DeviceTraits &device);
Fields getFields(TensorInstruction &instruction);
Fields getFields(TensorInstruction::Dim &dim);
Fields getFields(TensorInstruction::Operand &operand);
Fields getFields(UnitLevel &level);
Fields getFields(Memory &memory);

/// Those of the kind that it already has.
Fields getFields(Accelerator &accelerator);
Fields getFields(ArrayLevel &level);
Fields getFields(ChipMemory &buffer);
/// As a tensor machine has them.
Fields getTensorFields(TensorInstruction &instruction);
Fields getTensorFields(TensorInstruction::Dim &dim);
Fields getTensorFields(TensorInstruction::Operand &operand);

/// By the values of `Accelerator::Kind`.
constexpr llvm::StringLiteral kAcceleratorBackends[] = {"array", "tensor"};

/// These spell values as a file does.
std::string printSize(int64_t bytes);
std::string printDigits(llvm::ArrayRef<TensorInstruction::Digit> digits);

/// For an error message, whatever `text` holds.
std::string quote(llvm::StringRef text);

} // namespace mdhc::file

#endif // MDHC_LIB_MACHINE_FILE_FIELDS_H
