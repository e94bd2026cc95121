//===- Format.h - Quantities and names, for people --------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLAIN_FORMAT_H
#define MDHC_LIB_DRIVER_EXPLAIN_FORMAT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace mdhc::explain {

/// Zero if `whole` is.
inline double getShare(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

/// About three significant digits, without an exponent where that is short.
std::string formatNumber(double value);
/// With a prefix from pico to exa, as in "1.25 ms".
std::string formatMetric(double value, llvm::StringRef unit);
std::string formatBytes(double bytes);
std::string formatArea(double squareMicrons);
std::string formatPercent(double share);
/// As in "1 trip" and "1,024 trips".
std::string formatCount(double count, llvm::StringRef noun);

/// Spells out, as in `\1B`, bytes that are not UTF-8 or that control a display.
std::string makePrintable(llvm::StringRef text);

/// Quotes cells as RFC 4180 says. One that a spreadsheet would take for a
/// formula gets an apostrophe first.
void printCSVRow(llvm::ArrayRef<std::string> cells, llvm::raw_ostream &os);
/// With all its digits, for a program to read.
std::string formatExactly(double value);

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLAIN_FORMAT_H
