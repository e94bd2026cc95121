//===- Updates.cpp - Assignments that are associative ---------------------===//

#include "Updates.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;
using mdh::BuiltinCombiner;

/// Without the casts that keep every value.
static const Expr *stripWidening(const Expr *expr) {
  while (expr->kind == Expr::Cast) {
    Number from = expr->operands[0]->type, to = expr->type;
    if (from.bits >= to.bits || from.isFloat() != to.isFloat() ||
        (from.kind == Number::Signed && to.kind != Number::Signed))
      break;
    expr = expr->operands[0];
  }
  return expr;
}

static std::optional<BuiltinCombiner> findCombiner(StringRef operation) {
  return llvm::StringSwitch<std::optional<BuiltinCombiner>>(operation)
      .Cases({"+", "-"}, BuiltinCombiner::Add)
      .Case("*", BuiltinCombiner::Mul)
      .Case("&", BuiltinCombiner::And)
      .Case("|", BuiltinCombiner::Or)
      .Case("^", BuiltinCombiner::Xor)
      .Case("fmax", BuiltinCombiner::MaxNum)
      .Case("fmin", BuiltinCombiner::MinNum)
      .Default(std::nullopt);
}

namespace {
/// Takes the old value out of an expression, for one combiner.
struct Matcher {
  std::optional<Update> match(const Expr *expr);
  std::optional<Update> matchOperation(const Expr *expr);
  std::optional<Update> matchChoice(const Expr *expr);
  std::optional<Update> matchExtreme(const Expr *expr);

  bool hasOld(const Expr *expr) const { return anyPart(expr, isOld); }
  const Expr *makeTruth(bool truth) const {
    return nest.makeConstant(BoolAttr::get(nest.loc.getContext(), truth), kBool,
                             nest.loc);
  }

  Nest &nest;
  function_ref<bool(const Expr *)> isOld;
  BuiltinCombiner combiner;
  const Expr *identity;
};
} // namespace

std::optional<Update> Matcher::matchOperation(const Expr *expr) {
  if (findCombiner(expr->operation) != combiner)
    return std::nullopt;
  const Expr *carried = expr->operands[0], *other = expr->operands[1];
  if (!expr->is("-") && !hasOld(carried))
    std::swap(carried, other);
  std::optional<Update> update = hasOld(other) ? std::nullopt : match(carried);
  if (!update)
    return std::nullopt;
  other = nest.makeCast(other, identity->type);
  if (update->value != identity)
    other =
        nest.makeOperation(expr->operation, {update->value, other}, expr->loc);
  else if (expr->is("-"))
    other = nest.makeOperation("neg", other, expr->loc);
  update->value = other;
  return update;
}

/// Takes `a > b ? a : b` and its kin.
std::optional<Update> Matcher::matchExtreme(const Expr *expr) {
  const Expr *test = expr->operands[0];
  if (!test->is("<") && !test->is("<=") && !test->is(">") && !test->is(">="))
    return std::nullopt;
  const Expr *large = stripWidening(test->operands[0]),
             *small = stripWidening(test->operands[1]),
             *onTrue = stripWidening(expr->operands[1]),
             *onFalse = stripWidening(expr->operands[2]);
  if (test->operation.front() == '<')
    std::swap(large, small);
  bool isMax = areEqual(onTrue, large) && areEqual(onFalse, small);
  if (!isMax && !(areEqual(onTrue, small) && areEqual(onFalse, large)))
    return std::nullopt;

  Number type = identity->type;
  const Expr *carried = onFalse, *other = onTrue;
  if (!hasOld(carried))
    std::swap(carried, other);
  // A NaN fails the test. If the other value is then chosen, all before it is
  // forgotten, and the next number replaces it.
  bool forgets = type.isFloat() && other == onFalse;
  BuiltinCombiner wanted =
      forgets ? (isMax ? BuiltinCombiner::MaxNum : BuiltinCombiner::MinNum)
      : type.kind == Number::Unsigned
          ? (isMax ? BuiltinCombiner::UMax : BuiltinCombiner::UMin)
          : (isMax ? BuiltinCombiner::Max : BuiltinCombiner::Min);
  if (test->operands[0]->type == type)
    other = nest.makeCast(other, type);
  if (wanted != combiner || hasOld(other) || carried->type != type ||
      other->type != type || (forgets && !isOld(carried)))
    return std::nullopt;
  const Expr *isNaN = nest.makeOperation("!=", {other, other}, expr->loc);
  if (forgets)
    return Update{combiner, other, isNaN};
  std::optional<Update> update = match(carried);
  if (!update || update->restarts)
    return std::nullopt;
  if (type.isFloat())
    other = nest.makeSelect(isNaN, identity, other);
  if (update->value != identity)
    other =
        nest.makeSelect(nest.makeOperation(isMax ? ">" : "<",
                                           {other, update->value}, expr->loc),
                        other, update->value);
  return Update{combiner, other};
}

