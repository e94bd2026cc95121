//===- Portable.h - Programs that travel between machines -------*- C++ -*-===//

#ifndef MDHC_DRIVER_PORTABLE_H
#define MDHC_DRIVER_PORTABLE_H

#include "mdhc/Driver/Compiler.h"
#include "mdhc/Transforms/Sharding/Sharding.h"

namespace mdhc {

/// Leaves `module` as one function of mdh ops without mappings, and describes
/// that. Each target can compile it as it would the original.
llvm::FailureOr<Signature> makePortable(mlir::ModuleOp module,
                                        const CompileOptions &options);

/// Makes a portable program's function take only arguments of these shapes, so
/// that its extents become constants.
llvm::FailureOr<mlir::func::FuncOp> fixShapes(mlir::ModuleOp module,
                                              llvm::ArrayRef<Shape> shapes);

/// A module or a function, with its locations.
std::string toBytecode(mlir::Operation *program);

} // namespace mdhc

#endif // MDHC_DRIVER_PORTABLE_H
