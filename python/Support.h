//===- Support.h - What the bindings share ----------------------*- C++ -*-===//

#ifndef MDHC_PYTHON_SUPPORT_H
#define MDHC_PYTHON_SUPPORT_H

#include "mdhc/Driver/Limits.h"
#include "mdhc/Driver/Program.h"
#include "llvm/Support/JSON.h"

#include <nanobind/nanobind.h>

#include <stdexcept>

namespace mdhc::python {

namespace nb = nanobind;

/// Messages quote the user's files, which need not be UTF-8.
inline std::string toValidText(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

struct Error : std::runtime_error {
  explicit Error(llvm::StringRef message)
      : runtime_error(toValidText(message.rtrim())) {}
};

inline void raiseIf(llvm::Error error) {
  if (error)
    throw Error(toString(std::move(error)));
}

template <typename T>
T valueOrRaise(llvm::Expected<T> value) {
  raiseIf(value.takeError());
  return std::move(*value);
}

inline std::string toBytes(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

/// Loads a program and gives it to `use`. Returns the diagnostics, or nothing
/// if it is StableHLO, and raises them if either step fails.
inline std::optional<std::string>
withProgram(const nb::bytes &source, bool isPath, const CompileOptions &options,
            llvm::function_ref<bool(Program &)> use) {
  llvm::StringRef bytes(source.c_str(), source.size());
  nb::gil_scoped_release release;
  std::string diagnostics;
  bool isDone = false, isStableHLO = false;
  runOnDeepStack([&] {
    llvm::raw_string_ostream stream(diagnostics);
    Program program(stream);
    isDone =
        succeeded(isPath
                      ? program.loadFile(bytes, options)
                      : program.loadBuffer(llvm::MemoryBuffer::getMemBufferCopy(
                                               bytes, "<string>"),
                                           options)) &&
        use(program);
    isStableHLO = program.isStableHLO();
  });
  if (isStableHLO)
    return std::nullopt;
  if (!isDone)
    throw Error(diagnostics);
  return toValidText(diagnostics);
}

/// Adds what mdhc.cluster needs.
void bindCluster(nb::module_ &module);

} // namespace mdhc::python

#endif // MDHC_PYTHON_SUPPORT_H
