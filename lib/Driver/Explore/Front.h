//===- Front.h - The best designs, for people and programs ------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLORE_FRONT_H
#define MDHC_LIB_DRIVER_EXPLORE_FRONT_H

#include "mdhc/Search/Exploration.h"

namespace mdhc::explain {

/// The points are best first, and numbered from 1.
struct Front {
  const DesignSpace &space;
  llvm::ArrayRef<std::string> programs;
  llvm::ArrayRef<DesignPoint> points;
};

/// Without an extension, as in "point-07".
std::string getPointName(size_t index);

void printFrontAsCSV(const Front &front, llvm::raw_ostream &os);
void printFrontAsSVG(const Front &front, llvm::raw_ostream &os);
/// The first few points.
void printFrontAsText(const Front &front, llvm::raw_ostream &os);

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLORE_FRONT_H
