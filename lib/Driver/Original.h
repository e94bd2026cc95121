//===- Original.h - A C function as Clang builds it -------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_ORIGINAL_H
#define MDHC_LIB_DRIVER_ORIGINAL_H

#include "mdhc/Driver/Array.h"
#include "mdhc/Import/C.h"

namespace mdhc {

class Original {
public:
  static llvm::Expected<Original> build(const c::Origin &origin);

  /// Gives arrays of the types of `results`. With a seed, each float of the
  /// inputs first moves to one of its neighbours, or stays.
  llvm::Expected<std::vector<Array>> run(llvm::ArrayRef<Array> inputs,
                                         llvm::ArrayRef<Array> results,
                                         std::optional<uint64_t> seed) const;

private:
  const c::Origin *origin = nullptr;
  std::shared_ptr<void> library;
  void (*entry)(void **) = nullptr;
};

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_ORIGINAL_H
