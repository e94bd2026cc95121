//===- FieldKinds.h - The kinds of value that keys have ---------*- C++ -*-===//

#ifndef MDHC_LIB_MACHINE_FILE_FIELDKINDS_H
#define MDHC_LIB_MACHINE_FILE_FIELDKINDS_H

#include "Fields.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace mdhc::file {

struct Unit {
  llvm::StringLiteral suffix;
  double factor;
};

inline constexpr Unit kSizeUnits[] = {{"B", 1},
                                      {"KiB", 0x1p10},
                                      {"MiB", 0x1p20},
                                      {"GiB", 0x1p30},
                                      {"TiB", 0x1p40}};
inline constexpr Unit kClockUnits[] = {
    {"Hz", 1}, {"kHz", 1e3}, {"MHz", 1e6}, {"GHz", 1e9}};

/// Uses the largest unit in which `value` is whole.
std::string printQuantity(double value, llvm::ArrayRef<Unit> units = {});
std::optional<double> parseQuantity(llvm::StringRef text,
                                    llvm::ArrayRef<Unit> units = {});

template <typename T>
Field number(llvm::StringRef key, Presence presence, T &member, double min,
             double max, llvm::ArrayRef<Unit> units = {}) {
  std::string expectation =
      (std::is_integral_v<T> ? "a whole number from " : "a number from ") +
      printQuantity(min, units) + " to " + printQuantity(max, units);
  llvm::ListSeparator comma;
  if (!units.empty())
    expectation += ", in one of ";
  for (const Unit &unit : units)
    expectation += (llvm::StringRef(comma) + unit.suffix).str();
  auto parse = [=, &member](llvm::StringRef text) {
    double value = parseQuantity(text, units).value_or(NAN);
    if (!(min <= value && value <= max))
      return false;
    member = static_cast<T>(value);
    return static_cast<double>(member) == value;
  };
  return {key, presence, &member, expectation, parse, [=, &member] {
            return printQuantity(static_cast<double>(member), units);
          }};
}

/// A field whose values are 0, 1 and so on, spelled `names`.
template <typename T>
Field choice(llvm::StringRef key, Presence presence, T &member,
             const std::vector<llvm::StringRef> &names) {
  auto parse = [=, &member](llvm::StringRef text) {
    auto found = llvm::find(names, text.lower());
    if (found != names.end())
      member = static_cast<T>(found - names.begin());
    return found != names.end();
  };
  return {key,
          presence,
          &member,
          "one of " + llvm::join(names, ", "),
          parse,
          [=, &member] { return names[static_cast<size_t>(member)].str(); }};
}

Field powerOfTwo(llvm::StringRef key, Presence presence, int64_t &member,
                 int64_t min, int64_t max);
/// A field of letters, digits and `punctuation`, which YAML need not quote.
Field word(llvm::StringRef key, Presence presence, std::string &member,
           llvm::StringRef punctuation);
Field flag(llvm::StringRef key, bool &member);
Field joules(llvm::StringRef key, double &member);

} // namespace mdhc::file

#endif // MDHC_LIB_MACHINE_FILE_FIELDKINDS_H
