//===- CSpelling.cpp - Names and constants in generated C -----------------===//

#include "mdhc/Dialect/Utils/CSpelling.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Regex.h"

#include <charconv>
#include <cmath>

using namespace mlir;
using namespace mdhc;

static bool isReserved(StringRef name) {
  static const llvm::Regex reserved(
      // Keywords.
      "^(align(as|of)|and|asm|auto|bit(and|or)|break|case|catch|class|compl|"
      "concept|const(ant|eval|expr|init)?|continue|decltype|default|delete|do|"
      "else|enum|explicit|export|extern|false|for|friend|generic|global|goto|"
      "if|inline|kernel|local|mutable|namespace|new|noexcept|not|nullptr|"
      "operator|or|pipe|private|protected|public|register|requires|restrict|"
      "return|(un)?signed|sizeof|static|struct|switch|template|this|throw|true|"
      "try|type(def|id|name|of)|union|using|virtual|void|volatile|while|xor|"
      "(read|write)_(only|write)|.*_(t|cast|eq|assert)|"
      // Types, with OpenCL's vectors of them.
      "(bool|u?char|u?short|u?int|u?long|half|float|double)[0-9]*|"
      // What generated code calls, and the macros of its headers.
      "(a?(sin|cos|tan)h?|atan2|cbrt|ceil|copysign|erfc?|exp(2|m1)?|fabs|floor|"
      "fma|fmax|fmin|fmod|log(2|10|1p)?|pow|rint|round|sqrt|trunc)f?|barrier|"
      "is(nan|finite)|free|malloc|mem(cpy|set)|main|errno|linux|unix|assert|"
      "std(in|out|err)|(thread|block)Idx|F(32|64)x[0-9]+|NAN|INFINITY|NULL|EOF|"
      "(mdhc|MDHC|get|as|atomic?|cl|CLK?|M|FLT|DBL|FP|U?INT[0-9]*)_.*)$");
  return reserved.match(name);
}

std::string CNames::take(StringRef wanted) {
  constexpr size_t kMaxLength = 48;
  std::string stem;
  for (char c : wanted.take_front(kMaxLength))
    if (llvm::isAlnum(c) || (!stem.empty() && stem.back() != '_'))
      stem += llvm::isAlnum(c) ? c : '_';
  if (stem.empty() || llvm::isDigit(stem.front()))
    stem.insert(0, "v");
  if (isReserved(stem))
    stem.insert(0, "the_");
  if (isReserved(stem))
    stem += "0";
  std::string name = stem;
  for (unsigned number = 2; !taken.insert(name).second; ++number)
    name = stem + (stem.back() == '_' ? "" : "_") + std::to_string(number);
  return name;
}

std::string mdhc::spellCFloat(FloatAttr value) {
  double number = value.getValueAsDouble();
  bool isSingle = value.getType().isF32();
  if (!std::isfinite(number))
    return (Twine(std::signbit(number) ? "-" : "") +
            (isSingle ? "" : "(double)") +
            (std::isnan(number) ? "NAN" : "INFINITY"))
        .str();
  char digits[32];
  std::string text(
      digits, isSingle ? std::to_chars(digits, std::end(digits),
                                       static_cast<float>(number))
                             .ptr
                       : std::to_chars(digits, std::end(digits), number).ptr);
  if (text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return isSingle ? text + "f" : text;
}

std::string mdhc::spellCInteger(int64_t value) {
  return value == INT64_MIN ? "(-9223372036854775807 - 1)"
                            : std::to_string(value);
}

std::string mdhc::spellCString(StringRef text) {
  std::string quoted = "\"";
  llvm::raw_string_ostream os(quoted);
  for (auto [index, c] : llvm::enumerate(text)) {
    // Two question marks may start a trigraph.
    if (c == '"' || c == '\\' ||
        (c == '?' && index > 0 && text[index - 1] == c))
      os << '\\' << c;
    else if (c == '\n')
      os << "\\n";
    else if (llvm::isPrint(c))
      os << c;
    else
      os << llvm::format("\\%03o", static_cast<unsigned char>(c));
  }
  return quoted + "\"";
}
