//===- Scalars.cpp - Integer arithmetic, interpreted ----------------------===//

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::simulator;
using Result = std::optional<int64_t>;

/// 0 if it is no integer that fits.
static unsigned getWidth(Type type) {
  if (type.isIndex())
    return 64;
  return type.isInteger() && type.getIntOrFloatBitWidth() <= 64
             ? type.getIntOrFloatBitWidth()
             : 0;
}

namespace {
/// Makes functions for an op whose first operand has `from` bits, and whose
/// result has `to`.
struct Maker {
  uint64_t toUnsigned(int64_t value) const {
    return value & llvm::maskTrailingOnes<uint64_t>(from);
  }

  ScalarFunction onSigned(auto compute) const {
    return [to = to, compute](const int64_t *operands) -> Result {
      Result result = compute(operands[0], operands[1]);
      return result ? Result(llvm::SignExtend64(*result, to)) : result;
    };
  }
  /// Wraps around, as signed arithmetic in C++ does not.
  ScalarFunction onUnsigned(auto compute) const {
    return onSigned([*this, compute](int64_t left, int64_t right) {
      return compute(toUnsigned(left), toUnsigned(right));
    });
  }
  ScalarFunction onDivisible(auto compute) const {
    return onSigned([compute](int64_t left, int64_t right) -> Result {
      if (right == 0 || (left == INT64_MIN && right == -1))
        return std::nullopt;
      return compute(left, right);
    });
  }
  ScalarFunction onUnsignedDivisible(auto compute) const {
    return onUnsigned([compute](uint64_t left, uint64_t right) {
      return right == 0 ? Result() : Result(compute(left, right));
    });
  }

  unsigned from, to;
};
} // namespace

ScalarFunction simulator::getScalarFunction(Operation *op) {
  auto isInteger = [](Type type) { return getWidth(type) > 0; };
  if (op->getNumResults() != 1 || !isInteger(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isInteger))
    return nullptr;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return [value = cast<IntegerAttr>(constant.getValue()).getValue()](
               const int64_t *) { return value.getSExtValue(); };
  if (op->getNumOperands() == 0)
    return nullptr;

  Maker make{getWidth(op->getOperand(0).getType()),
             getWidth(op->getResult(0).getType())};
  using U = uint64_t;
  using S = int64_t;
  using namespace arith;
  auto with = [](const ScalarFunction &function) {
    return [function](Operation *) { return function; };
  };
  // A shift by the width or more may give anything.
  return TypeSwitch<Operation *, ScalarFunction>(op)
      .Case<AddIOp>(with(make.onUnsigned(std::plus<>())))
      .Case<SubIOp>(with(make.onUnsigned(std::minus<>())))
      .Case<MulIOp>(with(make.onUnsigned(std::multiplies<>())))
      .Case<AndIOp>(with(make.onUnsigned(std::bit_and<>())))
      .Case<OrIOp>(with(make.onUnsigned(std::bit_or<>())))
      .Case<XOrIOp>(with(make.onUnsigned(std::bit_xor<>())))
      .Case<ShLIOp>(with(make.onUnsigned([](U a, U b) { return a << b % 64; })))
      .Case<ShRUIOp>(
          with(make.onUnsigned([](U a, U b) { return a >> b % 64; })))
      .Case<ShRSIOp>(
          with(make.onSigned([](S a, S b) { return a >> (b & 63); })))
      .Case<MinSIOp>(
          with(make.onSigned([](S a, S b) { return std::min(a, b); })))
      .Case<MaxSIOp>(
          with(make.onSigned([](S a, S b) { return std::max(a, b); })))
      .Case<MinUIOp>(
          with(make.onUnsigned([](U a, U b) { return std::min(a, b); })))
      .Case<MaxUIOp>(
          with(make.onUnsigned([](U a, U b) { return std::max(a, b); })))
      .Case<DivSIOp>(with(make.onDivisible(std::divides<>())))
      .Case<RemSIOp>(with(make.onDivisible(std::modulus<>())))
      .Case<FloorDivSIOp>(with(make.onDivisible(
          [](S a, S b) { return llvm::divideFloorSigned(a, b); })))
      .Case<DivUIOp>(with(make.onUnsignedDivisible(std::divides<>())))
      .Case<RemUIOp>(with(make.onUnsignedDivisible(std::modulus<>())))
      .Case<ExtSIOp, TruncIOp, IndexCastOp>(
          with(make.onSigned([](S a, S) { return a; })))
      .Case<ExtUIOp, IndexCastUIOp>(
          with(make.onUnsigned([](U a, U) { return a; })))
      .Case([&](CmpIOp compare) {
        return make.onUnsigned([predicate = compare.getPredicate(),
                                from = make.from](U a, U b) {
          return applyCmpPredicate(predicate, APInt(from, a), APInt(from, b));
        });
      })
      .Case<SelectOp>(with([](const S *operands) {
        return operands[0] != 0 ? operands[1] : operands[2];
      }))
      .Default(nullptr);
}
