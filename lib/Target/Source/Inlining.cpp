//===- Inlining.cpp - Which values need no variable -----------------------===//

#include "Inlining.h"

#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

static bool isLoad(Operation *op) {
  return isa<memref::LoadOp, vector::LoadOp, vector::MaskedLoadOp,
             vector::GatherOp>(op);
}

static bool isVectorStore(Operation *op) {
  return isa<vector::StoreOp, vector::MaskedStoreOp, vector::ScatterOp>(op);
}

static Value getAccessed(Operation *access) {
  return *llvm::find_if(access->getOperands(), [](Value operand) {
    return isa<BaseMemRefType>(operand.getType());
  });
}

bool source::isAlignedAccess(Operation *op) {
  return isa<vector::LoadOp, vector::StoreOp>(op) && op->hasAttr("alignment") &&
         op->getParentOfType<gpu::GPUFuncOp>() &&
         !isa_and_present<memref::AllocaOp>(getAccessed(op).getDefiningOp());
}

bool source::isWholeVectorOp(Operation *op) {
  if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
           arith::NegFOp, vector::LoadOp, vector::StoreOp>(op))
    return false;
  auto type = dyn_cast<VectorType>(
      op->getNumResults() ? op->getResultTypes()[0] : op->getOperandTypes()[0]);
  return type && llvm::isPowerOf2_64(type.getNumElements()) &&
         isa<Float32Type, Float64Type>(type.getElementType());
}

bool source::isExpression(Operation *op) {
  if (op->getNumResults() != 1 || isa<BaseMemRefType>(op->getResultTypes()[0]))
    return false;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !isa<ElementsAttr>(constant.getValue()) ||
           isa<SplatElementsAttr>(constant.getValue());
  return isLoad(op) || op->hasTrait<OpTrait::Elementwise>() ||
         isa<vector::BroadcastOp, vector::ExtractOp, vector::StepOp,
             vector::CreateMaskOp, vector::ShapeCastOp, gpu::BlockIdOp,
             gpu::ThreadIdOp>(op);
}

/// Whether it is as easy to read as a variable, wherever it is used.
static bool isTrivial(Operation *op) {
  if (auto sum = dyn_cast<arith::AddIOp>(op))
    return sum.getType().isIndex() && !op->hasOneUse() &&
           matchPattern(sum.getRhs(), m_Constant());
  return isa<arith::ConstantOp, vector::StepOp>(op) ||
         (isa<vector::BroadcastOp>(op) &&
          !isa<VectorType>(op->getOperandTypes()[0]));
}

/// Whether its text has each operand once, and evaluates that once for each
/// lane.
static bool takesExpressions(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return &use != &loop.getUpperBoundMutable() &&
           &use != &loop.getStepMutable();
  if (auto comparison = dyn_cast<arith::CmpFOp>(op)) {
    using enum arith::CmpFPredicate;
    return !llvm::is_contained({ONE, UEQ, ORD, UNO}, comparison.getPredicate());
  }
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp,
          arith::MinimumFOp, arith::MaximumFOp, arith::CeilDivUIOp,
          math::AbsIOp, vector::BroadcastOp>(op) ||
      isTrivial(op))
    return false;
  return isExpression(op) || isVectorStore(op) ||
         isa<memref::StoreOp, memref::PrefetchOp, scf::IfOp, scf::YieldOp,
             tam::CheckOp>(op);
}

/// Whether the buffer is no other's, unless that is a view or a copy of its
/// name.
static bool isOriginal(Value buffer) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  if (!argument)
    return isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(
        buffer.getDefiningOp());
  auto kernel = dyn_cast<gpu::GPUFuncOp>(argument.getOwner()->getParentOp());
  if (!kernel)
    return isa<func::FuncOp>(argument.getOwner()->getParentOp());
  return argument.getArgNumber() >= kernel.getNumArguments() ||
         kernel.getArgAttr(argument.getArgNumber(),
                           LLVM::LLVMDialect::getNoAliasAttrName());
}

/// Whether one lane of `store` could change what a later one of `load` sees.
static bool interferes(Operation *load, Operation *store) {
  auto from = dyn_cast<vector::LoadOp>(load);
  auto to = dyn_cast<vector::StoreOp>(store);
  if (from && to && from.getBase() == to.getBase() &&
      from.getIndices() == to.getIndices())
    return false;
  Value source = getViewedBuffer(getAccessed(load)),
        target = getViewedBuffer(getAccessed(store));
  return source == target || !isOriginal(source) || !isOriginal(target);
}

static void addInlined(Block &block, Language language, bool canLoad,
                       DenseSet<Operation *> &inlined) {
  constexpr int kMaxOpsInStatement = 10;
  struct Home {
    Operation *statement;
    /// How many ops with effects come after it.
    int epoch;
  };
  DenseMap<Operation *, Home> homes;
  DenseMap<Operation *, int> sizes;
  int epoch = 0;
  for (Operation &op : llvm::reverse(block)) {
    epoch += !isExpression(&op) && !isMemoryEffectFree(&op);
    homes[&op] = {&op, epoch};
    if (!isExpression(&op) || (isLoad(&op) && !canLoad) || isAlignedAccess(&op))
      continue;
    if (isTrivial(&op)) {
      inlined.insert(&op);
      continue;
    }
    if (!op.hasOneUse() || !takesExpressions(*op.use_begin()) ||
        !homes.contains(*op.user_begin()))
      continue;
    if (language == Language::OpenMP &&
        isa<VectorType>(op.getResultTypes()[0]) &&
        isWholeVectorOp(&op) != isWholeVectorOp(*op.user_begin()))
      continue;
    Home home = homes.at(*op.user_begin());
    // A lane that is extracted is not the lane that is being stored.
    bool isMoved = isa<vector::ExtractOp>(*op.user_begin()) &&
                   isVectorStore(home.statement);
    if (isMoved || sizes[home.statement] >= kMaxOpsInStatement ||
        (isLoad(&op) &&
         (home.epoch != epoch ||
          (isVectorStore(home.statement) && interferes(&op, home.statement)))))
      continue;
    ++sizes[home.statement];
    homes[&op] = home;
    inlined.insert(&op);
  }
}

DenseSet<Operation *> source::findInlined(Operation *function,
                                          Language language) {
  // A load on a device's host is a transfer.
  bool canLoad = language == Language::OpenMP || isa<gpu::GPUFuncOp>(function);
  DenseSet<Operation *> inlined;
  function->walk(
      [&](Block *block) { addInlined(*block, language, canLoad, inlined); });
  return inlined;
}
