//===- SourceOutput.h - From a program to source code -----------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_SOURCEOUTPUT_H
#define MDHC_LIB_DRIVER_SOURCEOUTPUT_H

#include "mdhc/Driver/Program.h"

namespace mdhc {

/// Whether it is "cuda-c", "opencl-c" or "openmp-c".
bool isSourceKind(llvm::StringRef kind);

/// For a device's kind, the target "cpu" stands for a built-in GPU.
mlir::LogicalResult emitSource(Program &program, llvm::StringRef kind,
                               CompileOptions options, llvm::raw_ostream &os);

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_SOURCEOUTPUT_H
