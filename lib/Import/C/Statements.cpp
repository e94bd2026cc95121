//===- Statements.cpp - Declarations, assignments, branches and calls -----===//

#include "Translator.h"

#include "llvm/Support/FormatVariadic.h"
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

static bool mentions(const clang::Stmt *root, const clang::VarDecl *variable) {
  bool isFound = false;
  forEachStatement(root, [&](const clang::Stmt *part) {
    const auto *name = dyn_cast<clang::DeclRefExpr>(part);
    isFound |= name && name->getDecl() == variable;
  });
  return isFound;
}

/// Whether every way through `statement` sets `variable` before it reads it.
static bool overwrites(const clang::Stmt *statement,
                       const clang::VarDecl *variable) {
  if (!statement)
    return false;
  if (const auto *choice = dyn_cast<clang::IfStmt>(statement))
    return !mentions(choice->getCond(), variable) &&
           overwrites(choice->getThen(), variable) &&
           overwrites(choice->getElse(), variable);
  if (const auto *block = dyn_cast<clang::CompoundStmt>(statement))
    for (const clang::Stmt *part : block->body())
      if (mentions(part, variable))
        return overwrites(part, variable);
  const auto *binary = dyn_cast<clang::BinaryOperator>(statement);
  return binary && binary->getOpcode() == clang::BO_Assign &&
         getAssigned(binary) == variable &&
         !mentions(binary->getRHS(), variable);
}

