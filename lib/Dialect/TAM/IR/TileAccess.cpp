//===- TileAccess.cpp - Verifying ops on boxes ----------------------------===//

#include "mdhc/Dialect/TAM/IR/TileAccess.h"

#include "mdhc/Dialect/Utils/IntegerOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mdhc;

LogicalResult tam::verifyMaps(Operation *op, ArrayAttr maps, size_t numSources,
                              size_t numSizes, size_t numSymbols) {
  if (maps.size() != numSources + 1)
    return op->emitOpError() << "needs " << numSources + 1
                             << " maps: one for each source, and the target's";
  for (AffineMap map : maps.getAsValueRange<AffineMapAttr>())
    if (map.getNumDims() != numSizes || map.getNumSymbols() != numSymbols ||
        map.getNumResults() != 1)
      return op->emitOpError()
             << "needs maps from " << numSizes << " dimensions and "
             << numSymbols << " symbols to one offset";
  return success();
}

LogicalResult tam::verifyCuts(Operation *op, size_t numSizes,
                              ArrayRef<int64_t> roles, ArrayRef<int64_t> dims,
                              ArrayRef<int64_t> steps) {
  auto isDim = [&](int64_t dim) { return static_cast<size_t>(dim) < numSizes; };
  if (roles.size() != 3 || !llvm::all_of(roles, [&](int64_t dim) {
        return dim == -1 || (isDim(dim) && llvm::count(roles, dim) == 1);
      }))
    return op->emitOpError("needs three roles, each a dimension of its own or "
                           "-1: rows, columns and depth");
  if (dims.size() != steps.size() || !llvm::all_of(dims, isDim) ||
      llvm::any_of(steps, [](int64_t step) { return step < 1; }))
    return op->emitOpError(
        "needs a dimension and a positive step for each cut");
  return success();
}

LogicalResult tam::verifyLaneFunction(Operation *op, Block &body,
                                      ValueRange sources) {
  if (!llvm::equal(body.getArgumentTypes(), sources,
                   [](Type type, Value source) {
                     return type == getElementTypeOrSelf(source);
                   }))
    return op->emitOpError("needs a region that takes an element of each "
                           "source");
  if (body.empty() || body.back().getNumOperands() != 1 ||
      !body.back().hasTrait<OpTrait::IsTerminator>() ||
      !body.back().getOperand(0).getType().isSignlessInteger())
    return op->emitOpError("needs a region that yields one integer");
  for (Operation &inner : body.without_terminator())
    if (!isPlainIntegerOp(&inner))
      return inner.emitOpError("is not something that a vector unit does");
  return success();
}
