//===- Expressions.cpp - Values, and conditions that split the domain -----===//

#include "Translator.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mdhc;
using namespace mdhc::c;

static std::optional<int64_t> getConstant(const Expr *expr) {
  auto constant =
      llvm::dyn_cast_if_present<mlir::AffineConstantExpr>(expr->index);
  return constant ? std::optional(constant.getValue()) : std::nullopt;
}

bool Translator::fits(AffineExpr index, Number type) const {
  std::optional<mdh::IndexRange> range = mdh::findRange(domain, index);
  return range && range->min >= type.getRange().min &&
         range->max <= type.getRange().max;
}

const Expr *Translator::convert(const Expr *value, Number type) {
  if (value->index && !type.isFloat() && type != kBool &&
      (value->type == type || fits(value->index, type)))
    return nest.makeIndex(value->index, type, value->loc);
  return nest.makeCast(value, type);
}

/// What cannot be shown to stay within its type is left to plain arithmetic.
const Expr *Translator::combine(StringRef operation, const Expr *left,
                                const Expr *right, mlir::Location loc) {
  if (operation == "*" && getConstant(left))
    std::swap(left, right);
  AffineExpr result;
  if (left->index && right->index) {
    int64_t factor = getConstant(right).value_or(-1);
    bool isShift = operation == "<<" || operation == ">>";
    if (isShift)
      factor = factor >= 0 && factor < 31 ? int64_t{1} << factor : -1;
    std::optional<mdh::IndexRange> range = mdh::findRange(domain, left->index);
    bool isNatural = range && range->min >= 0;
    bool scales =
        operation == "<<" ? factor > 0 : operation == "*" && getConstant(right);
    if (operation == "+")
      result = left->index + right->index;
    else if (operation == "-")
      result = left->index - right->index;
    else if (scales && range &&
             std::abs(1.0 * factor) *
                     std::max<int64_t>({range->max, -range->min, 1}) <
                 0x1p48)
      result = left->index * factor;
    else if (factor > 0 && isNatural && (operation == "/" || operation == ">>"))
      result = left->index.floorDiv(factor);
    else if (factor > 0 && isNatural && operation == "%")
      result = left->index % factor;
    else if (factor > 0 && operation == "&" && llvm::isPowerOf2_64(factor + 1))
      result = left->index % (factor + 1);
  }
  if (result && fits(result, left->type))
    return nest.makeIndex(result, left->type, loc);
  return nest.makeOperation(operation, {left, convert(right, left->type)}, loc);
}

/// Null unless Clang knows the value.
const Expr *Translator::fold(const clang::Expr *expr) {
  clang::Expr::EvalResult result;
  if (!expr->getType()->isRealType() || !expr->EvaluateAsRValue(result, ast) ||
      result.HasSideEffects || !(result.Val.isInt() || result.Val.isFloat()))
    return nullptr;
  Number type = getNumber(expr->getType(), expr->getExprLoc());
  mlir::Location loc = locate(expr->getExprLoc());
  if (hasFailed)
    return nest.makeZero(type, loc);
  if (type.isFloat())
    return nest.makeConstant(
        mlir::FloatAttr::get(type.getType(context), result.Val.getFloat()),
        type, loc);
  const llvm::APSInt &value = result.Val.getInt();
  if (type != kBool && value.isRepresentableByInt64())
    if (AffineExpr index = getAffineConstantExpr(value.getExtValue(), context);
        fits(index, type))
      return nest.makeIndex(index, type, loc);
  return nest.makeConstant(mlir::IntegerAttr::get(type.getType(context),
                                                  value.extOrTrunc(type.bits)),
                           type, loc);
}

const Expr *Translator::evaluateUnary(const clang::UnaryOperator &expr) {
  mlir::Location loc = locate(expr.getExprLoc());
  if (expr.getOpcode() == clang::UO_Deref)
    return access(locate(&expr), loc);
  const Expr *operand = evaluate(expr.getSubExpr());
  if (hoisted.contains(&expr))
    return operand;
  switch (expr.getOpcode()) {
  case clang::UO_Plus:
  case clang::UO_Extension:
    return operand;
  case clang::UO_Minus:
    return operand->type.isFloat()
               ? nest.makeOperation("neg", operand, loc)
               : combine("-", nest.makeZero(operand->type, loc), operand, loc);
  case clang::UO_Not:
    return nest.makeOperation("~", operand, loc);
  case clang::UO_LNot:
    return convert(nest.makeOperation("!", convert(operand, kBool), loc),
                   Number());
  default:
    return refuse(loc, "a side effect inside an expression",
                  "give it a statement of its own");
  }
}

