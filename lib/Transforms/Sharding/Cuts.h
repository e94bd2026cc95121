//===- Cuts.h - An op as pieces, and what joins them ------------*- C++ -*-===//

#ifndef MDHC_LIB_TRANSFORMS_SHARDING_CUTS_H
#define MDHC_LIB_TRANSFORMS_SHARDING_CUTS_H

#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Transforms/Sharding/Sharding.h"

namespace mdhc::sharding {

enum class CutKind : uint8_t { Concat, Reduce, Scatter };

/// On failure, says why `dim` cannot be cut.
llvm::Expected<CutKind> classifyCut(mdh::HomOp op, unsigned dim);

/// For each range, the values that its worker computes.
using Pieces = llvm::SmallVector<llvm::SmallVector<mlir::Value>>;

/// Makes the users of `op` read what is joined from the pieces.
Pieces cut(mdh::HomOp op, unsigned dim, CutKind kind,
           llvm::ArrayRef<Range> ranges);

} // namespace mdhc::sharding

#endif // MDHC_LIB_TRANSFORMS_SHARDING_CUTS_H
