//===- ScoreRate.cpp - How fast the model scores and schedules ------------===//
//
// mdhc-score-rate FILE MACHINE, for a file of one mdh op. accuracy.py runs it.
//
//===----------------------------------------------------------------------===//

#include "Timing.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Driver/Program.h"
#include "mdhc/Search/Scorer.h"
#include "mdhc/Search/Search.h"
#include "llvm/Support/JSON.h"

using namespace mdhc;

int main(int argc, char **argv) {
  llvm::ExitOnError exitOnError("error: ");
  if (argc != 3)
    exitOnError(llvm::createStringError("name a program and a machine"));
  Machine machine = exitOnError(resolveMachine(argv[2]));
  Program program(llvm::errs());
  if (failed(program.loadFile(argv[1])))
    return EXIT_FAILURE;
  std::optional<Problem> problem;
  program.getModule().walk([&](mdh::HomOp op) { problem.emplace(op); });
  if (!problem)
    exitOnError(llvm::createStringError("the program has no mdh op"));

  Space::Point pick;
  double scheduling = measureSeconds(
      [&] { pick = rankMappings(*problem, machine, 1).front().point; });

  // Legal mappings a few steps from the pick, like those that a search meets.
  constexpr size_t kNumMappings = 4000;
  Space space(*problem, machine);
  Scorer scorer(*problem, machine);
  Random random(0);
  std::vector<mapping::Mapping> mappings;
  while (mappings.size() < kNumMappings) {
    Space::Point point = pick;
    for (int step = 0; step < 3; ++step)
      space.mutate(point, random);
    if (scorer.score(space.getMapping(point)) != Scorer::kIllegal)
      mappings.push_back(space.getMapping(point));
  }
  double scoring = measureSeconds([&] {
    for (const mapping::Mapping &mapping : mappings)
      scorer.score(mapping);
  });
  llvm::outs() << llvm::json::Object{{"per_second", kNumMappings / scoring},
                                     {"scheduling_seconds", scheduling}}
               << "\n";
}
