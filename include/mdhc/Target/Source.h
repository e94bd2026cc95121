//===- Source.h - Programs as C, CUDA and OpenCL ----------------*- C++ -*-===//

#ifndef MDHC_TARGET_SOURCE_H
#define MDHC_TARGET_SOURCE_H

#include "mdhc/Import/C.h"
#include "mdhc/Machine/Machine.h"

namespace mdhc {

/// Prints a file that builds without mdhc, in the language of the machine's
/// back end. `module` has one function of expanded tam or of kernel launches,
/// and no views but `memref.reinterpret_cast`; it is rewritten. With `origin`,
/// the file defines that function. Prints nothing on failure.
llvm::LogicalResult printSource(mlir::ModuleOp module, const Machine &machine,
                                const c::Origin *origin, llvm::raw_ostream &os);

} // namespace mdhc

#endif // MDHC_TARGET_SOURCE_H
