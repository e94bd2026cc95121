//===- Problem.cpp - A homomorphism as plain data -------------------------===//

#include "mdhc/Analysis/Problem.h"

#include "Character.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;

/// Large enough that every cache level matters, as it must for a mapping to
/// stay good at any size.
static constexpr int64_t kGuessedExtent = 1000;

BitSet mdhc::getUsedDims(ArrayRef<AffineExpr> exprs) {
  BitSet used;
  for (AffineExpr expr : exprs) {
    while (auto binary = dyn_cast<AffineBinaryOpExpr>(expr)) {
      used = used | getUsedDims(binary.getRHS());
      expr = binary.getLHS();
    }
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      used.insert(dim.getPosition());
  }
  return used;
}

static bool addFactors(AffineExpr expr, int64_t scale,
                       MutableArrayRef<int64_t> factors) {
  if (expr.isSymbolicOrConstant())
    return true;
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    factors[dim.getPosition()] += scale;
    return true;
  }
  auto binary = cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addFactors(binary.getLHS(), scale, factors) &&
           addFactors(binary.getRHS(), scale, factors);
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return expr.getKind() == AffineExprKind::Mul && factor &&
         addFactors(binary.getLHS(), scale * factor.getValue(), factors);
}

std::optional<SmallVector<int64_t>> mdhc::getLinearFactors(AffineExpr expr,
                                                           unsigned rank) {
  SmallVector<int64_t> factors(rank);
  if (!addFactors(expr, 1, factors))
    return std::nullopt;
  return factors;
}

static int64_t getBytes(Type scalarType) {
  if (scalarType.isIndex())
    return sizeof(int64_t);
  return llvm::divideCeil(scalarType.getIntOrFloatBitWidth(), 8);
}

/// Whether the regions have control flow that lanes cannot follow under a mask.
static bool hasLoopsOrSwitches(mdh::HomOp op) {
  return op
      .walk([&](Operation *inner) {
        return inner == op || inner->getNumRegions() == 0 ||
                       isa<scf::IfOp>(inner)
                   ? WalkResult::advance()
                   : WalkResult::interrupt();
      })
      .wasInterrupted();
}

static SmallVector<Type> getAccumulatorTypes(mdh::HomOp op,
                                             const mdh::Combiner &combiner) {
  return llvm::map_to_vector(op.getStateTypes(), [&](Type type) {
    return combiner.getAccumulatorType(type);
  });
}

static Problem::Group makeGroup(mdh::HomOp op, mdh::DimAttr dim) {
  mdh::Combiner combiner = op.getCombiner(dim.getCombiner());
  Problem::Group group;
  group.combiner = combiner.name.getValue();
  group.scan = dim.getKind() == mdh::DimKind::Scan;
  group.associative = combiner.associative;
  group.commutative = combiner.associative && combiner.commutative;
  for (Type type : getAccumulatorTypes(op, combiner))
    group.stateBytes.push_back(getBytes(type));
  group.work = measureCombiner(combiner, op.getStateTypes());
  return group;
}

static Problem::Access makeAccess(Type type, AffineMap map, unsigned rank) {
  Problem::Access access;
  access.elementBytes = getBytes(getElementTypeOrSelf(type));
  for (auto [position, index] : llvm::enumerate(map.getResults())) {
    if (!(getUsedDims(index) & BitSet::from(rank)).empty())
      continue;
    access.indices.push_back(index);
    access.dims = access.dims | getUsedDims(index);
    access.mixesDims |= getUsedDims(index).size() > 1;
    access.shape.push_back(cast<ShapedType>(type).getDimSize(position));
  }
  return access;
}

static Problem::Scatter makeScatter(mdh::HomOp op, const Problem &problem) {
  mdh::Combiner combiner = op.getCombiner(op.getScatterAttr());
  Problem::Scatter scatter;
  scatter.combiner = combiner.name.getValue();
  // Private copies of a tuple merge element by element, which needs one shape.
  bool canMerge =
      combiner.builtin ||
      llvm::all_equal(llvm::map_range(op.getOutputTypes(), [](ShapedType type) {
        return type.getShape();
      }));
  scatter.commutative =
      combiner.associative && combiner.commutative && canMerge;
  scatter.isAtomic = combiner.builtin &&
                     combiner.builtin != mdh::BuiltinCombiner::Mul &&
                     combiner.builtin != mdh::BuiltinCombiner::Xor &&
                     llvm::all_of(op.getOutputTypes(), [](ShapedType type) {
                       return type.getElementType().isInteger(32) ||
                              type.getElementType().isInteger(64);
                     });
  for (unsigned dim = 0; dim < problem.getRank(); ++dim) {
    AffineExpr bare = getAffineDimExpr(dim, op.getContext());
    if (llvm::all_of(problem.outputs, [&](const Problem::Access &output) {
          return llvm::is_contained(output.indices, bare);
        }))
      scatter.separatingDims.insert(dim);
  }
  return scatter;
}

