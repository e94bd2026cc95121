//===- FieldKinds.cpp - The kinds of value that keys have -----------------===//

#include "FieldKinds.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/YAMLParser.h"

#include <charconv>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;
using enum Presence;

std::string file::printQuantity(double value, ArrayRef<Unit> units) {
  for (const Unit &unit : reverse(units))
    if (value != 0 && std::fmod(value, unit.factor) == 0)
      return printQuantity(value / unit.factor, {}) + " " + unit.suffix.str();
  // Either way these are the fewest digits that read back as `value`.
  auto format = value != 0 && std::abs(value) < 1e-4
                    ? std::chars_format::scientific
                    : std::chars_format::fixed;
  char digits[64];
  return {digits, std::to_chars(digits, std::end(digits), value, format).ptr};
}

std::string file::printSize(int64_t bytes) {
  return printQuantity(static_cast<double>(bytes), kSizeUnits);
}

std::string file::quote(StringRef text) {
  constexpr size_t kMaxShown = 60;
  return "'" + yaml::escape(text.take_front(kMaxShown)) +
         (text.size() > kMaxShown ? "...'" : "'");
}

std::optional<double> file::parseQuantity(StringRef text,
                                          ArrayRef<Unit> units) {
  double value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc())
    return std::nullopt;
  StringRef suffix = text.drop_front(end - text.begin()).trim();
  if (suffix.empty())
    return value;
  for (const Unit &unit : units)
    if (suffix == unit.suffix)
      return value * unit.factor;
  return std::nullopt;
}

Field file::powerOfTwo(StringRef key, Presence presence, int64_t &member,
                       int64_t min, int64_t max) {
  Field field = number(key, presence, member, static_cast<double>(min),
                       static_cast<double>(max));
  field.expectation =
      "a power of two from " + itostr(min) + " to " + itostr(max);
  field.parse = [parse = field.parse, &member](StringRef text) {
    return parse(text) && isPowerOf2_64(member);
  };
  return field;
}

Field file::word(StringRef key, Presence presence, std::string &member,
                 StringRef punctuation) {
  auto parse = [=, &member](StringRef text) {
    member = text;
    return (!text.empty() || presence == Presence::Optional) &&
           all_of(text, [&](char c) {
             return isAlnum(c) || punctuation.contains(c);
           });
  };
  return {key,     presence,
          &member, "a word of letters, digits and '" + punctuation.str() + "'",
          parse,   [&member] { return member; }};
}

Field file::flag(StringRef key, bool &member) {
  return choice(key, Optional, member, {"false", "true"});
}

/// The limit catches picojoules that were written as joules.
Field file::joules(StringRef key, double &member) {
  return number(key, Optional, member, 0, 1e-6);
}
