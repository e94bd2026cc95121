//===- mdhc.cpp - The compiler's command line -----------------------------===//

#include "mdhc/Driver/Commands.h"
#include "mdhc/Driver/Limits.h"
#include "mdhc/Driver/Registration.h"
#include "mdhc/Driver/Tune.h"
#include "mdhc/Machine/MaestroText.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Signals.h"

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>

using namespace llvm;
using namespace mdhc;

static cl::SubCommand run("run", "Compile a program and run it");
static cl::SubCommand compile("compile",
                              "Write a shared library, or print a stage");
static cl::SubCommand explain("explain",
                              "Show the mappings and their predicted costs");
static cl::SubCommand bench("bench", "Measure a program");
static cl::SubCommand tune("tune", "Find faster mappings by measuring");
static cl::SubCommand explore("explore",
                              "Search accelerators and mappings together");
static cl::SubCommand targets("targets",
                              "List machines, or print one's description");
static cl::SubCommandGroup compiling = {&run,   &compile, &explain,
                                        &bench, &tune,    &explore};
static cl::SubCommandGroup running = {&run, &bench, &tune};
static cl::OptionCategory category("Options");

static cl::list<std::string> files(cl::Positional, cl::desc("FILE"),
                                   cl::sub(compiling), cl::cat(category));
static cl::list<std::string> names(cl::Positional, cl::desc("[TARGET]"),
                                   cl::sub(targets), cl::cat(category));

static cl::opt<std::string> target(
    "target", cl::init("cpu"), cl::value_desc("machine"),
    cl::desc("cpu (default), another of `mdhc targets`, or a machine file"),
    cl::sub(compiling), cl::cat(category));
static cl::opt<std::string>
    schedule("schedule", cl::init("auto"), cl::value_desc("how"),
             cl::desc("auto (default), model, naive, random:SEED or a file"),
             cl::sub(compiling), cl::cat(category));
static cl::opt<std::string>
    function("function", cl::value_desc("name"),
             cl::desc("Default: the only public function, or main"),
             cl::sub(compiling), cl::cat(category));
static cl::opt<std::string> threads("threads", cl::value_desc("count"),
                                    cl::desc("Default: all the machine has"),
                                    cl::sub(compiling), cl::sub(targets),
                                    cl::cat(category));
static cl::list<std::string>
    shapes("shape", cl::value_desc("0=8x512"),
           cl::desc("The likely extents of an argument whose type has a '?'"),
           cl::sub(compiling), cl::cat(category));
static cl::list<std::string>
    defines("define", cl::value_desc("N=1024"),
            cl::desc("The value of a macro or an integer parameter in C"),
            cl::sub(compiling), cl::cat(category));
static cl::opt<bool>
    strictMath("strict-math",
               cl::desc("Leave out algebraic rewrites, which change rounding"),
               cl::sub(compiling), cl::cat(category));
static cl::list<std::string>
    inputs("input", cl::value_desc("X.npy"),
           cl::desc("The next argument; without any, they are random"),
           cl::sub(running), cl::cat(category));
static cl::list<std::string>
    outputs("output", cl::value_desc("Y.npy"),
            cl::desc("Where the next result goes; without any, summarize them"),
            cl::sub(run), cl::cat(category));
static cl::opt<bool>
    check("check",
          cl::desc("Compare with the reference, or with the original C"),
          cl::sub(run), cl::cat(category));
static cl::opt<std::string> output("o", cl::value_desc("file"),
                                   cl::desc("Where the output goes"),
                                   cl::sub(compile), cl::sub(tune),
                                   cl::sub(explore), cl::cat(category));
static cl::opt<std::string>
    emit("emit", cl::init("shared"), cl::value_desc("kind"),
         cl::desc("shared (default), mdh, mapped, tam, llvm, asm, ptx, spirv, "
                  "tis, bound-tis, cuda-c, opencl-c or openmp-c"),
         cl::sub(compile), cl::cat(category));
static cl::opt<bool> json("json", cl::desc("Print JSON"), cl::sub(bench),
                          cl::sub(explain), cl::sub(tune), cl::cat(category));
static cl::opt<std::string> html("html", cl::value_desc("file"),
                                 cl::desc("Write a page with charts"),
                                 cl::sub(explain), cl::cat(category));
static cl::opt<std::string> csv("csv", cl::value_desc("file"),
                                cl::desc("Write a table with a row per op"),
                                cl::sub(explain), cl::cat(category));
