//===- Spelling.cpp - A nest as C again -----------------------------------===//

#include "Nest.h"
#include "mdhc/Dialect/Utils/CSpelling.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;
using llvm::formatv;

std::string c::spell(Number type) {
  if (type == kBool)
    return "bool";
  if (type.isFloat())
    return type.bits == 32 ? "float" : "double";
  return formatv("{0}int{1}_t", type.kind == Number::Signed ? "" : "u",
                 type.bits);
}

/// In terms of the counters, which may fall.
static std::string spellIndex(AffineExpr index, const Loops &loops) {
  auto counters = llvm::map_to_vector(llvm::enumerate(loops), [&](auto loop) {
    return getAffineDimExpr(loop.index(), index.getContext()) *
           (loop.value()->falls ? -1 : 1);
  });
  std::function<std::string(AffineExpr)> print =
      [&](AffineExpr expr) -> std::string {
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      return loops[dim.getPosition()]->name;
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary)
      return spellCInteger(cast<AffineConstantExpr>(expr).getValue());
    std::string left = print(binary.getLHS()), right = print(binary.getRHS());
    if (expr.getKind() == AffineExprKind::Add)
      return right.front() == '-' ? left + " - " + right.substr(1)
                                  : left + " + " + right;
    if (isa<AffineBinaryOpExpr>(binary.getLHS()))
      left = "(" + left + ")";
    if (expr.getKind() == AffineExprKind::Mul)
      return right == "-1" ? "-" + left : right + " * " + left;
    std::string rest = formatv("(({0} % {1} + {1}) % {1})", left, right);
    return expr.getKind() == AffineExprKind::Mod
               ? rest
               : formatv("(({0} - {1}) / {2})", left, rest, right);
  };
  return print(index.replaceDims(counters));
}

static std::string spellConstant(TypedAttr value) {
  auto real = dyn_cast<FloatAttr>(value);
  if (real)
    return spellCFloat(real);
  APInt bits = cast<IntegerAttr>(value).getValue();
  return spellCInteger(bits.getBitWidth() == 1 ? bits.getBoolValue()
                                               : bits.getSExtValue());
}

std::string c::spell(const Expr *expr, const Loops &loops) {
  auto cast = [&](const std::string &text) {
    return "(" + spell(expr->type) + ")" + text;
  };
  auto operands = llvm::map_to_vector(expr->operands, [&](const Expr *operand) {
    if (expr->kind == Expr::Read && operand->kind == Expr::Index)
      return spellIndex(operand->index, loops);
    std::string text = spell(operand, loops);
    return expr->kind == Expr::Read || operand->kind == Expr::Read ||
                   llvm::all_of(
                       text,
                       [](char c) { return llvm::isAlnum(c) || c == '.'; })
               ? text
               : "(" + text + ")";
  });
  switch (expr->kind) {
  case Expr::Constant:
    return expr->type.isFloat() ? spellConstant(expr->value)
                                : cast(spellConstant(expr->value));
  case Expr::Index:
    return isa<AffineConstantExpr>(expr->index) && expr->type == Number()
               ? spellIndex(expr->index, loops)
               : cast("(" + spellIndex(expr->index, loops) + ")");
  case Expr::Read:
    return operands.size() == expr->variable->numCopyAxes
               ? expr->variable->name
               : expr->variable->name + "[" +
                     llvm::join(llvm::drop_begin(operands,
                                                 expr->variable->numCopyAxes),
                                "][") +
                     "]";
  case Expr::Cast:
    return cast(operands[0]);
  case Expr::Select:
    return formatv("{0} ? {1} : {2}", operands[0], operands[1], operands[2]);
  case Expr::Operation:
    break;
  }
  if (expr->is("abs"))
    return formatv("{0} < 0 ? -{0} : {0}", operands[0]);
  if (!expr->is("neg") && llvm::isAlpha(expr->operation.front()))
    return formatv("{0}{1}({2})", expr->operation,
                   expr->type.bits == 32 ? "f" : "",
                   llvm::join(operands, ", "));
  if (operands.size() == 1)
    return (expr->is("neg") ? "-" : expr->operation.str()) + operands[0];
  return formatv("{0} {1} {2}", operands[0], expr->operation, operands[1]);
}

