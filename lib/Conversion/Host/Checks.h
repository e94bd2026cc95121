//===- Checks.h - From checks to branches and messages ----------*- C++ -*-===//

#ifndef MDHC_LIB_CONVERSION_HOST_CHECKS_H
#define MDHC_LIB_CONVERSION_HOST_CHECKS_H

#include "mdhc/Conversion/Host/CheckFormat.h"
#include "mdhc/Conversion/Host/EntryPoint.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"

namespace mdhc {

/// Builds the address of a check's format, where it has failed.
using BuildMessage =
    llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &, tam::CheckOp)>;

/// Replaces the checks in `function`, which has no structured control flow.
void lowerChecks(mlir::Operation *function, const EntryPoint &entry,
                 BuildMessage buildMessage);

} // namespace mdhc

#endif // MDHC_LIB_CONVERSION_HOST_CHECKS_H
