//===- Loops.cpp - The bounds of a loop -----------------------------------===//

#include "Translator.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mdhc;
using namespace mdhc::c;

void Translator::refuseBound(const clang::Expr *bound, const Loop &loop) {
  const clang::VarDecl *size = nullptr;
  forEachStatement(bound, [&](const clang::Stmt *part) {
    const auto *name = dyn_cast<clang::DeclRefExpr>(part);
    const clang::VarDecl *named = name ? getNamed(name) : nullptr;
    if (named && isa<clang::ParmVarDecl>(named) &&
        named->getType()->isIntegerType() && !bindings[named].index && !size)
      size = named;
  });
  if (size)
    refuse(bound->getExprLoc(),
           "'" + loop.name + "' without the value of '" + size->getName() + "'",
           "give it, as in --define " + size->getName() + "=1024");
  else
    refuse(bound->getExprLoc(),
           "'" + loop.name +
               "', whose bound is not affine in the outer counters",
           "a bound may not depend on data, multiply counters, or wrap around");
}

/// Takes `i++`, `i -= 2`, `i = i + 2` and the like.
std::optional<int64_t> Translator::findStep(const clang::Expr *increment,
                                            const clang::VarDecl *&counter) {
  increment = increment->IgnoreParens();
  if (const auto *unary = dyn_cast<clang::UnaryOperator>(increment)) {
    counter = getNamed(unary->getSubExpr());
    return unary->isIncrementDecrementOp()
               ? std::optional(unary->isIncrementOp() ? 1 : -1)
               : std::nullopt;
  }
  const auto *change = dyn_cast<clang::BinaryOperator>(increment);
  counter = change ? getNamed(change->getLHS()) : nullptr;
  if (counter && change->getOpcode() == clang::BO_Assign)
    change = dyn_cast<clang::BinaryOperator>(
        change->getRHS()->IgnoreParenImpCasts());
  if (!counter || !change || getNamed(change->getLHS()) != counter ||
      !llvm::is_contained({"+", "-", "+=", "-="}, change->getOpcodeStr()))
    return std::nullopt;
  auto step = llvm::dyn_cast_if_present<mlir::AffineConstantExpr>(
      evaluate(change->getRHS())->index);
  if (!step || step.getValue() == 0)
    return std::nullopt;
  return change->getOpcodeStr().front() == '+' ? step.getValue()
                                               : -step.getValue();
}

/// Lists the indices of which `expr` is the least, or the greatest.
bool Translator::addExtremes(const Expr *expr, bool wantsLeast,
                             llvm::SmallVectorImpl<AffineExpr> &extremes) {
  if (expr->index) {
    extremes.push_back(expr->index);
    return true;
  }
  if (expr->kind != Expr::Select)
    return false;
  const Expr *test = expr->operands[0];
  const Expr *chosen = expr->operands[1], *other = expr->operands[2];
  bool isLess = test->is("<") || test->is("<=");
  if (!isLess && !test->is(">") && !test->is(">="))
    return false;
  return areEqual(chosen, test->operands[isLess != wantsLeast]) &&
         areEqual(other, test->operands[isLess == wantsLeast]) &&
         addExtremes(chosen, wantsLeast, extremes) &&
         addExtremes(other, wantsLeast, extremes);
}

/// Adds the constraints that the condition is made of. None may come true again
/// once the loop has passed it.
bool Translator::addBounds(const clang::Expr *condition, Loop &loop) {
  const auto *both = dyn_cast<clang::BinaryOperator>(condition->IgnoreParens());
  if (both && both->getOpcode() == clang::BO_LAnd)
    return addBounds(both->getLHS(), loop) && addBounds(both->getRHS(), loop);
  llvm::SaveAndRestore restoreSpeculative(isSpeculative, true);
  const Expr *test = convert(evaluate(condition), kBool);
  if (test->kind != Expr::Operation || !isComparison(test->operation) ||
      test->is("=="))
    return false;
  unsigned depth = loops.size() - 1;
  AffineExpr dim = getAffineDimExpr(depth, context);
  auto getChange = [&](AffineExpr expr) {
    return findSlope(expr, depth).value_or(INT64_MAX);
  };

  const Expr *small = test->operands[0], *large = test->operands[1];
  if (test->is("!=") && !(small->index && large->index && loop.first))
    return false;
  if (test->is("!=") ? getChange(large->index - small->index) > 0
                     : test->operation.front() == '>')
    std::swap(small, large);
  SmallVector<AffineExpr> lows, highs;
  if (!addExtremes(small, /*wantsLeast=*/false, lows) ||
      !addExtremes(large, /*wantsLeast=*/true, highs))
    return false;
  for (AffineExpr low : lows) {
    for (AffineExpr high : highs) {
      AffineExpr room = high - low;
      // The counter must meet what it is unequal to.
      if (getChange(room) > 0 ||
          (test->is("!=") &&
           (getChange(room) != -1 ||
            !mdh::implies(domain, {room.replace(dim, loop.first)}))))
        return false;
      loop.bounds.push_back({room - (!test->is("<=") && !test->is(">="))});
    }
  }
  return true;
}

