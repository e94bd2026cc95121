//===- Code.cpp - Expressions of C, as text -------------------------------===//

#include "Code.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

Code source::infix(const Code &left, StringRef sign, const Code &right) {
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

Code source::prefix(const Twine &sign, const Code &operand) {
  bool mayFuse = sign.str() == "-" && operand.text.front() == '-';
  return {sign.str() + operand.within(mayFuse ? Code::Primary : Code::Unary),
          Code::Unary};
}

Code source::castTo(const Twine &type, const Code &operand) {
  return prefix("(" + type + ")", operand);
}

Code source::choose(const Code &test, const Code &onTrue, const Code &onFalse) {
  bool isUnclear =
      llvm::any_of(std::array{" ? ", " & ", " | ", " ^ "}, [&](StringRef sign) {
        return StringRef(test.text).contains(sign);
      });
  return {llvm::formatv("{0} ? {1} : {2}",
                        test.within(isUnclear ? Code::Sum : Code::Other),
                        onTrue.within(Code::Sum), onFalse.within(Code::Sum)),
          Code::Other};
}

Code source::invoke(const Twine &function, ArrayRef<Code> arguments) {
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
