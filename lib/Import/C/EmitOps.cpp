//===- EmitOps.cpp - From a form to mdh.hom -------------------------------===//

#include "Emit.h"

#include "Values.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Dialect/Utils/CSpelling.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

namespace {
/// Builds the op for the cells of a form that are scanned, or for the others.
class OpEmitter {
public:
  OpEmitter(Emitter &emitter, const Form &form, bool scans);
  /// The new value of each of `outputs`.
  SmallVector<Value> emit();

  SmallVector<const Form::Cell *> outputs;

private:
  bool isStep() const { return form.combining.any() && !form.update; }
  AffineMap makeMap(ArrayRef<AffineExpr> indices,
                    unsigned extraDims = 0) const {
    return AffineMap::get(box.dims.size() + extraDims, spec.symbols.size(),
                          indices, builder.getContext());
  }
  mdh::View makeView(const Variable &variable,
                     ArrayRef<AffineExpr> indices) const;
  mdh::View makeConstantView(TypedAttr value);
  SmallVector<AffineExpr> getIndices(const Expr *access) const;
  void addDims();
  void addStepOperands(const Expr *expr, DenseSet<const Expr *> &seen);
  void addInits();
  SmallVector<Type> addOutputs();
  void addScatter();
  DenseMap<const Expr *, unsigned> addInputs();
  Block *startBlock(Region &region, TypeRange types);
  void buildStep(Region &region, TypeRange state);
  void buildRestartingCombiner(Region &region, Type type);

  Emitter &emitter;
  OpBuilder &builder;
  const Form &form;
  const Box &box;
  bool scans;
  Location loc;
  mdh::HomSpec spec;
  StringAttr combiner;
  /// What the body yields, and then the indices that it scatters to.
  SmallVector<const Expr *> yielded, scattered;
  /// Where each cell's latest value is in the state.
  SmallVector<unsigned> slots;
};
} // namespace

OpEmitter::OpEmitter(Emitter &emitter, const Form &form, bool scans)
    : emitter(emitter), builder(emitter.builder), form(form), box(form.box),
      scans(scans), loc(form.statement->loc) {
  for (const Form::Cell &cell : form.cells)
    if (cell.isScanned == scans)
      outputs.push_back(&cell);
  spec.symbols = emitter.counters;
  combiner = builder.getStringAttr(!form.update ? "step"
                                   : form.update->restarts
                                       ? "restart"
                                       : getName(form.update->combiner));
}

SmallVector<AffineExpr> OpEmitter::getIndices(const Expr *access) const {
  return llvm::map_to_vector(access->operands, [&](const Expr *index) {
    return box.translate(index->index);
  });
}

/// Where the box leaves the array, the statement does not use what it reads.
mdh::View OpEmitter::makeView(const Variable &variable,
                              ArrayRef<AffineExpr> indices) const {
  Value source = emitter.memory.at(&variable);
  bool isInside = llvm::all_of_zip(indices, variable.shape,
                                   [&](AffineExpr index, int64_t extent) {
                                     return box.staysInside(index, extent);
                                   });
  return {source,
          mdh::ViewAttr::get(
              builder.getContext(), makeMap(indices), nullptr,
              isInside ? nullptr
                       : builder.getZeroAttr(getElementTypeOrSelf(source)),
              nullptr)};
}

mdh::View OpEmitter::makeConstantView(TypedAttr value) {
  return {arith::ConstantOp::create(builder, loc, value),
          mdh::ViewAttr::get(makeMap({}))};
}

void OpEmitter::addDims() {
  CNames names;
  for (auto [index, dim, extent] :
       llvm::enumerate(box.dims, box.getExtents())) {
    if (!dim.limits.empty()) {
      Value least = arith::ConstantIndexOp::create(builder, loc, dim.largest);
      for (AffineExpr limit : dim.limits)
        least = arith::MinSIOp::create(
            builder, loc, emitter.buildAffine(limit, {}, loc), least);
      spec.extents.push_back(least);
    }
    std::string name = form.statement->loops[dim.depth]->name;
    mdh::DimKind kind = !form.combining[index] ? mdh::DimKind::Concat
                        : scans                ? mdh::DimKind::Scan
                                               : mdh::DimKind::Reduce;
    spec.dims.push_back(mdh::DimAttr::get(
        builder.getContext(),
        builder.getStringAttr(
            names.take(mdh::isVariableName(name) ? name : "i")),
        extent, dim.limits.empty() ? 0 : (dim.largest + 1) / 2, kind,
        form.combining[index] ? combiner : nullptr));
  }
  if (!box.where.empty())
    spec.where = IntegerSet::get(
        box.dims.size(), spec.symbols.size(),
        llvm::map_to_vector(box.where,
                            [](mdh::Constraint each) { return each.expr; }),
        llvm::map_to_vector(
            box.where, [](mdh::Constraint each) { return each.isEquality; }));
}

