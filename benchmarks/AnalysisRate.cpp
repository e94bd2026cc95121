//===- AnalysisRate.cpp - How fast mapped ops are analysed ----------------===//
//
// mdhc-analysis-rate FILE MACHINE, for a file of ops with legal mappings.
// accelerators.py runs it.
//
//===----------------------------------------------------------------------===//

#include "Timing.h"
#include "mdhc/Analysis/CostReport.h"
#include "mdhc/Analysis/Legality.h"
#include "mdhc/Driver/Program.h"
#include "llvm/Support/JSON.h"

using namespace mdhc;

int main(int argc, char **argv) {
  Program program(llvm::nulls());
  auto machine = llvm::expectedToOptional(resolveMachine(argv[argc - 1]));
  if (argc != 3 || !machine || failed(program.loadFile(argv[1]))) {
    llvm::errs() << "error: name a program and a machine that `mdhc` accepts\n";
    return EXIT_FAILURE;
  }
  std::vector<double> seconds;
  program.getModule().walk([&](mdh::HomOp op) {
    seconds.push_back(measureSeconds([&] {
      Problem problem(op);
      reportCost(problem, *checkMapping(op, problem, *machine, op.getLoc()),
                 *machine);
    }));
  });
  llvm::outs() << llvm::json::Object{{"layers", seconds.size()},
                                     {"mean_seconds",
                                      llvm::sum_of(seconds) / seconds.size()},
                                     {"longest_seconds",
                                      *llvm::max_element(seconds)}}
               << "\n";
}
