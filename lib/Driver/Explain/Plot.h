//===- Plot.h - Logarithmic axes in SVG -------------------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLAIN_PLOT_H
#define MDHC_LIB_DRIVER_EXPLAIN_PLOT_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>

namespace mdhc::explain {

/// The picture, and the plot inside it.
constexpr double kPictureWidth = 480, kPictureHeight = 330;
constexpr double kLeft = 64, kRight = 466, kTop = 12, kBottom = 286;

/// A logarithmic scale over whole powers of ten.
struct Axis {
  Axis(llvm::ArrayRef<double> values, double from, double to)
      : from(from), to(to) {
    constexpr double kMarginDecades = 0.15;
    low = std::floor(std::log10(*llvm::min_element(values)) - kMarginDecades);
    high = std::ceil(std::log10(*llvm::max_element(values)) + kMarginDecades);
  }

  double place(double value) const {
    return from + (to - from) * (std::log10(value) - low) / (high - low);
  }
  double getMin() const { return std::pow(10, low); }
  double getMax() const { return std::pow(10, high); }
  llvm::SmallVector<double> getTicks() const {
    constexpr int kMaxTicks = 7;
    llvm::SmallVector<double> ticks;
    for (int power = low; power <= high; power += 1 + (high - low) / kMaxTicks)
      ticks.push_back(std::pow(10, power));
    return ticks;
  }

  double from, to;
  int low, high;
};

void drawLine(llvm::StringRef style, double x1, double y1, double x2, double y2,
              llvm::raw_ostream &os);
void drawText(llvm::StringRef anchor, double x, double y, llvm::StringRef text,
              llvm::raw_ostream &os);
/// With grid lines of the class "grid".
void drawAxes(const Axis &x, llvm::StringRef xTitle, const Axis &y,
              llvm::StringRef yTitle, llvm::raw_ostream &os);

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLAIN_PLOT_H
