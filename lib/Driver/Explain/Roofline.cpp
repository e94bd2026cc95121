//===- Roofline.cpp - Ops under the ceilings of their machine -------------===//

#include "Page.h"
#include "Plot.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

namespace {
/// Stands for all ops that fall on it.
struct Point {
  double operationsPerByte, operationsPerSecond;
  size_t memory;
  SmallVector<size_t, 1> ops;
  double seconds = 0;
};

} // namespace

/// What all threads together can read from a memory.
static double getBytesPerSecond(const Memory &memory, const Machine &machine) {
  double bytesPerCycle = memory.bytesPerCycle * machine.getNumCores();
  if (memory.totalBytesPerCycle == 0)
    return bytesPerCycle * machine.clockHz;
  double instances = 1;
  for (const UnitLevel &level : machine.levels) {
    if (memory.per.empty())
      break;
    instances *= level.count;
    if (level.name == memory.per)
      break;
  }
  instances = std::min<double>(instances, machine.getNumCores());
  return std::min(bytesPerCycle, instances * memory.totalBytesPerCycle) *
         machine.clockHz;
}

SmallVector<Ceiling> explain::listCeilings(const Machine &machine) {
  SmallVector<Ceiling> ceilings;
  const Accelerator *chip = machine.accelerator.get();
  if (!chip) {
    for (const Memory &memory : machine.memories)
      ceilings.push_back(
          {memory.name, memory.kind == Memory::Kind::Registers
                            ? 0
                            : getBytesPerSecond(memory, machine)});
    return ceilings;
  }
  for (auto [index, memory] : enumerate(chip->memories)) {
    double rate = memory.kind == Memory::Kind::Main ? memory.bytesPerCycle : 0;
    // The buffer next to a level is read through that level's network.
    if (unsigned depth = chip->getDepth(memory);
        chip->isArray() && index > 0 && rate == 0 &&
        chip->getDepth(chip->memories[index - 1]) > depth)
      rate = chip->levels[depth].bytesPerCycle * chip->countUnits(depth);
    ceilings.push_back({memory.name, rate * chip->clockHz});
  }
  return ceilings;
}

/// Each op is set against the memory whose ceiling is lowest for it.
static SmallVector<Point, 0> findPoints(const Explanation &explanation,
                                        ArrayRef<Ceiling> ceilings) {
  SmallVector<Point, 0> points;
  for (auto [index, op] : enumerate(explanation.ops)) {
    const CostReport &report = op.report;
    if (!isCharted(explanation, report))
      continue;
    auto getBytes = [&](size_t memory) {
      return report.levels[memory].readBytes +
             report.levels[memory].writtenBytes;
    };
    auto getSeconds = [&](size_t memory) {
      return getShare(getBytes(memory), ceilings[memory].bytesPerSecond);
    };
    size_t tightest = 1;
    for (size_t memory = 2; memory < ceilings.size(); ++memory)
      if (getSeconds(memory) > getSeconds(tightest))
        tightest = memory;
    Point point{getShare(report.operations, getBytes(tightest)),
                getShare(report.operations, report.seconds), tightest};
    if (!std::isnormal(point.operationsPerByte) ||
        !std::isnormal(point.operationsPerSecond))
      continue;
    auto *same = find_if(points, [&](const Point &other) {
      return other.operationsPerByte == point.operationsPerByte &&
             other.operationsPerSecond == point.operationsPerSecond &&
             other.memory == point.memory;
    });
    if (same == points.end())
      same = &points.emplace_back(point);
    same->ops.push_back(index + 1);
    same->seconds += op.runs * report.seconds;
  }
  // Where there is no room for all labels, those that matter most come first.
  sort(points, [](const Point &left, const Point &right) {
    return std::tie(right.seconds, left.ops) <
           std::tie(left.seconds, right.ops);
  });
  return points;
}