const Expr *Translator::evaluateMath(const clang::CallExpr &call) {
  const clang::FunctionDecl *callee = call.getDirectCallee();
  StringRef name = callee->getName();
  name.consume_front("__builtin_");
  if (name == "labs" || name == "llabs")
    name = "abs";
  if (findMathOp(name).empty())
    name.consume_back("f");
  if (!callee->getBuiltinID() || (findMathOp(name).empty() && name != "isnan"))
    return refuse(call.getExprLoc(),
                  "a call of '" + callee->getName() + "', which is not known",
                  "define it in this file; docs/porting-c.md lists the "
                  "functions of <math.h>");
  mlir::Location loc = locate(call.getExprLoc());
  SmallVector<const Expr *> arguments;
  for (const clang::Expr *argument : call.arguments())
    arguments.push_back(evaluate(argument));
  if (name == "isnan")
    return convert(nest.makeOperation("!=", {arguments[0], arguments[0]}, loc),
                   Number());
  if (name == "pow") {
    clang::Expr::EvalResult exponent;
    if (call.getArg(1)->EvaluateAsRValue(exponent, ast) &&
        exponent.Val.isFloat() && exponent.Val.getFloat().isExactlyValue(2))
      return nest.makeOperation("*", {arguments[0], arguments[0]}, loc);
  }
  return nest.makeOperation(name, arguments, loc);
}

