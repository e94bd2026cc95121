//===- Shard.cpp - Dividing a program among workers -----------------------===//

#include "mdhc/Transforms/Sharding/Passes.h"

#include "Boxes.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"

namespace mdhc {
#define GEN_PASS_DEF_SHARDPASS
#include "mdhc/Transforms/Sharding/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;
using namespace mdhc::sharding;

/// Moves the parts into the module, and makes `function` call them.
static void callParts(func::FuncOp function, Sharded sharded) {
  SymbolTable symbols(function->getParentOp());
  Location loc = function.getLoc();
  function.eraseBody();
  OpBuilder builder = OpBuilder::atBlockBegin(function.addEntryBlock());
  auto call = [&](Part &part, const Twine &name, SmallVector<Value> operands) {
    func::FuncOp callee = part.function.release();
    callee.setName(name.str());
    callee.setPrivate();
    symbols.insert(callee, function->getIterator());
    for (const Part::Slice &slice : part.slices) {
      Value argument = function.getArgument(slice.argument);
      operands.push_back(
          buildSlice(builder, argument, getWholeBox(argument), slice.box));
    }
    return func::CallOp::create(builder, loc, callee, operands).getResults();
  };
  SmallVector<Value> pieces;
  for (auto [index, part] : llvm::enumerate(sharded.parts))
    llvm::append_range(pieces, call(part, "part" + Twine(index), {}));
  func::ReturnOp::create(builder, loc, call(sharded.rest, "rest", pieces));
}

namespace {
struct ShardPass : mdhc::impl::ShardPassBase<ShardPass> {
  using Base::Base;

  LogicalResult shardFunction(func::FuncOp function) {
    auto ops = llvm::to_vector(function.getOps<mdh::HomOp>());
    if (ops.empty() || op > ops.size())
      return function.emitError() << "there is no such op to cut; the function "
                                     "has "
                                  << ops.size() << ", outside its loops";
    if (llvm::any_of(ops, mapping::getPlan))
      return function.emitError("its ops have mappings; shard it first");
    unsigned position = (op == 0 ? ops.size() : op) - 1;
    mdh::HomOp hom = ops[position];
    std::optional<unsigned> found = hom.findDim(dim);
    if (!found)
      return hom.emitError() << "the op has no dimension '" << dim
                             << "'; name one of its own with 'dim'";
    constexpr unsigned kMaxParts = 4096;
    if (parts > kMaxParts)
      return hom.emitError()
             << "there may be at most " << kMaxParts << " parts";
    llvm::Expected<Sharded> sharded =
        shard(function, {position, *found}, SmallVector<double>(parts, 1));
    if (!sharded)
      return hom.emitError()
             << "cannot cut '" << dim << "': " << toString(sharded.takeError());
    callParts(function, std::move(*sharded));
    return success();
  }

  void runOnOperation() override {
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic() && function.getBody().hasOneBlock() &&
          failed(shardFunction(function)))
        return signalPassFailure();
  }
};
} // namespace
