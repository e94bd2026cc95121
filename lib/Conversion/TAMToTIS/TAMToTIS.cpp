//===- TAMToTIS.cpp - Queues and tokens -----------------------------------===//

#include "mdhc/Conversion/TAMToTIS/Passes.h"

#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/TIS/IR/TIS.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mdhc {
#define GEN_PASS_DEF_CONVERTTAMTOTISPASS
#include "mdhc/Conversion/TAMToTIS/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;
using tis::Queue;

static bool isLoad(tam::CopyOp copy) {
  return tis::getScratchpadName(copy.getSource()).empty();
}

static Queue getQueue(Operation *op) {
  auto copy = dyn_cast<tam::CopyOp>(op);
  return !copy ? Queue::Compute : isLoad(copy) ? Queue::Load : Queue::Store;
}

namespace {
/// Neighbouring ops in a tile's region that use it, or hold ops that do, all on
/// one queue.
struct Phase {
  Queue queue;
  Operation *first, *last;
};

class LaunchBuilder {
public:
  explicit LaunchBuilder(tam::OffloadOp offload)
      : offload(offload), rewriter(offload) {}
  LogicalResult run();

private:
  void addTokens(tam::TileOp tile, ArrayRef<Phase> phases);
  void convert(tam::TileOp tile);
  void convert(tam::CopyOp copy);
  void convert(tam::ContractOp contract);
  void convert(tam::MapOp map);

  tam::OffloadOp offload;
  IRRewriter rewriter;
  /// Where the program starts, after its buffers and first tokens.
  Operation *start = nullptr;
  uint32_t numChannels = 0;
};
} // namespace

static FailureOr<SmallVector<Phase>> findPhases(tam::TileOp tile) {
  Block *body = tile.getBody();
  DenseMap<Operation *, Queue> queues;
  for (Operation *user : tile.getTile().getUsers()) {
    Operation *ancestor = body->findAncestorOpInBlock(*user);
    if (queues.try_emplace(ancestor, getQueue(user)).first->second !=
        getQueue(user))
      return emitError(ancestor->getLoc())
             << "two queues take turns with one tile in here; give each turn "
                "a 'tam.tile' of its own";
  }
  SmallVector<Phase> phases;
  for (Operation &op : *body) {
    auto found = queues.find(&op);
    if (found == queues.end())
      continue;
    if (phases.empty() || phases.back().queue != found->second)
      phases.push_back({found->second, &op, &op});
    phases.back().last = &op;
  }
  return phases;
}

/// Each phase waits on a channel of its own. At the start, all slots are free.
void LaunchBuilder::addTokens(tam::TileOp tile, ArrayRef<Phase> phases) {
  if (phases.size() < 2)
    return;
  Location loc = tile.getLoc();
  rewriter.setInsertionPoint(start);
  for (uint64_t slot = 0; slot < tile.getDepth(); ++slot)
    tis::SignalOp::create(rewriter, loc, numChannels, phases.back().queue);
  for (auto [index, phase] : llvm::enumerate(phases)) {
    rewriter.setInsertionPoint(phase.first);
    tis::WaitOp::create(rewriter, loc, numChannels + index, phase.queue);
    rewriter.setInsertionPointAfter(phase.last);
    tis::SignalOp::create(
        rewriter, loc, numChannels + (index + 1) % phases.size(), phase.queue);
  }
  numChannels += phases.size();
}

void LaunchBuilder::convert(tam::TileOp tile) {
  auto type = cast<MemRefType>(tile.getTile().getType());
  rewriter.setInsertionPointToStart(start->getBlock());
  Value slots = tis::BufferOp::create(
      rewriter, tile.getLoc(),
      MemRefType::get({tile.getDepthAttr().getInt(), type.getDimSize(0)},
                      type.getElementType(), AffineMap(),
                      type.getMemorySpace()),
      /*address=*/nullptr);
  rewriter.setInsertionPoint(tile);
  Value slot = tis::NextOp::create(rewriter, tile.getLoc(), type, slots);
  rewriter.eraseOp(tile.getBody()->getTerminator());
  rewriter.inlineBlockBefore(tile.getBody(), tile, slot);
  rewriter.eraseOp(tile);
}

void LaunchBuilder::convert(tam::CopyOp copy) {
  ArrayAttr maps = rewriter.getAffineMapArrayAttr(
      {copy.getSourceMap(), copy.getTargetMap()});
  // A guard on a store is an error of the next op, not something to drop.
  if (isLoad(copy) || copy.getGuardAttr())
    rewriter.replaceOpWithNewOp<tis::LoadOp>(
        copy, copy.getSource(), copy.getTarget(), copy.getSizes(),
        copy.getSymbols(), maps, copy.getGuardAttr(),
        dyn_cast_if_present<IntegerAttr>(copy.getPaddingAttr()));
  else
    rewriter.replaceOpWithNewOp<tis::StoreOp>(copy, copy.getSource(),
                                              copy.getTarget(), copy.getSizes(),
                                              copy.getSymbols(), maps);
}

void LaunchBuilder::convert(tam::ContractOp contract) {
  rewriter.replaceOpWithNewOp<tis::TensorOp>(
      contract, contract.getSources(), contract.getTarget(),
      contract.getSizes(), contract.getSymbols(), contract.getMaps(),
      contract.getInstruction(), contract.getRoles(), contract.getCutDims(),
      contract.getCutSteps());
}

void LaunchBuilder::convert(tam::MapOp map) {
  auto vector = tis::VectorOp::create(rewriter, map.getLoc(), map.getSources(),
                                      map.getTarget(), map.getSizes(),
                                      map.getSymbols(), map.getMaps());
  Operation *yield = map.getBody()->getTerminator();
  rewriter.setInsertionPoint(yield);
  rewriter.replaceOpWithNewOp<tis::YieldOp>(yield, yield->getOperand(0));
  vector.getRegion().takeBody(map.getRegion());
  rewriter.eraseOp(map);
}

LogicalResult LaunchBuilder::run() {
  // Tokens are added around ops, so all phases are found first.
  SmallVector<std::pair<tam::TileOp, SmallVector<Phase>>> tiles;
  WalkResult walk = offload.walk([&](tam::TileOp tile) -> WalkResult {
    FailureOr<SmallVector<Phase>> phases = findPhases(tile);
    if (succeeded(phases))
      tiles.emplace_back(tile, *phases);
    return LogicalResult(phases);
  });
  if (walk.wasInterrupted())
    return failure();

  auto launch = tis::LaunchOp::create(rewriter, offload.getLoc());
  launch.getRegion().takeBody(offload.getRegion());
  start = launch.getBody()->getTerminator();
  start->moveBefore(launch.getBody(), launch.getBody()->begin());
  for (auto &[tile, phases] : tiles)
    addTokens(tile, phases);
  for (auto &[tile, phases] : tiles)
    convert(tile);
  rewriter.eraseOp(start);
  rewriter.eraseOp(offload);
  launch.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case<tam::CopyOp, tam::ContractOp, tam::MapOp>(
            [&](auto concrete) { convert(concrete); });
  });
  return success();
}

namespace {
struct ConvertTAMToTISPass
    : mdhc::impl::ConvertTAMToTISPassBase<ConvertTAMToTISPass> {
  void runOnOperation() override {
    getOperation()->walk([&](tam::OffloadOp offload) {
      if (failed(LaunchBuilder(offload).run()))
        signalPassFailure();
    });
  }
};
} // namespace
