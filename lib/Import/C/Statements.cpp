//===- Statements.cpp - Declarations, assignments and branches ------------===//

#include "Translator.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mdhc;
using namespace mdhc::c;

void c::forEachStatement(const clang::Stmt *root,
                         llvm::function_ref<void(const clang::Stmt *)> visit) {
  if (!root)
    return;
  visit(root);
  for (const clang::Stmt *child : root->children())
    forEachStatement(child, visit);
}

const clang::VarDecl *c::getAssigned(const clang::Stmt *statement) {
  if (const auto *binary = dyn_cast<clang::BinaryOperator>(statement))
    return binary->isAssignmentOp() ? getNamed(binary->getLHS()) : nullptr;
  const auto *unary = dyn_cast<clang::UnaryOperator>(statement);
  return unary && unary->isIncrementDecrementOp()
             ? getNamed(unary->getSubExpr())
             : nullptr;
}

int c::countMentions(const clang::Stmt *root, const clang::VarDecl *variable) {
  int count = 0;
  forEachStatement(root, [&](const clang::Stmt *part) {
    const auto *name = dyn_cast<clang::DeclRefExpr>(part);
    count += name && name->getDecl() == variable;
  });
  return count;
}

bool c::hasContinue(const clang::Stmt *root) {
  bool isFound = false;
  forEachStatement(root, [&](const clang::Stmt *part) {
    isFound |= isa<clang::ContinueStmt>(part);
  });
  return isFound;
}

/// Whether every way through `statement` sets `variable` before it reads it.
static bool overwrites(const clang::Stmt *statement,
                       const clang::VarDecl *variable) {
  if (!statement)
    return false;
  if (const auto *choice = dyn_cast<clang::IfStmt>(statement))
    return !countMentions(choice->getCond(), variable) &&
           overwrites(choice->getThen(), variable) &&
           overwrites(choice->getElse(), variable);
  if (const auto *block = dyn_cast<clang::CompoundStmt>(statement))
    for (const clang::Stmt *part : block->body())
      if (countMentions(part, variable))
        return overwrites(part, variable);
  const auto *binary = dyn_cast<clang::BinaryOperator>(statement);
  return binary && binary->getOpcode() == clang::BO_Assign &&
         getAssigned(binary) == variable &&
         !countMentions(binary->getRHS(), variable);
}

void Translator::forgetAssigned(const clang::Stmt *statement) {
  forEachStatement(statement, [&](const clang::Stmt *part) {
    if (auto found = bindings.find(getAssigned(part)); found != bindings.end())
      found->second = {found->second.variable};
  });
}

//===----------------------------------------------------------------------===//
// Assignments
//===----------------------------------------------------------------------===//

void Translator::assign(const Expr *target, const Expr *value) {
  constexpr size_t kMaxStatements = 1024;
  if (nest.statements.size() == kMaxStatements)
    refuse(target->loc, "a function with over 1,024 assignments", "divide it");
  if (hasFailed)
    return;
  value = convert(value, target->type);
  if (predicate) {
    // Where its own declaration is not reached, a local's value is of no use.
    bool isInside = birthPredicates.lookup(target->variable) == predicate &&
                    target->variable->isLocalScalar();
    value = nest.makeSelect(predicate, value,
                            isInside ? nest.makeZero(target->type, target->loc)
                                     : target);
  }
  nest.statements.push_back({loops, domain, target, value, target->loc});
}

const Expr *Translator::keep(const Expr *value, StringRef name) {
  if (value->index)
    return value;
  Variable &variable = nest.variables.emplace_back(
      Variable{names.take(name), value->loc, Variable::Local, value->type});
  birthPredicates[&variable] = predicate;
  const Expr *kept = nest.makeRead(variable, {}, domain, value->loc);
  assign(kept, value);
  return kept;
}

/// The value is stored even if it is known, for where it no longer is.
void Translator::bind(const clang::VarDecl &declared, const Expr *value) {
  Binding &binding = bindings[declared.getCanonicalDecl()];
  const Expr *target = access({binding.variable}, value->loc);
  value = convert(value, target->type);
  assign(target, value);
  binding.index = declared.hasLocalStorage() && !exposed.contains(&declared)
                      ? value->index
                      : nullptr;
}

