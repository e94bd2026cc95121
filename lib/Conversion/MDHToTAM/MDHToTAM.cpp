//===- MDHToTAM.cpp - The decomposition pass ------------------------------===//

#include "Decomposer.h"
#include "FusedTiles.h"
#include "Offloader.h"
#include "mdhc/Analysis/Legality.h"
#include "mdhc/Conversion/MDHToTAM/Passes.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mdhc {
#define GEN_PASS_DEF_CONVERTMDHTOTAMPASS
#include "mdhc/Conversion/MDHToTAM/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;

/// Makes the position an argument of the region, if the region asks for it.
static void lowerIndices(mdh::HomOp op, Region &region) {
  unsigned first = region.empty() ? 0 : region.getNumArguments();
  region.walk([&](mdh::IndexOp index) {
    while (region.getNumArguments() < first + op.getRank())
      region.addArgument(index.getType(), op.getLoc());
    index.replaceAllUsesWith(
        region.getArgument(first + *op.findDim(index.getDim())));
    index.erase();
  });
}

/// Spells a gather out as checks and a guarded load, which lanes can run.
static void lowerGather(mdh::HomOp op, mdh::GatherOp gather) {
  OpBuilder builder(op);
  Location loc = gather.getLoc();
  LaneBuilder scalar(builder, loc, 1);
  FlatArray array(scalar, gather.getSource());

  builder.setInsertionPoint(gather);
  Value allInside;
  LaneIndex address;
  for (auto [index, size, stride] :
       llvm::zip_equal(gather.getIndices(), array.sizes, array.strides)) {
    Value inside =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ult, index,
                              scalar.materialize(size));
    tam::CheckOp::create(builder, loc, inside,
                         "gather index {} is out of range", index);
    allInside = scalar.both(allInside, inside);
    address = scalar.add(address, scalar.mul(index, stride));
  }
  gather.replaceAllUsesWith(scalar.load(array.buffer, address, allInside));
  gather.erase();
}

/// Lets a product fuse with the sum that it goes into. Nothing else is
/// contracted, so that `x * y - x * y` stays zero.
static void allowMultiplyAdds(mdh::HomOp op, const Problem &problem) {
  if (problem.groups.empty() || problem.groups.back().combiner != "add")
    return;
  for (Value value :
       op.getScalarFunction().front().getTerminator()->getOperands())
    if (auto product = value.getDefiningOp<arith::MulFOp>())
      product.setFastmath(product.getFastmath() |
                          arith::FastMathFlags::contract);
}

/// Whether `nest` can run. An empty reduction makes no contribution, and so
/// cannot write outputs that hold its total. A tensor machine gets no op
/// without points.
static Value canRun(LaneBuilder &scalar, mdh::HomOp op, const Problem &problem,
                    const LoopNest &nest) {
  if (llvm::is_contained(nest.extents, 0))
    return scalar.constant(scalar.builder.getBoolAttr(false));
  if (!nest.offload &&
      (nest.folds.empty() || nest.folds.back().kind != Fold::Kind::InOutput))
    return {};
  Value nonEmpty;
  for (auto [dim, extent] : llvm::enumerate(op.getMixedExtents()))
    if (isa<Value>(extent) &&
        (nest.offload || problem.groups.front().dims.contains(dim)))
      nonEmpty = scalar.both(nonEmpty, scalar.isLess(0, cast<Value>(extent)));
  return nonEmpty;
}

