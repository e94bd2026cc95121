//===- Resolve.cpp - Between a plan's names and an op's positions ---------===//

#include "mdhc/Dialect/Mapping/IR/FusedGroup.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

bool mapping::hasOpenSizes(const Directive &directive) {
  if (const auto *temporal = std::get_if<Temporal>(&directive))
    return temporal->size == kOpenSize;
  if (const auto *spatial = std::get_if<Spatial>(&directive))
    return llvm::is_contained(spatial->sizes, kOpenSize);
  const auto *cluster = std::get_if<Cluster>(&directive);
  return cluster && cluster->numUnits == kOpenSize;
}

PlanAttr mapping::getPlan(mdh::HomOp op) {
  return dyn_cast_if_present<PlanAttr>(op->getDiscardableAttr(kPlanAttrName));
}

void mapping::setPlan(mdh::HomOp op, PlanAttr plan) {
  if (plan)
    op->setDiscardableAttr(kPlanAttrName, plan);
  else
    op->removeDiscardableAttr(kPlanAttrName);
}

//===----------------------------------------------------------------------===//
// Names to positions
//===----------------------------------------------------------------------===//

namespace {
/// Resolves one directive. Failures are described in `problem`.
class Resolver {
public:
  explicit Resolver(mdh::HomOp op) : op(op) {
    for (unsigned dim = 0; dim < op.getRank(); ++dim)
      dimNames.push_back(op.getDim(dim).getName().str());
    for (unsigned input = 0; input < op.getInputs().size(); ++input)
      inputNames.push_back(op.getInputName(input));
  }

  FailureOr<Mapping> resolve(PlanAttr plan);

  /// After a failure, what is wrong and in which directive.
  std::string problem;

private:
  FailureOr<Directive> resolve(TemporalAttr attr);
  FailureOr<Directive> resolve(SpatialAttr attr);
  FailureOr<Directive> resolve(ClusterAttr attr);
  FailureOr<Directive> resolve(MergeAttr attr);
  FailureOr<Directive> resolve(StageAttr attr);
  FailureOr<Directive> resolve(FuseAttr attr);
  FailureOr<Directive> resolve(TensorizeAttr attr);

  LogicalResult fail(const Twine &message) {
    problem = message.str();
    return failure();
  }
  FailureOr<unsigned> find(StringRef name, ArrayRef<std::string> names,
                           StringRef what);
  LogicalResult findDims(ArrayRef<StringAttr> names,
                         SmallVectorImpl<unsigned> &dims);

  mdh::HomOp op;
  SmallVector<std::string> dimNames, inputNames;
};
} // namespace

FailureOr<unsigned> Resolver::find(StringRef name, ArrayRef<std::string> names,
                                   StringRef what) {
  const auto *found = llvm::find(names, name);
  if (found != names.end())
    return static_cast<unsigned>(found - names.begin());
  return fail("unknown " + what + " '" + name + "'; the op has " +
              (names.empty() ? "none" : llvm::join(names, ", ")));
}

LogicalResult Resolver::findDims(ArrayRef<StringAttr> names,
                                 SmallVectorImpl<unsigned> &dims) {
  for (StringAttr name : names) {
    FailureOr<unsigned> dim = find(name, dimNames, "dimension");
    if (failed(dim))
      return failure();
    dims.push_back(*dim);
  }
  return success();
}

FailureOr<Directive> Resolver::resolve(TemporalAttr attr) {
  FailureOr<unsigned> dim = find(attr.getDim(), dimNames, "dimension");
  if (failed(dim))
    return failure();
  return Directive(Temporal{*dim, attr.getSize(), attr.getUnroll()});
}

FailureOr<Directive> Resolver::resolve(SpatialAttr attr) {
  Spatial spatial{{}, llvm::to_vector<4>(attr.getSizes())};
  if (failed(findDims(attr.getDims(), spatial.dims)))
    return failure();
  return Directive(spatial);
}

