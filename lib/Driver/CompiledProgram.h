//===- CompiledProgram.h - Object code and the ways to run it ---*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_COMPILEDPROGRAM_H
#define MDHC_LIB_DRIVER_COMPILEDPROGRAM_H

#include "CodeGenerator.h"
#include "Devices.h"
#include "mdhc/Driver/Executable.h"

#include <map>

namespace mdhc {

struct Accelerator;

namespace runtime {
struct ArraySize;
} // namespace runtime

/// The function that takes a `Call`, whatever the user named it.
constexpr llvm::StringLiteral kEntrySymbol = "mdhc_program";

/// For places such as "model.py:7:1" that cached code quotes, where they are
/// now.
using MovedPlaces = std::map<std::string, std::string>;

struct CompiledProgram {
  /// An object file or an archive of them, or the text that was asked for.
  std::string code;
  Signature signature;
  /// Whether the sizes of results or workspace depend on the inputs' values.
  bool planReadsInputs = false;
  /// Whether the results' extents are known only after a run.
  bool shapesNeedRun = false;
  MovedPlaces movedPlaces;

  std::string machineName;
  llvm::Triple triple;
  std::vector<CpuFeature> requiredFeatures;
  DeviceKind device = DeviceKind::None;
  /// The accelerator whose host it is for, if any.
  std::shared_ptr<const Accelerator> simulated;
};

/// A program, some of whose arguments may be given once for all calls.
struct StagedProgram {
  /// Takes the other arguments, then those `kept`, then the prepared arrays.
  CompiledProgram rest;
  /// Takes the constant arguments. It has no code if it has no results.
  CompiledProgram preparation;
  /// The constant arguments that `rest` reads as they are, by their position
  /// among the constant ones.
  std::vector<unsigned> kept;
};

/// Of the inputs, and then of the results.
std::vector<runtime::ArraySize> getArraySizes(const Signature &signature);

/// The static library that programs with kernels link.
llvm::StringRef getRuntimeArchive();

/// The OpenMP runtime: $MDHC_LIBOMP, or the one found when mdhc was built.
std::string getLibompPath();

/// Whether $MDHC_SEPARATE_BUFFERS asks for an allocation for each buffer.
bool wantsSeparateBuffers();

llvm::Expected<std::unique_ptr<Executable>>
loadExecutable(const CompiledProgram &program);

llvm::Error writeSharedLibrary(const CompiledProgram &program,
                               llvm::StringRef path);

struct CInterface {
  std::string header;
  /// Implements the header, which it includes, over the entry point.
  std::string source;
};

/// Every name in the header starts with `prefix`, which is a C identifier.
CInterface generateCInterface(const CompiledProgram &program,
                              llvm::StringRef prefix);

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_COMPILEDPROGRAM_H