static cl::opt<std::string>
    space("space", cl::value_desc("file"),
          cl::desc("What may vary, the limits and the objective"),
          cl::sub(explore), cl::cat(category));
static cl::opt<bool> calibrate("calibrate",
                               cl::desc("Measure the host again, and print it"),
                               cl::sub(targets), cl::cat(category));
static cl::opt<std::string>
    seconds("time", cl::value_desc("seconds"),
            cl::desc("For the whole command (default: 10)"), cl::sub(tune),
            cl::cat(category));
static cl::opt<std::string> trials("trials", cl::value_desc("count"),
                                   cl::desc("The most mappings to try per op"),
                                   cl::sub(tune), cl::cat(category));
static cl::opt<std::string> patience(
    "patience", cl::value_desc("count"),
    cl::desc("Stop after so many trials without gain (default: 200; 0: never)"),
    cl::sub(tune), cl::cat(category));
static cl::opt<std::string> seed("seed", cl::value_desc("number"),
                                 cl::desc("For the search (default: 0)"),
                                 cl::sub(tune), cl::cat(category));
static cl::opt<bool> noModel("no-model",
                             cl::desc("Search without the cost model"),
                             cl::sub(tune), cl::cat(category));
static cl::opt<std::string> onlyOp("op", cl::value_desc("number"),
                                   cl::desc("Tune only this op"), cl::sub(tune),
                                   cl::cat(category));
static cl::opt<std::string>
    candidates("candidates", cl::value_desc("file"),
               cl::desc("Try these mappings, and no others"), cl::sub(tune),
               cl::cat(category));
static cl::opt<std::string> logFile("log", cl::value_desc("file"),
                                    cl::desc("Write a line of JSON per trial"),
                                    cl::sub(tune), cl::cat(category));

static cl::extrahelp moreHelp(
    "\nFILE is MLIR text or bytecode, C (.c), or a network for MAESTRO; '-' "
    "is\n"
    "standard input.\nMLIR's printing and timing flags work too, such as "
    "--mlir-print-ir-after-all\nand --mlir-timing.\n");

static LogicalResult usageError(const Twine &message) {
  errs() << "error: " << message << "\nnote: `mdhc ";
  for (cl::SubCommand *command :
       {&run, &compile, &explain, &bench, &tune, &explore, &targets})
    if (*command)
      errs() << command->getName() << " ";
  errs() << "--help` describes the usage\n";
  return failure();
}

static LogicalResult parseCommandLine(int argc, char **argv) {
  // Flags such as --mlir-print-ir-after look passes up by name.
  registerPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerAsmPrinterCLOptions();
  mlir::registerPassManagerCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "mdhc " MDHC_VERSION ", with MLIR " LLVM_VERSION_STRING "\n";
  });

  std::string complaints;
  raw_string_ostream stream(complaints);
  if (cl::ParseCommandLineOptions(argc, argv, "mdhc, a tensor compiler\n",
                                  &stream))
    return success();

  // Each line reads "<program>: <complaint>.  Try: <help>". Complaints about an
  // option's value have gone to standard error instead.
  SmallVector<StringRef> lines;
  SplitString(complaints, lines, "\n");
  for (StringRef &line : lines)
    line = line.split(": ").second.split(".  Try:").first;
  return usageError(lines.empty() ? "an option lacks a valid value"
                                  : join(lines, "\nnote: "));
}

/// Whether a flag of MLIR or LLVM was given; ours all belong to a command.
static bool hasUpstreamFlags() {
  return any_of(cl::getRegisteredOptions(), [](const auto &entry) {
    return entry.second->getNumOccurrences() > 0;
  });
}

/// Leaves `value` alone if the option is not given.
template <typename T>
static LogicalResult parseCount(const cl::opt<std::string> &option, T least,
                                T &value) {
  if (!option.getNumOccurrences() ||
      (to_integer(option, value, 10) && value >= least))
    return success();
  return usageError("--" + option.ArgStr + " takes a " +
                    (least > 0 ? "positive" : "whole") + " number, not '" +
                    option + "'");
}

