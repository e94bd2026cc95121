//===- HTML.cpp - An explanation as one self-contained page ---------------===//

#include "Page.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

static constexpr size_t kNumColours = 6;

static constexpr StringLiteral kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --text: #1c2128; --faint: #59626d; --page: #fff;
  --box: #f4f6f8; --rule: #d8dde3; --link: #0b5cad; --m0: #8a63d2; --m1: #1f78c8;
  --m2: #14916b; --m3: #c98500; --m4: #d1453b; --m5: #b8509e; }
@media (prefers-color-scheme: dark) {
  :root { --text: #e3e7ec; --faint: #9ba5b1; --page: #14171b; --box: #1e2329;
    --rule: #363d46; --link: #79b8ff; --m0: #b79af0; --m1: #5aaef5; --m2: #45c79e;
    --m3: #e8b341; --m4: #f4796f; --m5: #e58bcf; }
}
.m0 { --c: var(--m0); } .m1 { --c: var(--m1); } .m2 { --c: var(--m2); }
.m3 { --c: var(--m3); } .m4 { --c: var(--m4); } .m5 { --c: var(--m5); }
.peak { --c: var(--text); } .plain { --c: var(--faint); }
body { max-width: 66rem; margin: 0 auto; padding: 1rem; color: var(--text);
  background: var(--page); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: .3rem 0; }
h2 { font-size: 1.15rem; margin: 1.5rem 0 .5rem; }
h3 { font-size: 1rem; margin: 1.2rem 0 .4rem; }
p { margin: .3rem 0; }
a { color: var(--link); }
.note, dt, th { color: var(--faint); }
.note { font-size: .88rem; }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .15rem .6rem; }
dd { margin: 0; }
.charts { display: grid; gap: 0 2.5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .6rem; text-align: left; vertical-align: top; white-space: nowrap; }
th { font-weight: 600; }
.figures tr:not(.part) > * { border-top: 1px solid var(--rule); }
.figures .f { text-align: right; }
.part { color: var(--faint); }
.bars { display: grid; grid-template-columns: fit-content(35%) 1fr max-content; gap: .3rem .6rem;
  align-items: center; }
.bars > :nth-child(3n) { text-align: right; }
.bars i { display: block; height: .8rem; border-radius: 2px; background: var(--c); }
pre, .nest { margin: .3rem 0; padding: .5rem .7rem; border-radius: 4px; background: var(--box);
  font: 13px/1.5 ui-monospace, monospace; }
pre { white-space: pre-wrap; }
.nest td { padding: 0 1.5rem 0 0; white-space: pre; }
.nest td + td { width: 100%; min-width: 36ch; white-space: normal; color: var(--faint); }
details { border-top: 1px solid var(--rule); padding: .4rem 0; }
details[open] { padding-bottom: 1.5rem; }
summary { cursor: pointer; }
ol, ul { margin: .3rem 0; padding-left: 1.4rem; }
ol > li { margin-bottom: .8rem; }
figure { margin: 0; }
svg { width: 100%; max-width: 40rem; }
svg text { fill: var(--faint); font-size: 12px; pointer-events: none;
  stroke: var(--page); stroke-width: 3; paint-order: stroke; }
@media (max-width: 30rem) { svg text { font-size: 14px; } }
svg line { stroke: var(--c); stroke-width: 2; stroke-linecap: round; }
svg .grid { stroke: var(--rule); stroke-width: 1; }
svg circle { fill: var(--c); stroke: var(--page); }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; padding: 0; list-style: none;
  font-size: .88rem; }
.legend li::before { content: ""; display: inline-block; width: 1rem; height: 3px;
  margin: 0 .35rem .25rem 0; background: var(--c); }
</style>
)";

std::string explain::escapeHTML(StringRef text) {
  std::string escaped;
  raw_string_ostream os(escaped);
  printHTMLEscaped(makePrintable(text), os);
  return escaped;
}

std::string explain::getColourClass(size_t memory) {
  return "m" + utostr(memory % kNumColours);
}

