//===- Tasks.cpp - The ops of a program that can be tuned -----------------===//

#include "Tasks.h"

#include "../Explain/Parts.h"
#include "ProcessTestbed.h"
#include "mdhc/Analysis/Cost.h"
#include "mdhc/Dialect/Mapping/IR/FusedGroup.h"
#include "mdhc/Dialect/Mapping/IR/MappingFile.h"
#include "mdhc/Search/Database.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;

static mapping::Mapping getMapping(mdh::HomOp op) {
  return *mapping::resolve(mapping::getPlan(op), op, nullptr);
}

double mdhc::predictSeconds(const Problem &problem,
                            const mapping::Mapping &mapping,
                            const Machine &machine) {
  auto nest = std::get<LoopNest>(buildLoopNest(problem, mapping, machine));
  return estimateCost(problem, nest, machine).cycles / machine.clockHz;
}

std::string mdhc::getPlace(const TuningTask &task) {
  auto place = task.ops[0]->getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                       place.getLine(), place.getColumn());
}

FailureOr<std::vector<TuningTask>> mdhc::collectTasks(func::FuncOp function,
                                                      const Machine &machine,
                                                      bool mayGuess) {
  SmallVector<mdh::HomOp> ops = mapping::findWholeOps(function);
  if (ops.empty() ||
      llvm::any_of(ops, [](mdh::HomOp op) { return op.hasBufferSemantics(); }))
    return emitError(function.getLoc())
           << "'" << function.getName()
           << "' has nothing to tune; give a program with linalg, TOSA or mdh "
              "ops on tensors";

  // Ops are numbered as `explain` lists them.
  size_t numOps = 0;
  std::vector<TuningTask> tasks;
  ConstantAnalysis constants(function);
  for (mdh::HomOp op : ops) {
    if (auto group = mapping::FusedGroup::find(op)) {
      numOps += group->members.size();
      InFlightDiagnostic warning =
          emitWarning(op.getLoc())
          << "op " << numOps << " keeps its mapping, which fuses "
          << group->getRoot() << " other op(s); only single ops are tuned";
      warning.attachNote() << "to try others, edit what 'mdhc explain' prints "
                              "and time it with 'mdhc bench --schedule FILE'";
      continue;
    }
    size_t index = numOps++;
    double runs = explain::countRuns(op, constants).first;
    if (runs == 0)
      continue;
    Problem problem(op);
    for (const Problem::Dim &dim : problem.dims)
      if (dim.isGuessed && !mayGuess)
        return emitError(op.getLoc())
               << "cannot tell what extent to tune dimension '" << dim.name
               << "' for; give the arguments' shapes with --shape, or arrays "
                  "with --input";

    mapping::Mapping mapping = getMapping(op);
    auto found = llvm::find_if(tasks, [&, key = getOpKey(op)](auto &task) {
      return task.key == key &&
             printMapping(task.result.mapping, op) == printMapping(mapping, op);
    });
    if (found == tasks.end())
      found = tasks.insert(found, {.index = index,
                                   .key = getOpKey(op),
                                   .result = {.mapping = mapping}});
    found->ops.push_back(op);
    found->cost += runs * predictSeconds(problem, mapping, machine);
  }
  return tasks;
}

FailureOr<std::vector<mapping::Mapping>>
mdhc::readCandidates(StringRef path, mdh::HomOp op, const Machine &machine) {
  auto plans = mapping::readMappingFile(path, op.getContext(),
                                        UnknownLoc::get(op.getContext()));
  if (failed(plans))
    return failure();
  Problem problem(op);
  std::vector<mapping::Mapping> candidates;
  for (const mapping::FilePlan &entry : *plans) {
    if (auto mismatch = mapping::findMismatch(entry.plan, op))
      return emitError(entry.loc) << "this does not fit the op: " << *mismatch;
    candidates.push_back(*mapping::resolve(entry.plan, op, nullptr));
    if (entry.namesRoles || mapping::fusesProducers(entry.plan) ||
        llvm::any_of(candidates.back(), mapping::hasOpenSizes))
      return emitError(entry.loc,
                       "a candidate has no roles, no '?' and no fuse; write it "
                       "as `mdhc explain` prints a mapping");
    auto nest = buildLoopNest(problem, candidates.back(), machine);
    if (const auto *refusal = std::get_if<Refusal>(&nest))
      return emitError(entry.loc) << refusal->reason << "; " << refusal->remedy;
  }
  return candidates;
}
