//===- Expressions.cpp - One lane of a value, as C ------------------------===//

#include "Printer.h"

#include "Inlining.h"
#include "mdhc/Dialect/TAM/Utils/LaneIndex.h"
#include "mdhc/Dialect/Utils/Legalize.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

static Code infix(const Code &left, StringRef sign, const Code &right) {
  Code::Binding binding = sign == "+" || sign == "-" ? Code::Sum
                          : sign == "*" || sign == "/" || sign == "%"
                              ? Code::Product
                              : Code::Other;
  // Few readers know how bitwise operators rank among sums.
  Code::Binding inner =
      binding != Code::Other ? binding
      : sign.find_first_of("=") != StringRef::npos || sign == "<" || sign == ">"
          ? Code::Sum
          : Code::Unary;
  return {left.within(inner) + " " + sign.str() + " " +
              right.within(binding == Code::Other ? inner
                                                  : Code::Binding(inner - 1)),
          binding};
}

static Code prefix(const Twine &sign, const Code &operand) {
  bool mayFuse = sign.str() == "-" && operand.text.front() == '-';
  return {sign.str() + operand.within(mayFuse ? Code::Primary : Code::Unary),
          Code::Unary};
}

static Code castTo(const Twine &type, const Code &operand) {
  return prefix("(" + type + ")", operand);
}

static Code choose(const Code &test, const Code &onTrue, const Code &onFalse) {
  bool isUnclear =
      llvm::any_of(std::array{" ? ", " & ", " | ", " ^ "}, [&](StringRef sign) {
        return StringRef(test.text).contains(sign);
      });
  return {formatv("{0} ? {1} : {2}",
                  test.within(isUnclear ? Code::Sum : Code::Other),
                  onTrue.within(Code::Sum), onFalse.within(Code::Sum)),
          Code::Other};
}

static Code invoke(const Twine &function, ArrayRef<Code> arguments) {
  return (function + "(" +
          llvm::join(llvm::map_range(arguments, std::mem_fn(&Code::text)),
                     ", ") +
          ")")
      .str();
}

Code source::operator+(const Code &left, const Code &right) {
  int64_t first = 0, second = 0;
  if (llvm::to_integer(right.text, second, 10) &&
      llvm::to_integer(left.text, first, 10))
    return first + second;
  if (left.text == "0" || right.text == "0")
    return left.text == "0" ? right : left;
  return second < 0 && second != INT64_MIN ? infix(left, "-", -second)
                                           : infix(left, "+", right);
}

Code source::operator*(const Code &left, const Code &right) {
  int64_t first = 0, second = 0;
  if (llvm::to_integer(left.text, first, 10) &&
      llvm::to_integer(right.text, second, 10))
    return first * second;
  if (left.text == "1" || right.text == "1")
    return left.text == "1" ? right : left;
  return left.text == "0" ? left : infix(left, "*", right);
}

static unsigned getWidth(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

Code Printer::refuse(Location loc, const Twine &what) {
  if (!std::exchange(file.hasFailed, true))
    emitError(loc) << "cannot print " << what.str()
                   << " as source; express it with other ops, or compile to a "
                      "shared library";
  return "0";
}

std::string Printer::use(StringRef helper) {
  return (isOpenCLKernel() ? file.deviceHelpers : file.helpers).use(helper);
}

std::string Printer::spellType(Type type, bool isInMemory) {
  type = getElementTypeOrSelf(type);
  if (type.isF32() || type.isF64())
    return type.isF32() ? "float" : "double";
  if (isHalf(type))
    return "uint16_t";
  // OpenCL does not say how large a bool is.
  if (type.isInteger(1))
    return isInMemory && isOpenCLKernel() ? "uint8_t" : "bool";
  if (type.isIntOrIndex() &&
      llvm::is_contained({8U, 16U, 32U, 64U}, getWidth(type)))
    return formatv("int{0}_t", getWidth(type));
  return refuse(function->getLoc(), formatv("a value of type '{0}'", type))
      .text;
}

Code Printer::spellConstant(Attribute value) {
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (auto real = dyn_cast<FloatAttr>(value)) {
    if (!real.getType().isF32() && !real.getType().isF64())
      return "0x" +
             llvm::utohexstr(real.getValue().bitcastToAPInt().getLimitedValue(),
                             true);
    std::string text = spellCFloat(real);
    return {text, text.front() == '-' || text.front() == '(' ? Code::Unary
                                                             : Code::Primary};
  }
  APInt bits = cast<IntegerAttr>(value).getValue();
  if (bits.getBitWidth() == 1)
    return bits.isZero() ? "false" : "true";
  return bits.sextOrTrunc(64).getSExtValue();
}

Code Printer::spell(Value value, const Code &lane) {
  llvm::SaveAndRestore restoreWhole(whole, tam::isVector(value) ? whole : "");
  if (value == defined)
    return spellOp(value.getDefiningOp(), lane);
  auto found = variables.find(value);
  if (found == variables.end())
    return inlined.contains(value.getDefiningOp())
               ? spellOp(value.getDefiningOp(), lane)
               : refuse(value.getLoc(), "this value");
  if (!isa<VectorType>(value.getType()))
    return found->second;
  return widen(found->second.text + "[" + lane.text + "]");
}

std::optional<Code> Printer::spellNegated(Value value, const Code &lane) {
  Operation *op = value.getDefiningOp();
  if (!inlined.contains(op))
    return std::nullopt;
  if (isa<arith::NegFOp>(op))
    return spell(op->getOperand(0), lane);
  APInt factor;
  if (!isa<arith::MulIOp>(op) || !value.getType().isIndex() ||
      mustWrap.contains(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&factor)) ||
      !factor.isNegative() || factor.isMinSignedValue())
    return std::nullopt;
  return spell(op->getOperand(0), lane) * -factor.getSExtValue();
}