/// Leaves to the step only what needs its state, or might fail without it.
void OpEmitter::addStepOperands(const Expr *expr,
                                DenseSet<const Expr *> &seen) {
  if (!seen.insert(expr).second || form.recalls.contains(expr) || expr->value)
    return;
  if (!mayFail(expr) && !anyPart(expr, [&](const Expr *part) {
        return form.recalls.contains(part);
      }))
    return yielded.push_back(expr);
  for (const Expr *operand : expr->operands)
    addStepOperands(operand, seen);
}

void OpEmitter::addInits() {
  if (form.update && form.update->restarts)
    spec.inits.push_back(makeConstantView(builder.getBoolAttr(false)));
  AffineExpr dim = builder.getAffineDimExpr(form.combining.find_first());
  for (const Form::Cell &cell : form.cells) {
    slots.push_back(spec.inits.size());
    if (cell.history == 0)
      spec.inits.push_back(makeConstantView(builder.getZeroAttr(
          cell.target->type.getType(builder.getContext()))));
    for (int64_t age = 0; age < cell.history; ++age) {
      SmallVector<AffineExpr> indices = getIndices(cell.target);
      for (AffineExpr &index : indices)
        index = index.replace(dim, builder.getAffineConstantExpr(-1 - age));
      spec.inits.push_back(makeView(*cell.target->variable, indices));
    }
  }
}

/// An op that writes all of its arrays needs none of their old values, and can
/// then be fused.
SmallVector<Type> OpEmitter::addOutputs() {
  double points = box.where.empty() || form.combining.any();
  for (mdh::DimAttr dim : spec.dims)
    if (dim.getKind() != mdh::DimKind::Reduce)
      points *= dim.isDynamic() ? 0 : static_cast<double>(dim.getExtent());
  bool isWhole = llvm::all_of(outputs, [&](const Form::Cell *cell) {
    return llvm::product_of(cell->target->variable->shape, 1.0) == points &&
           llvm::none_of(getIndices(cell->target), [&](AffineExpr index) {
             return llvm::any_of(llvm::seq(spec.symbols.size()),
                                 [&](size_t symbol) {
                                   return index.isFunctionOfSymbol(symbol);
                                 });
           });
  });
  SmallVector<Type> types;
  for (const Form::Cell *cell : outputs) {
    const Variable &variable = *cell->target->variable;
    Value old = emitter.memory.at(&variable);
    types.push_back(
        RankedTensorType::get(variable.shape, getElementTypeOrSelf(old)));
    spec.outputMaps.push_back(makeMap(getIndices(cell->target)));
    if (!isWhole)
      spec.dests.push_back(
          variable.shape.empty()
              ? tensor::FromElementsOp::create(builder, loc, types.back(), old)
              : old);
  }
  return types;
}

void OpEmitter::addScatter() {
  const Form::Cell &cell = form.cells.front();
  Nest &nest = emitter.nest;
  const Expr *condition = findGuard(nest, cell.target, cell.value);
  SmallVector<AffineExpr> indices;
  for (auto [index, extent] :
       llvm::zip(cell.target->operands, cell.target->variable->shape)) {
    if (index->index && box.staysInside(box.translate(index->index), extent)) {
      indices.push_back(box.translate(index->index));
      continue;
    }
    indices.push_back(
        builder.getAffineDimExpr(box.dims.size() + scattered.size()));
    // Where the condition fails, the identity goes to any valid place.
    scattered.push_back(
        condition
            ? nest.makeSelect(condition, index, nest.makeZero(index->type, loc))
            : index);
  }
  spec.scatter = combiner;
  spec.outputMaps = {makeMap(indices, scattered.size())};
  Value old = emitter.memory.at(cell.target->variable);
  spec.dests = {old};
}

/// Gives the position among the inputs of each affine read.
DenseMap<const Expr *, unsigned> OpEmitter::addInputs() {
  DenseMap<const Expr *, unsigned> positions;
  llvm::SmallSetVector<std::pair<const Variable *, AffineMap>, 8> views;
  for (const Expr *root : llvm::concat<const Expr *>(yielded, scattered))
    walk(root, [&](const Expr *read) {
      if (!read->isAffineRead() || read->operands.empty())
        return;
      std::pair<const Variable *, AffineMap> view(read->variable,
                                                  makeMap(getIndices(read)));
      views.insert(view);
      positions[read] = llvm::find(views, view) - views.begin();
    });
  CNames names;
  names.reserve("acc");
  for (auto [variable, map] : views) {
    mdh::View view = makeView(*variable, map.getResults());
    view.attr = mdh::ViewAttr::get(
        builder.getContext(), map, nullptr, view.attr.getPadding(),
        builder.getStringAttr(names.take(
            mdh::isVariableName(variable->name) ? variable->name : "in")));
    spec.inputs.push_back(view);
  }
  return positions;
}

Block *OpEmitter::startBlock(Region &region, TypeRange types) {
  return builder.createBlock(&region, {}, types,
                             SmallVector<Location>(types.size(), loc));
}

