//===- Outline.cpp - Cutting an op out of its function --------------------===//

#include "Outline.h"

#include "mdhc/Dialect/Utils/UsedValues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mdhc;

/// `fill` builds the body, in which `arguments` are mapped, and gives the
/// results.
static OwningOpRef<ModuleOp>
buildModule(Location loc, ValueRange arguments,
            function_ref<SmallVector<Value>(OpBuilder &, IRMapping &)> fill) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  OpBuilder builder(module->getBodyRegion());
  auto function = func::FuncOp::create(
      builder, loc, "main", builder.getFunctionType(arguments.getTypes(), {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  IRMapping mapping;
  mapping.map(arguments, function.getArguments());
  SmallVector<Value> results = fill(builder, mapping);
  func::ReturnOp::create(builder, loc, results);
  function.setType(builder.getFunctionType(arguments.getTypes(),
                                           ValueRange(results).getTypes()));
  return module;
}

static bool isSmallConstant(Value value) {
  Attribute constant;
  return matchPattern(value, m_Constant(&constant)) &&
         (!isa<ElementsAttr>(constant) || isa<SplatElementsAttr>(constant));
}

OutlinedOp mdhc::outlineOp(mdh::HomOp op) {
  SmallVector<Value> arguments, constants;
  for (Value value : getUsedValues(op))
    (isSmallConstant(value) ? constants : arguments).push_back(value);
  auto fill = [&](OpBuilder &builder, IRMapping &mapping) {
    for (Value constant : constants)
      builder.clone(*constant.getDefiningOp(), mapping);
    return SmallVector<Value>(builder.clone(*op, mapping)->getResults());
  };
  return {buildModule(op.getLoc(), arguments, fill), arguments};
}

/// What an argument of a loop's region is at first; null for other regions.
static Value getFirstValue(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return argument == loop.getInductionVar()
               ? loop.getLowerBound()
               : loop.getTiedLoopInit(argument)->get();
  if (auto loop = dyn_cast<scf::WhileOp>(owner))
    return argument.getOwner() == loop.getBeforeBody()
               ? loop.getInits()[argument.getArgNumber()]
               : loop.getConditionOp().getArgs()[argument.getArgNumber()];
  return nullptr;
}

/// The loop, if it is one that could as well start in its middle. Extents that
/// follow its counter are typical there, and may be 0 at its start.
static scf::ForOp findCountedLoop(Value counter) {
  scf::ForOp loop = scf::getForInductionVarOwner(counter);
  auto mayFollowCounter = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped ? !shaped.hasStaticShape() : type.isIndex();
  };
  return loop && counter == loop.getInductionVar() &&
                 llvm::none_of(loop.getResultTypes(), mayFollowCounter)
             ? loop
             : nullptr;
}

static Value buildMiddle(OpBuilder &builder, scf::ForOp loop,
                         const IRMapping &mapping) {
  ImplicitLocOpBuilder here(loop.getLoc(), builder);
  Value first = mapping.lookup(loop.getLowerBound()),
        step = mapping.lookup(loop.getStep());
  Value span =
      arith::SubIOp::create(here, mapping.lookup(loop.getUpperBound()), first);
  Value half = arith::DivSIOp::create(here, span,
                                      arith::AddIOp::create(here, step, step));
  return arith::MaxSIOp::create(
      here, first,
      arith::AddIOp::create(here, first,
                            arith::MulIOp::create(here, half, step)));
}

/// Clones what `value` depends on. Fails on what only its region can compute.
static LogicalResult cloneProducers(Value value, OpBuilder &builder,
                                    IRMapping &mapping) {
  SmallVector<Value> pending = {value};
  while (!pending.empty()) {
    Value next = pending.back();
    if (mapping.contains(next)) {
      pending.pop_back();
    } else if (scf::ForOp loop = findCountedLoop(next)) {
      for (Value bound :
           loop->getOperands().take_front(loop.getNumControlOperands()))
        if (!mapping.contains(bound))
          pending.push_back(bound);
      if (pending.back() == next)
        mapping.map(next, buildMiddle(builder, loop, mapping));
    } else if (auto argument = dyn_cast<BlockArgument>(next)) {
      Value first = getFirstValue(argument);
      if (!first)
        return failure();
      if (mapping.contains(first))
        mapping.map(next, mapping.lookup(first));
      else
        pending.push_back(first);
    } else {
      for (Value used : getUsedValues(next.getDefiningOp()))
        if (!mapping.contains(used))
          pending.push_back(used);
      if (pending.back() == next)
        builder.clone(*next.getDefiningOp(), mapping);
    }
  }
  return success();
}

OwningOpRef<ModuleOp> mdhc::outlineProducers(mdh::HomOp op, ValueRange values) {
  bool isComplete = true;
  auto fill = [&](OpBuilder &builder, IRMapping &mapping) {
    SmallVector<Value> results;
    for (Value value : values) {
      isComplete &= succeeded(cloneProducers(value, builder, mapping));
      if (isComplete)
        results.push_back(mapping.lookup(value));
    }
    return results;
  };
  OwningOpRef<ModuleOp> module = buildModule(
      op.getLoc(), op->getParentOfType<func::FuncOp>().getArguments(), fill);
  return isComplete ? std::move(module) : nullptr;
}