bool Printer::isPlainArithmetic(Value vector) const {
  Operation *op = vector.getDefiningOp();
  if (variables.contains(vector) && vector != defined)
    return true;
  return isWholeVectorOp(op) || isa<arith::ConstantOp>(op) ||
         (isa<vector::BroadcastOp>(op) && !tam::isVector(op->getOperand(0)));
}

Code Printer::widen(const Code &element) const {
  return whole.empty() ? element : invoke(whole, element);
}

/// A CPU's compiler keeps accumulators in registers only if it is given whole
/// vectors, so plain arithmetic on floats uses GCC's and Clang's types for
/// them.
std::string Printer::spellAssignment(function_ref<Code(const Code &)> target,
                                     Value value, Value mask) {
  auto type = dyn_cast<VectorType>(value.getType());
  llvm::SaveAndRestore restoreWhole(whole);
  std::string start = forLanes(value.getType());
  Code lane = "lane", place = target(lane);
  if (type && !mask && file.language == Language::OpenMP && !isHalf(type) &&
      isa<FloatType>(type.getElementType()) &&
      llvm::isPowerOf2_64(type.getNumElements()) && isPlainArithmetic(value)) {
    int64_t bytes = type.getElementTypeBitWidth() / 8;
    whole = formatv("F{0}x{1}", 8 * bytes, type.getNumElements());
    file.vectors[whole] =
        formatv("typedef {0} mdhc_{1} __attribute__((vector_size({2}), "
                "aligned({3}), may_alias));\n"
                "#define {1}(first) (*(mdhc_{1} *)&(first))\n",
                spellType(type), whole, bytes * type.getNumElements(), bytes);
    start.clear();
    lane = int64_t{0};
    place = widen(target(lane));
  }
  if (std::string test = mask ? spell(mask).text : "true"; test != "true")
    start += "if (" + test + ") ";
  Code code = spell(value, lane);
  // Only an operator spreads a number over the lanes.
  if (!whole.empty() && !StringRef(code.text).contains(whole + "("))
    code = infix(code, "-", formatv("(mdhc_{0}){{0}", whole).str());
  auto sum = value.getDefiningOp<arith::AddFOp>();
  if (!sum || !inlined.contains(sum) ||
      spell(sum.getLhs(), lane).text != place.text)
    return start + place.text + " = " + code.text;
  std::optional<Code> negated = spellNegated(sum.getRhs(), lane);
  return start + place.text +
         (negated ? " -= " + negated->text
                  : " += " + spell(sum.getRhs(), lane).text);
}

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

Code Printer::spellOp(Operation *op, const Code &lane) {
  auto isFlat = [](Type type) {
    return !isa<VectorType>(type) || cast<VectorType>(type).getRank() == 1;
  };
  Type type = op->getResultTypes()[0];
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return spellConstant(constant.getValue());
  if (isa<vector::ShapeCastOp>(op))
    return spell(op->getOperand(0), lane);
  if (!llvm::all_of(op->getOperandTypes(), isFlat) || !isFlat(type))
    return refuse(op->getLoc(), "a vector of several dimensions");
  if (isa<vector::BroadcastOp>(op))
    return spell(op->getOperand(0), "0");
  if (isa<vector::StepOp>(op))
    return castTo("int64_t", lane);
  if (isa<vector::CreateMaskOp>(op))
    return infix(lane, "<", spell(op->getOperand(0)));
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return spell(extract.getSource(),
                 extract.hasDynamicPosition()
                     ? spell(extract.getDynamicPosition()[0])
                     : Code(extract.getStaticPosition()[0]));
  if (isa<gpu::BlockIdOp>(op))
    return isOpenCLKernel() ? castTo("int64_t", "get_group_id(0)")
                            : castTo("int64_t", "blockIdx.x");
  if (isa<gpu::ThreadIdOp>(op))
    return isOpenCLKernel() ? castTo("int64_t", "get_local_id(0)")
                            : castTo("int64_t", "threadIdx.x");
  if (!op->hasTrait<OpTrait::Elementwise>())
    return spellLoad(op, lane);
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Code code = choose(spell(select.getCondition(), lane),
                       spell(select.getTrueValue(), lane),
                       spell(select.getFalseValue(), lane));
    // Small constants are ints to C.
    bool isNarrow =
        getWidth(type) == 64 && !isa<FloatType>(getElementTypeOrSelf(type)) &&
        llvm::all_of(op->getOperands().drop_front(),
                     [](Value arm) { return matchPattern(arm, m_Constant()); });
    return isNarrow ? castTo("int64_t", code) : code;
  }
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    return spellComparison(op, lane);
  if (isa<CastOpInterface>(op))
    return spellConversion(op, lane);
  return isa<FloatType>(getElementTypeOrSelf(op->getOperand(0)))
             ? spellFloat(op, lane)
             : spellInteger(op, lane);
}
