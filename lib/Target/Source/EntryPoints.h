//===- EntryPoints.h - The function that a file offers ----------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SOURCE_ENTRYPOINTS_H
#define MDHC_LIB_TARGET_SOURCE_ENTRYPOINTS_H

#include "Printer.h"
#include "mdhc/Import/C.h"

namespace mdhc::source {

struct Parameter {
  std::string type, name;
  std::string declare() const {
    return type + (type.back() == '*' ? "" : " ") + name;
  }
};

/// `head(items)tail`, with lines that fit.
std::string wrap(const std::string &head, llvm::ArrayRef<std::string> items,
                 llvm::StringRef tail);

/// Calls `body`, which takes `parameters`, and returns a status.
std::string printPlainEntry(llvm::StringRef head, llvm::StringRef body,
                            llvm::ArrayRef<Parameter> parameters);
/// The function that the program came from, which has no way to return an
/// error.
std::string printOriginalEntry(File &file, const c::Origin &origin,
                               llvm::StringRef linkage, llvm::StringRef body,
                               llvm::ArrayRef<Parameter> parameters);

} // namespace mdhc::source

#endif // MDHC_LIB_TARGET_SOURCE_ENTRYPOINTS_H
