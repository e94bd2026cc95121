//===- Names.h - What generated source calls a value ------------*- C++ -*-===//

#ifndef MDHC_DIALECT_UTILS_NAMES_H
#define MDHC_DIALECT_UTILS_NAMES_H

#include "mlir/IR/Operation.h"

namespace mdhc {

/// Keeps the name in the location of the loop, which outlives its rewrites.
inline void nameCounter(mlir::Operation *loop, const llvm::Twine &name) {
  mlir::MLIRContext *context = loop->getContext();
  loop->setLoc(mlir::FusedLoc::get(context, {loop->getLoc()},
                                   mlir::StringAttr::get(context, name)));
}

inline llvm::StringRef getCounterName(mlir::Operation *loop) {
  auto named =
      llvm::dyn_cast<mlir::FusedLocWith<mlir::StringAttr>>(loop->getLoc());
  return named ? named.getMetadata().getValue() : "n";
}

inline void nameArray(mlir::Value array, const llvm::Twine &name) {
  array.setLoc(mlir::NameLoc::get(
      mlir::StringAttr::get(array.getContext(), name), array.getLoc()));
}

/// That of the array or the op at `loc`.
inline llvm::StringRef getArrayName(mlir::Location loc,
                                    llvm::StringRef otherwise) {
  auto named = loc->findInstanceOf<mlir::NameLoc>();
  return named ? named.getName().getValue() : otherwise;
}

} // namespace mdhc

#endif // MDHC_DIALECT_UTILS_NAMES_H