/// The dimension's first value for which the loop does not run.
const Expr *Translator::findEnd(const Loop &loop, size_t numStarts) {
  AffineExpr dim = getAffineDimExpr(loops.size(), context);
  auto make = [&](AffineExpr index) {
    return nest.makeIndex(simplify(index), kIndex, loop.loc);
  };
  auto pick = [&](const Expr *left, const Expr *right, bool wantsLeast) {
    if (!left)
      return right;
    if (left->index && right->index &&
        mdh::implies(domain, {right->index - left->index}))
      return wantsLeast ? left : right;
    if (left->index && right->index &&
        mdh::implies(domain, {left->index - right->index}))
      return wantsLeast ? right : left;
    return nest.makeSelect(
        nest.makeOperation(wantsLeast ? "<" : ">", {left, right}, loop.loc),
        left, right);
  };
  const Expr *first = nullptr, *end = nullptr;
  for (mdh::Constraint bound : ArrayRef(loop.bounds).take_front(numStarts))
    first = pick(first, make(dim - bound.expr), /*wantsLeast=*/false);
  for (mdh::Constraint bound : ArrayRef(loop.bounds).drop_front(numStarts)) {
    int64_t slope = findSlope(bound.expr, loops.size()).value_or(0);
    AffineExpr rest = bound.expr.replace(dim, dim * 0);
    const Expr *limit =
        slope < 0
            ? make(rest.floorDiv(-slope) + 1)
            : nest.makeSelect(nest.makeOperation(
                                  "<", {make(rest), make(dim * 0)}, loop.loc),
                              first, make(dim * 0 + kIndex.getRange().max));
    end = pick(end, limit, /*wantsLeast=*/true);
  }
  return pick(first, end, /*wantsLeast=*/false);
}

void Translator::lowerLoop(const clang::Stmt &statement) {
  if (const auto *loop = dyn_cast<clang::ForStmt>(&statement)) {
    LoopParts parts{loop, loop->getInit(), loop->getCond(), {loop->getBody()}};
    for (const clang::Expr *rest = loop->getInc(); rest;) {
      const auto *comma = dyn_cast<clang::BinaryOperator>(rest->IgnoreParens());
      bool hasMore = comma && comma->isCommaOp();
      parts.increments.insert(parts.increments.begin(),
                              hasMore ? comma->getRHS() : rest);
      rest = hasMore ? comma->getLHS() : nullptr;
    }
    return lowerCounted(parts);
  }
  const auto &loop = cast<clang::WhileStmt>(statement);
  LoopParts parts{&loop, nullptr, loop.getCond()};
  if (const auto *block = dyn_cast<clang::CompoundStmt>(loop.getBody());
      block && !hasContinue(block))
    parts.body.assign(block->body_begin(), block->body_end());
  while (!parts.body.empty() && getAssigned(parts.body.back()) &&
         llvm::none_of(parts.increments, [&](const clang::Expr *each) {
           return countMentions(parts.condition, getAssigned(each));
         }))
    parts.increments.insert(parts.increments.begin(),
                            cast<clang::Expr>(parts.body.pop_back_val()));
  lowerCounted(parts);
}