void Translator::forgetAssigned(const clang::Stmt *statement) {
  forEachStatement(statement, [&](const clang::Stmt *part) {
    const auto *loop = dyn_cast<clang::ForStmt>(part);
    const clang::VarDecl *variable = getAssigned(
        loop && loop->getInc() ? loop->getInc()->IgnoreParens() : part);
    if (auto found = bindings.find(variable); found != bindings.end())
      found->second = {
          found->second.variable, {}, {}, found->second.isSpent || loop};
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
  binding.index = declared.hasLocalStorage() ? value->index : nullptr;
  binding.isSpent = false;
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

void Translator::lowerEffect(const clang::Expr *expr) {
  expr = expr->IgnoreParenCasts();
  const auto *binary = dyn_cast<clang::BinaryOperator>(expr);
  const auto *unary = dyn_cast<clang::UnaryOperator>(expr);
  if (binary && binary->isCommaOp()) {
    lowerEffect(binary->getLHS());
    lowerEffect(binary->getRHS());
  } else if (const clang::VarDecl *named = getAssigned(expr);
             named && named->getType()->isPointerType()) {
    if (binary && !binary->isCompoundAssignmentOp())
      bindPointer(*named, binary->getRHS());
    else
      refuse(expr->getExprLoc(), "a pointer that moves",
             "index an array with the loops' counters instead");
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
    if (variable && variable->isLocalScalar() && overwrites(&choice, declared))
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
  if (isa<clang::WhileStmt, clang::DoStmt>(statement))
    return "a 'while' loop";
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
  if (const auto *loop = dyn_cast<clang::ForStmt>(statement)) {
    lowerFor(*loop);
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

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

const Expr *Translator::lowerBody(const clang::FunctionDecl &function) {
  SmallVector<const clang::Stmt *> statements(
      cast<clang::CompoundStmt>(function.getBody())->body());
  const clang::Expr *value = nullptr;
  if (!statements.empty() && isa<clang::ReturnStmt>(statements.back()))
    value = cast<clang::ReturnStmt>(statements.pop_back_val())->getRetValue();
  lowerAll(statements, /*endsLoop=*/false);
  if (!value && !function.getReturnType()->isVoidType())
    return refuse(function.getEndLoc(), "a function that ends without a value",
                  "end it with 'return'");
  return value ? evaluate(value) : nullptr;
}

/// A call inside an expression may not be reached, and so must leave no
/// statements. Its function is one `return`, whose arguments are put in place.
const Expr *Translator::lowerCall(const clang::CallExpr &call,
                                  bool isStatement) {
  constexpr size_t kMaxDepth = 16;
  const clang::FunctionDecl *callee = call.getDirectCallee();
  if (callee && !callee->hasBody(callee))
    return evaluateMath(call);
  if (!callee || llvm::is_contained(calls, callee) ||
      calls.size() == kMaxDepth || callee->getNumParams() != call.getNumArgs())
    return refuse(call.getExprLoc(), "a recursive, indirect or variadic call",
                  "call functions of this file by name, at most 16 deep");
  const auto *body = cast<clang::CompoundStmt>(callee->getBody());
  if (!isStatement &&
      (body->size() != 1 || !isa<clang::ReturnStmt>(body->body_front())))
    return refuse(call.getExprLoc(),
                  "a call of '" + callee->getName() + "' inside an expression",
                  "assign its value in a statement of its own, or make the "
                  "function a single 'return'");

  // An argument may call the same function.
  SmallVector<Binding> given;
  for (const clang::Expr *argument : call.arguments()) {
    Binding &binding = given.emplace_back();
    if (argument->getType()->isPointerType())
      binding.pointee = locatePointee(argument);
    else
      binding.value = evaluate(argument);
  }
  for (auto [parameter, binding] : llvm::zip(callee->parameters(), given)) {
    bindings[parameter] = binding;
    if (isStatement && binding.value) {
      declare(*parameter, parameter->getType(), Variable::Local);
      bind(*parameter, binding.value);
    }
    if (isStatement)
      for (const Expr *&index : bindings[parameter].pointee.indices)
        index = keep(index, "offset");
  }
  llvm::SaveAndRestore restoreCalls(calls);
  calls.push_back(callee);
  return lowerBody(*callee);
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

void Translator::describe(const clang::VarDecl &declared, Variable *variable,
                          StringRef name) {
  bool isArray = variable && !variable->shape.empty();
  clang::QualType type = declared.getType().getCanonicalType();
  Origin::Variable entry{.name = name.str(),
                         .isGlobal = declared.hasGlobalStorage(),
                         .isArray = isArray,
                         .isRestricted = type.isRestrictQualified()};
  std::string declarator = entry.name;
  if (isArray && variable->isOpen && !entry.isGlobal)
    declarator =
        llvm::formatv(variable->shape.size() > 1 ? "(*{0}{1})" : "*{0}{1}",
                      entry.isRestricted ? "__restrict " : "", name);
  for (size_t axis = isArray && variable->isOpen && !entry.isGlobal;
       isArray && axis < variable->shape.size(); ++axis)
    declarator += variable->isOpen && axis == 0
                      ? "[]"
                      : llvm::formatv("[{0}]", variable->shape[axis]).str();
  type = ast.getBaseElementType(type->isPointerType() ? type->getPointeeType()
                                                      : type);
  entry.declaration = (type.isConstQualified() ? "const " : "") +
                      spellType(type) + " " + declarator;
  origin.variables.push_back(entry);
  described.push_back(variable);
}

std::string Translator::spellType(clang::QualType type) {
  type = type.getCanonicalType().getUnqualifiedType();
  return type->isBooleanType() || type->isEnumeralType()
             ? spell(getNumber(type, {}))
             : type.getAsString();
}

void Translator::bindParameter(const clang::ParmVarDecl &parameter,
                               const llvm::StringMap<int64_t> &values) {
  mlir::Location loc = locate(parameter.getLocation());
  const Expr *value = nullptr;
  if (auto found = values.find(parameter.getName()); found != values.end()) {
    Number type = getNumber(parameter.getType(), parameter.getLocation());
    AffineExpr index = getAffineConstantExpr(found->second, context);
    if (!parameter.getType()->isIntegerType() || !fits(index, type))
      refuse(
          loc, "'" + parameter.getName() + "' as " + Twine(found->second),
          "--define takes integer parameters, and values that they can hold");
    describe(parameter, nullptr, names.take(parameter.getName()));
    origin.variables.back().value = found->second;
    value = nest.makeIndex(index, type == kBool ? Number() : type, loc);
  } else {
    Variable &variable =
        declare(parameter, parameter.getOriginalType(), Variable::Parameter);
    describe(parameter, &variable, variable.name);
    if (!variable.shape.empty()) {
      bindings[&parameter] = {
          .pointee = {&variable, {nest.makeZero(kIndex, loc)}}};
      return;
    }
    value = access({&variable}, loc);
  }
  // The function may change its own copy.
  declare(parameter, parameter.getType(), Variable::Local);
  bind(parameter, value);
}

mlir::LogicalResult
Translator::translate(const clang::FunctionDecl &function,
                      const llvm::StringMap<int64_t> &values,
                      llvm::SmallVectorImpl<Variable *> &interface) {
  nest.name = origin.name = function.getName();
  names.reserve(nest.name);
  if (function.isVariadic())
    refuse(function.getLocation(), "a variadic function",
           "list its parameters");
  // Locals and loops must not hide a global that turns up after them.
  for (const clang::Decl *declared : ast.getTranslationUnitDecl()->decls())
    if (const auto *global = dyn_cast<clang::VarDecl>(declared);
        global && global->isReferenced() && !global->getType().isConstant(ast))
      names.reserve(global->getName());
  calls.push_back(&function);
  for (const clang::ParmVarDecl *parameter : function.parameters())
    if (!hasFailed)
      bindParameter(*parameter, values);
  origin.returnType = spellType(function.getReturnType());
  if (const Expr *value = lowerBody(function)) {
    Variable &result = nest.variables.emplace_back(Variable{
        names.take("result"), value->loc, Variable::Result, value->type});
    assign(access({&result}, value->loc), value);
  }
  interface = described;
  return llvm::failure(hasFailed);
}
