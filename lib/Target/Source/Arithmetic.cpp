//===- Arithmetic.cpp - The ops of arith and math, as C -------------------===//

#include "Printer.h"

#include "mdhc/Dialect/Utils/Legalize.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

/// Says no where it is not plain to see.
static bool isNonNegative(Value value, int depth = 4) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.isNonNegative();
  Operation *op = value.getDefiningOp();
  auto isSo = [&](Value operand) {
    return depth > 0 && isNonNegative(operand, depth - 1);
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return value == loop.getInductionVar() && isSo(loop.getLowerBound());
  if (!op)
    return isa<tam::ParallelOp>(value.getParentBlock()->getParentOp());
  if (isa<arith::AddIOp, arith::MulIOp>(op))
    return cast<arith::ArithIntegerOverflowFlagsInterface>(op)
               .hasNoSignedWrap() &&
           llvm::all_of(op->getOperands(), isSo);
  return isa<gpu::BlockIdOp, gpu::ThreadIdOp>(op) ||
         (isa<arith::DivUIOp, arith::RemUIOp>(op) && isSo(op->getOperand(0)));
}

Code Printer::spellAs(Value integer, const Code &lane, bool isSigned) {
  unsigned width = getWidth(integer.getType());
  Code code = spell(integer, lane);
  if (width == 1)
    return isSigned ? prefix("-", castTo("int", code)) : code;
  return isSigned || isNonNegative(integer)
             ? code
             : castTo("uint" + Twine(width) + "_t", code);
}

Code Printer::spellInteger(Operation *op, const Code &lane) {
  StringRef name = op->getName().stripDialect();
  Type type = op->getResultTypes()[0];
  unsigned width = getWidth(type);
  auto get = [&](unsigned index) { return spell(op->getOperand(index), lane); };
  bool isSigned = !name.ends_with("ui");
  auto as = [&](unsigned index) {
    return spellAs(op->getOperand(index), lane, isSigned);
  };
  auto narrow = [&](const Code &code) {
    return width == 1 ? infix(code, "&", 1) : castTo(spellType(type), code);
  };
  auto wide = [&](const Code &code) {
    return castTo(width > 32 ? "uint64_t" : "uint32_t", code);
  };

  StringRef sign = llvm::StringSwitch<StringRef>(name)
                       .Case("addi", "+")
                       .Case("subi", "-")
                       .Case("muli", "*")
                       .Case("shli", "<<")
                       .Case("andi", "&")
                       .Case("ori", "|")
                       .Case("xori", "^")
                       .Cases({"divsi", "divui"}, "/")
                       .Cases({"remsi", "remui"}, "%")
                       .Cases({"shrsi", "shrui"}, ">>")
                       .Default("");
  if (sign == "^" && get(1).text == "true")
    return prefix("!", get(0));
  if (sign == "&" || sign == "|" || sign == "^")
    return infix(get(0),
                 width > 1     ? sign.str()
                 : sign == "^" ? "!="
                               : (sign + sign).str(),
                 get(1));
  if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op)) {
    // C's signed integers must not overflow, and ours wrap around.
    bool mayOverflow =
        !flags.hasNoSignedWrap() &&
        (!getElementTypeOrSelf(type).isIndex() || mustWrap.contains(op));
    if (mayOverflow || sign == "<<" || width < 32)
      return narrow(infix(wide(get(0)), sign,
                          get(1).text.front() == '-' ? wide(get(1)) : get(1)));
    if (std::optional<Code> negated =
            sign == "+" ? spellNegated(op->getOperand(1), lane) : std::nullopt)
      return infix(get(0), "-", *negated);
    return sign == "+" ? get(0) + get(1) : infix(get(0), sign, get(1));
  }
  bool isNatural = llvm::all_of(op->getOperands(),
                                [](Value each) { return isNonNegative(each); });
  // A small constant is an int to C, which cannot be shifted far.
  if (sign == ">>" && width > 32)
    return narrow(
        infix(castTo(isSigned ? "int64_t" : "uint64_t", get(0)), sign, get(1)));
  if (name == "floordivsi" && isNatural)
    return infix(get(0), "/", get(1));
  if (!sign.empty())
    return (isSigned || isNatural) && width >= 32
               ? infix(as(0), sign, as(1))
               : narrow(infix(as(0), sign, as(1)));
  if (name.starts_with("min") || name.starts_with("max"))
    return choose(infix(as(0), name.starts_with("min") ? "<" : ">", as(1)),
                  get(0), get(1));
  if (name == "ceildivui")
    return narrow(infix(infix(as(0), "/", as(1)), "+",
                        infix(infix(as(0), "%", as(1)), "!=", "0")));
  if (name == "floordivsi" || name == "ceildivsi") {
    Code result = invoke(use(name == "ceildivsi" ? "ceil_div" : "floor_div"),
                         {as(0), as(1)});
    return width == 64 ? result : narrow(result);
  }
  if (name == "absi")
    return choose(infix(get(0), "<", "0"), narrow(prefix("-", wide(get(0)))),
                  get(0));
  if (name == "ctlz" || name == "cttz" || name == "ctpop")
    return narrow(invoke(
        use(name), {spellAs(op->getOperand(0), lane, false), int64_t{width}}));
  return refuse(op->getLoc(), "'" + op->getName().getStringRef() + "'");
}

