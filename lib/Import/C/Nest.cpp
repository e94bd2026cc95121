//===- Nest.cpp - A C function as assignments in affine loops -------------===//

#include "Nest.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

Type Number::getType(MLIRContext *context) const {
  Builder builder(context);
  if (!isFloat())
    return builder.getIntegerType(bits);
  return bits == 32 ? builder.getF32Type() : builder.getF64Type();
}

mdh::IndexRange Number::getRange() const {
  constexpr unsigned kMaxBits = 47;
  int64_t count = int64_t{1} << std::min(bits - (kind == Signed), kMaxBits);
  return {kind == Signed ? -count : 0, count - 1};
}

bool Expr::isAffineRead() const {
  return kind == Read && llvm::all_of(operands, [](const Expr *operand) {
           return operand->kind == Index;
         });
}

void c::walk(const Expr *expr, function_ref<void(const Expr *)> visit) {
  llvm::SmallSetVector<const Expr *, 16> seen;
  seen.insert(expr);
  for (size_t next = 0; next < seen.size(); ++next) {
    visit(seen[next]);
    seen.insert_range(seen[next]->operands);
  }
}

SmallVector<const Expr *> Statement::getReads() const {
  SmallVector<const Expr *> reads;
  for (const Expr *root :
       llvm::concat<const Expr *const>(ArrayRef(value), target->operands))
    walk(root, [&](const Expr *expr) {
      if (expr->kind == Expr::Read)
        reads.push_back(expr);
    });
  return reads;
}

bool Statement::reads(const Variable *variable) const {
  return llvm::any_of(
      getReads(), [&](const Expr *read) { return read->variable == variable; });
}

bool c::anyPart(const Expr *expr, function_ref<bool(const Expr *)> test) {
  bool isFound = false;
  walk(expr, [&](const Expr *part) { isFound |= test(part); });
  return isFound;
}

bool c::areEqual(const Expr *left, const Expr *right) {
  if (left == right)
    return true;
  if (left->kind == Expr::Index && right->kind == Expr::Index)
    return simplify(left->index - right->index) == 0;
  return left->kind == right->kind && left->type == right->type &&
         left->operation == right->operation && left->value == right->value &&
         left->variable == right->variable &&
         llvm::equal(left->operands, right->operands, areEqual);
}

bool c::mayFail(const Expr *expr) {
  return anyPart(expr, [](const Expr *part) {
    if (part->kind == Expr::Read)
      return !part->isAffineRead();
    if (part->type.isFloat() || !(part->is("/") || part->is("%")))
      return false;
    auto divisor =
        dyn_cast_if_present<AffineConstantExpr>(part->operands[1]->index);
    return !divisor || divisor.getValue() <= 0;
  });
}

bool c::isComparison(StringRef operation) {
  return llvm::is_contained({"<", "<=", "==", "!=", ">=", ">"}, operation);
}