namespace {
struct Bar {
  std::string label, colourClass;
  double value;
};

class PagePrinter {
public:
  PagePrinter(const Explanation &explanation, raw_ostream &os)
      : explanation(explanation), os(os) {}
  void run();

private:
  void printWarnings();
  void printCharts();
  void printOp(size_t number, const OpExplanation &op);
  void printRunnersUp(const OpExplanation &op);
  void printFacts(ArrayRef<Fact> facts);
  void printBars(ArrayRef<Bar> bars, function_ref<std::string(double)> format);
  /// With `linksToOps`, the first cell of row n leads to op n.
  void printTable(const Table &table, bool linksToOps = false);
  /// `start` is the tag's name with any attributes.
  void printElement(StringRef start, const Twine &text) {
    os << "<" << start << ">" << escapeHTML(text.str()) << "</"
       << start.split(' ').first << ">\n";
  }
  void printNote(StringRef text) { printElement("p class='note'", text); }

  const Explanation &explanation;
  raw_ostream &os;
};
} // namespace

void PagePrinter::printFacts(ArrayRef<Fact> facts) {
  os << "<dl>\n";
  for (const Fact &fact : facts) {
    printElement("dt", fact.label);
    printElement("dd", fact.text);
  }
  os << "</dl>\n";
}

void PagePrinter::printTable(const Table &table, bool linksToOps) {
  os << "<div class='scroll'><table class='figures'>\n";
  for (auto [number, row] : enumerate(table.rows)) {
    os << (row.front().empty() ? "<tr class='part'>" : "<tr>");
    for (auto [column, kind, cell] : enumerate(table.columns, row)) {
      std::string text = escapeHTML(cell);
      if (linksToOps && number > 0 && column == 0)
        text = formatv("<a href='#op{0}'>{1}</a>", number, text);
      os << formatv("<{0}{1}>{2}</{0}>", number == 0 ? "th" : "td",
                    kind == 'f' ? " class='f'" : "", text);
    }
    os << "</tr>\n";
  }
  os << "</table></div>\n";
}

void PagePrinter::printBars(ArrayRef<Bar> bars,
                            function_ref<std::string(double)> format) {
  double longest = 0;
  for (const Bar &bar : bars)
    longest = std::max(longest, bar.value);
  os << "<div class='bars'>\n";
  for (const Bar &bar : bars) {
    printElement("span", bar.label);
    os << formatv("<span><i class='{0}' style='width: {1:P1}'></i></span>",
                  bar.colourClass, getShare(bar.value, longest));
    printElement("span", format(bar.value));
  }
  os << "</div>\n";
}

void PagePrinter::printWarnings() {
  if (explanation.warnings.empty())
    return;
  os << "<details><summary><b>"
     << formatCount(explanation.warnings.size(), "warning")
     << "</b></summary><ul>\n";
  for (const Warning &warning : explanation.warnings)
    printElement("li", warning.place + ": " + warning.message);
  os << "</ul></details>\n";
}

void PagePrinter::printCharts() {
  // An accelerator's charts leave out its host.
  auto sum = [&](function_ref<double(const CostReport &)> getFigure) {
    return explanation.sum([&](const CostReport &report) {
      return isCharted(explanation, report) ? getFigure(report) : 0;
    });
  };
  SmallVector<Bar> traffic,
      energy = {
          {"computing", "peak", sum(std::mem_fn(&CostReport::computeJoules))}};
  for (auto [index, memory] : enumerate(listCeilings(explanation.machine))) {
    traffic.push_back(
        {memory.name, getColourClass(index), sum([&](const CostReport &report) {
           return report.levels[index].readBytes +
                  report.levels[index].writtenBytes;
         })});
    energy.push_back(
        {memory.name, getColourClass(index), sum([&](const CostReport &report) {
           return report.levels[index].joules;
         })});
  }
  if (const Accelerator *chip = explanation.machine.accelerator.get();
      chip && chip->isArray())
    energy.push_back({"networks", "plain", sum([](const CostReport &report) {
                        return sum_of(
                            map_range(report.chip->networks,
                                      std::mem_fn(&NetworkReport::joules)));
                      })});
  energy.push_back(
      {"idle power", "plain", sum(std::mem_fn(&CostReport::idleJoules))});

  os << "<div class='charts'><section><h2>Roofline</h2>\n";
  printRoofline(explanation, os);
  os << "</section><section><h2>Traffic per level</h2>\n";
  printBars(traffic, formatBytes);
  printNote("Bytes read and written in one call.");
  os << "<h2>Energy per level</h2>\n";
  printBars(energy, [](double joules) { return formatMetric(joules, "J"); });
  os << "</section></div>\n";
}

