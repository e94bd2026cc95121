//===- LegalizeForCPU.cpp - What the LLVM lowering needs done first -------===//

#include "mdhc/Conversion/TAMToOpenMP/Passes.h"

#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Dialect/Utils/Legalize.h"
#include "mdhc/Runtime/Call.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mdhc {
#define GEN_PASS_DEF_LEGALIZEFORCPUPASS
#include "mdhc/Conversion/TAMToOpenMP/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

/// LLVM would take a long vector to be aligned to its whole size.
template <typename OpTy>
static void limitAlignment(OpTy access) {
  Type element = access.getMemRefType().getElementType();
  if (isPlainElement(element) && getElementBytes(element) > kBufferAlignment)
    access.setAlignment(kBufferAlignment);
}

/// Without mask registers, LLVM would narrow all three masks and widen the
/// result.
static void expandSelectOfMasks(arith::SelectOp select) {
  auto type = dyn_cast<VectorType>(select.getType());
  if (type != select.getCondition().getType() || type.getRank() != 1)
    return;
  ImplicitLocOpBuilder builder(select.getLoc(), select);
  // The side that is not chosen may be poison.
  Value onTrue = LLVM::FreezeOp::create(builder, select.getTrueValue());
  Value onFalse = LLVM::FreezeOp::create(builder, select.getFalseValue());
  Value flips =
      arith::AndIOp::create(builder, select.getCondition(),
                            arith::XOrIOp::create(builder, onTrue, onFalse));
  replace(select, arith::XOrIOp::create(builder, onFalse, flips)->getResults());
}

namespace {

struct LegalizeForCPUPass
    : mdhc::impl::LegalizeForCPUPassBase<LegalizeForCPUPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    lowerVectorOps(module);
    legalizeFloats(module);
    expandBFloat16Conversions(module);
    // Upstream's lowering of these calls MLIR's runtime library.
    expandStridedCopies(module);
    module.walk(limitAlignment<memref::LoadOp>);
    module.walk(limitAlignment<memref::StoreOp>);
    module.walk(expandSelectOfMasks);
    accessBooleansAsBytes(module);
  }
};

} // namespace
