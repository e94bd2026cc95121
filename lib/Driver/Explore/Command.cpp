//===- Command.cpp - mdhc explore -----------------------------------------===//

#include "../Explain/Format.h"
#include "../Explain/Parts.h"
#include "../Report.h"
#include "Front.h"
#include "mdhc/Dialect/Mapping/IR/FusedGroup.h"
#include "mdhc/Driver/Commands.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Driver/Program.h"
#include "mdhc/Machine/Catalog.h"
#include "mdhc/Search/Rankings.h"
#include "mdhc/Search/Sketches.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"

#include <deque>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

namespace {
/// A program, with its ops in classes of like ones.
struct Workload {
  LogicalResult load(StringRef path, const CompileOptions &options,
                     const Machine &machine);
  /// A file of mappings for `point`.
  std::string spell(const DesignPoint &point) const;

  DefaultThreadPool pool;
  Program program{errs()};
  std::vector<ExploredOp> classes;
  /// In order, each with its class.
  std::vector<std::pair<mdh::HomOp, size_t>> ops;
};
} // namespace

LogicalResult Workload::load(StringRef path, const CompileOptions &options,
                             const Machine &machine) {
  if (failed(program.loadFile(path, options)))
    return failure();
  mlir::ModuleOp module = program.getModule();
  mlir::MLIRContext *context = module.getContext();
  // What is said of the plain mappings on the way is of no interest.
  CompileOptions plain = options;
  plain.schedule = "naive";
  plain.packsConstants = false;
  auto dropRemark = [](mlir::Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() ==
                   mlir::DiagnosticSeverity::Remark);
  };
  if (mlir::ScopedDiagnosticHandler quiet(context, dropRemark);
      failed(lowerToStage(module, Stage::Mapped, plain)))
    return failure();

  SmallVector<mapping::FilePlan> plans;
  if (options.schedule != "auto" && options.schedule != "model") {
    auto read = mapping::readMappingFile(options.schedule, context,
                                         mlir::UnknownLoc::get(context));
    if (failed(read))
      return failure();
    plans = *read;
  }
  OpClasses alike;
  ConstantAnalysis constants(module);
  DenseMap<std::pair<mlir::Operation *, int>, size_t> numbers;
  std::string reason;
  for (mdh::HomOp op : mapping::findWholeOps(module)) {
    double runs = countRuns(op, constants).first;
    auto [entry, isNew] = numbers.try_emplace(
        {alike.getRepresentative(op), runs == 0}, classes.size());
    if (isNew)
      classes.push_back(
          {Problem(op), 0, findSketch(plans, op, machine, reason)});
    classes[entry->second].runs += runs;
    ops.emplace_back(op, entry->second);
  }
  if (ops.empty())
    return report("'" + path +
                  "' has no mdh.hom ops, so there is nothing to map");
  if (!plans.empty() && none_of(classes, [](const ExploredOp &op) {
        return op.runs > 0 && op.sketch;
      }))
    return mlir::emitError(plans.front().loc)
           << "no mapping in this file is legal for any op: " << reason;
  context->setThreadPool(pool);
  return success();
}

std::string Workload::spell(const DesignPoint &point) const {
  std::string text = "version 1\n";
  for (auto [op, number] : ops)
    text += "\n" + getMappingText(mapping::toPlan(point.mappings[number], op)) +
            "\n";
  return text;
}

static Expected<DesignSpace> readSpace(StringRef path, const Machine &machine,
                                       size_t numPrograms) {
  constexpr size_t kMaxFileBytes = 1 << 20;
  if (!machine.accelerator)
    return createStringError("'" + machine.name +
                             "' is not an accelerator; give --target an array "
                             "or a tensor machine to vary");
  auto file = readFile(path, kMaxFileBytes);
  if (!file)
    return file.takeError();
  return parseDesignSpace((*file)->getBuffer(), path, *machine.accelerator,
                          numPrograms);
}

static Error writeFront(const Front &front,
                        const std::deque<Workload> &workloads,
                        ArrayRef<std::string> inputs, StringRef folder) {
  std::vector<std::pair<std::string, std::string>> files(2);
  files[0].first = "front.csv";
  files[1].first = "front.svg";
  raw_string_ostream table(files[0].second), plot(files[1].second);
  printFrontAsCSV(front, table);
  printFrontAsSVG(front, plot);
  for (auto [index, point] : enumerate(front.points)) {
    files.emplace_back(
        getPointName(index) + ".yaml",
        toYAML(attachToHost(front.space.getDesign(point.picks))));
    files.emplace_back(getPointName(index) + ".mapping",
                       workloads[point.program].spell(point));
  }

  OutputFiles outputs;
  for (const auto &[name, text] : files) {
    std::string path = (folder + "/" + name).str();
    for (const std::string &input : inputs)
      if (sys::fs::equivalent(input, path))
        return createStringError("the output '" + Twine(path) +
                                 "' would replace '" + input +
                                 "', an input; choose another folder");
    if (Error error = outputs.add(path))
      return error;
  }
  return outputs.commit(
      [&](size_t index, raw_ostream &os) { os << files[index].second; });
}

LogicalResult mdhc::exploreCommand(ArrayRef<std::string> programs,
                                   const CompileOptions &options,
                                   StringRef spacePath, StringRef folder) {
  Expected<Machine> machine = resolveMachine(options.target, options.threads);
  if (!machine)
    return report(machine.takeError());
  Expected<DesignSpace> space = readSpace(spacePath, *machine, programs.size());
  if (!space)
    return report(space.takeError());
  std::deque<Workload> workloads;
  for (const std::string &path : programs)
    if (failed(workloads.emplace_back().load(path, options, *machine)))
      return failure();
  if (std::error_code error = sys::fs::create_directories(folder);
      error || !sys::fs::is_directory(folder))
    return report("cannot make the folder '" + folder +
                  "': " + (error ? error.message() : "a file has that name") +
                  "; choose another with -o");

  std::vector<DesignPoint> points;
  for (auto [index, path, workload] : enumerate(programs, workloads)) {
    Exploration found = explore(*space, workload.classes);
    if (found.points.empty())
      errs() << (points.empty() && index + 1 == programs.size() ? "error"
                                                                : "warning")
             << ": for '" << makePrintable(path) << "', " << found.obstacle
             << "\n";
    else
      outs() << formatv("{0}: {1} on {2}\n", makePrintable(path),
                        formatCount(found.numMappings, "mapping"),
                        formatCount(found.numDesigns, "design"));
    for (DesignPoint &point : found.points)
      points.emplace_back(std::move(point)).program = index;
  }
  if (points.empty())
    return failure();

  constexpr size_t kMaxPoints = 99;
  keepFront(points, *space, kMaxPoints);
  Front front{*space, programs, points};
  std::vector<std::string> inputs = programs;
  append_values(inputs, options.target, options.schedule, spacePath.str());
  if (failed(report(writeFront(front, workloads, inputs, folder))))
    return failure();
  outs() << formatCount(points.size(), "point") << " on the front, in "
         << makePrintable(folder) << "/front.csv; the best, as predicted:\n";
  printFrontAsText(front, outs());
  return success();
}
