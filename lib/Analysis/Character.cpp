//===- Character.cpp - The work of an op's regions, and its class ---------===//

#include "Character.h"

#include "mdhc/Dialect/Utils/IntegerOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mdhc;

/// Of an instruction that needs no multiplier, relative to one that does.
static constexpr double kSimpleLatency = 0.5;
/// A maximum that keeps NaN takes comparisons and logic besides.
static constexpr Problem::Work kMaximum = {
    .arithmetic = 4, .selects = 1, .depth = 2 * kSimpleLatency};

static Problem::Work measure(Operation *op) {
  constexpr double kDivision = 8, kMathFunction = 20;
  if (op->hasTrait<OpTrait::IsTerminator>() ||
      op->hasTrait<OpTrait::ConstantLike>())
    return {};
  if (isa<mdh::GatherOp>(op))
    return {.gathers = 1, .depth = 2};
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::FloorDivSIOp, arith::CeilDivSIOp, arith::RemFOp>(op))
    return {.scalar = kDivision, .depth = 3};
  if (isa<arith::DivFOp>(op))
    return {.arithmetic = kDivision, .products = kDivision, .depth = 3};
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return kMaximum;
  if (op->getName().getDialectNamespace() == "math")
    return {.arithmetic = kMathFunction,
            .products = kMathFunction * 3 / 4,
            .depth = kMathFunction / 2};
  if (isa<arith::MulFOp, arith::MulIOp, mdh::DotOp>(op))
    return {.arithmetic = 1, .products = 1, .depth = 1};
  return {.arithmetic = 1,
          .selects = isa<arith::SelectOp>(op) ? 1.0 : 0.0,
          .depth = kSimpleLatency};
}

/// The depth counts from the first `numSources` arguments.
static Problem::Work measure(Region &region, unsigned numSources = 0) {
  Problem::Work total;
  DenseMap<Value, double> depths;
  for (unsigned source = 0; source < numSources; ++source)
    depths[region.getArgument(source)] = 0;
  region.walk([&](Operation *op) {
    Problem::Work work = measure(op);
    total.arithmetic += work.arithmetic;
    total.products += work.products;
    total.selects += work.selects;
    total.gathers += work.gathers;
    total.scalar += work.scalar;
    for (Value operand : op->getOperands()) {
      auto known = depths.find(operand);
      if (known == depths.end())
        continue;
      double depth = known->second + work.depth;
      total.depth = std::max(total.depth, depth);
      for (Value result : op->getResults())
        depths[result] = std::max(depths.lookup(result), depth);
    }
  });
  return total;
}

Problem::Work mdhc::detail::measureCombiner(const mdh::Combiner &combiner,
                                            TypeRange stateTypes) {
  if (combiner.region)
    return measure(*combiner.region, stateTypes.size());
  Problem::Work work{.arithmetic = 1, .depth = kSimpleLatency};
  if (combiner.builtin == mdh::BuiltinCombiner::Mul)
    work = {.arithmetic = 1, .products = 1, .depth = 1};
  else if (combiner.builtin != mdh::BuiltinCombiner::Add &&
           isa<FloatType>(stateTypes.front()))
    work = kMaximum;
  for (double *count : {&work.arithmetic, &work.products, &work.selects})
    *count *= stateTypes.size();
  return work;
}

/// The innermost sum absorbs products, as multiply-adds.
static void fuseProducts(mdh::HomOp op, Problem &problem) {
  if (problem.groups.empty() || problem.groups.back().combiner != "add")
    return;
  for (Value value :
       op.getScalarFunction().front().getTerminator()->getOperands()) {
    if (!isa_and_present<arith::MulFOp, mdh::DotOp>(value.getDefiningOp()))
      continue;
    problem.bodyWork.arithmetic -= 1;
    problem.fusedProducts += 1;
    problem.groups.back().work.depth = 1;
  }
}

static void addIndirectArray(ShapedType type, bool followsRows,
                             Problem &problem) {
  // Larger than any cache, as it may well be.
  constexpr double kUnknownElements = 1e8, kLineBytes = 64;
  double elementBytes =
      type.getElementType().isIndex()
          ? sizeof(int64_t)
          : llvm::divideCeil(type.getElementTypeBitWidth(), 8);
  double elements = 1;
  for (int64_t size : type.getShape())
    elements *= static_cast<double>(size);
  problem.indirectBytes +=
      elementBytes * (type.hasStaticShape() ? elements : kUnknownElements);
  problem.indirectLines += followsRows ? elementBytes / kLineBytes : 1;
}

static void findIndirectAccesses(mdh::HomOp op, Problem &problem) {
  op.walk([&](mdh::GatherOp gather) {
    ValueRange indices = gather.getIndices();
    addIndirectArray(cast<ShapedType>(gather.getSource().getType()),
                     !indices.empty() &&
                         indices.back().getDefiningOp<mdh::IndexOp>(),
                     problem);
  });
  if (!problem.scatter)
    return;
  for (auto [type, map] :
       llvm::zip_equal(op.getOutputTypes(),
                       op.getOutputMaps().getAsValueRange<AffineMapAttr>()))
    addIndirectArray(type,
                     (getUsedDims(map.getResults().take_back()) &
                      BitSet::from(problem.getRank()))
                         .empty(),
                     problem);
}

