//===- Command.cpp - Tuning every op of a program -------------------------===//

#include "mdhc/Driver/Tune.h"

#include "Preconditions.h"
#include "ProcessTestbed.h"
#include "Reporter.h"
#include "mdhc/Conversion/Host/EntryPoint.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Driver/Program.h"
#include "mdhc/Search/Database.h"
#include "mdhc/Search/Search.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <atomic>
#include <csignal>

using namespace mlir;
using namespace mdhc;
using llvm::Error;
using llvm::Expected;

/// Enough to prepare an op and try a few mappings.
static constexpr double kLeastUsefulSeconds = 0.6;

static std::atomic<bool> interrupted;

static bool wasInterrupted() { return interrupted; }

static void catchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESTART;
  for (int signal : {SIGINT, SIGTERM})
    sigaction(signal, &action, nullptr);
  // Were it inherited as ignored, a dead worker's number could be reused.
  std::signal(SIGCHLD, SIG_DFL);
}

namespace {
class ProgramTuner {
public:
  ProgramTuner(const CommandOptions &options, const TuneCommandOptions &tune)
      : options(options), tune(tune), startTime(getClockSeconds()),
        program(llvm::errs()), reporter(startTime) {}

  LogicalResult run();

private:
  LogicalResult report(Error error);
  LogicalResult load();
  LogicalResult chooseTasks();
  Expected<ArrayRef<Array>> getProgramInputs();
  void tuneAll();
  Error tuneTask(TuningTask &task, double taskEnd, double end);
  void adoptExtents(Problem &problem, const Kernel &kernel, mdh::HomOp op);
  Error store(TuningTask &task, const std::optional<TunedMapping> &stored);
  Error writeProgram();

  CommandOptions options;
  const TuneCommandOptions &tune;
  const double startTime;
  Program program;
  Reporter reporter;
  Machine machine;
  func::FuncOp function;
  std::optional<std::vector<Array>> programInputs;
  std::vector<TuningTask> tasks;
  std::vector<mapping::Mapping> candidates;
  /// Whether an op's mapping may be neither the database's nor the model's.
  bool bringsMappings = false;
  bool hasFailed = false;
};
} // namespace

LogicalResult ProgramTuner::report(Error error) {
  if (!error)
    return success();
  llvm::errs() << "error: " << toString(std::move(error)) << "\n";
  hasFailed = true;
  return failure();
}

Expected<ArrayRef<Array>> ProgramTuner::getProgramInputs() {
  if (programInputs)
    return *programInputs;
  CommandOptions hinted = options;
  llvm::append_range(hinted.compile.shapeHints, findShapeHints(function));
  if (Error error =
          getInputs(*getSignature(function), hinted).moveInto(programInputs))
    return error;
  return *programInputs;
}

LogicalResult ProgramTuner::chooseTasks() {
  auto all = collectTasks(function, machine,
                          /*mayGuess=*/!options.inputs.empty() ||
                              !options.compile.shapeHints.empty());
  if (failed(all))
    return failure();
  for (const TuningTask &task : *all)
    if (tune.op == 0 || task.index + 1 == tune.op)
      tasks.push_back(task);
  if ((tune.op > 0 || !tune.candidates.empty()) && tasks.size() != 1) {
    InFlightDiagnostic error = emitError(function.getLoc());
    error << "choose with --op among the ops that can be tuned: ";
    llvm::interleaveComma(
        *all, error, [&](const TuningTask &task) { error << task.index + 1; });
    return error;
  }
  if (tune.candidates.empty())
    return success();
  auto read = readCandidates(tune.candidates, tasks[0].ops[0], machine);
  candidates = read.value_or(candidates);
  return read;
}

