//===- Roles.cpp - Mappings that fit any op -------------------------------===//

#include "mdhc/Dialect/Mapping/IR/Roles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

static constexpr StringLiteral kDimRoles[] = {"n", "g", "k", "y",
                                              "x", "c", "r", "s"};
static constexpr StringLiteral kOperandRoles[] = {"input", "filter",
                                                  kAccumulatorName};

LogicalResult mapping::verifyRoles(PlanAttr plan, Location loc) {
  auto verify = [&](ArrayRef<StringAttr> names, ArrayRef<StringLiteral> roles) {
    for (StringAttr name : names)
      if (!llvm::is_contained(roles, name.getValue()))
        return LogicalResult(emitError(loc)
                             << "unknown role '" << name.getValue() << "'; use "
                             << llvm::join(roles, ", ")
                             << ", or remove 'roles' from the file");
    return success();
  };
  for (Attribute directive : plan.getDirectives()) {
    LogicalResult result =
        llvm::TypeSwitch<Attribute, LogicalResult>(directive)
            .Case([&](TemporalAttr attr) {
              return verify(attr.getDim(), kDimRoles);
            })
            .Case<SpatialAttr, MergeAttr>(
                [&](auto attr) { return verify(attr.getDims(), kDimRoles); })
            .Case([&](StageAttr attr) {
              return success(
                  succeeded(verify(attr.getOperand(), kOperandRoles)) &&
                  succeeded(verify(attr.getLayoutDims(), kDimRoles)));
            })
            .Case([&](FuseAttr) {
              return emitError(loc) << "a mapping of roles cannot fuse; name "
                                       "the ops' own dimensions instead";
            })
            .Default(success());
    if (failed(result))
      return failure();
  }
  return success();
}

namespace {
class RoleBinder {
public:
  explicit RoleBinder(mdh::HomOp op);
  Mapping bind(PlanAttr plan);

private:
  void add(TemporalAttr attr);
  void add(SpatialAttr attr);
  void add(ClusterAttr attr);
  void add(MergeAttr attr);
  void add(StageAttr attr);
  void add(TensorizeAttr attr);

  bool isReduced(unsigned dim) {
    return op.getDim(dim).getKind() == mdh::DimKind::Reduce;
  }
  /// Whether an index of `view` has both `dim` and one of the other kind.
  bool isInWindow(unsigned dim, AffineMap view);
  /// The last of `dims` get the first of `roles`, and the last role the rest.
  void assign(ArrayRef<unsigned> dims, ArrayRef<StringRef> roles);

  mdh::HomOp op;
  llvm::StringMap<SmallVector<unsigned, 2>> players;
  llvm::StringMap<int> operands;
  Mapping mapping;
};
} // namespace

bool RoleBinder::isInWindow(unsigned dim, AffineMap view) {
  return llvm::any_of(view.getResults(), [&](AffineExpr index) {
    return index.isFunctionOfDim(dim) &&
           llvm::any_of(llvm::seq(op.getRank()), [&](unsigned other) {
             return index.isFunctionOfDim(other) &&
                    isReduced(other) != isReduced(dim);
           });
  });
}

void RoleBinder::assign(ArrayRef<unsigned> dims, ArrayRef<StringRef> roles) {
  for (auto [fromEnd, dim] : llvm::enumerate(llvm::reverse(dims))) {
    auto &list = players[roles[std::min(fromEnd, roles.size() - 1)]];
    list.insert(list.begin(), dim);
  }
}

