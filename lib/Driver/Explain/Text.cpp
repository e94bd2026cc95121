//===- Text.cpp - An explanation for the terminal -------------------------===//

#include "Wording.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

static constexpr size_t kWidth = 100;

static size_t getWidth(StringRef text) {
  return std::max(sys::unicode::columnWidthUTF8(makePrintable(text)), 0);
}

/// The length of the text that should stay on one line: up to a comma outside
/// brackets if `byItems`, and else one word.
static size_t measurePiece(StringRef text, bool byItems) {
  int depth = 0;
  for (size_t end = 0; byItems && end < text.size(); ++end) {
    depth += StringRef("([").contains(text[end]);
    depth -= StringRef(")]").contains(text[end]);
    if (depth == 0 && text.substr(end).starts_with(", "))
      return end + 1;
  }
  return byItems ? text.size() : std::min(text.find(' '), text.size());
}

namespace {
class TextPrinter {
public:
  TextPrinter(const Explanation &explanation, raw_ostream &os)
      : explanation(explanation), os(os) {}
  void run();

private:
  void printOp(size_t index, const OpExplanation &op);
  void printNest(ArrayRef<NestLine> nest);
  void printFacts(ArrayRef<Fact> facts);
  void printTable(const Table &table);
  void printHeading(const Twine &title) {
    endLine();
    printLine(2, title.str());
  }
  void printLine(size_t start, StringRef text, bool byItems = false) {
    put(start, start, text, byItems);
    endLine();
  }

  /// Writes `text` from column `start`, on a new line if that is past, and
  /// continues from column `hang`. Only a word that fits no line sticks out.
  void put(size_t start, size_t hang, StringRef text, bool byItems = false);
  void endLine() {
    os << "\n";
    column = 0;
  }

  const Explanation &explanation;
  raw_ostream &os;
  size_t column = 0;
};
} // namespace

void TextPrinter::put(size_t start, size_t hang, StringRef text, bool byItems) {
  while (!text.empty()) {
    size_t length = measurePiece(text, byItems);
    if (hang + getWidth(text.take_front(length)) > kWidth)
      length = measurePiece(text, /*byItems=*/false);
    StringRef piece = text.take_front(length);
    size_t width = getWidth(piece);
    if (column > 0 && column >= start) {
      endLine();
    } else if (start > hang && start + width > kWidth && column > 0) {
      endLine();
      start = hang;
    }
    os.indent(start - column) << makePrintable(piece);
    column = start + width;
    start = column + 1;
    text = text.substr(length + 1);
  }
}

void TextPrinter::printFacts(ArrayRef<Fact> facts) {
  constexpr size_t kTextColumn = 14;
  for (const Fact &fact : facts) {
    put(2, 2, fact.label);
    printLine(kTextColumn, fact.text, fact.isList);
  }
}

void TextPrinter::printTable(const Table &table) {
  constexpr size_t kIndent = 4, kGap = 2, kOverflowColumn = 8;
  SmallVector<size_t> widths(table.columns.size());
  for (const std::vector<std::string> &row : table.rows)
    for (auto [width, cell] : zip_equal(widths, row))
      width = std::max(width, std::min(getWidth(cell), kWidth));
  // The widest columns give way, and what sticks out of one breaks its row.
  while (kIndent + sum_of(widths) + kGap * (widths.size() - 1) > kWidth)
    --*max_element(widths);

  for (const std::vector<std::string> &row : table.rows) {
    size_t left = kIndent;
    for (auto [kind, width, cell] : zip_equal(table.columns, widths, row)) {
      size_t length = getWidth(cell);
      size_t start =
          left + (kind == 'f' && length < width ? width - length : 0);
      put(start + length <= kWidth ? start : kOverflowColumn, kOverflowColumn,
          cell);
      left += width + kGap;
    }
    endLine();
  }
}

void TextPrinter::printNest(ArrayRef<NestLine> nest) {
  constexpr size_t kMaxIndent = 36, kMaxNoteColumn = 64;
  unsigned maxDepth = 0;
  for (const NestLine &line : nest)
    maxDepth = std::max(maxDepth, line.depth);
  auto getIndent = [&](const NestLine &line) {
    size_t perLevel = 2 * maxDepth > kMaxIndent ? 1 : 2;
    return 4 + std::min(line.depth * perLevel, kMaxIndent);
  };
  size_t noteColumn = 0;
  for (const NestLine &line : nest)
    if (size_t end = getIndent(line) + getWidth(line.code) + 2;
        !line.note.empty())
      noteColumn = std::max(noteColumn, std::min(end, kMaxNoteColumn));

  for (const NestLine &line : nest) {
    put(getIndent(line), getIndent(line) + 4, line.code, /*byItems=*/true);
    if (!line.note.empty())
      put(noteColumn, noteColumn + 2, "# " + line.note);
    endLine();
  }
}

void TextPrinter::printOp(size_t index, const OpExplanation &op) {
  endLine();
  put(0, 2,
      formatv("Op {0} of {1}, at {2}", index + 1, explanation.ops.size(),
              describePlace(op))
          .str());
  endLine();
  printFacts(listTraits(op));
  printFacts(listResults(explanation, op));

  printHeading("Mapping, " + describeOrigin(explanation, op) + ":");
  printLine(4, op.mapping, /*byItems=*/true);
  printHeading("Loop nest:");
  printNest(op.nest);
  printHeading("Traffic:");
  printTable(tabulateTraffic(op.report));
  if (op.report.kernel && !op.report.kernel->accesses.empty()) {
    printHeading("Accesses. " + kAccessesLegend);
    printTable(tabulateAccesses(*op.report.kernel));
  }
  printHeading("Limits. " + kLimitsLegend);
  printTable(tabulateLimits(op.report));

  printHeading("Runners-up:");
  if (op.runnersUp.empty())
    printLine(4, describeNoRunnersUp(op));
  for (auto [rank, runnerUp] : enumerate(op.runnersUp)) {
    put(4, 4, utostr(rank + 1) + ".");
    printLine(7, runnerUp.reason);
    for (const RunnerUp::Difference &difference : runnerUp.differences) {
      put(7, 9, "- " + describeDifference(difference));
      endLine();
    }
    printLine(9, runnerUp.mapping, /*byItems=*/true);
  }
}

void TextPrinter::run() {
  printLine(0, describeSubject(explanation));
  printLine(0, describeCaveats(explanation));
  if (explanation.ops.empty())
    return;
  for (auto [index, op] : enumerate(explanation.ops))
    printOp(index, op);
  endLine();
  printLine(0, kTrafficLegend);

  if (explanation.ops.size() == 1 && explanation.ops.front().runs == 1)
    return;
  endLine();
  printLine(0, "Total");
  printTable(tabulateOps(explanation));
  endLine();
  printFacts(listTotals(explanation));
}

void mdhc::printAsText(const Explanation &explanation, raw_ostream &os) {
  TextPrinter(explanation, os).run();
}
