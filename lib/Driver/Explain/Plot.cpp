//===- Plot.cpp - Logarithmic axes in SVG ---------------------------------===//

#include "Plot.h"

#include "Page.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

void explain::drawLine(StringRef style, double x1, double y1, double x2,
                       double y2, raw_ostream &os) {
  os << formatv("<line class='{0}' x1='{1:F1}' y1='{2:F1}' x2='{3:F1}' "
                "y2='{4:F1}'/>\n",
                style, x1, y1, x2, y2);
}

void explain::drawText(StringRef anchor, double x, double y, StringRef text,
                       raw_ostream &os) {
  os << formatv("<text text-anchor='{0}' x='{1:F1}' y='{2:F1}'>{3}</text>\n",
                anchor, x, y, escapeHTML(text));
}

void explain::drawAxes(const Axis &x, StringRef xTitle, const Axis &y,
                       StringRef yTitle, raw_ostream &os) {
  for (double tick : x.getTicks()) {
    drawLine("grid", x.place(tick), kTop, x.place(tick), kBottom, os);
    drawText("middle", x.place(tick), kBottom + 17,
             tick >= 0.01 && tick < 1000 ? formatNumber(tick)
                                         : formatMetric(tick, ""),
             os);
  }
  for (double tick : y.getTicks()) {
    drawLine("grid", kLeft, y.place(tick), kRight, y.place(tick), os);
    drawText("end", kLeft - 6, y.place(tick) + 4, formatMetric(tick, ""), os);
  }
  drawText("middle", (kLeft + kRight) / 2, kPictureHeight - 6, xTitle, os);
  os << "<g transform='rotate(-90)'>";
  drawText("middle", -(kTop + kBottom) / 2, 11, yTitle, os);
  os << "</g>\n";
}
