//===- Program.h - A user's program, read and verified ----------*- C++ -*-===//

#ifndef MDHC_DRIVER_PROGRAM_H
#define MDHC_DRIVER_PROGRAM_H

#include "mdhc/Driver/Compiler.h"
#include "mdhc/Driver/Warning.h"
#include "mdhc/Import/C.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace mdhc {

/// Owns a module together with its text and context, and prints every
/// diagnostic of that context with the source line that it concerns.
class Program {
public:
  explicit Program(llvm::raw_ostream &diagnostics);

  /// Reads MLIR text (UTF-8, UTF-16 or UTF-32), bytecode, a network of
  /// MAESTRO's or C, once. The path "-" is standard input. Only C needs
  /// `options`.
  mlir::LogicalResult loadFile(llvm::StringRef path,
                               const CompileOptions &options = {});
  mlir::LogicalResult loadBuffer(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                 const CompileOptions &options = {});

  /// Puts the names that MLIR text gives to arguments and arrays into their
  /// locations.
  void nameValues();

  mlir::ModuleOp getModule() const { return module.get(); }
  /// Null unless the program was C.
  const c::Origin *getOrigin() const { return origin ? &*origin : nullptr; }
  /// Whether loading failed for want of StableHLO.
  bool isStableHLO() const { return wasStableHLO; }
  /// Those printed so far.
  llvm::ArrayRef<Warning> getWarnings() const { return warnings; }

private:
  void print(mlir::Location loc, llvm::StringRef kind, llvm::StringRef message);
  void print(mlir::Diagnostic &diagnostic);

  llvm::raw_ostream &diagnostics;
  /// Shared, because constants may go on pointing into bytecode.
  std::shared_ptr<llvm::SourceMgr> sources;
  mlir::MLIRContext context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<c::Origin> origin;
  std::vector<Warning> warnings;
  bool wasStableHLO = false;
};

} // namespace mdhc

#endif // MDHC_DRIVER_PROGRAM_H
