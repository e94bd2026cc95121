//===- Parts.h - The parts of an explanation that read the IR ---*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_EXPLAIN_PARTS_H
#define MDHC_LIB_DRIVER_EXPLAIN_PARTS_H

#include "mdhc/Analysis/CostAnalysis.h"
#include "mdhc/Driver/Explanation.h"
#include "mdhc/Transforms/Constants/Constants.h"

namespace mdhc::explain {

/// As a file of mappings takes it.
std::string getMappingText(mapping::PlanAttr plan);

/// As `OpExplanation::runs` and `runsAreKnown`.
std::pair<double, bool> countRuns(mdh::HomOp op,
                                  const ConstantAnalysis &constants);

/// The name of a dimension that loops cut: "y_x" if `x` is merged into `y`.
std::string getMergedName(const Problem &problem, const LoopNest &nest,
                          unsigned dim);

/// A tile of another op that a nest computes.
struct FuseLine {
  unsigned position;
  /// That op's position in the explanation.
  size_t op;
  const Problem *tile;
};

std::vector<NestLine> writeNest(mdh::HomOp op, const Problem &problem,
                                const LoopNest &nest, const Machine &machine,
                                llvm::ArrayRef<FuseLine> fuses);

/// Sets each of `ranking`, the model's choice first, against the op's own legal
/// mapping, and leaves out repeats.
std::vector<RunnerUp> judgeRunnersUp(mdh::HomOp op,
                                     llvm::ArrayRef<mapping::PlanAttr> ranking,
                                     const Machine &machine,
                                     CostAnalysis &costs);

} // namespace mdhc::explain

#endif // MDHC_LIB_DRIVER_EXPLAIN_PARTS_H