static void drawPoints(ArrayRef<Point> points, ArrayRef<Ceiling> ceilings,
                       const Axis &x, const Axis &y, raw_ostream &os) {
  SmallVector<std::pair<double, double>> taken;
  for (const Point &point : points) {
    auto [cx, cy] = taken.emplace_back(x.place(point.operationsPerByte),
                                       y.place(point.operationsPerSecond));
    os << formatv("<a href='#op{0}'><circle class='{1}' cx='{2:F1}' "
                  "cy='{3:F1}' r='5'><title>op {4:$[, ]}: {5} operations per "
                  "byte of {6}, {7}</title></circle></a>\n",
                  point.ops.front(), getColourClass(point.memory), cx, cy,
                  make_range(point.ops.begin(), point.ops.end()),
                  formatNumber(point.operationsPerByte),
                  escapeHTML(ceilings[point.memory].name),
                  formatMetric(point.operationsPerSecond, "op/s"));
  }

  // A label goes on the first side where it covers nothing, or else nowhere.
  constexpr double kGap = 14;
  for (auto [index, point] : enumerate(points)) {
    for (auto [dx, dy] : {std::pair(0., kGap),
                          {1.45 * kGap, 0.},
                          {-1.45 * kGap, 0.},
                          {0., -kGap}}) {
      double atX = taken[index].first + dx, atY = taken[index].second + dy;
      if (any_of(taken, [&](std::pair<double, double> other) {
            return std::abs(other.first - atX) < 1.4 * kGap &&
                   std::abs(other.second - atY) < 0.9 * kGap;
          }))
        continue;
      taken.emplace_back(atX, atY);
      drawText("middle", atX, atY + 4,
               utostr(point.ops.front()) + (point.ops.size() > 1 ? "+" : ""),
               os);
      break;
    }
  }
}

void explain::printRoofline(const Explanation &explanation, raw_ostream &os) {
  SmallVector<Ceiling> ceilings = listCeilings(explanation.machine);
  SmallVector<Point, 0> points = findPoints(explanation, ceilings);
  if (points.empty()) {
    os << "<p>No op both computes and moves data, so none has a place on a "
          "roofline.</p>\n";
    return;
  }

  // The peak depends on the type of the elements; this is the highest.
  double peak = 0;
  SmallVector<double> xs, ys;
  size_t numShown = 0;
  for (const Point &point : points) {
    xs.push_back(point.operationsPerByte);
    ys.push_back(point.operationsPerSecond);
    numShown += point.ops.size();
    peak = std::max({peak, point.operationsPerSecond,
                     explanation.ops[point.ops.front() - 1]
                         .report.peakOperationsPerSecond});
  }
  ys.append({peak, peak / 10});
  for (const auto &[name, bandwidth] : ceilings)
    if (bandwidth > 0)
      xs.append({peak / bandwidth, peak / bandwidth / 3});
  Axis x(xs, kLeft, kRight), y(ys, kBottom, kTop);

  os << formatv("<figure><svg viewBox='0 0 {0:F0} {1:F0}' role='img' "
                "aria-label='Roofline'>\n",
                kPictureWidth, kPictureHeight);
  drawAxes(x, "operations per byte", y, "operations per second", os);
  std::string legend =
      "<li class='peak'>compute, " + formatMetric(peak, "op/s") + "</li>";
  double firstRidge = x.getMax();
  for (auto [index, ceiling] : enumerate(ceilings)) {
    double bandwidth = ceiling.bytesPerSecond;
    if (bandwidth == 0)
      continue;
    double start = std::max(x.getMin(), y.getMin() / bandwidth);
    firstRidge = std::min(firstRidge, peak / bandwidth);
    drawLine(getColourClass(index), x.place(start), y.place(start * bandwidth),
             x.place(peak / bandwidth), y.place(peak), os);
    legend += formatv("<li class='{0}'>{1}, {2}/s</li>", getColourClass(index),
                      escapeHTML(ceiling.name), formatBytes(bandwidth));
  }
  drawLine("peak", x.place(firstRidge), y.place(peak), kRight, y.place(peak),
           os);
  drawPoints(points, ceilings, x, y, os);
  os << "</svg><figcaption><ul class='legend'>" << legend
     << "</ul><p class='note'>Lines are ceilings for all units together. An "
        "op has the colour of the memory whose ceiling is lowest for it, and "
        "is placed by the bytes that it moves there. Numbers name ops; + marks "
        "several at one point.";
  if (numShown < explanation.ops.size())
    os << " Left out, for computing or moving nothing: "
       << formatCount(explanation.ops.size() - numShown, "op") << ".";
  os << "</p></figcaption></figure>\n";
}