RoleBinder::RoleBinder(mdh::HomOp op) : op(op) {
  SmallVector<std::pair<AffineMap, int>> views;
  for (auto [position, view] : llvm::enumerate(op.getSpec().inputs))
    if (view.attr.getMap().getNumResults() > 0)
      views.emplace_back(view.attr.getMap(), position);
  auto hasWindow = [&](AffineMap view) {
    return llvm::any_of(llvm::seq(op.getRank()),
                        [&](unsigned dim) { return isInWindow(dim, view); });
  };
  if (views.size() > 1 && !hasWindow(views[0].first) &&
      hasWindow(views[1].first))
    std::swap(views[0], views[1]);
  for (auto [role, view] :
       llvm::zip(ArrayRef(kOperandRoles).drop_back(), views))
    operands[role] = view.second;
  if (!llvm::all_of(op.getDims().getAsRange<mdh::DimAttr>(), [](auto dim) {
        return dim.getKind() == mdh::DimKind::Concat;
      }))
    operands[kAccumulatorName] = Stage::kAccumulator;

  SmallVector<unsigned> places, taps, rows;
  for (unsigned dim : llvm::seq(op.getRank())) {
    auto isUsedBy = [&](unsigned view) {
      return view >= views.size() || views[view].first.isFunctionOfDim(dim);
    };
    if (!views.empty() && isInWindow(dim, views[0].first) &&
        (isReduced(dim) || views.size() == 1 || !isUsedBy(1)))
      (isReduced(dim) ? taps : places).push_back(dim);
    else if (op.getDim(dim).getExtent() == 1)
      continue;
    else if (isReduced(dim))
      players["c"].push_back(dim);
    else if (!isUsedBy(1))
      rows.push_back(dim);
    else
      players[isUsedBy(0) ? "g" : "k"].push_back(dim);
  }
  // Without windows, a pointwise convolution's pixels are a product's rows.
  if (places.empty())
    std::swap(places, rows);
  assign(places, {"x", "y", "n"});
  assign(rows, {"n"});
  assign(taps, {"s", "r"});
}

void RoleBinder::add(TemporalAttr attr) {
  for (unsigned dim : players.lookup(attr.getDim()))
    mapping.emplace_back(Temporal{dim, attr.getSize(), attr.getUnroll()});
}

void RoleBinder::add(SpatialAttr attr) {
  Spatial spatial;
  for (auto [role, size] : llvm::zip_equal(attr.getDims(), attr.getSizes())) {
    llvm::append_range(spatial.dims, players.lookup(role));
    spatial.sizes.resize(spatial.dims.size(), size);
  }
  if (!spatial.dims.empty())
    mapping.emplace_back(spatial);
}

void RoleBinder::add(ClusterAttr attr) {
  mapping.emplace_back(Cluster{attr.getLevel(), attr.getNumUnits()});
}

/// The merged dimension takes the first role, and the others go.
void RoleBinder::add(MergeAttr attr) {
  Merge merge;
  for (StringAttr role : attr.getDims()) {
    llvm::append_range(merge.dims, players.lookup(role));
    players.erase(role);
  }
  if (!merge.dims.empty())
    players[attr.getDims().front()] = {merge.dims.front()};
  if (merge.dims.size() > 1)
    mapping.emplace_back(merge);
}

void RoleBinder::add(StageAttr attr) {
  auto operand = operands.find(attr.getOperand());
  if (operand == operands.end())
    return;
  Stage stage{operand->second, attr.getMemory(), {}, attr.getDepth()};
  if (AffineMap layout = attr.getLayout()) {
    SmallVector<AffineExpr> dims;
    for (StringAttr role : attr.getLayoutDims()) {
      SmallVector<unsigned, 2> found = players.lookup(role);
      // Further players lie outside all that the layout names.
      for (unsigned dim : ArrayRef(found).drop_back(!found.empty()))
        stage.layout.push_back(getAffineDimExpr(dim, op.getContext()));
      dims.push_back(found.empty()
                         ? getAffineConstantExpr(0, op.getContext())
                         : getAffineDimExpr(found.back(), op.getContext()));
    }
    for (AffineExpr index : layout.getResults())
      if (index = index.replaceDims(dims); !isa<AffineConstantExpr>(index))
        stage.layout.push_back(index);
  }
  mapping.emplace_back(stage);
}

void RoleBinder::add(TensorizeAttr attr) {
  mapping.emplace_back(Tensorize{attr.getInstruction()});
}

Mapping RoleBinder::bind(PlanAttr plan) {
  for (Attribute directive : plan.getDirectives())
    llvm::TypeSwitch<Attribute>(directive)
        .Case<TemporalAttr, SpatialAttr, ClusterAttr, MergeAttr, StageAttr,
              TensorizeAttr>([&](auto attr) { add(attr); });
  return mapping;
}

Mapping mapping::bindRoles(PlanAttr plan, mdh::HomOp op) {
  return RoleBinder(op).bind(plan);
}
