//===- Maestro.h - MAESTRO's networks as mdh --------------------*- C++ -*-===//

#ifndef MDHC_IMPORT_MAESTRO_H
#define MDHC_IMPORT_MAESTRO_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mdhc::maestro {

/// Whether a file of that name and text describes a network.
bool isNetwork(llvm::StringRef text, llvm::StringRef fileName);

/// Gives a function with an op for each layer, in order, which has the layer's
/// dataflow as its mapping. Errors, and warnings about dataflows that skip or
/// repeat work, are diagnostics of `context`. Gives null after an error.
mlir::OwningOpRef<mlir::ModuleOp> importNetwork(llvm::StringRef text,
                                                llvm::StringRef fileName,
                                                mlir::MLIRContext *context);

} // namespace mdhc::maestro

#endif // MDHC_IMPORT_MAESTRO_H
