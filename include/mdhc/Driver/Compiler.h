//===- Compiler.h - From a parsed module to machine code --------*- C++ -*-===//
//
// Each function here takes a verified module at any stage from linalg and TOSA
// down to tam, and rewrites it in place. Failures are reported as diagnostics
// on the module's context.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_DRIVER_COMPILER_H
#define MDHC_DRIVER_COMPILER_H

#include "mdhc/Driver/Executable.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/LogicalResult.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace llvm {
class raw_ostream;
} // namespace llvm

namespace mlir {
class DialectRegistry;
class ModuleOp;
class PassManager;
} // namespace mlir

namespace mdhc {

struct CompileOptions {
  /// A detected or built-in machine, "reference" or a machine file.
  std::string target = "cpu";
  /// 0 for as many as the machine has.
  int64_t threads = 0;
  /// "auto", "model", "naive", "random:SEED" or a file of mappings.
  std::string schedule = "auto";
  /// If empty, the only public function, or else `main`.
  std::string function;
  /// Such as "0=8x512": the shape to schedule for, by argument position.
  std::vector<std::string> shapeHints;
  /// Such as "N=1024": a macro or an integer parameter of a program in C.
  std::vector<std::string> defines;
  /// Forbids algebraic rewrites, which round differently.
  bool strictMath = false;
  /// Without it, ops keep the mappings and marks that they were scheduled with.
  bool packsConstants = true;
  /// Whether `compileExecutable` may read and write the disk cache of code.
  bool cacheCode = true;
  /// Called on each pass manager before it runs, to add IR printing or timing.
  /// With one, the cache is not used.
  std::function<llvm::LogicalResult(mlir::PassManager &)> configurePassManager;
};

enum class Stage : uint8_t {
  /// One function of mdh ops on tensors.
  MDH,
  /// The same, each op with its mapping.
  Mapped,
  /// Loops, vectors and buffers.
  TAM,
  /// For a tensor machine: abstract instructions, and those of its own shapes
  /// and buffers.
  TIS,
  BoundTIS,
  /// The kernels of a machine with a device, for each of the two back ends.
  PTX,
  SPIRV,
  /// Optimized LLVM IR, of the host's side if there is a device.
  LLVM,
  Assembly,
};

/// Adds every dialect and extension, ours and upstream's, that a context needs
/// to parse and compile a program.
void registerCompilerDialects(mlir::DialectRegistry &registry);

/// Leaves `module` with the entry function alone, at `stage`. The last two
/// stages both leave it in the llvm and omp dialects.
llvm::LogicalResult lowerToStage(mlir::ModuleOp module, Stage stage,
                                 const CompileOptions &options);

/// Prints the program at `stage`, for any machine. Prints nothing on failure.
llvm::LogicalResult emitStage(mlir::ModuleOp module, Stage stage,
                              const CompileOptions &options,
                              llvm::raw_ostream &os);

/// Compiles into this process. Returns null on failure, as for a machine whose
/// code the host cannot execute. The result may outlive the module's context.
std::unique_ptr<Executable> compileExecutable(mlir::ModuleOp module,
                                              const CompileOptions &options);

/// Writes a shared library to `path` and its C header beside it, with the
/// extension ".h". For "libgemm.so" or "gemm.so", the C names start with
/// "gemm_". A failure leaves existing files as they were.
llvm::LogicalResult compileSharedLibrary(mlir::ModuleOp module,
                                         const CompileOptions &options,
                                         llvm::StringRef path);

} // namespace mdhc

#endif // MDHC_DRIVER_COMPILER_H