FailureOr<Directive> Resolver::resolve(ClusterAttr attr) {
  return Directive(Cluster{attr.getLevel(), attr.getNumUnits()});
}

FailureOr<Directive> Resolver::resolve(MergeAttr attr) {
  Merge merge;
  if (failed(findDims(attr.getDims(), merge.dims)))
    return failure();
  return Directive(merge);
}

FailureOr<Directive> Resolver::resolve(StageAttr attr) {
  Stage stage{Stage::kAccumulator, attr.getMemory(), {}, attr.getDepth()};
  if (attr.getOperand() == kAccumulatorName)
    return Directive(stage);
  FailureOr<unsigned> input = find(attr.getOperand(), inputNames, "input");
  if (failed(input))
    return fail(problem + ", and the combiner's state is acc");
  stage.operand = static_cast<int>(*input);
  if (!attr.getLayout())
    return Directive(stage);

  SmallVector<unsigned> dims;
  if (failed(findDims(attr.getLayoutDims(), dims)))
    return failure();
  auto dimExprs = llvm::map_to_vector(dims, [&](unsigned dim) {
    return getAffineDimExpr(dim, op.getContext());
  });
  for (AffineExpr index : attr.getLayout().getResults())
    stage.layout.push_back(index.replaceDims(dimExprs));
  return Directive(stage);
}

FailureOr<Directive> Resolver::resolve(FuseAttr attr) {
  FailureOr<unsigned> input =
      find(attr.getOperand(), getFusableNames(op), "input");
  if (failed(input))
    return failure();
  Directive fuse = Fuse{*input, attr.getProducerPlan()};
  // A buffer does not say who wrote it.
  if (op.hasBufferSemantics())
    return fuse;

  // The verifier can get here before it has seen the producer.
  auto producer = getReads(op)[*input].source.getDefiningOp<mdh::HomOp>();
  if (!producer || failed(producer.verifyInvariants()))
    return fail("input '" + attr.getOperand().getValue() +
                "' is not the result of an mdh.hom, so there is nothing to "
                "fuse; use 'stage' to keep its tile near");
  Resolver inProducer(producer);
  if (failed(inProducer.resolve(attr.getProducerPlan())))
    return fail("in the producer's " + inProducer.problem);
  return fuse;
}

FailureOr<Directive> Resolver::resolve(TensorizeAttr attr) {
  return Directive(Tensorize{attr.getInstruction()});
}

FailureOr<Mapping> Resolver::resolve(PlanAttr plan) {
  Mapping mapping;
  for (Attribute attr : plan.getDirectives()) {
    FailureOr<Directive> directive =
        llvm::TypeSwitch<Attribute, FailureOr<Directive>>(attr)
            .Case<TemporalAttr, SpatialAttr, ClusterAttr, MergeAttr, StageAttr,
                  FuseAttr, TensorizeAttr>(
                [&](auto concrete) { return this->resolve(concrete); });
    if (failed(directive))
      return fail("'" + plan.getDirectiveText(mapping.size()) +
                  "': " + problem);
    mapping.push_back(std::move(*directive));
  }
  return mapping;
}

FailureOr<Mapping>
mapping::resolve(PlanAttr plan, mdh::HomOp op,
                 function_ref<InFlightDiagnostic()> emitError) {
  Resolver resolver(op);
  FailureOr<Mapping> mapping = resolver.resolve(plan);
  if (failed(mapping) && emitError)
    emitError() << "in " << resolver.problem;
  return mapping;
}

std::optional<std::string> mapping::findMismatch(PlanAttr plan, mdh::HomOp op) {
  Resolver resolver(op);
  if (succeeded(resolver.resolve(plan)))
    return std::nullopt;
  return "in " + resolver.problem;
}

