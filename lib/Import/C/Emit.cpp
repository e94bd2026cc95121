//===- Emit.cpp - Sequential loops, conditions and single points ----------===//

#include "Emit.h"

#include "Values.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;
using Variables = llvm::SmallSetVector<const Variable *, 4>;

Type Emitter::getType(const Variable &variable) const {
  Type element = variable.type.getType(builder.getContext());
  return variable.shape.empty()
             ? element
             : RankedTensorType::get(variable.shape, element);
}

static Value buildFirstValue(OpBuilder &builder, const Variable &variable,
                             Type type) {
  Location loc =
      NameLoc::get(builder.getStringAttr(variable.name), variable.loc);
  auto array = dyn_cast<RankedTensorType>(type);
  if (array && variable.storage != Variable::Table)
    return tensor::EmptyOp::create(builder, loc, array, ValueRange());
  TypedAttr value = builder.getZeroAttr(type);
  if (variable.storage == Variable::Table)
    value =
        cast<TypedAttr>(array ? DenseElementsAttr::get(array, variable.elements)
                              : variable.elements.front());
  return arith::ConstantOp::create(builder, loc, value);
}

void Emitter::declareLocals() {
  for (const Statement &statement : nest.statements) {
    SmallVector<const Expr *> accesses = statement.getReads();
    accesses.push_back(statement.target);
    for (const Expr *access : accesses)
      if (Value &value = memory[access->variable]; !value)
        value = buildFirstValue(builder, *access->variable,
                                getType(*access->variable));
  }
}

Value Emitter::buildAffine(AffineExpr expr, ValueRange dims, Location loc) {
  return affine::expandAffineExpr(builder, loc, expr, dims, counters);
}

static void addWritten(const Step &step, Variables &written) {
  if (step.form)
    for (const Form::Cell &cell : step.form->cells)
      written.insert(cell.target->variable);
  for (const Step &inner : step.body)
    addWritten(inner, written);
}

static SmallVector<Value> load(const Emitter &emitter,
                               const Variables &variables) {
  return llvm::map_to_vector(variables, [&](const Variable *variable) {
    return emitter.memory.at(variable);
  });
}

static void store(Emitter &emitter, const Variables &variables,
                  ValueRange values) {
  for (auto [variable, value] : llvm::zip_equal(variables, values))
    emitter.memory[variable] = value;
}

void Emitter::emitLoop(const Step &step) {
  Location loc = step.loop->loc;
  Value first, end;
  for (AffineExpr bound : step.firsts) {
    Value value = buildAffine(bound, {}, loc);
    first = first ? arith::MaxSIOp::create(builder, loc, first, value) : value;
  }
  for (AffineExpr bound : step.lasts) {
    Value value = buildAffine(bound + 1, {}, loc);
    end = end ? arith::MinSIOp::create(builder, loc, end, value) : value;
  }
  Variables written;
  addWritten(step, written);
  Value one = arith::ConstantIndexOp::create(builder, loc, 1);
  auto loop = scf::ForOp::create(
      builder, loc, first, end, one, load(*this, written),
      [&](OpBuilder &, Location, Value counter, ValueRange carried) {
        store(*this, written, carried);
        counters.push_back(counter);
        emit(step.body);
        counters.pop_back();
        scf::YieldOp::create(builder, loc, load(*this, written));
      });
  nameCounter(loop, (step.loop->falls ? "minus_" : "") + step.loop->name);
  store(*this, written, loop.getResults());
}

void Emitter::emitPoint(const Form &form) {
  ValueBuilder values{.builder = builder,
                      .memory = memory,
                      .buildAffine =
                          [&](AffineExpr expr, Location loc) {
                            return buildAffine(form.box.translate(expr), {},
                                               loc);
                          },
                      .isInOp = false};
  Variables written;
  SmallVector<Value> results;
  for (const Form::Cell &cell : form.cells) {
    const Expr *target = cell.target;
    written.insert(target->variable);
    if (target->operands.empty()) {
      results.push_back(values.build(cell.value));
      continue;
    }
    auto insert = [&]() -> Value {
      auto indices =
          llvm::map_to_vector(target->operands, [&](const Expr *index) {
            return values.buildIndex(index);
          });
      return tensor::InsertOp::create(builder, target->loc,
                                      values.build(cell.value),
                                      memory.at(target->variable), indices);
    };
    const Expr *condition = findGuard(nest, target, cell.value);
    if (!condition) {
      results.push_back(insert());
      continue;
    }
    Value test = values.build(condition);
    auto outside = values.known;
    results.push_back(scf::IfOp::create(
                          builder, target->loc, test,
                          [&](OpBuilder &, Location loc) {
                            scf::YieldOp::create(builder, loc, insert());
                          },
                          [&](OpBuilder &, Location loc) {
                            scf::YieldOp::create(builder, loc,
                                                 memory.at(target->variable));
                          })
                          .getResult(0));
    values.known = outside;
  }
  store(*this, written, results);
}

void Emitter::emitGuarded(const Form &form) {
  auto emitForm = [&] {
    form.box.dims.empty() ? emitPoint(form) : emitOps(*this, form);
  };
  Location loc = form.statement->loc;
  Value holds;
  for (auto [expr, isEquality] : form.box.guard) {
    Value zero = arith::ConstantIndexOp::create(builder, loc, 0);
    Value test = arith::CmpIOp::create(builder, loc,
                                       isEquality ? arith::CmpIPredicate::eq
                                                  : arith::CmpIPredicate::sge,
                                       buildAffine(expr, {}, loc), zero);
    holds = holds ? arith::AndIOp::create(builder, loc, holds, test) : test;
  }
  if (!holds)
    return emitForm();
  Variables written;
  for (const Form::Cell &cell : form.cells)
    written.insert(cell.target->variable);
  SmallVector<Value> before = load(*this, written);
  auto choice = scf::IfOp::create(
      builder, loc, holds,
      [&](OpBuilder &, Location) {
        emitForm();
        scf::YieldOp::create(builder, loc, load(*this, written));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, loc, before);
      });
  store(*this, written, choice.getResults());
}

void Emitter::emit(ArrayRef<Step> steps) {
  for (const Step &step : steps)
    step.form ? emitGuarded(*step.form) : emitLoop(step);
}
