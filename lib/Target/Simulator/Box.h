//===- Box.h - Addresses over the points of a box ---------------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SIMULATOR_BOX_H
#define MDHC_LIB_TARGET_SIMULATOR_BOX_H

#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mdhc::simulator {

/// The values of `expr` at the points of a box, row-major. Arithmetic wraps
/// around, and a division by anything but a positive number gives 0.
std::vector<int64_t> tabulate(mlir::AffineExpr expr,
                              llvm::ArrayRef<int64_t> sizes,
                              llvm::ArrayRef<int64_t> symbols);

/// How far apart neighbouring points along each dimension are, row-major; 0
/// where there is only one.
llvm::SmallVector<int64_t> getStrides(llvm::ArrayRef<int64_t> sizes);

} // namespace mdhc::simulator

#endif // MDHC_LIB_TARGET_SIMULATOR_BOX_H
