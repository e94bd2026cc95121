//===- Expressions.cpp - One lane of a value, as C ------------------------===//

#include "Printer.h"

#include "Inlining.h"
#include "mdhc/Dialect/TAM/Utils/LaneIndex.h"
#include "mdhc/Dialect/Utils/Legalize.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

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
    lane = int64_t{0};
    place = widen(target(lane));
  }
  std::string start;
  if (std::string test = mask ? spell(mask).text : "true"; test != "true")
    start += "if (" + test + ") ";
  Code code = spell(value, lane);
  // Only an operator spreads a number over the lanes.
  if (!whole.empty() && !StringRef(code.text).contains(whole + "("))
    code = infix(code, "-", formatv("(mdhc_{0}){{0}", whole).str());
  std::string change = " = " + code.text;
  if (auto sum = value.getDefiningOp<arith::AddFOp>();
      sum && inlined.contains(sum) &&
      spell(sum.getLhs(), lane).text == place.text) {
    std::optional<Code> negated = spellNegated(sum.getRhs(), lane);
    change = negated ? " -= " + negated->text
                     : " += " + spell(sum.getRhs(), lane).text;
  }
  start += place.text + change;
  return whole.empty() ? forLanes(value.getType(), start) : start;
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
