//===- TAMToOpenMP.cpp - Parallel loops on a CPU --------------------------===//

#include "mdhc/Conversion/TAMToOpenMP/Passes.h"

#include "StreamingStores.h"
#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Conversion/Host/HostFunction.h"
#include "mdhc/Conversion/Host/Simulation.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Runtime/Call.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/BuiltinOps.h"

namespace mdhc {
#define GEN_PASS_DEF_CONVERTTAMTOOPENMPPASS
#include "mdhc/Conversion/TAMToOpenMP/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;

/// Far more than any machine has; OpenMP aborts if it cannot start a team.
static constexpr uint64_t kMaxThreads = 4096;

/// Half the stack of one of libomp's threads.
static constexpr int64_t kMaxAllocaBytes = 2 << 20;

static bool fitsStack(MemRefType type) {
  return type.hasStaticShape() && isPlainElement(type.getElementType()) &&
         estimateBytes(type) <= kMaxAllocaBytes;
}

static LogicalResult verifyLowerable(Operation *op) {
  auto refuse = [&] {
    return emitError(op->getLoc()) << "'" << op->getName() << "' ";
  };
  if (isa<tam::CopyOp, tam::CombineOp>(op))
    return refuse() << "is left; run 'tam-expand' first";
  if (isa<tam::OffloadOp>(op))
    return refuse() << "is left; run 'convert-tam-to-tis' first";
  if (auto launch = dyn_cast<tis::LaunchOp>(op))
    return verifyLaunch(launch);
  if (auto instruction = dyn_cast<tam::InstructionOp>(op))
    return refuse() << "asks for " << instruction.getInstructionAttr()
                    << ", but the CPU back end has no tensor instructions; use "
                       "vector arithmetic";
  if (auto loop = dyn_cast<tam::ParallelOp>(op); loop && loop.getWidth())
    return refuse() << "was decomposed for a device; compile it for that, or "
                       "start again from '--emit mdh'";
  if (auto loop = dyn_cast<tam::ParallelOp>(op);
      loop && loop.getUnits() > kMaxThreads)
    return refuse() << "asks for " << loop.getUnits()
                    << " threads; the limit is " << kMaxThreads;
  if (auto alloca = dyn_cast<memref::AllocaOp>(op);
      alloca && !fitsStack(alloca.getType()))
    return refuse()
           << "of " << alloca.getType() << " needs a static size of at most "
           << kMaxAllocaBytes
           << " bytes; keep a smaller tile in registers, or use 'memref.alloc'";
  return verifyHostOp(op);
}

//===----------------------------------------------------------------------===//
// Parallel loops
//===----------------------------------------------------------------------===//

/// Builds a team that shares out the units of `loop`, and leaves `builder`
/// where one of them, which it returns, does its work. A worksharing loop,
/// unlike the thread's number, is right with fewer threads than were asked for.
static Value buildTeam(ImplicitLocOpBuilder &builder, tam::ParallelOp loop) {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value units =
      arith::ConstantIndexOp::create(builder, loop.getUnitsAttr().getInt());
  // A team of one wakes no thread.
  Value isWorthForking = builder.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::sgt, loop.getCount(), one);
  omp::ParallelOperands teamClauses;
  teamClauses.numThreads = builder.createOrFold<arith::IndexCastOp>(
      builder.getI32Type(),
      builder.createOrFold<arith::SelectOp>(isWorthForking, units, one));
  auto team = omp::ParallelOp::create(builder, teamClauses);
  builder.createBlock(&team.getRegion());

  omp::WsloopOperands sharingClauses;
  // The end of the team is a barrier already.
  sharingClauses.nowait = builder.getUnitAttr();
  auto sharing = omp::WsloopOp::create(builder, sharingClauses);
  omp::TerminatorOp::create(builder);
  builder.createBlock(&sharing.getRegion());

  omp::LoopNestOperands range;
  range.loopLowerBounds = {zero};
  range.loopUpperBounds = {units};
  range.loopSteps = {one};
  auto nest = omp::LoopNestOp::create(builder, range);
  Block *body = builder.createBlock(&nest.getRegion(), {},
                                    builder.getIndexType(), loop.getLoc());
  builder.setInsertionPoint(omp::YieldOp::create(builder, ValueRange()));
  return body->getArgument(0);
}

static void lowerParallel(tam::ParallelOp loop, const EntryPoint &entry) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  int64_t units = loop.getUnitsAttr().getInt();
  bool forks = units > 1 &&
               getConstantIntValue(loop.getCount()).value_or(units) > 1 &&
               !loop->getParentOfType<omp::ParallelOp>();
  bool mayFail = loop.walk([](tam::CheckOp) { return WalkResult::interrupt(); })
                     .wasInterrupted();

  Value step = arith::ConstantIndexOp::create(builder, forks ? units : 1);
  Value unit = forks ? buildTeam(builder, loop)
                     : arith::ConstantIndexOp::create(builder, 0);
  auto tiles = scf::ForOp::create(builder, unit, loop.getCount(), step);
  IRRewriter rewriter(builder);
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), tiles.getBody()->getTerminator(),
                             {tiles.getInductionVar(), unit});

  if (forks && mayFail) {
    builder.setInsertionPoint(loop);
    buildExitOnFailure(builder, entry);
  }
  loop.erase();
}

/// At the start of a function or team, LLVM keeps the buffer in registers if it
/// can, and no loop grows the stack.
static void hoistAlloca(memref::AllocaOp alloca) {
  if (alloca->getNumOperands())
    return;
  Operation *scope = alloca->getParentOfType<omp::ParallelOp>();
  if (!scope)
    scope = alloca->getParentOfType<func::FuncOp>();
  Block &first = scope->getRegion(0).front();
  alloca->moveBefore(&first, first.begin());
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static Value buildAllocation(ImplicitLocOpBuilder &builder, const EntryPoint &,
                             Value cell, Value bytes) {
  Value alignment = builder.createOrFold<arith::ConstantOp>(
      builder.getI64IntegerAttr(kBufferAlignment));
  return buildExternalCall(builder, "posix_memalign", builder.getI32Type(),
                           {cell, alignment, bytes});
}

static void buildRelease(ImplicitLocOpBuilder &builder, const EntryPoint &,
                         Value address) {
  buildExternalCall(builder, "free", nullptr, address);
}

static void lowerBody(func::FuncOp function, const EntryPoint &entry) {
  for (tam::ParallelOp loop : collect<tam::ParallelOp>(function))
    lowerParallel(loop, entry);
  for (tis::LaunchOp launch : collect<tis::LaunchOp>(function))
    lowerLaunch(launch, entry);
  llvm::for_each(collect<memref::AllocaOp>(function), hoistAlloca);
  secureStreamingStores(function);
}

namespace {

struct ConvertTAMToOpenMPPass
    : mdhc::impl::ConvertTAMToOpenMPPassBase<ConvertTAMToOpenMPPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module
            .walk(
                [](Operation *op) -> WalkResult { return verifyLowerable(op); })
            .wasInterrupted())
      return signalPassFailure();
    module.walk([](tam::BarrierOp barrier) { barrier.erase(); });
    if (failed(lowerHostFunctions(module, {buildAllocation, buildRelease},
                                  separateBuffers, lowerBody)))
      signalPassFailure();
  }
};

} // namespace
