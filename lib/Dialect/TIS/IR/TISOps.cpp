//===- TISOps.cpp - The tensor instruction set ----------------------------===//

#include "mdhc/Dialect/TIS/IR/TIS.h"

#include "mdhc/Dialect/TAM/IR/TileAccess.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::tis;

#include "mdhc/Dialect/TIS/IR/TISDialect.cpp.inc"
#include "mdhc/Dialect/TIS/IR/TISEnums.cpp.inc"

#define GET_OP_CLASSES
#include "mdhc/Dialect/TIS/IR/TISOps.cpp.inc"

void TISDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "mdhc/Dialect/TIS/IR/TISOps.cpp.inc"
      >();
}

StringRef tis::getScratchpadName(Value memref) {
  auto name = dyn_cast_if_present<StringAttr>(
      cast<MemRefType>(memref.getType()).getMemorySpace());
  return name ? name.getValue() : "";
}

int64_t tis::getElementBytes(Value memref) {
  return cast<MemRefType>(memref.getType()).getElementTypeBitWidth() / 8;
}

LogicalResult BufferOp::verify() {
  MemRefType type = getType();
  if (!type.hasStaticShape() || type.getDimSize(0) == 0 ||
      getScratchpadName(getSlots()).empty())
    return emitOpError("needs one or more slots of a fixed size, in a named "
                       "memory");
  return success();
}

LogicalResult NextOp::verify() {
  MemRefType slots = getSlots().getType();
  if (!getSlots().getDefiningOp<BufferOp>())
    return emitOpError("needs the result of a 'tis.buffer'");
  if (getType() != MemRefType::get(slots.getDimSize(1), slots.getElementType(),
                                   AffineMap(), slots.getMemorySpace()))
    return emitOpError("must give one row of its buffer");
  return success();
}

/// Checks which operands are slots; the others are in main memory.
template <typename OpTy>
static LogicalResult verifyPlaces(OpTy op, bool readsSlots, bool writesSlot) {
  if (!op->template getParentOfType<LaunchOp>())
    return op.emitOpError("must be inside a 'tis.launch'");
  auto lies = [](Value memref, bool inSlot) {
    return inSlot ? memref.getDefiningOp<NextOp>() != nullptr
                  : getScratchpadName(memref).empty();
  };
  auto describe = [](bool inSlot) {
    return inSlot ? "the results of 'tis.next'" : "main memory";
  };
  if (!llvm::all_of(op.getSources(),
                    [&](Value source) { return lies(source, readsSlots); }))
    return op.emitOpError() << "can read only " << describe(readsSlots);
  if (!lies(op.getTarget(), writesSlot))
    return op.emitOpError() << "can write only " << describe(writesSlot);
  if (readsSlots != writesSlot && op.getSources().size() != 1)
    return op.emitOpError("needs one source");
  return tam::verifyTileAccess(op);
}

LogicalResult LoadOp::verify() {
  IntegerSetAttr guard = getGuardAttr();
  if (!guard != !getPaddingAttr())
    return emitOpError("needs both a guard and padding, or neither");
  if (guard && (guard.getValue().getNumDims() != getSizes().size() ||
                guard.getValue().getNumSymbols() != getSymbols().size()))
    return emitOpError("needs a guard that takes what its maps do");
  return verifyPlaces(*this, /*readsSlots=*/false, /*writesSlot=*/true);
}

LogicalResult StoreOp::verify() {
  return verifyPlaces(*this, /*readsSlots=*/true, /*writesSlot=*/false);
}

LogicalResult TensorOp::verify() {
  if (failed(tam::verifyContraction(*this)))
    return failure();
  return verifyPlaces(*this, /*readsSlots=*/true, /*writesSlot=*/true);
}

LogicalResult VectorOp::verify() {
  if (failed(tam::verifyLaneFunction(*this, *getBody(), getSources())))
    return failure();
  return verifyPlaces(*this, /*readsSlots=*/true, /*writesSlot=*/true);
}
