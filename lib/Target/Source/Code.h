//===- Code.h - Expressions of C, as text -----------------------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SOURCE_CODE_H
#define MDHC_LIB_TARGET_SOURCE_CODE_H

#include "mdhc/Dialect/Utils/CSpelling.h"

namespace mdhc::source {

/// An expression, which knows when it needs parentheses.
struct Code {
  enum Binding : uint8_t { Primary, Unary, Product, Sum, Other };
  Code(std::string text = "", Binding binding = Primary)
      : text(std::move(text)), binding(binding) {}
  Code(const char *text) : text(text) {}
  Code(int64_t number)
      : Code(spellCInteger(number), number < 0 ? Unary : Primary) {}
  std::string within(Binding loosest) const {
    return binding <= loosest ? text : "(" + text + ")";
  }

  std::string text;
  Binding binding = Primary;
};
/// These leave out zeros and ones.
Code operator+(const Code &left, const Code &right);
Code operator*(const Code &left, const Code &right);

Code infix(const Code &left, llvm::StringRef sign, const Code &right);
Code prefix(const llvm::Twine &sign, const Code &operand);
Code castTo(const llvm::Twine &type, const Code &operand);
Code choose(const Code &test, const Code &onTrue, const Code &onFalse);
Code invoke(const llvm::Twine &function, llvm::ArrayRef<Code> arguments);

} // namespace mdhc::source

#endif // MDHC_LIB_TARGET_SOURCE_CODE_H
