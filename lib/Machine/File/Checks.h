//===- Checks.h - What later passes assume of a machine ---------*- C++ -*-===//

#ifndef MDHC_LIB_MACHINE_FILE_CHECKS_H
#define MDHC_LIB_MACHINE_FILE_CHECKS_H

#include "mdhc/Machine/Machine.h"
#include "llvm/ADT/Twine.h"

namespace mdhc::file {

struct Mistake {
  /// The member of the machine that is at fault.
  const void *field;
  std::string message;
};

template <typename T>
Mistake blame(const T &member, const llvm::Twine &message) {
  return {&member, message.str()};
}

/// The first way in which values that are each in range do not go together.
std::optional<Mistake> findMistake(const Machine &machine);

/// The part of that which concerns an instruction of a sound machine.
std::optional<Mistake> findMistake(const TensorInstruction &instruction,
                                   const Machine &machine);

std::optional<Mistake> findMistake(const Accelerator &accelerator);

} // namespace mdhc::file

#endif // MDHC_LIB_MACHINE_FILE_CHECKS_H