static bool isOnHeap(const Variable &variable) {
  constexpr int64_t kMaxElementsOnStack = 4096;
  return variable.storage == Variable::Local &&
         llvm::product_of(variable.shape) > kMaxElementsOnStack;
}

static void spellDeclaration(const Variable &variable, raw_ostream &os) {
  if (isOnHeap(variable)) {
    std::string type = spell(variable.type), rows;
    for (int64_t extent : llvm::drop_begin(variable.shape))
      rows += "[" + std::to_string(extent) + "]";
    os << formatv("  {0} (*{1}){2} = ({0} (*){2})malloc({3} * sizeof *{1});\n"
                  "  if (!{1})\n    mdhc_stop(\"out of memory\");\n",
                  type, variable.name, rows, variable.shape.front());
    return;
  }
  bool isTable = variable.storage == Variable::Table;
  os << "  " << (isTable ? "static const " : "") << spell(variable.type) << " "
     << variable.name;
  for (int64_t extent : variable.shape)
    os << "[" << extent << "]";
  if (isTable)
    os << " = {"
       << llvm::join(llvm::map_to_vector(
                         variable.elements,
                         [&](Attribute element) {
                           return formatv(
                                      "({0}){1}", spell(variable.type),
                                      spellConstant(cast<TypedAttr>(element)))
                               .str();
                         }),
                     ", ")
       << "}";
  os << (variable.shape.empty() && !isTable ? " = 0;\n" : ";\n");
}

static void spellLoopHeader(const Loops &loops, raw_ostream &os) {
  const Loop &loop = *loops.back();
  auto spellEnd = [&](AffineExpr end, int64_t otherwise) {
    end = end ? end : getAffineConstantExpr(otherwise, loop.loc.getContext());
    return spellIndex(loop.falls ? -end : end, loops);
  };
  os << formatv("for (int64_t {0} = {1}; {0} {2} {3}; {4}{0}) {{\n", loop.name,
                spellEnd(loop.first, loop.range.min),
                loop.falls ? ">=" : "<=", spellEnd(loop.last, loop.range.max),
                loop.falls ? "--" : "++");
}

static std::string spellCondition(const Statement &statement) {
  Constraints known;
  for (const Loop *loop : statement.loops)
    if (loop->first && loop->last)
      llvm::append_range(known, loop->bounds);
  SmallVector<std::string> terms;
  for (mdh::Constraint constraint : statement.domain)
    if (!mdh::implies(known, constraint))
      terms.push_back(spellIndex(constraint.expr, statement.loops) +
                      (constraint.isEquality ? " == 0" : " >= 0"));
  return terms.empty() ? "" : "if (" + llvm::join(terms, " && ") + ") ";
}

std::string c::spell(const Nest &nest) {
  DenseSet<const Variable *> read, used;
  for (const Statement &statement : nest.statements)
    for (const Expr *each : statement.getReads())
      read.insert(each->variable);

  std::string body, text;
  llvm::raw_string_ostream os(body), head(text);
  Loops open;
  auto closeTo = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back())
      os.indent(2 * open.size()) << "}\n";
  };
  for (const Statement &statement : nest.statements) {
    const Variable &variable = statement.getVariable();
    if (variable.storage == Variable::Local && !read.contains(&variable))
      continue;
    used.insert(&variable);
    for (const Expr *each : statement.getReads())
      used.insert(each->variable);
    closeTo(countCommonLoops(open, statement.loops));
    while (open.size() < statement.loops.size()) {
      open.push_back(statement.loops[open.size()]);
      spellLoopHeader(open, os.indent(2 * open.size()));
    }
    os.indent(2 * open.size() + 2)
        << spellCondition(statement) << spell(statement.target, open) << " = "
        << spell(statement.value, open) << ";\n";
  }
  closeTo(0);
  for (const Variable &variable : nest.variables) {
    if (isOnHeap(variable) && used.contains(&variable))
      os << "  free(" << variable.name << ");\n";
    if (variable.storage == Variable::Result)
      os << "  return " << variable.name << ";\n";
    if (variable.storage > Variable::Global &&
        (used.contains(&variable) || variable.storage == Variable::Result))
      spellDeclaration(variable, head);
  }
  return text + body;
}
