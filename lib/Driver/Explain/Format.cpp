//===- Format.cpp - Quantities and names, for people ----------------------===//

#include "Format.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

#include <charconv>
#include <cmath>

using namespace llvm;
using namespace mdhc;

std::string explain::formatNumber(double value) {
  if (value >= 999.5 && value < 1e15)
    return formatv("{0:N}", std::llround(value));
  return formatv("{0}", format("%.3g", value));
}

std::string explain::formatMetric(double value, StringRef unit) {
  constexpr StringLiteral kPrefixes[] = {"p", "n", "u", "m", "", "k",
                                         "M", "G", "T", "P", "E"};
  if (value == 0)
    return ("0 " + unit).str();
  size_t prefix = 0;
  value *= 1e12;
  for (; prefix + 1 < std::size(kPrefixes); ++prefix) {
    if (value < 999.5)
      break;
    value /= 1000;
  }
  return formatv("{0} {1}{2}", formatNumber(value), kPrefixes[prefix], unit);
}

std::string explain::formatBytes(double bytes) {
  constexpr StringLiteral kUnits[] = {"B",   "KiB", "MiB", "GiB",
                                      "TiB", "PiB", "EiB"};
  size_t unit = 0;
  bytes = std::round(bytes);
  for (; unit + 1 < std::size(kUnits); ++unit) {
    if (bytes < 1024)
      break;
    bytes /= 1024;
  }
  return formatv("{0} {1}", formatNumber(bytes), kUnits[unit]);
}

std::string explain::formatArea(double squareMicrons) {
  return formatNumber(squareMicrons / 1e6) + " mm2";
}

std::string explain::formatPercent(double share) {
  double tenths = std::round(share * 1000);
  if (tenths == 0 && share > 0)
    return "<0.1%";
  return formatNumber(tenths < 100 ? tenths / 10 : std::round(share * 100)) +
         "%";
}

std::string explain::formatCount(double count, StringRef noun) {
  count = std::round(count);
  return formatv("{0} {1}{2}", formatNumber(count), noun,
                 count == 1 ? "" : "s");
}

std::string explain::makePrintable(StringRef text) {
  std::string printable;
  while (!text.empty()) {
    const UTF8 *end = text.bytes_begin();
    UTF32 point = 0;
    bool isShown = convertUTF8Sequence(&end, text.bytes_end(), &point,
                                       strictConversion) == conversionOK &&
                   sys::unicode::isPrintable(point);
    StringRef piece = text.take_front(isShown ? end - text.bytes_begin() : 1);
    printable += isShown ? piece.str() : "\\" + toHex(piece);
    text = text.drop_front(piece.size());
  }
  return printable;
}

void explain::printCSVRow(ArrayRef<std::string> cells, raw_ostream &os) {
  interleave(
      cells, os,
      [&](StringRef cell) {
        std::string text = makePrintable(cell);
        if (double number = 0;
            StringRef(text).ltrim().find_first_of("=+-@") == 0 &&
            !to_float(text, number))
          text.insert(0, "'");
        if (text.find_first_of(",\"") == std::string::npos)
          os << text;
        else
          os << '"' << join(split(text, '"'), "\"\"") << '"';
      },
      ",");
  os << "\n";
}

std::string explain::formatExactly(double value) {
  if (std::abs(value) < 0x1p63 && value == std::round(value))
    return itostr(value);
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}
