//===- ChooseLayouts.cpp - Ordering the dimensions of tensors -------------===//
//
// A layout pays only if the neighbours follow, so whole classes of axes move at
// once. An op lies in as many classes as its tensors have axes, and each class
// is tried once: the work is linear in the number of ops.
//
//===----------------------------------------------------------------------===//

#include "AxisClasses.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Search/Estimates.h"
#include "mdhc/Transforms/Constants/Constants.h"
#include "mdhc/Transforms/Layout/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace mdhc {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "mdhc/Transforms/Layout/Passes.h.inc"
} // namespace mdhc

using namespace mlir;
using namespace mdhc;
using namespace mdhc::layout;

namespace {
/// A tensor's axes, outermost first.
using Order = SmallVector<int64_t, 4>;
using Orders = llvm::MapVector<Value, Order>;

class LayoutChooser {
public:
  LayoutChooser(ArrayRef<mdh::HomOp> ops, const Machine &machine);
  Orders choose();

private:
  Orders move(const AxisClass &axes, bool outwards) const;
  bool pays(const Orders &changes);
  double estimate(mdh::HomOp op, const Orders &changes);

  ArrayRef<mdh::HomOp> ops;
  Estimates estimates;
  /// Of the tensors that are free to change.
  Orders orders;
};
} // namespace

/// Whether nothing but output maps and views depends on the tensor's layout.
static bool isFree(OpResult tensor) {
  auto producer = cast<mdh::HomOp>(tensor.getOwner());
  return producer.getDests().empty() && !mapping::getPlan(producer) &&
         llvm::all_of(tensor.getUsers(), [&](Operation *user) {
           if (auto dim = dyn_cast<tensor::DimOp>(user))
             return dim.getConstantIndex().has_value();
           auto consumer = dyn_cast<mdh::HomOp>(user);
           return consumer && !mapping::getPlan(consumer) &&
                  !llvm::is_contained(consumer.getDests(), tensor);
         });
}

LayoutChooser::LayoutChooser(ArrayRef<mdh::HomOp> ops, const Machine &machine)
    : ops(ops), estimates(machine) {
  for (mdh::HomOp op : ops)
    for (OpResult result : op->getResults())
      if (isFree(result))
        llvm::append_range(
            orders[result],
            llvm::seq(cast<ShapedType>(result.getType()).getRank()));
}

/// The orders that change if `axes` go to one end. Axes of size 1 stay put.
Orders LayoutChooser::move(const AxisClass &axes, bool outwards) const {
  Orders changes;
  for (const auto &[tensor, moved] : axes) {
    const auto *current = orders.find(tensor);
    if (current == orders.end())
      continue;
    auto isLong = [type = cast<ShapedType>(tensor.getType())](int64_t axis) {
      return type.getDimSize(axis) != 1;
    };
    Order order = current->second, sorted;
    for (bool takesMoved : {outwards, !outwards})
      for (int64_t axis : order)
        if (isLong(axis) && llvm::is_contained(moved, axis) == takesMoved)
          sorted.push_back(axis);
    const int64_t *next = sorted.begin();
    for (int64_t &axis : order)
      if (isLong(axis))
        axis = *next++;
    if (order != current->second)
      changes[tensor] = order;
  }
  return changes;
}

double LayoutChooser::estimate(mdh::HomOp op, const Orders &changes) {
  Problem problem(op);
  auto permute = [&](MutableArrayRef<Problem::Access> accesses, auto tensors) {
    for (auto [access, tensor] : llvm::zip_equal(accesses, tensors)) {
      Order order =
          (changes.contains(tensor) ? changes : orders).lookup(tensor);
      if (order.empty())
        continue;
      applyPermutationToVector(access.indices, order);
      applyPermutationToVector(access.shape, order);
    }
  };
  permute(problem.inputs, op.getInputs());
  SmallVector<Value> resultInputs = op.getInits();
  llvm::append_range(resultInputs, op.getFinishInputs());
  permute(problem.resultInputs, resultInputs);
  permute(problem.outputs, op.getResults());
  return estimates.getCycles(problem);
}

