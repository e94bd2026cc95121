//===- Induction.cpp - Variables that move along with a counter -----------===//

#include "Translator.h"

#include "llvm/ADT/SetVector.h"

using namespace mdhc;
using namespace mdhc::c;

/// Unlike `evaluate`, this may look ahead at code that has not been reached.
std::optional<int64_t> Translator::findConstant(const clang::Expr *expr) {
  constexpr int64_t kLimit = int64_t{1} << 24;
  expr = expr->IgnoreParenImpCasts();
  std::optional<int64_t> value;
  if (std::optional<llvm::APSInt> folded = expr->getIntegerConstantExpr(ast)) {
    value = folded->trySExtValue();
  } else if (auto found = bindings.find(getNamed(expr));
             found != bindings.end()) {
    if (auto known = llvm::dyn_cast_if_present<mlir::AffineConstantExpr>(
            found->second.index))
      value = known.getValue();
  } else if (const auto *binary = dyn_cast<clang::BinaryOperator>(expr)) {
    std::optional<int64_t> left = findConstant(binary->getLHS()),
                           right = findConstant(binary->getRHS());
    if (left && right && binary->getOpcode() == clang::BO_Mul)
      value = *left * *right;
    else if (left && right && binary->isAdditiveOp())
      value = binary->getOpcode() == clang::BO_Add ? *left + *right
                                                   : *left - *right;
  }
  return value && *value > -kLimit && *value < kLimit ? value : std::nullopt;
}

/// The first value that a `for` gives its counter.
static const clang::Expr *getStart(const clang::ForStmt &loop) {
  if (const auto *group =
          llvm::dyn_cast_if_present<clang::DeclStmt>(loop.getInit())) {
    const auto *declared = dyn_cast<clang::VarDecl>(*group->decl_begin());
    return declared ? declared->getInit() : nullptr;
  }
  const auto *assignment =
      llvm::dyn_cast_if_present<clang::BinaryOperator>(loop.getInit());
  return assignment && assignment->getOpcode() == clang::BO_Assign
             ? assignment->getRHS()
             : nullptr;
}

/// Goes by the form alone. `verifyInduction` proves the guess.
std::optional<int64_t> Translator::guessGrowth(const clang::Stmt *statement,
                                               const clang::VarDecl *variable) {
  constexpr double kLimit = 0x1p40;
  if (!statement)
    return 0;
  if (const auto *group = dyn_cast<clang::DeclStmt>(statement);
      group && llvm::is_contained(group->decls(), variable))
    return std::nullopt;
  if (getAssigned(statement) == variable) {
    if (const auto *unary = dyn_cast<clang::UnaryOperator>(statement))
      return unary->isIncrementOp() ? 1 : -1;
    const auto *change = cast<clang::BinaryOperator>(statement);
    std::optional<int64_t> amount = findConstant(change->getRHS());
    if (amount && change->getOpcode() == clang::BO_SubAssign)
      return -*amount;
    return change->getOpcode() == clang::BO_AddAssign ? amount : std::nullopt;
  }
  int64_t sum = 0;
  bool changes = false;
  for (const clang::Stmt *child : statement->children()) {
    std::optional<int64_t> part = guessGrowth(child, variable);
    if (!part)
      return std::nullopt;
    sum += *part;
    changes |= *part != 0;
  }
  if (changes && isa<clang::IfStmt, clang::WhileStmt>(statement))
    return std::nullopt;
  const auto *loop = dyn_cast<clang::ForStmt>(statement);
  if (!changes || !loop)
    return sum;
  const auto *test =
      llvm::dyn_cast_if_present<clang::BinaryOperator>(loop->getCond());
  if (!test || !getStart(*loop) || !getNamed(test->getLHS()) ||
      (test->getOpcode() != clang::BO_LT && test->getOpcode() != clang::BO_LE))
    return std::nullopt;
  std::optional<int64_t> first = findConstant(getStart(*loop)),
                         bound = findConstant(test->getRHS());
  if (!first || !bound ||
      guessGrowth(loop->getInc(), getNamed(test->getLHS())) != 1)
    return std::nullopt;
  int64_t trips = std::max<int64_t>(
      *bound - *first + (test->getOpcode() == clang::BO_LE), 0);
  return std::abs(1.0 * sum * trips) < kLimit ? std::optional(sum * trips)
                                              : std::nullopt;
}

/// Of an integer, or of a pointer's last index; null if that is not known.
static AffineExpr getPosition(const auto &binding) {
  return binding.pointee.indices.empty() || !binding.pointee.rows.empty()
             ? binding.index
             : binding.pointee.indices.back()->index;
}

/// `iterations` counts those before the current one.
SmallVector<Translator::Induction> Translator::findInductions(
    const LoopParts &parts,
    const std::map<const clang::VarDecl *, Binding> &before,
    AffineExpr iterations) {
  llvm::SmallSetVector<const clang::VarDecl *, 4> assigned;
  forEachStatement(parts.whole, [&](const clang::Stmt *part) {
    assigned.insert(getAssigned(part));
  });
  SmallVector<Induction> inductions;
  for (const clang::VarDecl *variable : assigned) {
    auto found = before.find(variable);
    if (found == before.end() || !getPosition(found->second) ||
        hasContinue(parts.whole))
      continue;
    Induction induction{variable, found->second, 0};
    bool isRegular = true;
    auto add = [&](const clang::Stmt *part) {
      std::optional<int64_t> growth = guessGrowth(part, variable);
      isRegular &= growth.has_value();
      induction.growth += growth.value_or(0);
    };
    llvm::for_each(parts.body, add);
    llvm::for_each(parts.increments, add);
    Number type = found->second.index ? found->second.variable->type : kIndex;
    if (isRegular && induction.growth != 0 && type != kBool &&
        std::abs(1.0 * induction.growth * loops.back()->getLength()) < 0x1p46 &&
        fits(getPosition(found->second) + (iterations + 1) * induction.growth,
             type))
      inductions.push_back(induction);
  }
  return inductions;
}

void Translator::bindInduction(const Induction &induction,
                               AffineExpr iterations) {
  AffineExpr position =
      simplify(getPosition(induction.start) + iterations * induction.growth);
  const Expr *index = nest.makeIndex(position, kIndex,
                                     locate(induction.variable->getLocation()));
  if (induction.start.index)
    return bind(*induction.variable, index);
  Binding &binding = bindings[induction.variable] = induction.start;
  binding.pointee.indices.back() = index;
}

void Translator::verifyInduction(const Induction &induction,
                                 AffineExpr iterations) {
  AffineExpr actual = getPosition(bindings[induction.variable]);
  AffineExpr expected =
      getPosition(induction.start) + iterations * induction.growth;
  if (!actual ||
      !mdh::implies(domain, {actual - expected, /*isEquality=*/true}))
    refuse(loops.back()->loc,
           "this loop, in which '" + induction.variable->getName() +
               "' does not move evenly",
           "compute it from the loops' counters");
}