unsigned c::countCommonLoops(const Loops &left, const Loops &right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

bool c::impliesAll(const Constraints &set, const Constraints &claims) {
  return llvm::all_of(claims, [&](mdh::Constraint claim) {
    auto isClaim = [&](mdh::Constraint known) {
      return known.expr == claim.expr && known.isEquality >= claim.isEquality;
    };
    return llvm::any_of(set, isClaim) || mdh::implies(set, claim);
  });
}

AffineExpr c::simplify(AffineExpr expr) {
  return simplifyAffineExpr(expr, kMaxLoopDepth, kMaxLoopDepth);
}

std::optional<int64_t> c::findSlope(AffineExpr expr, unsigned dim) {
  AffineExpr here = getAffineDimExpr(dim, expr.getContext());
  auto slope = dyn_cast<AffineConstantExpr>(
      simplify(expr.replace(here, here + 1) - expr));
  return slope ? std::optional(slope.getValue()) : std::nullopt;
}

mdh::IndexRange c::findExactRange(const Constraints &set, AffineExpr expr) {
  mdh::IndexRange loose = *mdh::findRange(set, expr);
  auto tighten = [&](AffineExpr signedExpr, int64_t low, int64_t high) {
    // The loose bound is usually right, so it is tried first.
    for (int64_t probe = high; low < high; probe = high - (high - low) / 2) {
      if (mdh::implies(set, {probe - 1 - signedExpr}))
        high = probe - 1;
      else
        low = probe;
    }
    return high;
  };
  return {-tighten(-expr, -loose.max, -loose.min),
          tighten(expr, loose.min, loose.max)};
}

const Expr *Nest::add(Expr expr) {
  expr.size = 1;
  for (const Expr *operand : expr.operands)
    expr.size = std::min<int64_t>(expr.size + operand->size, INT32_MAX);
  return &exprs.emplace_back(std::move(expr));
}

const Expr *Nest::makeIndex(AffineExpr index, Number type, Location at) {
  return add({.kind = Expr::Index, .type = type, .loc = at, .index = index});
}

const Expr *Nest::makeConstant(TypedAttr value, Number type, Location at) {
  return add({.kind = Expr::Constant, .type = type, .loc = at, .value = value});
}

const Expr *Nest::makeZero(Number type, Location at) {
  Builder builder(at.getContext());
  return type.isFloat() || type == kBool
             ? makeConstant(builder.getZeroAttr(type.getType(at.getContext())),
                            type, at)
             : makeIndex(builder.getAffineConstantExpr(0), type, at);
}

const Expr *Nest::makeRead(Variable &variable, ArrayRef<const Expr *> indices,
                           const Constraints &domain, Location at) {
  return add({.kind = Expr::Read,
              .type = variable.type,
              .loc = at,
              .operands = llvm::to_vector<2>(indices),
              .variable = &variable,
              .domain = domain});
}

const Expr *Nest::makeSelect(const Expr *condition, const Expr *onTrue,
                             const Expr *onFalse) {
  if (condition->is("!"))
    return makeSelect(condition->operands[0], onFalse, onTrue);
  return add({Expr::Select,
              onTrue->type,
              condition->loc,
              {condition, onTrue, onFalse}});
}

const Expr *Nest::makeOperation(StringRef operation,
                                ArrayRef<const Expr *> operands, Location at) {
  return add({Expr::Operation,
              isComparison(operation) ? kBool : operands.front()->type, at,
              llvm::to_vector<2>(operands),
              StringAttr::get(at.getContext(), operation).getValue()});
}

const Expr *Nest::makeCast(const Expr *operand, Number type) {
  if (operand->type == type)
    return operand;
  // Widening and narrowing again, as C's promotions do, changes nothing.
  if (operand->kind == Expr::Cast && operand->operands[0]->type == type &&
      operand->type.isFloat() == type.isFloat() &&
      operand->type.bits >= type.bits)
    return operand->operands[0];
  auto isTruth = [](const Expr *expr) {
    return expr->kind == Expr::Cast && expr->operands[0]->type == kBool;
  };
  if (type == kBool &&
      (operand->is("&") || operand->is("|") || operand->is("^")) &&
      llvm::all_of(operand->operands, isTruth))
    return makeOperation(
        operand->operation,
        {operand->operands[0]->operands[0], operand->operands[1]->operands[0]},
        operand->loc);
  if (type == kBool)
    return makeOperation("!=", {operand, makeZero(operand->type, operand->loc)},
                         operand->loc);
  return add({Expr::Cast, type, operand->loc, {operand}});
}

const Expr *Nest::mapReads(const Expr *root,
                           function_ref<const Expr *(const Expr *)> replace) {
  DenseMap<const Expr *, const Expr *> done;
  std::function<const Expr *(const Expr *)> map = [&](const Expr *expr) {
    if (const Expr *known = done.lookup(expr))
      return known;
    Expr copy = *expr;
    copy.operands = llvm::map_to_vector<2>(expr->operands, map);
    const Expr *mapped = expr;
    if (copy.operands != expr->operands)
      mapped =
          copy.kind == Expr::Select
              ? makeSelect(copy.operands[0], copy.operands[1], copy.operands[2])
              : add(copy);
    if (mapped->kind == Expr::Read)
      mapped = replace(mapped);
    return done[expr] = mapped;
  };
  return map(root);
}

void Nest::mapReads(Statement &statement,
                    function_ref<const Expr *(const Expr *)> replace) {
  statement.value = mapReads(statement.value, replace);
  Expr target = *statement.target;
  for (const Expr *&index : target.operands)
    index = mapReads(index, replace);
  statement.target = add(target);
}

StringRef c::findMathOp(StringRef function) {
  static constexpr std::pair<StringLiteral, StringLiteral> kRenamed[] = {
      {"abs", "math.absi"},      {"fabs", "math.absf"},
      {"fmax", "arith.maxnumf"}, {"fmin", "arith.minnumf"},
      {"fmod", "arith.remf"},    {"nearbyint", "math.roundeven"},
      {"pow", "math.powf"},      {"rint", "math.roundeven"}};
  static constexpr StringLiteral kAlike[] = {
      "math.acos",  "math.acosh", "math.asin",  "math.asinh", "math.atan",
      "math.atan2", "math.atanh", "math.cbrt",  "math.ceil",  "math.copysign",
      "math.cos",   "math.cosh",  "math.erf",   "math.erfc",  "math.exp",
      "math.exp2",  "math.expm1", "math.floor", "math.fma",   "math.log",
      "math.log10", "math.log1p", "math.log2",  "math.round", "math.sin",
      "math.sinh",  "math.sqrt",  "math.tan",   "math.tanh",  "math.trunc"};
  for (auto [name, op] : kRenamed)
    if (name == function)
      return op;
  for (StringRef op : kAlike)
    if (op.split('.').second == function)
      return op;
  return {};
}