void Translator::lowerCounted(LoopParts parts) {
  mlir::Location loc = locate(parts.whole->getBeginLoc());
  if (parts.init)
    lower(parts.init);
  // The start is looked at again, for the bounds that it may choose between.
  const Expr *start = nullptr;
  std::map<const clang::VarDecl *, Binding> before = bindings;
  for (const clang::Stmt *part : parts.whole->children())
    if (part != parts.init)
      forgetAssigned(part);
  auto *counting =
      llvm::find_if(parts.increments, [&](const clang::Expr *each) {
        return countMentions(parts.condition,
                             getAssigned(each->IgnoreParens()));
      });
  const clang::VarDecl *counter = nullptr;
  std::optional<int64_t> step;
  if (counting != parts.increments.end())
    step = findStep(*counting, counter);
  if (!step || !counter || !counter->hasLocalStorage() ||
      !bindings[counter].variable || exposed.contains(counter) ||
      !counter->getType()->isIntegerType() || loops.size() == kMaxLoopDepth ||
      llvm::any_of(parts.increments, [&](const clang::Expr *each) {
        return each != *counting && countMentions(each, counter);
      }))
    return (void)refuse(loc, "this loop, which does not count",
                        "end each iteration by moving one local integer of its "
                        "condition by a constant, and nest at most 12");
  parts.increments.erase(counting);
  Number type = getNumber(counter->getType(), counter->getLocation());
  if (const Binding &known = before[counter]; known.index)
    start = nest.makeIndex(known.index, type, loc);
  else if (!nest.statements.empty() && !predicate &&
           nest.statements.back().target->variable == known.variable &&
           parts.init)
    start = nest.statements.back().value;

  // The loop has the better claim to the name.
  if (Variable *stored = bindings[counter].variable;
      stored->name == counter->getName()) {
    names.release(stored->name);
    stored->name = names.take(stored->name + "_value");
  }
  AffineExpr dim = getAffineDimExpr(loops.size(), context);
  Loop &loop = nest.loops.emplace_back(
      Loop{names.take(counter->getName()), loc, *step == -1});
  SmallVector<AffineExpr> starts;
  if (!start || !addExtremes(start, /*wantsLeast=*/*step < 0, starts) ||
      (starts.size() > 1 && std::abs(*step) > 1)) {
    const auto *init = llvm::dyn_cast_if_present<clang::Expr>(parts.init);
    return refuseBound(init                 ? init
                       : counter->hasInit() ? counter->getInit()
                                            : parts.condition,
                       loop);
  }
  AffineExpr origin = getAffineConstantExpr(0, context);
  if (std::abs(*step) > 1)
    std::swap(origin, starts[0]);
  AffineExpr value = dim * *step + origin;
  for (AffineExpr first : starts)
    loop.bounds.push_back({dim - first * (loop.falls ? -1 : 1)});
  if (starts.size() == 1)
    loop.first = starts[0] * (loop.falls ? -1 : 1);

  Constraints outer = domain;
  loops.push_back(&loop);
  bindings[counter].index = value;
  // The condition is read for values of the counter's type, with room to add to
  // them. That the loop ends within those is shown below.
  mdh::IndexRange allowed = type.getRange();
  int64_t limit = *step > 0 ? allowed.max : allowed.min;
  if (type.bits >= 32)
    limit -= limit / 64;
  AffineExpr room = (limit - value) * (*step > 0 ? 1 : -1);
  llvm::append_range(domain, loop.bounds);
  domain.push_back({room});
  if (mdh::isEmpty(domain) || !addBounds(parts.condition, loop))
    return refuseBound(parts.condition, loop);
  domain = outer;
  llvm::append_range(domain, loop.bounds);
  if (!mdh::implies(domain, {room.replace(dim, dim + 1)}))
    return (void)refuse(
        loc,
        "the loop over '" + counter->getName() +
            "', whose counter may overflow before it ends",
        "use a wider or a signed type, or correct the condition");

  SmallVector<Induction> inductions;
  if (!mdh::isEmpty(domain)) {
    loop.range = findExactRange(domain, dim);
    AffineExpr last = simplify(loop.bounds.back().expr + dim);
    if (loop.bounds.size() == starts.size() + 1 &&
        !last.isFunctionOfDim(loops.size() - 1))
      loop.last = last;
    if (loop.first)
      inductions = findInductions(parts, before, dim - loop.first);
    lowerIteration(parts, *counter, inductions);
  }
  domain = outer;
  loops.pop_back();
  names.release(loop.name);
  for (const clang::Stmt *part : parts.whole->children())
    if (part != parts.init)
      forgetAssigned(part);

  const Expr *end = findEnd(loop, starts.size());
  auto make = [&](AffineExpr index) {
    return nest.makeIndex(index, kIndex, loc);
  };
  bind(*counter, combine("+", combine("*", end, make(dim * 0 + *step), loc),
                         make(origin), loc));
  for (const Induction &induction :
       end->index ? inductions : SmallVector<Induction>())
    bindInduction(induction, end->index - loop.first);
}

void Translator::lowerIteration(const LoopParts &parts,
                                const clang::VarDecl &counter,
                                ArrayRef<Induction> inductions) {
  for (const clang::Stmt *statement : parts.body)
    forEachStatement(statement, [&](const clang::Stmt *part) {
      if (getAssigned(part) == &counter)
        refuse(part->getBeginLoc(),
               "a change of the counter '" + counter.getName() +
                   "' inside its loop",
               "change it only at the end of an iteration");
    });
  AffineExpr dim = getAffineDimExpr(loops.size() - 1, context),
             first = loops.back()->first;
  for (const Induction &induction : inductions)
    bindInduction(induction, dim - first);
  lowerAll(parts.body, /*endsLoop=*/true);
  for (const clang::Expr *increment : parts.increments)
    lowerEffect(increment);
  for (const Induction &induction : inductions)
    verifyInduction(induction, dim - first + 1);
}
