//===- Profit.h - What joining ops gains ------------------------*- C++ -*-===//
//
// Ops have no mappings yet, and a search for each candidate would be too slow.
// So an op is priced as if it were mapped well: its instructions on full
// vectors, each array moved once, and the start of its threads.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_TRANSFORMS_FUSION_PROFIT_H
#define MDHC_LIB_TRANSFORMS_FUSION_PROFIT_H

#include "Graph.h"
#include "mdhc/Machine/Machine.h"

namespace mdhc::fusion {

class Profit {
public:
  Profit(const Machine &machine, const Graph &graph)
      : machine(machine), graph(graph) {}

  /// The cycles that a call saves if `after` run in place of `before`. Work on
  /// constants is free, unless there is no other.
  double getGain(llvm::ArrayRef<mdh::HomOp> before,
                 llvm::ArrayRef<mdh::HomOp> after);
  /// Whether the points of `producer` cost less to compute again than to pass
  /// through a cache, as they do between ops that share a tile.
  bool isCheapToRepeat(mdh::HomOp producer);
  /// Whether `producer` cheaply spreads small inputs over a large table, as a
  /// mask does. That may be faster to read, but takes quadratic memory.
  bool wastesMemory(mdh::HomOp producer);
  /// Whether `before` is a contraction, and `after` does more at each point or
  /// no longer fits a tensor instruction.
  bool burdensContraction(mdh::HomOp before, mdh::HomOp after);
  /// Whether `after` is nearer to a tensor instruction than `before`.
  bool enablesInstruction(mdh::HomOp before, mdh::HomOp after);
  /// Whether a tensor machine computes one of `before`, but not `after`.
  bool fallsToHost(llvm::ArrayRef<mdh::HomOp> before, mdh::HomOp after);
  /// Whether the views of `after` divide more often than those of `before`.
  bool addsDivisions(mdh::HomOp before, mdh::HomOp after);
  /// Whether `op` combines points, and is no contraction.
  bool isReduction(mdh::HomOp op) { return describe(op).isReduction; }

private:
  struct Figures {
    double cycles = 0;
    /// Of the body, for one vector of points.
    double bodyCycles = 0, bodyInstructions = 0;
    double vectorBytes = 0, outputBytes = 0;
    int64_t numDivisions = 0;
    /// The inputs that have the type in which a tensor instruction takes them.
    int64_t numFittingInputs = 0;
    bool isContraction = false, isReduction = false, isOffloaded = false;
    /// Whether it is pointwise and writes more than it reads.
    bool expands = false;
  };

  Figures describe(mdh::HomOp op);
  /// The largest memory that one core has to itself.
  const Memory &getTileHome() const;

  const Machine &machine;
  const Graph &graph;
  llvm::DenseMap<mlir::Operation *, Figures> figures;
};

/// Whether a split has cut a dimension along which `draft` reduces or reuses an
/// input. Tiles and vectors then cannot span both parts.
bool isFragmented(const Draft &draft);
/// Whether `draft` is within the size at which vectors of its values stay in
/// registers, and at which copying it for each candidate is cheap.
bool isCompact(Draft &draft);
/// Whether `draft`, in place of `old`, would read a tensor that is by then
/// being updated in place, so that all of it must be copied first.
bool forcesCopy(Draft &draft, mdh::HomOp old);

} // namespace mdhc::fusion

#endif // MDHC_LIB_TRANSFORMS_FUSION_PROFIT_H
