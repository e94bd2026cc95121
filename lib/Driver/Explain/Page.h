//===- Page.h - Pieces of the HTML page -------------------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLAIN_PAGE_H
#define MDHC_LIB_DRIVER_EXPLAIN_PAGE_H

#include "Wording.h"

namespace mdhc::explain {

/// Safe between tags and in quoted attributes. Every name goes through this.
std::string escapeHTML(llvm::StringRef text);

/// The class that gives a memory the same colour everywhere on the page.
std::string getColourClass(size_t memory);

struct Ceiling {
  std::string name;
  /// What all units together can read; 0 if nothing limits that.
  double bytesPerSecond;
};

/// The memories of the machine, or of its accelerator.
llvm::SmallVector<Ceiling> listCeilings(const Machine &machine);

/// Whether the levels of `report` are those memories.
inline bool isCharted(const Explanation &explanation,
                      const CostReport &report) {
  return !explanation.machine.accelerator || report.chip;
}

/// Prints a `<figure>`, or a paragraph if no op has a place on it.
void printRoofline(const Explanation &explanation, llvm::raw_ostream &os);

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLAIN_PAGE_H