const Expr *
Translator::evaluateAssigned(const clang::BinaryOperator &assignment) {
  const clang::Expr *left = assignment.getLHS();
  const Expr *value = evaluateWhole(assignment.getRHS());
  if (const auto *compound =
          dyn_cast<clang::CompoundAssignOperator>(&assignment)) {
    Number type =
        getNumber(compound->getComputationLHSType(), left->getExprLoc());
    value = combine(assignment.getOpcodeStr().drop_back(),
                    convert(evaluate(left), type), convert(value, type),
                    locate(assignment.getExprLoc()));
  }
  return convert(value, getNumber(left->getType(), left->getExprLoc()));
}

/// A call or an assignment that is all of `expr` runs just where its statement
/// does.
const Expr *Translator::evaluateWhole(const clang::Expr *expr) {
  if (const auto *inner =
          dyn_cast<clang::BinaryOperator>(expr->IgnoreParenImpCasts());
      inner && inner->isAssignmentOp()) {
    const Expr *value = keep(evaluateAssigned(*inner), "assigned");
    store(inner->getLHS(), value);
    return convert(value, getNumber(expr->getType(), expr->getExprLoc()));
  }
  const auto *call = dyn_cast<clang::CallExpr>(expr->IgnoreParenImpCasts());
  if (!call || !call->getDirectCallee() || !call->getDirectCallee()->hasBody())
    return evaluate(expr);
  const Expr *value = lowerCall(*call, /*isStatement=*/true);
  return convert(value, getNumber(expr->getType(), expr->getExprLoc()));
}

void Translator::store(const clang::Expr *lvalue, const Expr *value) {
  Place place = locate(lvalue);
  if (const clang::VarDecl *named = getNamed(lvalue))
    bind(*named, value);
  else
    assign(access(place, locate(lvalue->getExprLoc())), value);
}

void Translator::bindPointer(const clang::VarDecl &declared,
                             const clang::Expr *address) {
  if (declared.hasLocalStorage() && lowerAllocation(declared, address))
    return;
  Place place = locatePointee(address);
  for (const Expr *&index : place.indices)
    index = keep(index, "offset");
  if (!declared.hasLocalStorage())
    refuse(declared.getLocation(), "a global pointer", "make it a local");
  bindings[&declared] = {.pointee = place};
}

/// Those that run whenever `root` does, and that it holds as operands.
static void addIncrements(const clang::Stmt *root,
                          SmallVector<const clang::UnaryOperator *> &found) {
  const auto *binary = dyn_cast<clang::BinaryOperator>(root);
  if (isa<clang::AbstractConditionalOperator, clang::UnaryExprOrTypeTraitExpr>(
          root) ||
      (binary && (binary->isLogicalOp() || binary->isCommaOp())))
    return;
  for (const clang::Stmt *child : root->children()) {
    if (!llvm::isa_and_present<clang::Expr>(child))
      continue;
    if (isa<clang::UnaryOperator>(child) && getAssigned(child))
      found.push_back(cast<clang::UnaryOperator>(child));
    addIncrements(child, found);
  }
}

void Translator::lowerEffect(const clang::Expr *expr) {
  expr = expr->IgnoreParenCasts();
  if (const auto *comma = dyn_cast<clang::BinaryOperator>(expr);
      comma && comma->isCommaOp()) {
    lowerEffect(comma->getLHS());
    return lowerEffect(comma->getRHS());
  }
  SmallVector<const clang::UnaryOperator *> increments;
  addIncrements(expr, increments);
  llvm::erase_if(increments, [&](const clang::UnaryOperator *each) {
    const clang::VarDecl *variable = getAssigned(each);
    return !variable->hasLocalStorage() || exposed.contains(variable) ||
           countMentions(expr, variable) > 1;
  });
  hoisted.insert_range(increments);
  for (const clang::UnaryOperator *each : increments)
    if (each->isPrefix())
      lowerChange(each);
  lowerChange(expr);
  for (const clang::UnaryOperator *each : increments)
    if (each->isPostfix())
      lowerChange(each);
}

