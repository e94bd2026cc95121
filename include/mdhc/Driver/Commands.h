//===- Commands.h - What the mdhc tool does ---------------------*- C++ -*-===//
//
// Each command prints its result on standard output and its errors on standard
// error. docs/cli.md describes them.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_DRIVER_COMMANDS_H
#define MDHC_DRIVER_COMMANDS_H

#include "mdhc/Driver/Array.h"
#include "mdhc/Driver/Compiler.h"

namespace mdhc {

struct CommandOptions {
  /// The program; "-" is standard input.
  std::string file;
  CompileOptions compile;
  /// Paths of .npy files: one per argument or result, or none.
  std::vector<std::string> inputs, outputs;
};

class Program;

/// A pointer in C is as long as the array that `options` names for it.
llvm::LogicalResult loadProgram(Program &program,
                                const CommandOptions &options);

/// The arrays that `options` names, or else random ones.
llvm::Expected<std::vector<Array>> getInputs(const Signature &signature,
                                             const CommandOptions &options);

llvm::LogicalResult runCommand(const CommandOptions &options, bool check);

/// `kind` is "shared" or the name of a stage. Without `output`, a stage goes to
/// standard output.
llvm::LogicalResult compileCommand(const CommandOptions &options,
                                   llvm::StringRef kind,
                                   llvm::StringRef output);

/// Writes the page and the table if there are any, and prints text if nothing
/// else is asked for.
llvm::LogicalResult explainCommand(const CommandOptions &options, bool asJSON,
                                   std::optional<llvm::StringRef> page,
                                   std::optional<llvm::StringRef> table);

/// Searches the designs in the file `space` for each of `programs`, and writes
/// the best to `folder`.
llvm::LogicalResult exploreCommand(llvm::ArrayRef<std::string> programs,
                                   const CompileOptions &options,
                                   llvm::StringRef space,
                                   llvm::StringRef folder);

llvm::LogicalResult benchCommand(const CommandOptions &options, bool asJSON);

/// Lists the machines, or prints the machine file of the one called `name`.
llvm::LogicalResult targetsCommand(llvm::StringRef name, int64_t numThreads);

/// Measures the host again and prints its machine file. `name` may be empty.
llvm::LogicalResult calibrateCommand(llvm::StringRef name, int64_t numThreads);

} // namespace mdhc

#endif // MDHC_DRIVER_COMMANDS_H