Code Printer::spellConversion(Operation *op, const Code &lane) {
  Value operand = op->getOperand(0);
  Type from = getElementTypeOrSelf(operand),
       to = getElementTypeOrSelf(op->getResult(0));
  auto nameFloat = [](Type type) {
    return type.isF16()    ? "half"
           : type.isBF16() ? "bfloat"
           : type.isF32()  ? "float"
           : type.isF64()  ? "double"
                           : "bits";
  };
  bool reinterprets = isa<arith::BitcastOp>(op);
  if (reinterprets ? from != to && getWidth(from) > 16
                   : isHalf(from) || isHalf(to))
    return invoke(
        use(formatv("{0}_of_{1}", nameFloat(to), nameFloat(from)).str()),
        spell(operand, lane));
  Code code = isa<arith::ExtSIOp, arith::SIToFPOp, arith::IndexCastOp>(op)
                  ? spellAs(operand, lane, true)
              : isa<arith::ExtUIOp, arith::UIToFPOp, arith::IndexCastUIOp>(op)
                  ? spellAs(operand, lane, false)
                  : spell(operand, lane);
  if (isa<FloatType>(from) && (isa<arith::FPToUIOp>(op) || to.isInteger(1)))
    code = castTo(to.isInteger(1) ? "int64_t" : "uint64_t", code);
  return to.isInteger(1) ? infix(code, "&", 1) : castTo(spellType(to), code);
}

Code Printer::spellComparison(Operation *op, const Code &lane) {
  auto getSign = [](StringRef relation) {
    return llvm::StringSwitch<StringRef>(relation.take_back(2))
        .Case("eq", "==")
        .Case("ne", "!=")
        .Case("lt", "<")
        .Case("le", "<=")
        .Case("gt", ">")
        .Default(">=");
  };
  if (auto integers = dyn_cast<arith::CmpIOp>(op)) {
    StringRef predicate = stringifyEnum(integers.getPredicate());
    bool isSigned = predicate.front() != 'u';
    std::optional<Code> negated = spellNegated(integers.getLhs(), lane);
    if (std::optional<int64_t> bound = getConstantIntValue(integers.getRhs());
        negated && predicate == "sge" && bound.value_or(INT64_MIN) != INT64_MIN)
      return infix(*negated, "<=", -*bound);
    return infix(spellAs(integers.getLhs(), lane, isSigned), getSign(predicate),
                 spellAs(integers.getRhs(), lane, isSigned));
  }
  Code left = spell(op->getOperand(0), lane),
       right = spell(op->getOperand(1), lane);
  arith::CmpFPredicate kind = cast<arith::CmpFOp>(op).getPredicate();
  StringRef predicate = stringifyEnum(kind);
  if (predicate == "true" || predicate == "false")
    return predicate.str();
  if (predicate == "une")
    return infix(left, "!=", right);
  bool isNegated = predicate.front() == 'u';
  if (isNegated)
    predicate = llvm::StringSwitch<StringRef>(predicate)
                    .Case("ueq", "one")
                    .Case("ugt", "ole")
                    .Case("uge", "olt")
                    .Case("ult", "oge")
                    .Case("ule", "ogt")
                    .Default("ord");
  Code test =
      predicate == "ord"
          ? infix(infix(left, "==", left), "&&", infix(right, "==", right))
      : predicate == "one"
          ? infix(infix(left, "<", right), "||", infix(left, ">", right))
          : infix(left, getSign(predicate), right);
  return isNegated ? prefix("!", test) : test;
}

std::string Printer::getMathName(StringRef name, Type type) {
  return (name +
          (getElementTypeOrSelf(type).isF32() && !isOpenCLKernel() ? "f" : ""))
      .str();
}

Code Printer::spellFloat(Operation *op, const Code &lane) {
  StringRef name = op->getName().stripDialect();
  Type type = op->getOperandTypes()[0];
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value each) { return spell(each, lane); });
  StringRef sign = llvm::StringSwitch<StringRef>(name)
                       .Case("addf", "+")
                       .Case("subf", "-")
                       .Case("mulf", "*")
                       .Case("divf", "/")
                       .Default("");
  if (std::optional<Code> negated =
          sign == "+" ? spellNegated(op->getOperand(1), lane) : std::nullopt)
    return infix(operands[0], "-", *negated);
  if (!sign.empty())
    return infix(operands[0], sign, operands[1]);
  if (name == "negf")
    return prefix("-", operands[0]);
  if (name == "rsqrt")
    return infix("1", "/", invoke(getMathName("sqrt", type), operands));
  if (name == "isnan" || name == "isfinite")
    return infix(invoke(name, operands), "!=", "0");
  if (name == "minimumf" || name == "maximumf") {
    // A NaN wins, and -0.0 is below 0.0.
    bool isMin = name == "minimumf";
    const Code &a = operands[0], &b = operands[1];
    Code sum =
        isMin ? prefix("-", infix(prefix("-", a), "-", b)) : infix(a, "+", b);
    return choose(
        infix(a, isMin ? "<" : ">", b), a,
        choose(infix(infix(a, isMin ? ">=" : "<=", b), "&&",
                     infix(infix(a, "!=", "0"), "||", infix(b, "!=", "0"))),
               b, sum));
  }
  StringRef function =
      llvm::StringSwitch<StringRef>(name)
          .Case("absf", "fabs")
          .Case("powf", "pow")
          .Case("remf", "fmod")
          .Case("roundeven", "rint")
          .Case("maxnumf", "fmax")
          .Case("minnumf", "fmin")
          .Default(isa<math::MathDialect>(op->getDialect()) || name == "fma"
                       ? name
                       : "");
  if (function.empty())
    return refuse(op->getLoc(), "'" + op->getName().getStringRef() + "'");
  return invoke(getMathName(function, type), operands);
}
