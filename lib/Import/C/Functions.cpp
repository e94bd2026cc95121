//===- Functions.cpp - Parameters, calls and returned values --------------===//

#include "Translator.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mdhc;
using namespace mdhc::c;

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

/// Whether it only names numbers, chooses and returns.
static bool isFormula(const clang::Stmt *statement) {
  if (const auto *block =
          llvm::dyn_cast_if_present<clang::CompoundStmt>(statement))
    return llvm::all_of(block->body(), isFormula);
  if (const auto *choice = llvm::dyn_cast_if_present<clang::IfStmt>(statement))
    return isFormula(choice->getThen()) && isFormula(choice->getElse());
  if (const auto *group = llvm::dyn_cast_if_present<clang::DeclStmt>(statement))
    return llvm::all_of(group->decls(), [](const clang::Decl *declared) {
      const auto *variable = dyn_cast<clang::VarDecl>(declared);
      return variable && variable->hasLocalStorage() && variable->hasInit() &&
             variable->getType()->isRealType();
    });
  return !statement || isa<clang::ReturnStmt>(statement);
}

/// Whether it assigns only its own variables, and calls only functions of
/// numbers.
static bool isPure(const clang::Stmt *body) {
  bool changes = false;
  forEachStatement(body, [&](const clang::Stmt *part) {
    const auto *binary = dyn_cast<clang::BinaryOperator>(part);
    const auto *unary = dyn_cast<clang::UnaryOperator>(part);
    if ((binary && binary->isAssignmentOp()) ||
        (unary && unary->isIncrementDecrementOp()))
      changes |= !getAssigned(part) || !getAssigned(part)->hasLocalStorage();
    const auto *call = dyn_cast<clang::CallExpr>(part);
    const clang::FunctionDecl *callee =
        call ? call->getDirectCallee() : nullptr;
    if (call)
      changes |= !callee ||
                 (callee->hasBody() ? !isFormula(callee->getBody()) ||
                                          callee->getReturnType()->isVoidType()
                                    : !call->getType()->isRealType());
  });
  return !changes;
}

const Expr *
Translator::evaluateFormula(ArrayRef<const clang::Stmt *> statements) {
  if (statements.empty() || hasFailed)
    return refuse(calls.back()->getEndLoc(),
                  "a function that ends without a value",
                  "end it with 'return'");
  const clang::Stmt *first = statements.consume_front();
  auto goOn = [&](SmallVector<const clang::Stmt *> next) {
    llvm::append_range(next, statements);
    return evaluateFormula(next);
  };
  if (const auto *end = llvm::dyn_cast_if_present<clang::ReturnStmt>(first))
    return evaluate(end->getRetValue());
  if (const auto *block = llvm::dyn_cast_if_present<clang::CompoundStmt>(first))
    return goOn(SmallVector<const clang::Stmt *>(block->body()));
  if (const auto *choice = llvm::dyn_cast_if_present<clang::IfStmt>(first))
    return branch(
        choice->getCond(), [&] { return goOn({choice->getThen()}); },
        [&] { return goOn({choice->getElse()}); }, /*isStatement=*/false);
  if (const auto *group = llvm::dyn_cast_if_present<clang::DeclStmt>(first))
    for (const clang::Decl *declared : group->decls()) {
      const Expr *value = evaluate(cast<clang::VarDecl>(declared)->getInit());
      bindings[cast<clang::VarDecl>(declared)] = {.value = value};
    }
  return evaluateFormula(statements);
}

/// A formula leaves no statements, and so may stand anywhere. Any other
/// function must be sure to run, and inside an expression must change nothing.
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
  bool hasStatements =
      callee->getReturnType()->isVoidType() || !isFormula(callee->getBody());
  if (hasStatements && !isStatement &&
      (isSpeculative || !isPure(callee->getBody())))
    return refuse(call.getExprLoc(),
                  "a call of '" + callee->getName() + "' inside an expression",
                  "assign its value in a statement of its own");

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
    if (hasStatements && binding.value) {
      declare(*parameter, parameter->getType(), Variable::Local);
      bind(*parameter, binding.value);
    }
    if (hasStatements)
      for (const Expr *&index : bindings[parameter].pointee.indices)
        index = keep(index, "offset");
  }
  llvm::SaveAndRestore restoreCalls(calls);
  calls.push_back(callee);
  return hasStatements ? lowerBody(*callee)
                       : evaluateFormula(callee->getBody());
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
  for (const clang::Decl *declared : ast.getTranslationUnitDecl()->decls())
    forEachStatement(declared->getBody(), [&](const clang::Stmt *part) {
      if (const auto *unary = dyn_cast<clang::UnaryOperator>(part);
          unary && unary->getOpcode() == clang::UO_AddrOf)
        exposed.insert(getNamed(unary->getSubExpr()));
    });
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
