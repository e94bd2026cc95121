//===- Wording.h - What the text and the page both say ----------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLAIN_WORDING_H
#define MDHC_LIB_DRIVER_EXPLAIN_WORDING_H

#include "Format.h"
#include "mdhc/Driver/Explanation.h"

namespace mdhc::explain {

struct Fact {
  std::string label, text;
  /// Whether lines should break at its commas.
  bool isList = false;

  bool operator==(const Fact &) const = default;
};

/// The first row holds the headings.
struct Table {
  /// For each column, whether it holds words ('w') or figures ('f').
  llvm::StringRef columns;
  std::vector<std::vector<std::string>> rows;
};

std::string describeSubject(const Explanation &explanation);
/// What the reader should know before trusting any figure.
std::string describeCaveats(const Explanation &explanation);
std::string describePlace(const OpExplanation &op);
std::string describeOrigin(const Explanation &explanation,
                           const OpExplanation &op);
std::string describeBottleneck(const CostReport &report);
std::string describeDifference(const RunnerUp::Difference &difference);

/// What the op is, and what it is predicted to cost.
std::vector<Fact> listTraits(const OpExplanation &op);
std::vector<Fact> listResults(const Explanation &explanation,
                              const OpExplanation &op);
std::vector<Fact> listTotals(const Explanation &explanation);

/// Each memory's row is followed by its operands', whose first cell is empty.
Table tabulateTraffic(const CostReport &report);
Table tabulateAccesses(const KernelReport &kernel);
Table tabulateLimits(const CostReport &report);
Table tabulateOps(const Explanation &explanation);

constexpr llvm::StringLiteral kTrafficLegend =
    "The footprint is the largest tile that a memory holds, and the buffer is "
    "what is set aside there. Reads go towards the units, and writes come from "
    "them. Reuse is the bytes read for each byte fetched, and fan-out the "
    "lanes or units that one read serves. Caches are as an earlier call left "
    "them.";
constexpr llvm::StringLiteral kAccessesLegend =
    "Coalescing is the share of the sectors fetched that a warp uses.";
constexpr llvm::StringLiteral kLimitsLegend =
    "What each would take alone; they partly overlap.";
inline llvm::StringRef describeNoRunnersUp(const OpExplanation &op) {
  if ((op.report.chip || !op.hostReason.empty()) &&
      op.origin != OpExplanation::Origin::Model)
    return "None are ranked; --schedule model shows the model's choice.";
  return op.isInGroup ? "None are ranked for fused ops."
                      : "None: this op leaves no choice that matters.";
}

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLAIN_WORDING_H
