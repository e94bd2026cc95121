//===- Bufferize.cpp - From tensors to buffers ----------------------------===//

#include "mdhc/Dialect/MDH/Transforms/Passes.h"

#include "FusedProducers.h"
#include "InPlace.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/IR/BuiltinOps.h"

namespace mdhc::mdh {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "mdhc/Dialect/MDH/Transforms/Passes.h.inc"
} // namespace mdhc::mdh

using namespace mlir;
using namespace mlir::bufferization;
using namespace mdhc::mdh;

namespace {

Value allocateContiguous(OpBuilder &builder, Location loc, ShapedType type,
                         ArrayRef<OpFoldResult> extents) {
  SmallVector<Value> dynamicExtents;
  for (auto [dim, extent] : llvm::enumerate(extents))
    if (type.isDynamicDim(dim))
      dynamicExtents.push_back(
          getValueOrCreateConstantIndexOp(builder, loc, extent));
  return memref::AllocOp::create(
      builder, loc, MemRefType::get(type.getShape(), type.getElementType()),
      dynamicExtents);
}

/// The op does not claim elementwise access, so the analysis keeps each
/// destination apart from what the op reads, unless that is shown to be safe: a
/// mapping may leave partial results there.
struct HomModel : BufferizableOpInterface::ExternalModel<HomModel, HomOp> {
  static std::optional<unsigned> findDest(Operation *op, OpOperand &operand) {
    for (auto [index, dest] :
         llvm::enumerate(cast<HomOp>(op).getDestsMutable()))
      if (&dest == &operand)
        return index;
    return std::nullopt;
  }

  bool bufferizesToAllocation(Operation *op, Value) const {
    return cast<HomOp>(op).getDests().empty();
  }

  /// Destinations too: they supply the elements that are not written.
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *op, OpOperand &operand,
                               const AnalysisState &) const {
    return findDest(op, operand).has_value();
  }

  AliasingValueList getAliasingValues(Operation *op, OpOperand &operand,
                                      const AnalysisState &) const {
    if (std::optional<unsigned> index = findDest(op, operand))
      return {{op->getResult(*index), BufferRelation::Equivalent}};
    return {};
  }

  bool isNotConflicting(Operation *op, OpOperand *read, OpOperand *write,
                        const AnalysisState &) const {
    return read->getOwner() == op && write->getOwner() == op &&
           mayShareBuffer(cast<HomOp>(op), *read, *write);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto hom = cast<HomOp>(op);
    HomSpec spec = hom.getSpec();
    auto operands = llvm::to_vector(llvm::make_pointer_range(spec.dests));
    for (View &view :
         llvm::concat<View>(spec.inputs, spec.inits, spec.finishInputs))
      operands.push_back(&view.source);
    for (Value *operand : operands) {
      if (!isa<TensorType>(operand->getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, *operand, options, state);
      if (failed(buffer))
        return failure();
      *operand = *buffer;
    }

    if (spec.dests.empty()) {
      ReifiedRankedShapedTypeDims shapes;
      if (failed(hom.reifyResultShapes(rewriter, shapes)))
        return failure();
      for (auto [type, shape] : llvm::zip(hom.getOutputTypes(), shapes))
        spec.dests.push_back(
            allocateContiguous(rewriter, hom.getLoc(), type, shape));
    }

    auto onBuffers = HomOp::create(rewriter, hom.getLoc(), TypeRange(), spec);
    onBuffers->setDiscardableAttrs(hom->getDiscardableAttrDictionary());
    for (auto [from, to] :
         llvm::zip(hom->getRegions(), onBuffers->getRegions()))
      to.takeBody(from);
    replaceOpWithBufferizedValues(rewriter, hom, spec.dests);
    return success();
  }
};

struct GatherModel
    : BufferizableOpInterface::ExternalModel<GatherModel, GatherOp> {
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }

  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }

  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto gather = cast<GatherOp>(op);
    FailureOr<Value> buffer =
        getBuffer(rewriter, gather.getSource(), options, state);
    if (failed(buffer))
      return failure();
    rewriter.modifyOpInPlace(op,
                             [&] { gather.getSourceMutable().set(*buffer); });
    return success();
  }
};

/// Inside an op, a `memref.load` would be an unchecked side effect.
void replaceExtractsByGathers(HomOp hom) {
  IRRewriter rewriter(hom);
  hom.walk([&](tensor::ExtractOp extract) {
    rewriter.setInsertionPoint(extract);
    rewriter.replaceOpWithNewOp<GatherOp>(
        extract, extract.getType(), extract.getTensor(), extract.getIndices());
  });
}