static LogicalResult dispatchTune(const CommandOptions &options) {
  TuneCommandOptions given{.tuning = {.usesModel = !noModel},
                           .output = output,
                           .log = logFile,
                           .asJSON = json,
                           .candidates = candidates};
  TuningOptions &tuning = given.tuning;
  if (seconds.getNumOccurrences() &&
      (!to_float(seconds, tuning.seconds) || !std::isfinite(tuning.seconds) ||
       tuning.seconds <= 0))
    return usageError("--time takes a positive number of seconds, not '" +
                      seconds + "'");
  for (const cl::opt<std::string> *path : {&output, &logFile})
    if (path->getNumOccurrences() && path->empty())
      return usageError("the name of an output file is empty");
  if (failed(parseCount<int64_t>(trials, 1, tuning.maxTrials)) ||
      failed(parseCount<int64_t>(patience, 0, tuning.patience)) ||
      failed(parseCount<size_t>(onlyOp, 1, given.op)) ||
      failed(parseCount<uint64_t>(seed, 0, tuning.seed)))
    return failure();
  return tuneCommand(options, given);
}

namespace {
/// Times one pass manager for as long as that lives. MLIR tells passes apart by
/// their addresses, so in a shared scope a pass may take a dead one's name.
struct PhaseTiming : mlir::PassInstrumentation {
  PhaseTiming(mlir::TimingScope &parent, unsigned number)
      : scope(parent.nest("Phase " + std::to_string(number))) {}
  mlir::TimingScope scope;
};
} // namespace

static std::optional<StringRef> getIfGiven(const cl::opt<std::string> &option) {
  if (option.getNumOccurrences())
    return StringRef(option.getValue());
  return std::nullopt;
}

static LogicalResult dispatch() {
  int64_t numThreads = 0;
  if (failed(parseCount<int64_t>(threads, 1, numThreads)))
    return failure();
  if (targets && names.size() > 1)
    return usageError("name one target, not also '" + names[1] + "'");
  if (targets)
    return (calibrate ? calibrateCommand : targetsCommand)(
        names.empty() ? "" : names.front(), numThreads);
  if (!run && !compile && !explain && !bench && !tune && !explore)
    return usageError("name a command: run, compile, explain, bench, tune, "
                      "explore or targets");
  if (files.empty())
    return usageError("name a program, or '-' for standard input");
  if (explore && space.empty())
    return usageError("name the designs to try with --space");
  if (files.size() > 1 && !explore)
    return usageError("name one program, not also '" + files[1] +
                      "'; each array needs its own --input or --output");

  mlir::DefaultTimingManager timingManager;
  mlir::applyDefaultTimingManagerCLOptions(timingManager);
  mlir::TimingScope timing = timingManager.getRootScope();
  unsigned numPhases = 0;
  auto configure = [&](mlir::PassManager &passManager) {
    auto phase = std::make_unique<PhaseTiming>(timing, ++numPhases);
    passManager.enableTiming(phase->scope);
    passManager.addInstrumentation(std::move(phase));
    return mlir::applyPassManagerCLOptions(passManager);
  };
  CommandOptions options{.file = files.front(),
                         .compile = {.target = target,
                                     .threads = numThreads,
                                     .schedule = schedule,
                                     .function = function,
                                     .shapeHints = shapes,
                                     .defines = defines,
                                     .strictMath = strictMath},
                         .inputs = inputs,
                         .outputs = outputs};
  // The dataflows of such a network name an array's units.
  if (!target.getNumOccurrences() && maestro::isMaestroFile(files.front()))
    options.compile.target = "maestro";
  // This also keeps them from the cache of code, which knows nothing of them.
  if (hasUpstreamFlags())
    options.compile.configurePassManager = configure;
  if (run)
    return runCommand(options, check);
  if (explain)
    return explainCommand(options, json, getIfGiven(html), getIfGiven(csv));
  if (explore)
    return exploreCommand(files, options.compile, space,
                          getIfGiven(output).value_or("explored"));
  if (bench)
    return benchCommand(options, json);
  if (tune)
    return dispatchTune(options);
  return compileCommand(options, emit, output);
}

/// Turns what LLVM cannot recover from into an ordinary failure.
static void exitWithError(void *context, const char *reason, bool) {
  std::fprintf(stderr, "error: %s%s\n", static_cast<char *>(context), reason);
  sys::RunInterruptHandlers();
  std::_Exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv, /*InstallPipeSignalExitHandler=*/false);
  setBugReportMsg("This is a fault in mdhc. Please report it, together with "
                  "the program.\n");
  static char fatal[] = "", outOfMemory[] = "out of memory: ";
  install_fatal_error_handler(exitWithError, fatal);
  install_bad_alloc_error_handler(exitWithError, outOfMemory);
  // A closed pipe or a full quota is then an error of the write that meets it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  LogicalResult result = parseCommandLine(argc, argv);
  if (succeeded(result))
    runOnDeepStack([&] { result = dispatch(); });
  return succeeded(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}