static OperatorClass classify(const Problem &problem) {
  if (problem.indirectLines > 0)
    return OperatorClass::Gather;
  BitSet looping;
  bool reduces = false;
  for (auto [dim, described] : llvm::enumerate(problem.dims)) {
    if (described.expectedExtent <= 1)
      continue;
    looping.insert(dim);
    reduces |= !problem.isKept(dim);
  }

  bool allAreReused = !problem.inputs.empty(), overlaps = false;
  for (const Problem::Access &input : problem.inputs) {
    allAreReused &= !(looping - getUsedDims(input.indices)).empty();
    for (AffineExpr index : input.indices) {
      auto factors = getLinearFactors(index, problem.getRank());
      BitSet dims = getUsedDims(index) & looping;
      if (!factors || dims.size() < 2)
        continue;
      // A reshaping sum reaches as many elements as it has points.
      double span = 1, points = 1;
      for (unsigned dim : dims) {
        auto extent = static_cast<double>(problem.dims[dim].expectedExtent);
        span += std::abs(static_cast<double>((*factors)[dim])) * (extent - 1);
        points *= extent;
      }
      overlaps |= span < points;
    }
    overlaps |= llvm::any_of(problem.inputs, [&](const Problem::Access &other) {
      return other.array == input.array && other.indices != input.indices &&
             llvm::equal(other.indices, input.indices,
                         [](AffineExpr left, AffineExpr right) {
                           return getUsedDims(left) == getUsedDims(right);
                         });
    });
  }
  if (reduces && allAreReused)
    return OperatorClass::Contraction;
  if (overlaps)
    return OperatorClass::Stencil;
  return reduces ? OperatorClass::Reduction : OperatorClass::Streaming;
}

static StringRef getOperationName(Operation *op) {
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return "mul";
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    return "add";
  return isa<arith::SubFOp, arith::SubIOp>(op) ? "sub" : "";
}

static Problem::Formula findFormula(mdh::HomOp op, const Problem &problem) {
  Block &body = op.getScalarFunction().front();
  ValueRange results = body.getTerminator()->getOperands();
  Operation *root = results.size() == 1 ? results[0].getDefiningOp() : nullptr;
  if (!root || problem.groups.empty() || getOperationName(root).empty())
    return {};
  Problem::Formula formula{getOperationName(root)};
  for (Value operand : root->getOperands()) {
    while (
        isa_and_present<arith::ExtFOp, arith::ExtSIOp>(operand.getDefiningOp()))
      operand = operand.getDefiningOp()->getOperand(0);
    auto input = dyn_cast<BlockArgument>(operand);
    if (!input || input.getOwner() != &body)
      return {};
    formula.operands.push_back({input.getArgNumber(), input.getType()});
  }
  // Anything else in the body, such as a check, would be lost.
  if (!llvm::all_of(body.without_terminator(),
                    [](Operation &other) { return isPure(&other); }))
    return {};
  auto name = StringAttr::get(op.getContext(), problem.groups.back().combiner);
  formula.sumType =
      op.getCombiner(name).getAccumulatorType(results[0].getType());
  return formula;
}

static bool finishesWithIntegers(mdh::HomOp op) {
  auto holdsIntegers = [](Type type) {
    Type element = getElementTypeOrSelf(type);
    return element.isInteger() && !element.isInteger(1);
  };
  return llvm::all_of(op.getOutputTypes(), holdsIntegers) &&
         (!op.hasFinish() ||
          (llvm::all_of(op.getFinish().getArgumentTypes(), holdsIntegers) &&
           llvm::all_of(
               op.getFinish().front().without_terminator(),
               [](Operation &inner) { return isPlainIntegerOp(&inner); })));
}

void mdhc::detail::characterize(mdh::HomOp op, Problem &problem) {
  problem.finishesWithIntegers = finishesWithIntegers(op);
  problem.formula = findFormula(op, problem);
  problem.bodyWork = measure(op.getScalarFunction(), op.getInputs().size());
  problem.finishWork = measure(op.getFinish());
  fuseProducts(op, problem);
  findIndirectAccesses(op, problem);
  problem.operatorClass = classify(problem);
}

StringRef mdhc::getName(OperatorClass operatorClass) {
  switch (operatorClass) {
  case OperatorClass::Streaming:
    return "streaming";
  case OperatorClass::Reduction:
    return "reduction";
  case OperatorClass::Stencil:
    return "stencil";
  case OperatorClass::Contraction:
    return "contraction";
  case OperatorClass::Gather:
    return "gather";
  }
  llvm_unreachable("unknown class");
}