LogicalResult ProgramTuner::load() {
  if (failed(report(checkOutputs(options, tune))) ||
      failed(report(findTunableMachine(options.compile).moveInto(machine))) ||
      failed(loadProgram(program, options)))
    return failure();
  bringsMappings = options.compile.schedule != "auto";
  program.getModule().walk([&](Operation *op) {
    bringsMappings |= op->hasAttr(mapping::kPlanAttrName);
  });
  // Entries are looked up for ops as they are before their weights are packed.
  options.compile.packsConstants = false;
  if (failed(lowerToStage(program.getModule(), Stage::Mapped, options.compile)))
    return failure();
  function = *llvm::find_if(program.getModule().getOps<func::FuncOp>(),
                            std::mem_fn(&func::FuncOp::isPublic));
  if (failed(chooseTasks()))
    return failure();
  if (!options.inputs.empty() && failed(report(getProgramInputs().takeError())))
    return failure();
  return tune.log.empty() ? success() : report(reporter.openLog(tune.log));
}

/// Lets the model see the extents that are measured.
void ProgramTuner::adoptExtents(Problem &problem, const Kernel &kernel,
                                mdh::HomOp op) {
  for (auto [dim, extent] : llvm::zip_equal(problem.dims, kernel.extents)) {
    // In a loop, a hint stands for many extents.
    if (!dim.isGuessed && dim.expectedExtent != extent &&
        !op->getParentOfType<LoopLikeOpInterface>())
      emitWarning(op.getLoc())
          << "dimension '" << dim.name << "' has the hint "
          << dim.expectedExtent << ", but these inputs give it the extent "
          << extent << "; make --shape and --input agree with the hint";
    if (ShapedType::isDynamic(dim.extent))
      dim.expectedExtent = std::max<int64_t>(extent, 1);
    dim.isGuessed = false;
  }
}

Error ProgramTuner::store(TuningTask &task,
                          const std::optional<TunedMapping> &stored) {
  mdh::HomOp op = task.ops.front();
  const TuningResult &result = task.result;
  std::string path = getTunedMappingPath(op, machine).value_or("");
  if (stored && !result.isBeaten.back()) {
    task.storedIn = path;
    return Error::success();
  }
  Expected<bool> isStored = storeTunedMapping(
      op, machine, {result.mapping, *result.seconds, result.numTrials}, stored);
  if (isStored && *isStored)
    task.storedIn = path;
  return isStored.takeError();
}

Error ProgramTuner::tuneTask(TuningTask &task, double taskEnd, double end) {
  mdh::HomOp op = task.ops.front();
  // The model's ranking cannot be cut short, so it must not start too late.
  constexpr double kRankingSeconds = 0.2;
  auto mustStop = [&] {
    return wasInterrupted() || getClockSeconds() >= end - kRankingSeconds;
  };
  // The hints are in the op by now.
  const CompileOptions kernelOptions{.target = options.compile.target,
                                     .threads = options.compile.threads,
                                     .cacheCode = false};
  auto getArrays = [&] { return getProgramInputs(); };
  std::optional<Kernel> kernel;
  if (!mustStop())
    if (Error error =
            prepareKernel(op, kernelOptions,
                          {getArrays, !options.inputs.empty()}, mustStop)
                .moveInto(kernel))
      return error;
  if (!kernel) {
    task.result.stopReason =
        wasInterrupted() ? StopReason::Interrupted : StopReason::Time;
    return Error::success();
  }
  Problem problem(op);
  adoptExtents(problem, *kernel, op);

  // What is stored also serves programs that bring no mapping of their own, so
  // it must hold up against the one that those get.
  SmallVector<mapping::Mapping, 2> incumbents = {task.result.mapping};
  std::optional<TunedMapping> stored = lookUpTunedMapping(op, machine);
  mapping::Mapping usual = incumbents.front();
  if (stored)
    usual = stored->mapping;
  else if (bringsMappings)
    usual = findBestMapping(Problem(op), machine);
  if (printMapping(usual, op) != printMapping(incumbents.front(), op))
    incumbents.push_back(usual);

  auto onFault = [&](StringRef mapping, const Outcome &outcome) {
    reporter.noteFault(task, mapping, outcome);
  };
  auto onTrial = [&](const Trial &trial) {
    reporter.noteTrial(task, trial,
                       predictSeconds(problem, trial.mapping, machine));
  };
  ProcessTestbed testbed(op, *kernel, machine, kernelOptions, wasInterrupted,
                         onFault);
  TuningOptions tuning = tune.tuning;
  // Preparing may have used up the op's share, and should not be in vain.
  double now = getClockSeconds();
  tuning.seconds =
      std::min(std::max(taskEnd, now + kLeastUsefulSeconds / 2), end) - now;
  Error error = tuneMapping(problem, machine, incumbents, candidates, tuning,
                            testbed, onTrial)
                    .moveInto(task.result);
  reporter.clearProgress();
  if (error || !task.result.seconds)
    return error;

  for (mdh::HomOp like : task.ops)
    mapping::setPlan(like, mapping::toPlan(task.result.mapping, like));
  if (task.result.isBeaten.back() ||
      printMapping(usual, op) == printMapping(task.result.mapping, op))
    (void)report(store(task, stored));
  return Error::success();
}