void PagePrinter::printRunnersUp(const OpExplanation &op) {
  if (op.runnersUp.empty())
    return printNote(describeNoRunnersUp(op));
  os << "<ol>\n";
  for (const RunnerUp &runnerUp : op.runnersUp) {
    os << "<li>";
    printElement("p", runnerUp.reason);
    os << "<ul>\n";
    for (const RunnerUp::Difference &difference : runnerUp.differences)
      printElement("li", describeDifference(difference));
    os << "</ul>\n";
    printElement("pre", runnerUp.mapping);
    os << "</li>\n";
  }
  os << "</ol>\n";
}

void PagePrinter::printOp(size_t number, const OpExplanation &op) {
  // Following a link into a closed element opens it.
  constexpr size_t kMaxOpenOps = 3;
  os << formatv("<details{0}><summary><b>Op {1}</b>, {2}, {3}, at {4}</summary>"
                "<div id='op{1}' style='scroll-margin-top: 3rem'>\n",
                explanation.ops.size() <= kMaxOpenOps ? " open" : "", number,
                getName(op.report.operatorClass),
                formatMetric(op.report.seconds, "s"),
                escapeHTML(describePlace(op)));
  std::vector<Fact> facts = listTraits(op);
  append_range(facts, listResults(explanation, op));
  printFacts(facts);

  printElement("h3", "Mapping, " + describeOrigin(explanation, op));
  printElement("pre", op.mapping);
  os << "<h3>Loop nest</h3><div class='nest scroll'><table>\n";
  for (const NestLine &line : op.nest) {
    os << "<tr>";
    printElement(line.note.empty() ? "td colspan='2'" : "td",
                 std::string(2 * line.depth, ' ') + line.code);
    if (!line.note.empty())
      printElement("td", line.note);
    os << "</tr>\n";
  }
  os << "</table></div><h3>Traffic</h3>\n";
  printTable(tabulateTraffic(op.report));
  printNote(kTrafficLegend);
  if (op.report.kernel && !op.report.kernel->accesses.empty()) {
    os << "<h3>Accesses</h3>\n";
    printTable(tabulateAccesses(*op.report.kernel));
    printNote(kAccessesLegend);
  }
  os << "<h3>Limits</h3>\n";
  printTable(tabulateLimits(op.report));
  printNote(kLimitsLegend);
  os << "<h3>Runners-up</h3>\n";
  printRunnersUp(op);
  os << "</div></details>\n";
}

void PagePrinter::run() {
  os << kHead;
  printElement("title", "mdhc explain: @" + explanation.function);
  os << "</head>\n<body>\n";
  printElement("h1", "@" + explanation.function);
  printElement("p", describeSubject(explanation));
  printNote(describeCaveats(explanation));
  if (!explanation.ops.empty()) {
    printFacts(listTotals(explanation));
    printWarnings();
    printCharts();
    os << "<h2>Ops</h2>\n";
    printTable(tabulateOps(explanation), /*linksToOps=*/true);
    os << "<h2>Details</h2>\n";
    for (auto [index, op] : enumerate(explanation.ops))
      printOp(index + 1, op);
  }
  os << "</body>\n</html>\n";
}

void mdhc::printAsHTML(const Explanation &explanation, raw_ostream &os) {
  PagePrinter(explanation, os).run();
}
