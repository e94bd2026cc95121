//===- Explanation.h - A program's mappings and their costs -----*- C++ -*-===//
//
// What `mdhc explain` knows, as plain data that outlives the program, and the
// four ways to print it. Strings hold the user's bytes as they were; each
// printer makes them safe for its own medium.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_DRIVER_EXPLANATION_H
#define MDHC_DRIVER_EXPLANATION_H

#include "mdhc/Analysis/CostReport.h"
#include "mdhc/Driver/Compiler.h"
#include "mdhc/Driver/Warning.h"
#include "mdhc/Machine/Accelerator.h"

namespace mdhc {

/// One line of the pseudocode that a mapping stands for.
struct NestLine {
  unsigned depth;
  std::string code, note;
};

/// A mapping that the model rates highly, set against the one in use.
struct RunnerUp {
  enum class Verdict : uint8_t {
    Slower,
    /// The predictions are too close to tell apart.
    Tie,
    /// Faster, by less than the scorer charges for its code and workspace.
    CodeSize,
    /// Faster at the guessed extents, but it scores worse over all sizes.
    OtherSizes,
    /// Faster, and the model would rather use it.
    Preferred,
    /// Faster, but on an accelerator it takes too much more energy.
    Energy,
  };
  struct Difference {
    std::string aspect, runnerUp, inUse;
  };
  struct LimitChange {
    std::string name;
    double runnerUpCycles, inUseCycles;
  };

  std::string mapping;
  bool isModelsChoice = false;
  Verdict verdict = Verdict::Slower;
  double cycles = 0, seconds = 0;
  /// Its time over that of the mapping in use.
  double timeRatio = 1;
  /// The verdict and its grounds, in sentences.
  std::string reason;
  std::vector<Difference> differences;
  /// Those that moved most in the direction that the time did.
  std::vector<LimitChange> limitChanges;
};

struct OpExplanation {
  enum class Origin : uint8_t { Program, File, Database, Model, Naive, Random };
  struct Dim {
    enum class Extent : uint8_t { Constant, Hint, Guess };
    std::string name;
    int64_t extent;
    Extent extentSource;
    /// "concat", "reduce" or "scan"; the last two have a combiner.
    std::string kind, combiner;
  };

  /// Each is empty or 0 if the op's location lacks it.
  std::string name, file;
  unsigned line = 0, column = 0;
  std::vector<Dim> dims;
  /// How often one call of the function runs the op. Branches, and loops with
  /// run-time bounds, count as once and clear `runsAreKnown`. An op on
  /// constants alone runs when compiling, and so never.
  double runs = 1;
  bool runsAreKnown = true;
  /// As a file of mappings takes it.
  std::string mapping;
  Origin origin = Origin::Model;
  /// Of a fused producer: the position among the ops of the one whose mapping
  /// computes it. Its report covers all its tiles.
  std::optional<size_t> fusedInto;
  /// Whether it is such a producer, or computes some.
  bool isInGroup = false;
  std::vector<NestLine> nest;
  int64_t lanes = 1;
  /// The name of the tensor instruction; empty if it uses none.
  std::string instruction;
  /// Why it runs on a tensor machine's host; empty for any other op.
  std::string hostReason;
  /// For one run.
  CostReport report;
  std::vector<RunnerUp> runnersUp;
};

struct Explanation {
  /// A figure of the ops, added up over one call of the function.
  double sum(llvm::function_ref<double(const CostReport &)> getFigure) const;
  double sum(double CostReport::*figure) const {
    return sum([&](const CostReport &report) { return report.*figure; });
  }

  /// An accelerator with buffers just large enough for every op.
  Silicon getNeededSilicon() const;

  std::string file, function;
  /// The value of `--schedule`.
  std::string schedule;
  Machine machine;
  std::vector<OpExplanation> ops;
  std::vector<Warning> warnings;
};

/// Maps `module` exactly as compiling it would. Failures are reported as
/// diagnostics. The result's `file` and `warnings` are left to the caller.
llvm::FailureOr<Explanation> explainProgram(mlir::ModuleOp module,
                                            const CompileOptions &options,
                                            bool writesNests = true);

void printAsText(const Explanation &explanation, llvm::raw_ostream &os);
void printAsJSON(const Explanation &explanation, llvm::raw_ostream &os);
void printAsCSV(const Explanation &explanation, llvm::raw_ostream &os);
void printAsHTML(const Explanation &explanation, llvm::raw_ostream &os);

} // namespace mdhc

#endif // MDHC_DRIVER_EXPLANATION_H
