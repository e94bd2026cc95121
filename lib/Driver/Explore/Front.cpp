//===- Front.cpp - The best designs, for people and programs --------------===//

#include "Front.h"

#include "../Explain/Page.h"
#include "../Explain/Plot.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

std::string explain::getPointName(size_t index) {
  return formatv("point-{0,0+2}", index + 1);
}

static std::string describeDesign(const Front &front,
                                  const DesignPoint &point) {
  SmallVector<std::string> parts;
  if (front.programs.size() > 1)
    parts.push_back(front.programs[point.program]);
  for (auto [choice, pick] : zip_equal(front.space.choices, point.picks))
    parts.push_back(choice.key + " " + choice.values[pick]);
  return join(parts, ", ");
}

static std::string describeFigures(const DesignPoint &point) {
  return formatv("{0}, {1}, {2}, {3}", formatMetric(point.seconds, "s"),
                 formatMetric(point.joules, "J"),
                 formatArea(point.silicon.squareMicrons),
                 formatMetric(point.silicon.watts, "W"));
}

void explain::printFrontAsCSV(const Front &front, raw_ostream &os) {
  std::vector<std::string> header = {
      "point",         "program",      "score",    "predicted_seconds",
      "energy_joules", "energy_delay", "area_um2", "power_watts"};
  for (const DesignSpace::Choice &choice : front.space.choices)
    header.push_back(choice.key);
  append_values(header, "machine", "mappings");
  printCSVRow(header, os);
  for (auto [index, point] : enumerate(front.points)) {
    std::vector<std::string> row = {
        utostr(index + 1), front.programs[point.program],
        front.space.scores.empty()
            ? ""
            : formatExactly(front.space.scores[point.program])};
    for (double figure :
         {point.seconds, point.joules, point.seconds * point.joules,
          point.silicon.squareMicrons, point.silicon.watts})
      row.push_back(formatExactly(figure));
    for (auto [choice, pick] : zip_equal(front.space.choices, point.picks))
      row.push_back(choice.values[pick]);
    append_values(row, getPointName(index) + ".yaml",
                  getPointName(index) + ".mapping");
    printCSVRow(row, os);
  }
}

void explain::printFrontAsSVG(const Front &front, raw_ostream &os) {
  constexpr StringLiteral kColours[] = {"#1f78c8", "#14916b", "#c98500",
                                        "#8a63d2", "#d1453b", "#b8509e"};
  constexpr double kLineHeight = 16, kLargestRadius = 9, kSmallestRadius = 2;
  // A machine without energies still gets a picture.
  auto getPlace = [](const DesignPoint &point) {
    return std::pair(std::max(point.seconds, 1e-12),
                     std::max(point.joules, 1e-15));
  };
  SmallVector<double> times, energies;
  double largestArea = 0;
  for (const DesignPoint &point : front.points) {
    times.push_back(getPlace(point).first);
    energies.push_back(getPlace(point).second);
    largestArea = std::max(largestArea, point.silicon.squareMicrons);
  }
  Axis x(times, kLeft, kRight), y(energies, kBottom, kTop);

  os << formatv("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {0:F0} "
                "{1:F0}' font-family='sans-serif' font-size='12'>\n",
                kPictureWidth,
                kPictureHeight + kLineHeight * (front.programs.size() + 1.5))
     << "<style>.grid { stroke: #d8dde3 } text { fill: #59626d }</style>\n"
        "<rect width='100%' height='100%' fill='white'/>\n";
  drawAxes(x, "seconds", y, "joules", os);
  for (size_t index = front.points.size(); index-- > 0;) {
    const DesignPoint &point = front.points[index];
    double share =
        std::max(getShare(point.silicon.squareMicrons, largestArea), 0.);
    os << formatv(
        "<circle cx='{0:F1}' cy='{1:F1}' r='{2:F1}' fill='{3}' "
        "fill-opacity='0.55' stroke='{4}'><title>{5}</title></circle>\n",
        x.place(times[index]), y.place(energies[index]),
        std::max(kLargestRadius * std::sqrt(share), kSmallestRadius),
        kColours[point.program % std::size(kColours)],
        index == 0 ? "black" : "white",
        escapeHTML(formatv("{0}: {1}; {2}", getPointName(index),
                           describeFigures(point), describeDesign(front, point))
                       .str()));
  }
  double line = kPictureHeight + kLineHeight;
  drawText("start", kLeft, line,
           "The largest disc is " + formatArea(largestArea) +
               ". The best design has a black rim.",
           os);
  for (auto [index, program] : enumerate(front.programs)) {
    line += kLineHeight;
    os << formatv("<circle cx='{0:F0}' cy='{1:F0}' r='4' fill='{2}'/>\n",
                  kLeft + 4, line - 4, kColours[index % std::size(kColours)]);
    drawText("start", kLeft + 14, line, program, os);
  }
  os << "</svg>\n";
}

void explain::printFrontAsText(const Front &front, raw_ostream &os) {
  constexpr size_t kNumShown = 5;
  for (auto [index, point] : enumerate(front.points.take_front(kNumShown)))
    os << getPointName(index) << ": " << describeFigures(point) << "\n  "
       << makePrintable(describeDesign(front, point)) << "\n";
}