/// Vectors hold nothing else.
static LogicalResult checkValuesAreNumbers(mdh::HomOp op) {
  WalkResult walk = op.walk([](Operation *inner) -> WalkResult {
    for (Type type : inner->getResultTypes())
      if (!type.isIntOrIndexOrFloat())
        return emitError(inner->getLoc())
               << "cannot compute with " << type
               << " in a mapped op; express it with integers and floats";
    return success();
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult checkDecomposable(mdh::HomOp op) {
  if (!op.hasBufferSemantics())
    return emitError(op.getLoc())
           << "cannot decompose an op on tensors; run 'mdh-decompose', which "
              "bufferizes first";
  return checkValuesAreNumbers(op);
}

static void lowerRegions(mdh::HomOp op, const Problem &problem) {
  lowerIndices(op, op.getScalarFunction());
  lowerIndices(op, op.getFinish());
  op.walk([&](mdh::GatherOp gather) { lowerGather(op, gather); });
  allowMultiplyAdds(op, problem);
}

static void decomposeAlone(mdh::HomOp op, const Problem &problem,
                           const LoopNest &nest, const Machine &machine) {
  lowerRegions(op, problem);
  OpBuilder builder(op);
  LaneBuilder scalar(builder, op.getLoc(), 1);
  scalar.ifThen(
      canRun(scalar, op, problem, nest),
      [&] {
        (nest.offload ? emitOffload : emitLoopNest)(builder, op, problem, nest,
                                                    machine);
      },
      [&] {
        emitLoopNest(builder, op, problem,
                     std::get<LoopNest>(buildLoopNest(
                         problem, getNaiveMapping(problem), machine)),
                     machine);
      });
  op.erase();
}

/// Erases a buffer that tiles have replaced, with the views of it. Fails if
/// its elements are still read.
static LogicalResult eraseBuffer(Value buffer) {
  for (Operation *user : llvm::to_vector(buffer.getUsers())) {
    if (isa<memref::DimOp>(user))
      continue;
    if (!isa<memref::CastOp, memref::ReinterpretCastOp>(user))
      return emitError(user->getLoc())
             << "this uses the buffer of an op that is marked '"
             << mapping::kFusedAttrName << "', which is never filled";
    if (failed(eraseBuffer(user->getResult(0))))
      return failure();
  }
  if (buffer.use_empty() && buffer.getDefiningOp())
    buffer.getDefiningOp()->erase();
  return success();
}

static LogicalResult decomposeGroup(mdh::HomOp root, const Machine &machine) {
  FailureOr<FusedNest> fused = checkFusedMapping(root, machine, root.getLoc());
  if (failed(fused))
    return failure();
  auto producers = llvm::drop_end(fused->group.members);
  if (llvm::any_of(producers, [](const auto &producer) {
        return failed(checkDecomposable(producer.op));
      }))
    return failure();

  // With an empty dimension there is little to compute, and no tile.
  if (llvm::any_of(fused->members, [](const FusedNest::Member &member) {
        return llvm::is_contained(member.nest.extents, 0);
      })) {
    decomposeAlone(root, fused->members.back().problem,
                   fused->members.back().nest, machine);
    return success();
  }

  for (auto [member, resolved] :
       llvm::zip_equal(fused->group.members, fused->members))
    lowerRegions(member.op, resolved.problem);
  OpBuilder builder(root);
  emitFusedNest(builder, *fused, machine);
  root.erase();
  for (mapping::FusedGroup::Member &producer : llvm::reverse(producers)) {
    SmallVector<Value> buffers = producer.op.getDests();
    producer.op.erase();
    for (Value buffer : buffers) {
      while (auto cast = buffer.getDefiningOp<memref::CastOp>())
        buffer = cast.getSource();
      if (failed(eraseBuffer(buffer)))
        return failure();
    }
  }
  return success();
}

static LogicalResult decomposeOp(mdh::HomOp op, const Machine &machine) {
  if (failed(checkDecomposable(op)))
    return failure();
  if (mapping::fusesProducers(mapping::getPlan(op)))
    return decomposeGroup(op, machine);
  Problem problem(op);
  FailureOr<LoopNest> nest = checkMapping(op, problem, machine, op.getLoc());
  if (failed(nest))
    return failure();
  decomposeAlone(op, problem, *nest, machine);
  return success();
}

namespace {
struct ConvertMDHToTAMPass
    : mdhc::impl::ConvertMDHToTAMPassBase<ConvertMDHToTAMPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target, threads);
    if (failed(machine))
      return signalPassFailure();
    if (machine->device)
      getOperation()->walk([](mdh::DotOp dot) { dot.expand(); });
    bool hasFailed = false;
    getOperation()->walk([&](mdh::HomOp op) {
      if (!op->hasAttr(mapping::kFusedAttrName))
        hasFailed |= failed(decomposeOp(op, *machine));
    });
    if (hasFailed)
      return signalPassFailure();
    // Producers that no group took run whole.
    getOperation()->walk([&](mdh::HomOp op) {
      mapping::setPlan(op, nullptr);
      if (failed(decomposeOp(op, *machine)))
        signalPassFailure();
    });
  }
};
} // namespace
