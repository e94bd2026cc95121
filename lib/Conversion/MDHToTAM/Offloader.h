//===- Offloader.h - Emitting a nest for a tensor machine -------*- C++ -*-===//

#ifndef MDHC_LIB_CONVERSION_MDHTOTAM_OFFLOADER_H
#define MDHC_LIB_CONVERSION_MDHTOTAM_OFFLOADER_H

#include "mdhc/Analysis/LoopNest.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"

namespace mdhc::decompose {

/// Emits a `tam.offload` at the builder's insertion point.
void emitOffload(mlir::OpBuilder &builder, mdh::HomOp op,
                 const Problem &problem, const LoopNest &nest,
                 const Machine &machine);

} // namespace mdhc::decompose

#endif // MDHC_LIB_CONVERSION_MDHTOTAM_OFFLOADER_H