void OpEmitter::buildStep(Region &region, TypeRange state) {
  SmallVector<Type> types(state);
  for (const Expr *operand : yielded)
    types.push_back(operand->type.getType(builder.getContext()));
  ValueRange arguments = startBlock(region, types)->getArguments();
  ValueBuilder values{builder, emitter.memory};
  for (auto [operand, value] :
       llvm::zip(yielded, arguments.drop_front(state.size())))
    values.known[operand] = value;
  for (auto [read, recall] : form.recalls)
    values.known[read] = arguments[slots[recall.cell] + recall.age];
  SmallVector<Value> next;
  for (auto [cell, slot] : llvm::zip(form.cells, slots)) {
    next.push_back(values.build(cell.value));
    llvm::append_range(next,
                       arguments.slice(slot, std::max(cell.history, 1U) - 1));
  }
  mdh::YieldOp::create(builder, loc, next);
}

void OpEmitter::buildRestartingCombiner(Region &region, Type type) {
  Type flag = builder.getI1Type();
  ValueRange sides =
      startBlock(region, {flag, type, flag, type})->getArguments();
  Value both = mdh::buildCombine(builder, loc, form.update->combiner, sides[1],
                                 sides[3]);
  Value restarts = arith::OrIOp::create(builder, loc, sides[0], sides[2]);
  mdh::YieldOp::create(
      builder, loc,
      ValueRange{restarts, arith::SelectOp::create(builder, loc, sides[2],
                                                   sides[3], both)});
}

SmallVector<Value> OpEmitter::emit() {
  MLIRContext *context = builder.getContext();
  const Expr *target = outputs.front()->target;
  Type element = target->type.getType(context);
  bool restarts = form.update && form.update->restarts;
  addDims();
  if (restarts) {
    yielded.push_back(form.update->restarts);
    spec.combiners.push_back(mdh::CombinerAttr::get(
        context, combiner, /*associative=*/true, /*commutative=*/false,
        builder.getArrayAttr(
            {builder.getBoolAttr(false),
             mdh::getIdentity(form.update->combiner, element)})));
  }
  DenseSet<const Expr *> seen;
  for (const Form::Cell &cell : form.cells) {
    if (isStep())
      addStepOperands(cell.value, seen);
    else
      yielded.push_back(form.update ? form.update->value : cell.value);
  }
  if (isStep())
    spec.combiners.push_back(
        mdh::CombinerAttr::get(context, combiner, false, false, nullptr));
  if (yielded.empty())
    yielded.push_back(emitter.nest.makeZero(kBool, loc));
  if (form.combining.any())
    addInits();
  if (form.scatters)
    addScatter();
  SmallVector<Type> types =
      form.scatters ? SmallVector<Type>{spec.dests[0].getType()} : addOutputs();
  DenseMap<const Expr *, unsigned> positions = addInputs();
  auto op = mdh::HomOp::create(
      builder, NameLoc::get(builder.getStringAttr(target->variable->name), loc),
      types, spec);

  auto getElements = [](ArrayRef<mdh::View> views) {
    return llvm::map_to_vector(views, [](mdh::View view) {
      return getElementTypeOrSelf(view.source);
    });
  };
  Block *body = startBlock(op.getScalarFunction(), getElements(spec.inputs));
  SmallVector<Value> point;
  for (mdh::DimAttr dim : spec.dims)
    point.push_back(mdh::IndexOp::create(builder, loc, builder.getIndexType(),
                                         dim.getName()));
  ValueBuilder values{
      builder, emitter.memory, [&](AffineExpr expr, Location at) {
        return emitter.buildAffine(box.translate(expr), point, at);
      }};
  for (auto [read, position] : positions)
    values.known[read] = body->getArgument(position);
  auto tuple = llvm::map_to_vector(
      yielded, [&](const Expr *each) { return values.build(each); });
  auto at = llvm::map_to_vector(
      scattered, [&](const Expr *each) { return values.buildIndex(each); });
  mdh::YieldOp::create(builder, loc, tuple, at);

  SmallVector<Type> state = getElements(spec.inits);
  if (isStep())
    buildStep(op.getCombinerRegions().front(), state);
  else if (restarts)
    buildRestartingCombiner(op.getCombinerRegions().front(), element);
  if (state.size() > outputs.size()) {
    Block *finish = startBlock(op.getFinish(), state);
    mdh::YieldOp::create(
        builder, loc,
        llvm::map_to_vector(outputs, [&](const Form::Cell *cell) -> Value {
          return finish->getArgument(slots[cell - form.cells.begin()]);
        }));
  }
  builder.setInsertionPointAfter(op);
  return llvm::map_to_vector(op.getResults(), [&](Value result) -> Value {
    return cast<ShapedType>(result.getType()).getRank() > 0
               ? result
               : tensor::ExtractOp::create(builder, loc, result, ValueRange());
  });
}

void c::emitOps(Emitter &emitter, const Form &form) {
  // Both ops read the old memory. One whose results go unused is erased later.
  SmallVector<std::pair<const Variable *, Value>> results;
  for (bool scans : {true, false}) {
    OpEmitter op(emitter, form, scans);
    if (!op.outputs.empty())
      for (auto [cell, value] : llvm::zip(op.outputs, op.emit()))
        results.emplace_back(cell->target->variable, value);
  }
  for (auto [variable, value] : results)
    emitter.memory[variable] = value;
}