static bool isListed(mdh::HomOp op, StringRef attrName, size_t input) {
  auto list = op->getAttrOfType<DenseI64ArrayAttr>(attrName);
  return list &&
         llvm::is_contained(list.asArrayRef(), static_cast<int64_t>(input));
}

Problem::Problem(mdh::HomOp op) : context(op.getContext()) {
  mdh::HomSpec spec = op.getSpec();
  for (auto [position, attr] : llvm::enumerate(spec.dims)) {
    Dim dim{attr.getName().getValue(), attr.getExtent(), attr.getExtent()};
    dim.isGuessed = attr.isDynamic() && attr.getHint() <= 0;
    if (attr.isDynamic())
      dim.expectedExtent = dim.isGuessed ? kGuessedExtent : attr.getHint();
    if (attr.getKind() != mdh::DimKind::Concat) {
      Group group = makeGroup(op, attr);
      bool joinsLast = !groups.empty() && !groups.back().scan && !group.scan &&
                       groups.back().combiner == group.combiner &&
                       (group.commutative || !group.associative);
      if (!joinsLast)
        groups.push_back(group);
      groups.back().dims.insert(position);
      dim.group = static_cast<int>(groups.size()) - 1;
    }
    dims.push_back(dim);
  }

  SmallVector<Value> arrays;
  auto describe = [&](const mdh::View &view) {
    Access access =
        makeAccess(view.source.getType(), view.attr.getMap(), getRank());
    access.padded = static_cast<bool>(view.attr.getPadding());
    if (IntegerSetAttr bounds = view.attr.getBounds())
      llvm::append_range(access.bounds, bounds.getValue().getConstraints());
    access.dims = access.dims | getUsedDims(access.bounds);
    access.array = llvm::find(arrays, view.source) - arrays.begin();
    arrays.push_back(view.source);
    return access;
  };
  for (auto [position, view] : llvm::enumerate(spec.inputs)) {
    inputs.push_back(describe(view));
    inputs.back().name = op.getInputName(position);
    inputs.back().isConstant = isListed(op, kConstantInputsAttrName, position);
    inputs.back().isCold = isListed(op, kColdInputsAttrName, position);
  }
  for (const mdh::View &view :
       llvm::concat<mdh::View>(spec.inits, spec.finishInputs))
    resultInputs.push_back(describe(view));
  hasFinish = op.hasFinish();
  numInits = spec.inits.size();

  SmallVector<Type> outputElements;
  for (auto [type, map] :
       llvm::zip_equal(op.getOutputTypes(), spec.outputMaps)) {
    outputs.push_back(makeAccess(type, map, getRank()));
    outputElements.push_back(type.getElementType());
  }
  if (spec.scatter)
    scatter = makeScatter(op, *this);
  else if (!groups.empty())
    outputsCanHoldState =
        outputElements ==
        getAccumulatorTypes(
            op,
            op.getCombiner(spec.dims[groups[0].dims.front()].getCombiner()));

  characterize(op, *this);
  isRestricted = static_cast<bool>(op.getWhereAttr());
  runsLaneByLane = scatter || hasLoopsOrSwitches(op);

  for (const Access &input : inputs)
    widestElementBytes = std::max(widestElementBytes, input.elementBytes);
  for (Type type :
       op.getScalarFunction().front().getTerminator()->getOperandTypes())
    widestElementBytes = std::max(widestElementBytes, getBytes(type));
  for (const Group &group : groups)
    widestElementBytes =
        std::max(widestElementBytes, *llvm::max_element(group.stateBytes));
}

BitSet Problem::getOrderedDims() const {
  BitSet ordered;
  for (auto [position, dim] : llvm::enumerate(dims)) {
    bool steps = dim.group != kNoGroup && !groups[dim.group].associative;
    bool collides = scatter && !scatter->commutative && isKept(position) &&
                    !scatter->separatingDims.contains(position);
    if (steps || collides)
      ordered.insert(position);
  }
  return ordered;
}