void Translator::lowerChange(const clang::Expr *expr) {
  const auto *binary = dyn_cast<clang::BinaryOperator>(expr);
  const auto *unary = dyn_cast<clang::UnaryOperator>(expr);
  if (const clang::VarDecl *named = getAssigned(expr);
      named && named->getType()->isPointerType()) {
    if (binary && !binary->isCompoundAssignmentOp())
      return bindPointer(*named, binary->getRHS());
    mlir::Location loc = locate(expr->getExprLoc());
    const Expr *distance =
        binary ? convert(evaluate(binary->getRHS()), kIndex)
               : nest.makeIndex(getAffineConstantExpr(1, context), kIndex, loc);
    if (binary ? binary->getOpcode() == clang::BO_SubAssign
               : unary->isDecrementOp())
      distance = combine("-", nest.makeZero(kIndex, loc), distance, loc);
    Place place =
        advance(locatePointee(binary ? binary->getLHS() : unary->getSubExpr()),
                distance, loc);
    for (const Expr *&index : place.indices)
      index = keep(index, "offset");
    bindings[named] = {.pointee = place};
  } else if (binary && binary->isAssignmentOp()) {
    store(binary->getLHS(), evaluateAssigned(*binary));
  } else if (unary && unary->isIncrementDecrementOp()) {
    mlir::Location loc = locate(expr->getExprLoc());
    const Expr *old = evaluate(unary->getSubExpr());
    if (old->type.bits < 32)
      old = convert(old, Number());
    const Expr *one =
        nest.makeIndex(getAffineConstantExpr(1, context), {}, loc);
    store(unary->getSubExpr(), combine(unary->isIncrementOp() ? "+" : "-", old,
                                       convert(one, old->type), loc));
  } else if (const auto *call = dyn_cast<clang::CallExpr>(expr)) {
    if (!lowerBlockCall(*call))
      lowerCall(*call, /*isStatement=*/true);
  } else if (expr->HasSideEffects(ast)) {
    refuse(expr->getExprLoc(), "a side effect inside an expression",
           "give it a statement of its own");
  }
}

//===----------------------------------------------------------------------===//
// Declarations
//===----------------------------------------------------------------------===//

void Translator::lowerDeclaration(const clang::VarDecl &declared) {
  const clang::Expr *initializer = declared.getInit();
  if (!declared.hasLocalStorage())
    return;
  if (declared.getType()->isPointerType()) {
    bindings[&declared] = {};
    return initializer ? bindPointer(declared, initializer) : void();
  }
  bool isTable = declared.getType()->isArrayType() && initializer &&
                 declared.getType().isConstant(ast) &&
                 initializer->isConstantInitializer(ast, false);
  Variable &variable = declare(declared, declared.getType(),
                               isTable ? Variable::Table : Variable::Local);
  if (hasFailed)
    return;
  if (isTable)
    return readTable(initializer, variable, 0);
  if (!variable.shape.empty())
    return initializer ? lowerInitializer(initializer, {&variable}) : void();
  // Each read of a scalar then has a write that comes before it.
  bind(declared, nest.makeZero(variable.type, variable.loc));
  bindings[&declared].index = nullptr;
  if (initializer)
    bind(declared, evaluateWhole(initializer));
}

//===----------------------------------------------------------------------===//
// Control
//===----------------------------------------------------------------------===//