std::optional<Update> Matcher::matchChoice(const Expr *expr) {
  const Expr *test = expr->operands[0];
  const Expr *onTrue = expr->operands[1], *onFalse = expr->operands[2];
  if (test->kind == Expr::Select && hasOld(test) &&
      areEqual(test->operands[2], makeTruth(false)) &&
      !hasOld(test->operands[0]))
    return match(nest.makeSelect(
        test->operands[0], nest.makeSelect(test->operands[1], onTrue, onFalse),
        onFalse));
  // `old || b` and `old && b`, where it does no harm to evaluate `b` always.
  if (isOld(test) && areEqual(onTrue, makeTruth(true)) && !mayFail(onFalse))
    return match(nest.makeOperation("|", {test, onFalse}, expr->loc));
  if (isOld(test) && areEqual(onFalse, makeTruth(false)) && !mayFail(onTrue))
    return match(nest.makeOperation("&", {test, onTrue}, expr->loc));
  if (hasOld(test))
    return matchExtreme(expr);
  std::optional<Update> first = match(onTrue);
  std::optional<Update> second = first ? match(onFalse) : std::nullopt;
  if (!first || !second)
    return std::nullopt;
  Update update{combiner, nest.makeSelect(test, first->value, second->value)};
  auto orNever = [&](const Expr *when) {
    return when ? when : makeTruth(false);
  };
  if (first->restarts || second->restarts)
    update.restarts = nest.makeSelect(test, orNever(first->restarts),
                                      orNever(second->restarts));
  return update;
}

std::optional<Update> Matcher::match(const Expr *expr) {
  Number type = identity->type;
  if (isOld(expr))
    return Update{combiner, identity};
  if (!hasOld(expr))
    return Update{combiner, nest.makeCast(expr, type), makeTruth(true)};
  // In a wider type, integers agree in their low bits and floats round less.
  if (expr->type.isFloat() != type.isFloat() || expr->type.bits < type.bits)
    return std::nullopt;
  if (expr->kind == Expr::Cast)
    return match(expr->operands[0]);
  return expr->kind == Expr::Select ? matchChoice(expr) : matchOperation(expr);
}

std::optional<Update> c::matchUpdate(Nest &nest, const Expr *value,
                                     function_ref<bool(const Expr *)> isOld) {
  using enum BuiltinCombiner;
  Type type = value->type.getType(nest.loc.getContext());
  // Where only restarts change the value, the first two keep it to the bit.
  for (BuiltinCombiner combiner :
       {MaxNum, Or, Add, Mul, Max, Min, MinNum, UMax, UMin, And, Xor}) {
    if (!mdh::acceptsType(combiner, type))
      continue;
    const Expr *identity = nest.makeConstant(mdh::getIdentity(combiner, type),
                                             value->type, value->loc);
    if (auto update = Matcher{nest, isOld, combiner, identity}.match(value))
      return update;
  }
  return std::nullopt;
}

std::optional<Update> c::matchUpdate(Nest &nest, const Statement &statement) {
  return matchUpdate(nest, statement.value, [&](const Expr *expr) {
    return areEqual(expr, statement.target);
  });
}

const Expr *c::findGuard(Nest &nest, const Expr *target, const Expr *value) {
  auto isTarget = [&](const Expr *expr) { return areEqual(expr, target); };
  if (value->kind != Expr::Select || target->isAffineRead())
    return nullptr;
  const Expr *test = value->operands[0];
  if (isTarget(value->operands[1]) && !anyPart(test, isTarget))
    return nest.makeOperation("!", test, test->loc);
  if (!isTarget(value->operands[2]))
    return nullptr;
  // Of `a && b`, only `a` guards an element that `b` reads.
  while (anyPart(test, isTarget)) {
    if (test->kind != Expr::Select ||
        !areEqual(test->operands[2], nest.makeZero(kBool, test->loc)))
      return nullptr;
    test = test->operands[0];
  }
  return test;
}