bool LayoutChooser::pays(const Orders &changes) {
  if (changes.empty())
    return false;
  SetVector<Operation *> touched;
  for (Value tensor : changes.keys()) {
    touched.insert(tensor.getDefiningOp());
    touched.insert_range(tensor.getUsers());
  }
  double before = 0, after = 0;
  for (Operation *other : touched) {
    if (auto op = dyn_cast<mdh::HomOp>(other)) {
      before += estimate(op, {});
      after += estimate(op, changes);
    }
  }
  // A smaller gain may be the luck of a quick search, which evens out over ops.
  constexpr double kMinShare = 0.02, kLuck = 0.12, kMinCycles = 500;
  double margin = kMinShare + kLuck / std::sqrt(touched.size());
  return before - after > margin * before + kMinCycles;
}

Orders LayoutChooser::choose() {
  if (orders.empty())
    return {};
  for (const AxisClass &axes : findAxisClasses(ops))
    for (bool outwards : {true, false})
      if (Orders changes = move(axes, outwards); pays(changes))
        for (auto &[tensor, order] : changes)
          orders[tensor] = order;
  return orders;
}

static AffineMap permute(AffineMap map, ArrayRef<int64_t> order) {
  return AffineMap::get(map.getNumDims(), map.getNumSymbols(),
                        applyPermutation(map.getResults(), order),
                        map.getContext());
}

static ArrayAttr permuteViews(ArrayAttr views, ValueRange sources, Value tensor,
                              ArrayRef<int64_t> order) {
  auto permuted = llvm::to_vector(views);
  for (auto [attr, source] : llvm::zip_equal(permuted, sources)) {
    auto view = cast<mdh::ViewAttr>(attr);
    if (source == tensor)
      attr = mdh::ViewAttr::get(view.getContext(),
                                permute(view.getMap(), order), view.getBounds(),
                                view.getPadding(), view.getName());
  }
  return ArrayAttr::get(views.getContext(), permuted);
}

static void reorder(OpResult tensor, ArrayRef<int64_t> order) {
  auto type = cast<RankedTensorType>(tensor.getType());
  tensor.setType(type.clone(applyPermutation(type.getShape(), order)));

  auto producer = cast<mdh::HomOp>(tensor.getOwner());
  OpBuilder builder(producer);
  SmallVector<AffineMap> maps = producer.getSpec().outputMaps;
  AffineMap &map = maps[tensor.getResultNumber()];
  map = permute(map, order);
  producer.setOutputMapsAttr(builder.getAffineMapArrayAttr(maps));

  for (Operation *user :
       SetVector<Operation *>(llvm::from_range, tensor.getUsers())) {
    if (auto dim = dyn_cast<tensor::DimOp>(user)) {
      builder.setInsertionPoint(dim);
      dim.getIndexMutable().assign(arith::ConstantIndexOp::create(
          builder, dim.getLoc(),
          llvm::find(order, *dim.getConstantIndex()) - order.begin()));
      continue;
    }
    auto op = cast<mdh::HomOp>(user);
    op.setInputViewsAttr(
        permuteViews(op.getInputViews(), op.getInputs(), tensor, order));
    op.setInitViewsAttr(
        permuteViews(op.getInitViews(), op.getInits(), tensor, order));
    op.setFinishViewsAttr(
        permuteViews(op.getFinishViews(), op.getFinishInputs(), tensor, order));
  }
}

namespace {
struct ChooseLayoutsPass
    : mdhc::impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target, threads);
    if (failed(machine))
      return signalPassFailure();
    if (machine->device || machine->accelerator)
      return;
    // Constants are laid out by packing, for each user apart.
    ConstantAnalysis constants(getOperation());
    SmallVector<mdh::HomOp> ops;
    getOperation().walk([&](mdh::HomOp op) {
      if (!op.hasBufferSemantics() && !constants.isConstant(op.getResult(0)))
        ops.push_back(op);
    });
    for (auto &[tensor, order] : LayoutChooser(ops, *machine).choose())
      if (!isIdentityPermutation(order))
        reorder(cast<OpResult>(tensor), order);
  }
};
} // namespace