const Expr *Translator::evaluate(const clang::Expr *expr) {
  // Conditions and calls are followed once for each way to reach them.
  constexpr int64_t kMaxSteps = 100000;
  expr = expr->IgnoreParens();
  mlir::Location loc = locate(expr->getExprLoc());
  Number type = getNumber(expr->getType(), expr->getExprLoc());
  if (hasFailed || ++numSteps > kMaxSteps)
    return refuse(loc, "a function as large as this", "divide it");
  if (const Expr *constant = fold(expr))
    return constant;

  if (const auto *conversion = dyn_cast<clang::CastExpr>(expr))
    return convert(evaluate(conversion->getSubExpr()), type);
  if (getNamed(expr)) {
    const Binding &binding = lookUp(*cast<clang::DeclRefExpr>(expr));
    if (binding.value)
      return convert(binding.value, type);
    if (binding.index)
      return nest.makeIndex(binding.index, type, loc);
  }
  if (isa<clang::DeclRefExpr, clang::ArraySubscriptExpr, clang::MemberExpr>(
          expr))
    return access(locate(expr), loc);
  if (const auto *unary = dyn_cast<clang::UnaryOperator>(expr))
    return evaluateUnary(*unary);
  if (const auto *call = dyn_cast<clang::CallExpr>(expr))
    return lowerCall(*call, /*isStatement=*/false);
  if (const auto *choice = dyn_cast<clang::ConditionalOperator>(expr))
    return branch(
        choice->getCond(), [&] { return evaluate(choice->getTrueExpr()); },
        [&] { return evaluate(choice->getFalseExpr()); }, false);

  const auto *binary = dyn_cast<clang::BinaryOperator>(expr);
  if (!binary)
    return refuse(loc, "this kind of expression", "use plain arithmetic");
  if (binary->isAssignmentOp() || binary->isCommaOp())
    return refuse(loc, "a side effect inside an expression",
                  "give it a statement of its own");
  if (binary->isLogicalOp()) {
    auto truth = [&](bool value) {
      return nest.makeConstant(mlir::BoolAttr::get(context, value), kBool, loc);
    };
    auto second = [&] { return convert(evaluate(binary->getRHS()), kBool); };
    bool isOr = binary->getOpcode() == clang::BO_LOr;
    return convert(branch(
                       binary->getLHS(),
                       [&] { return isOr ? truth(true) : second(); },
                       [&] { return isOr ? second() : truth(false); }, false),
                   type);
  }
  const Expr *left = evaluate(binary->getLHS());
  return convert(
      combine(binary->getOpcodeStr(), left, evaluate(binary->getRHS()), loc),
      type);
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

static bool comparesIndices(const Expr *test) {
  return test->kind == Expr::Operation && isComparison(test->operation) &&
         test->operands[0]->index && test->operands[1]->index;
}

/// Looks only at the form, since to evaluate a part may access what its
/// neighbours guard.
bool Translator::hasAffineTest(const clang::Expr *condition) {
  condition = condition->IgnoreParenImpCasts();
  const auto *binary = dyn_cast<clang::BinaryOperator>(condition);
  if (binary && binary->isLogicalOp())
    return hasAffineTest(binary->getLHS()) || hasAffineTest(binary->getRHS());
  const auto *unary = dyn_cast<clang::UnaryOperator>(condition);
  if (unary && unary->getOpcode() == clang::UO_LNot)
    return hasAffineTest(unary->getSubExpr());
  bool isAffine = true;
  forEachStatement(condition, [&](const clang::Stmt *part) {
    if (isa<clang::DeclRefExpr>(part))
      if (const clang::VarDecl *named = getNamed(cast<clang::Expr>(part))) {
        auto found = bindings.find(named->getCanonicalDecl());
        isAffine &= found != bindings.end() &&
                    (found->second.index ||
                     (found->second.value && found->second.value->index));
      }
  });
  return isAffine;
}

const Expr *Translator::branchOnIndices(const Expr *test, Arm onTrue,
                                        Arm onFalse) {
  const Expr *left = test->operands[0], *right = test->operands[1];
  AffineExpr excess = left->index - right->index;
  struct Way {
    StringRef operation;
    mdh::Constraint constraint;
    bool isTrue;
  };
  SmallVector<Way> ways;
  if (test->is("==") || test->is("!="))
    ways = {{"==", {excess, true}, test->is("==")},
            {"<", {-excess - 1}, test->is("!=")},
            {">", {excess - 1}, test->is("!=")}};
  else if (test->is("<") || test->is(">="))
    ways = {{"<", {-excess - 1}, test->is("<")},
            {">=", {excess}, test->is(">=")}};
  else
    ways = {{">", {excess - 1}, test->is(">")},
            {"<=", {-excess}, test->is("<=")}};

  const Expr *result = nullptr;
  for (const Way &way : llvm::reverse(ways)) {
    llvm::SaveAndRestore restoreDomain(domain);
    if (!mdh::implies(domain, way.constraint))
      domain.push_back(way.constraint);
    if (hasFailed || mdh::isEmpty(domain))
      continue;
    const Expr *value = way.isTrue ? onTrue() : onFalse();
    result = result && value
                 ? nest.makeSelect(nest.makeOperation(way.operation,
                                                      {left, right}, test->loc),
                                   value, result)
                 : value;
  }
  return hasFailed ? test : result;
}

const Expr *Translator::branch(const clang::Expr *condition, Arm onTrue,
                               Arm onFalse, bool isStatement) {
  llvm::SaveAndRestore restoreSpeculative(isSpeculative,
                                          isSpeculative || !isStatement);
  condition = condition->IgnoreParens();
  const auto *binary = dyn_cast<clang::BinaryOperator>(condition);
  if (binary && binary->isLogicalOp() && hasAffineTest(condition)) {
    auto second = [&] {
      return branch(binary->getRHS(), onTrue, onFalse, isStatement);
    };
    return binary->getOpcode() == clang::BO_LAnd
               ? branch(binary->getLHS(), second, onFalse, isStatement)
               : branch(binary->getLHS(), onTrue, second, isStatement);
  }
  const auto *unary = dyn_cast<clang::UnaryOperator>(condition);
  if (unary && unary->getOpcode() == clang::UO_LNot)
    return branch(unary->getSubExpr(), onFalse, onTrue, isStatement);

  const Expr *test = convert(evaluate(condition), kBool);
  if (comparesIndices(test))
    return branchOnIndices(test, onTrue, onFalse);
  if (!isStatement) {
    const Expr *value = onTrue();
    return nest.makeSelect(test, value, onFalse());
  }
  // An arm may change what the test reads. It is not evaluated where an outer
  // one has failed.
  const Expr *outer = predicate, *no = nest.makeZero(kBool, test->loc);
  llvm::SaveAndRestore<const Expr *> restorePredicate(predicate, nullptr);
  const Expr *taken =
      keep(outer ? nest.makeSelect(outer, test, no) : test, "taken");
  predicate = taken;
  onTrue();
  predicate = nest.makeOperation("!", taken, test->loc);
  if (outer)
    predicate = nest.makeSelect(outer, predicate, no);
  return onFalse();
}