/// The costliest op comes first, in case the time runs out or is cut short.
void ProgramTuner::tuneAll() {
  constexpr double kExitSeconds = 0.08;
  double end = startTime + tune.tuning.seconds - kExitSeconds;
  auto order = llvm::to_vector(llvm::make_pointer_range(tasks));
  llvm::sort(order, [](TuningTask *a, TuningTask *b) {
    return std::pair(b->cost, a->index) < std::pair(a->cost, b->index);
  });

  for (auto [position, task] : llvm::enumerate(order)) {
    ArrayRef<TuningTask *> rest = ArrayRef(order).drop_front(position);
    double cost = 0, left = end - getClockSeconds();
    for (TuningTask *other : rest)
      cost += other->cost;
    double share = cost > 0 ? task->cost / cost : 1.0 / rest.size();
    // Each op that follows keeps enough for a few trials, as far as two thirds
    // of the time go.
    double most =
        std::max(left / 3, left - kLeastUsefulSeconds * (rest.size() - 1));
    double seconds =
        std::max(std::min(left * share, most), kLeastUsefulSeconds);
    Error error = tuneTask(*task, getClockSeconds() + seconds, end);
    if (!error)
      continue;
    task->error = toString(std::move(error));
    hasFailed = true;
    InFlightDiagnostic diagnostic = emitError(task->ops[0].getLoc())
                                    << "cannot tune this op: " << task->error;
    if (options.inputs.empty())
      diagnostic.attachNote()
          << "its inputs are random; give arrays with --input";
  }
}

Error ProgramTuner::writeProgram() {
  OutputFiles file;
  if (Error error = file.add(tune.output))
    return error;
  return file.commit([&](size_t, raw_ostream &os) {
    program.getModule().print(os);
    os << '\n';
  });
}

LogicalResult ProgramTuner::run() {
  if (failed(load()))
    return failure();
  catchInterrupts();
  tuneAll();

  size_t numLeft = llvm::count_if(tasks, [](const TuningTask &task) {
    return !task.result.seconds && task.error.empty();
  });
  if (numLeft > 0 && !wasInterrupted())
    llvm::errs() << "warning: the time ran out before " << numLeft
                 << " op(s) were measured; give a longer --time\n";
  if (tune.asJSON)
    reporter.printJSON(tasks, llvm::outs());
  else if (isStandardOutput(tune.output) || isStandardOutput(tune.log))
    reporter.printSummary(tasks, llvm::errs());
  else
    reporter.printSummary(tasks, llvm::outs());
  (void)report(reporter.closeLog());
  if (!tune.output.empty())
    (void)report(writeProgram());
  return failure(hasFailed);
}

LogicalResult mdhc::tuneCommand(const CommandOptions &options,
                                const TuneCommandOptions &tune) {
  return ProgramTuner(options, tune).run();
}
