//===- Support.h - The fixed text of generated source -----------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SOURCE_SUPPORT_H
#define MDHC_LIB_TARGET_SOURCE_SUPPORT_H

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace mdhc::source {

enum class Language : uint8_t { OpenMP, CUDA, OpenCL };

/// Collects the small functions that a file calls.
class Helpers {
public:
  /// Gives the function's whole name.
  std::string use(llvm::StringRef name);
  /// Their definitions, each after those that it needs.
  std::string print() const;

private:
  llvm::SmallSetVector<unsigned, 8> used;
};

/// What starts a file: headers and macros.
llvm::StringRef getPrelude(Language language);
/// The same for the kernels that OpenCL compiles at run time.
std::string getOpenCLKernelPrelude(int64_t maxLanes);
/// `mdhc_call`, and the functions that take one. It needs MDHC_BUFFERS, and for
/// OpenCL also MDHC_KERNELS and `mdhc_source`.
std::string getRuntime(Language language);

} // namespace mdhc::source

#endif // MDHC_LIB_TARGET_SOURCE_SUPPORT_H