void Translator::lowerIf(const clang::IfStmt &choice,
                         ArrayRef<const clang::Stmt *> onTrue,
                         ArrayRef<const clang::Stmt *> onFalse, bool endsLoop) {
  // What both arms set carries nothing over from an earlier iteration.
  llvm::SmallSetVector<const clang::VarDecl *, 4> assigned;
  forEachStatement(&choice, [&](const clang::Stmt *part) {
    assigned.insert(getAssigned(part));
  });
  for (const clang::VarDecl *declared : assigned) {
    auto found = bindings.find(declared);
    Variable *variable =
        found == bindings.end() ? nullptr : found->second.variable;
    if (variable && variable->isLocalScalar() && !exposed.contains(declared) &&
        overwrites(&choice, declared))
      bind(*declared, nest.makeZero(variable->type, variable->loc));
  }

  std::map<const clang::VarDecl *, Binding> before = bindings;
  auto follow = [&](ArrayRef<const clang::Stmt *> arm) -> const Expr * {
    lowerAll(arm, endsLoop);
    for (const auto &[declared, binding] : before)
      bindings[declared] = binding;
    return nullptr;
  };
  branch(
      choice.getCond(), [&] { return follow(onTrue); },
      [&] { return follow(onFalse); }, /*isStatement=*/true);
  for (ArrayRef<const clang::Stmt *> arm : {onTrue, onFalse})
    for (const clang::Stmt *statement : arm)
      forgetAssigned(statement);
}

static bool endsWithContinue(const clang::Stmt *statement) {
  const auto *block = dyn_cast<clang::CompoundStmt>(statement);
  return block ? !block->body_empty() && endsWithContinue(block->body_back())
               : isa<clang::ContinueStmt>(statement);
}

/// With `endsLoop`, nothing follows them in the iteration.
void Translator::lowerAll(ArrayRef<const clang::Stmt *> statements,
                          bool endsLoop) {
  while (!statements.empty() && !hasFailed) {
    const clang::Stmt *statement = statements.consume_front();
    bool isLast = endsLoop && statements.empty();
    const auto *choice = llvm::dyn_cast_if_present<clang::IfStmt>(statement);
    if (!statement || (endsLoop && isa<clang::ContinueStmt>(statement)))
      return;
    if (const auto *block = dyn_cast<clang::CompoundStmt>(statement)) {
      lowerAll(SmallVector<const clang::Stmt *>(block->body()), isLast);
    } else if (choice && endsLoop && !choice->getElse() &&
               endsWithContinue(choice->getThen())) {
      return lowerIf(*choice, choice->getThen(), statements, endsLoop);
    } else if (choice) {
      lowerIf(*choice, choice->getThen(), choice->getElse(), isLast);
    } else {
      lower(statement);
    }
  }
}

static StringRef nameConstruct(const clang::Stmt *statement) {
  if (isa<clang::DoStmt>(statement))
    return "a 'do' loop";
  if (isa<clang::BreakStmt>(statement))
    return "'break', which makes a loop's length depend on its body";
  if (isa<clang::ReturnStmt>(statement))
    return "a 'return' before the function's end";
  if (isa<clang::ContinueStmt>(statement))
    return "a 'continue' inside another statement";
  if (isa<clang::SwitchStmt>(statement))
    return "'switch'";
  return isa<clang::GotoStmt>(statement) ? "'goto'" : "this kind of statement";
}

void Translator::lower(const clang::Stmt *statement) {
  if (isa<clang::ForStmt, clang::WhileStmt>(statement)) {
    lowerLoop(*statement);
  } else if (const auto *expr = dyn_cast<clang::Expr>(statement)) {
    lowerEffect(expr);
  } else if (const auto *group = dyn_cast<clang::DeclStmt>(statement)) {
    for (const clang::Decl *declared : group->decls())
      if (const auto *variable = dyn_cast<clang::VarDecl>(declared))
        lowerDeclaration(*variable);
  } else if (const auto *hinted = dyn_cast<clang::AttributedStmt>(statement)) {
    lowerAll(hinted->getSubStmt(), /*endsLoop=*/false);
  } else if (const auto *labelled = dyn_cast<clang::LabelStmt>(statement)) {
    lowerAll(labelled->getSubStmt(), /*endsLoop=*/false);
  } else if (!isa<clang::NullStmt>(statement)) {
    refuse(statement->getBeginLoc(), nameConstruct(statement),
           "write it with 'for' loops that count, and with 'if'");
  }
}