/// A constant becomes a global that spells out every element, which takes time
/// in proportion to its extents. A splat can be filled at run time instead.
void fillLargeSplat(arith::ConstantOp constant) {
  constexpr int64_t kMaxGlobalElements = 4096;
  auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
  if (!splat || !isa<TensorType>(splat.getType()) ||
      splat.size() <= kMaxGlobalElements || constant->getParentOfType<HomOp>())
    return;
  IRRewriter rewriter(constant);
  Value element = arith::ConstantOp::create(rewriter, constant.getLoc(),
                                            splat.getSplatValue<TypedAttr>());
  rewriter.replaceOpWithNewOp<tensor::SplatOp>(constant, element,
                                               splat.getType());
}

/// The analysis would let two variables of a loop share the buffer of a tensor
/// without contents, although the loop then writes to both.
void separateEmptyTensors(LoopLikeOpInterface loop) {
  OpBuilder builder(loop);
  for (OpOperand &init : loop.getInitsMutable())
    if (auto empty = init.get().getDefiningOp<tensor::EmptyOp>();
        empty && !empty->hasOneUse())
      init.set(builder.clone(*empty)->getResult(0));
}

/// Replaces the strided slices that `hom` uses by contiguous copies.
void makeContiguous(HomOp hom) {
  auto operands =
      llvm::to_vector(llvm::make_pointer_range(hom->getOpOperands()));
  hom.walk(
      [&](GatherOp gather) { operands.push_back(&gather.getSourceMutable()); });

  Location loc = hom.getLoc();
  for (OpOperand *operand : operands) {
    Value slice = operand->get();
    auto type = dyn_cast<MemRefType>(slice.getType());
    if (!type || type.getLayout().isIdentity())
      continue;
    OpBuilder builder(hom);
    Value copy = allocateContiguous(builder, loc, type,
                                    memref::getMixedSizes(builder, loc, slice));
    memref::CopyOp::create(builder, loc, slice, copy);
    operand->set(copy);
    if (HomModel::findDest(hom, *operand)) {
      builder.setInsertionPointAfter(hom);
      memref::CopyOp::create(builder, loc, copy, slice);
    }
  }
}

/// Upstream's own error names neither the op nor a remedy.
WalkResult checkBufferizable(Operation *op) {
  if (isa<BufferizableOpInterface>(op) ||
      (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) &&
       llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>)))
    return WalkResult::advance();
  return op->emitError("cannot compile '")
         << op->getName()
         << "' on tensors; lower it to linalg, tensor, arith, math or scf ops "
            "first";
}

struct BufferizePass : mdhc::mdh::impl::BufferizePassBase<BufferizePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<BufferizationDialect, memref::MemRefDialect,
                    tensor::TensorDialect>();
    arith::registerBufferizableOpInterfaceExternalModels(registry);
    func_ext::registerBufferizableOpInterfaceExternalModels(registry);
    linalg::registerBufferizableOpInterfaceExternalModels(registry);
    scf::registerBufferizableOpInterfaceExternalModels(registry);
    tensor::registerBufferizableOpInterfaceExternalModels(registry);
    registry.addExtension(+[](MLIRContext *context, MDHDialect *) {
      HomOp::attachInterface<HomModel>(*context);
      GatherOp::attachInterface<GatherModel>(*context);
    });
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.walk(checkBufferizable).wasInterrupted())
      return signalPassFailure();
    copyFusedProducers(module);
    module.walk(replaceExtractsByGathers);
    module.walk(fillLargeSplat);
    module.walk(separateEmptyTensors);
    for (auto function : module.getOps<func::FuncOp>())
      for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
        if (isa<TensorType>(type))
          function.setArgAttr(index, BufferizationDialect::kWritableAttrName,
                              BoolAttr::get(&getContext(), false));

    OneShotBufferizationOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.allowReturnAllocsFromLoops = true;
    options.setFunctionBoundaryTypeConversion(
        LayoutMapOption::IdentityLayoutMap);
    options.unknownTypeConverterFn = [](TensorType type, Attribute memorySpace,
                                        const BufferizationOptions &) {
      return getMemRefTypeWithStaticIdentityLayout(type, memorySpace);
    };
    BufferizationState state;
    if (failed(runOneShotModuleBufferize(module, options, state)))
      return signalPassFailure();
    eraseLateReaders(module);
    module.walk(makeContiguous);
  }
};

} // namespace