LogicalResult MappingDialect::verifyOperationAttribute(Operation *op,
                                                       NamedAttribute attr) {
  if (attr.getName() == kFusedAttrName) {
    if (isa<mdh::HomOp>(op) && op->getNumResults() == 0)
      return success();
    return op->emitError()
           << "only an mdh.hom on buffers can be marked '" << kFusedAttrName
           << "'; write a fuse directive in its consumer's plan";
  }
  if (attr.getName() != kPlanAttrName)
    return op->emitError() << "unknown attribute '" << attr.getName().getValue()
                           << "'; a mapping is attached as '" << kPlanAttrName
                           << "'";
  auto plan = dyn_cast<PlanAttr>(attr.getValue());
  if (!plan)
    return op->emitError() << "'" << kPlanAttrName
                           << "' must be a #mapping.plan<...>, but is "
                           << attr.getValue();
  auto hom = dyn_cast<mdh::HomOp>(op);
  if (!hom)
    return op->emitError()
           << "only an mdh.hom can have a mapping, but this is '"
           << op->getName() << "'; import it with --convert-linalg-to-mdh";
  // MLIR verifies an op's attributes before the op.
  if (failed(hom.verifyInvariants()))
    return failure();
  return resolve(plan, hom, [&] { return op->emitError(); });
}

//===----------------------------------------------------------------------===//
// Positions to names
//===----------------------------------------------------------------------===//

namespace {
struct Namer {
  Attribute operator()(const Temporal &temporal) {
    return TemporalAttr::get(context, getDimName(temporal.dim), temporal.size,
                             temporal.unroll);
  }
  Attribute operator()(const Spatial &spatial) {
    return SpatialAttr::get(context, getDimNames(spatial.dims), spatial.sizes);
  }
  Attribute operator()(const Cluster &cluster) {
    return ClusterAttr::get(context, intern(cluster.level), cluster.numUnits);
  }
  Attribute operator()(const Merge &merge) {
    return MergeAttr::get(context, getDimNames(merge.dims));
  }
  Attribute operator()(const Stage &stage);
  Attribute operator()(const Fuse &fuse) {
    auto plan = cast_if_present<PlanAttr>(fuse.producerPlan);
    return FuseAttr::get(context, intern(getFusableNames(op)[fuse.operand]),
                         plan ? plan : PlanAttr::get(context, {}));
  }
  Attribute operator()(const Tensorize &tensorize) {
    return TensorizeAttr::get(context, intern(tensorize.instruction));
  }

  StringAttr intern(StringRef name) { return StringAttr::get(context, name); }
  StringAttr getDimName(unsigned dim) { return op.getDim(dim).getName(); }
  SmallVector<StringAttr> getDimNames(ArrayRef<unsigned> dims) {
    return llvm::map_to_vector(dims,
                               [&](unsigned dim) { return getDimName(dim); });
  }

  mdh::HomOp op;
  MLIRContext *context;
};
} // namespace

Attribute Namer::operator()(const Stage &stage) {
  // Like the parser, number a layout's dimensions in the order of first use.
  SmallVector<unsigned> dims;
  SmallVector<AffineExpr> renumbered(op.getRank());
  for (AffineExpr index : stage.layout)
    index.walk([&](AffineExpr part) {
      auto dim = dyn_cast<AffineDimExpr>(part);
      if (!dim || renumbered[dim.getPosition()])
        return;
      renumbered[dim.getPosition()] = getAffineDimExpr(dims.size(), context);
      dims.push_back(dim.getPosition());
    });
  AffineMap layout;
  if (!stage.layout.empty())
    layout = AffineMap::get(op.getRank(), 0, stage.layout, context)
                 .replaceDimsAndSymbols(renumbered, {}, dims.size(), 0);
  StringAttr operand = stage.operand == Stage::kAccumulator
                           ? intern(kAccumulatorName)
                           : intern(op.getInputName(stage.operand));
  return StageAttr::get(context, operand, intern(stage.memory),
                        getDimNames(dims), layout, stage.depth);
}

PlanAttr mapping::toPlan(const Mapping &mapping, mdh::HomOp op) {
  Namer namer{op, op.getContext()};
  return PlanAttr::get(op.getContext(),
                       llvm::map_to_vector(mapping, [&](const Directive &each) {
                         return std::visit(namer, each);
                       }));
}
