//===- Commands.cpp - What the mdhc tool does -----------------------------===//

#include "mdhc/Driver/Commands.h"

#include "Devices.h"
#include "Report.h"
#include "Simulation.h"
#include "SourceOutput.h"
#include "mdhc/Driver/Check.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Driver/Npy.h"
#include "mdhc/Driver/Program.h"
#include "mdhc/Machine/Machine.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <cmath>

using namespace llvm;
using namespace mdhc;
using Clock = std::chrono::steady_clock;

static double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

/// Fails unless `option` names one file for each of `types`, or none at all.
static Error checkFileCount(ArrayRef<std::string> files, StringRef option,
                            ArrayRef<ArrayType> types, const Twine &subject) {
  if (files.empty() || files.size() == types.size())
    return Error::success();
  std::string list = join(
      map_range(types, [](const ArrayType &type) { return toString(type); }),
      ", ");
  return createStringError(subject + " (" + list + "), but " +
                           Twine(files.size()) + " " + option +
                           (files.size() == 1 ? " was" : " were") +
                           " given; give one for each, in order, or none");
}

/// The types of random arguments. Each `?` comes from the argument's own hint,
/// such as "0=8x512", or else from another's for the same axis, since a batch
/// size is usually shared.
static std::vector<ArrayType> resolveExtents(std::vector<ArrayType> types,
                                             ArrayRef<std::string> hints) {
  constexpr int64_t kDefaultExtent = 64;
  DenseMap<size_t, int64_t> hintedByAxis;
  for (StringRef hint : hints) {
    auto [argument, extents] = hint.split('=');
    size_t index = 0;
    if (!to_integer(argument, index, 10) || index >= types.size())
      continue;
    auto texts = to_vector(split(extents, 'x'));
    for (auto [axis, extent, text] :
         zip(seq(texts.size()), types[index].shape, texts))
      if (extent == kDynamicExtent && to_integer(text, extent, 10))
        hintedByAxis.try_emplace(axis, extent);
  }
  for (ArrayType &type : types)
    for (auto [axis, extent] : enumerate(type.shape))
      if (extent == kDynamicExtent)
        extent = hintedByAxis.lookup_or(axis, kDefaultExtent);
  return types;
}

LogicalResult mdhc::loadProgram(Program &program,
                                const CommandOptions &options) {
  CompileOptions sized = options.compile;
  for (auto [index, path] : enumerate(options.inputs)) {
    // A pipe can be read only once, and a bad file is reported later.
    if (!c::isCFile(options.file) || !sys::fs::is_regular_file(path))
      continue;
    std::optional<Array> input = expectedToOptional(readNpy(path));
    if (input && !input->getType().shape.empty())
      sized.shapeHints.push_back(
          formatv("{0}={1}", index, input->getType().shape[0]));
  }
  return program.loadFile(options.file, sized);
}

/// Keeps the solvers and filters that are common in C well defined: a square
/// matrix gets a dominant diagonal, and a scalar is not negative.
template <typename Real>
static void condition(Array &array) {
  auto *elements = reinterpret_cast<Real *>(array.getData());
  ArrayRef<int64_t> shape = array.getType().shape;
  if (shape.empty())
    *elements = std::abs(*elements);
  if (shape.size() == 2 && shape[0] == shape[1])
    for (int64_t index : seq(shape[0]))
      elements[index * (shape[0] + 1)] += static_cast<Real>(shape[0] + 1);
}

Expected<std::vector<Array>> mdhc::getInputs(const Signature &signature,
                                             const CommandOptions &options) {
  if (Error error = checkFileCount(options.inputs, "--input", signature.inputs,
                                   "@" + signature.name + " takes"))
    return error;

  std::vector<Array> inputs;
  bool isRandom = options.inputs.empty();
  std::vector<ArrayType> types =
      resolveExtents(signature.inputs, options.compile.shapeHints);
  for (auto [index, type] : enumerate(types)) {
    Expected<Array> input = isRandom ? Array::random(type, /*seed=*/index)
                                     : readNpy(options.inputs[index]);
    if (!input)
      return input.takeError();
    if (isRandom && c::isCFile(options.file) &&
        type.element == ElementType::F32)
      condition<float>(*input);
    if (isRandom && c::isCFile(options.file) &&
        type.element == ElementType::F64)
      condition<double>(*input);
    if (!isRandom)
      if (Error error = checkArgument(signature, index, input->getType(),
                                      "'" + options.inputs[index] + "'"))
        return error;
    inputs.push_back(std::move(*input));
  }
  return inputs;
}

/// Runs the program once.
static Expected<Invocation> call(const Executable &executable,
                                 ArrayRef<Array> inputs,
                                 const CommandOptions &options) {
  Expected<Invocation> call = Invocation::prepare(executable, inputs);
  Error error = call ? call->run() : call.takeError();
  if (!error)
    return call;
  if (inputs.empty())
    return error;

  bool isRandom = options.inputs.empty();
  std::string message = toString(std::move(error));
  for (auto [index, input] : enumerate(inputs))
    message += formatv("\nnote: argument {0} is {1}, a {2}", index,
                       isRandom ? "random" : "'" + options.inputs[index] + "'",
                       toString(input.getType()));
  if (isRandom)
    message +=
        "\nnote: give arrays with --input, or their extents with --shape";
  return createStringError(message);
}

//===----------------------------------------------------------------------===//
// run
//===----------------------------------------------------------------------===//

static void printSummary(const Array &array, raw_ostream &os) {
  constexpr int64_t kNumShown = 8;
  int64_t size = array.getNumElements();
  os << toString(array.getType()) << " = [";
  interleaveComma(seq(std::min(size, kNumShown)), os,
                  [&](int64_t i) { os << array.formatElement(i); });
  if (size <= kNumShown) {
    os << "]\n";
    return;
  }

  int64_t lowest = -1, highest = -1, numNaNs = 0;
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    double value = array.getAsDouble(i);
    if (std::isnan(value)) {
      ++numNaNs;
      continue;
    }
    sum += value;
    if (lowest < 0 || value < array.getAsDouble(lowest))
      lowest = i;
    if (highest < 0 || value > array.getAsDouble(highest))
      highest = i;
  }
  os << ", ...]\n  ";
  ListSeparator comma;
  if (numNaNs < size)
    os << comma << "min " << array.formatElement(lowest) << ", max "
       << array.formatElement(highest) << ", mean "
       << format("%.7g", sum / static_cast<double>(size - numNaNs));
  if (numNaNs > 0)
    os << comma << numNaNs << " NaN";
  os << "\n";
}

LogicalResult mdhc::runCommand(const CommandOptions &options, bool check) {
  Program program(errs());
  if (failed(loadProgram(program, options)))
    return failure();
  OutputFiles outputs;
  for (StringRef path : options.outputs)
    if (failed(report(outputs.add(path))))
      return failure();

  mlir::OwningOpRef<mlir::ModuleOp> original =
      check ? program.getModule().clone() : nullptr;
  std::unique_ptr<Executable> executable =
      compileExecutable(program.getModule(), options.compile);
  if (!executable)
    return failure();
  const Signature &signature = executable->getSignature();
  if (Error error =
          checkFileCount(options.outputs, "--output", signature.results,
                         "@" + signature.name + " returns"))
    return report(std::move(error));
  Expected<std::vector<Array>> inputs = getInputs(signature, options);
  if (!inputs)
    return report(inputs.takeError());
  Expected<Invocation> finished = call(*executable, *inputs, options);
  if (!finished)
    return report(finished.takeError());

  ArrayRef<Array> results = finished->getResults();
  if (options.outputs.empty())
    for (auto [index, result] : enumerate(results))
      printSummary(result, outs() << "result " << index << ": ");
  outs().flush();
  raw_ostream &verdicts =
      any_of(options.outputs, isStandardOutput) ? errs() : outs();
  if (check &&
      failed(program.getOrigin()
                 ? checkAgainstOriginal(*original, *program.getOrigin(),
                                        *inputs, results, verdicts)
                 : checkAgainstReference(*original, options.compile, *inputs,
                                         results, verdicts)))
    return failure();
  return report(outputs.commit(
      [&](size_t index, raw_ostream &os) { writeNpy(results[index], os); }));
}

//===----------------------------------------------------------------------===//
// compile
//===----------------------------------------------------------------------===//

LogicalResult mdhc::compileCommand(const CommandOptions &options,
                                   StringRef kind, StringRef output) {
  auto stage = StringSwitch<std::optional<Stage>>(kind)
                   .Case("mdh", Stage::MDH)
                   .Case("mapped", Stage::Mapped)
                   .Case("tam", Stage::TAM)
                   .Case("tis", Stage::TIS)
                   .Case("bound-tis", Stage::BoundTIS)
                   .Case("ptx", Stage::PTX)
                   .Case("spirv", Stage::SPIRV)
                   .Case("llvm", Stage::LLVM)
                   .Case("asm", Stage::Assembly)
                   .Default(std::nullopt);
  bool isLibrary = kind == "shared";
  if (!stage && !isLibrary && !isSourceKind(kind))
    return report(
        "cannot emit '" + kind +
        "'; choose shared, mdh, mapped, tam, llvm, asm, ptx, spirv, tis, "
        "bound-tis, cuda-c, opencl-c or openmp-c");
  if (isLibrary && (output.empty() || isStandardOutput(output)))
    return report("a shared library needs a file; add -o libNAME.so, or print "
                  "a stage with --emit");
  if (sys::fs::equivalent(options.file, output))
    return report("the output '" + output +
                  "' would replace the program; choose another name");

  Program program(errs());
  if (failed(loadProgram(program, options)))
    return failure();
  if (isLibrary)
    return compileSharedLibrary(program.getModule(), options.compile, output);

  OutputFiles file;
  std::string text;
  raw_string_ostream stream(text);
  if (failed(report(file.add(output.empty() ? "-" : output))) ||
      failed(stage ? emitStage(program.getModule(), *stage, options.compile,
                               stream)
                   : emitSource(program, kind, options.compile, stream)))
    return failure();
  return report(file.commit([&](size_t, raw_ostream &os) { os << text; }));
}

//===----------------------------------------------------------------------===//
// bench
//===----------------------------------------------------------------------===//

/// The times of at least `minCalls` calls that fill `seconds`, sorted.
static Expected<std::vector<double>>
timeCalls(PlacedCall &call, size_t minCalls, double seconds) {
  std::vector<double> times;
  Clock::time_point begin = Clock::now();
  while (times.size() < minCalls || getSecondsSince(begin) < seconds) {
    Clock::time_point start = Clock::now();
    if (Error error = call.run())
      return error;
    times.push_back(getSecondsSince(start));
  }
  sort(times);
  return times;
}

LogicalResult mdhc::benchCommand(const CommandOptions &options, bool asJSON) {
  // Calibrating and loading a driver happen once, and are no part of compiling.
  Expected<Machine> machine = resolveMachine(options.compile.target);
  if (!machine)
    return report(machine.takeError());
  if (machine->accelerator && machine->accelerator->isArray())
    return report("the array '" + machine->name +
                  "' is analysed, and not simulated; use `mdhc explain`");
  Clock::time_point start = Clock::now();
  Program program(errs());
  if (failed(loadProgram(program, options)))
    return failure();
  std::optional<Explanation> predicted;
  if (machine->accelerator) {
    predicted = predictSimulation(program.getModule(), options.compile);
    if (!predicted)
      return failure();
  }
  CompileOptions uncached = options.compile;
  uncached.cacheCode = false;
  std::unique_ptr<Executable> executable =
      compileExecutable(program.getModule(), uncached);
  if (!executable)
    return failure();
  double compileSeconds = getSecondsSince(start);

  Expected<std::vector<Array>> inputs =
      getInputs(executable->getSignature(), options);
  if (!inputs)
    return report(inputs.takeError());
  Expected<Invocation> first = predicted
                                   ? Invocation::prepare(*executable, *inputs)
                                   : call(*executable, *inputs, options);
  if (!first)
    return report(first.takeError());
  Expected<std::unique_ptr<PlacedCall>> placed = first->place();
  if (!placed)
    return report(placed.takeError());
  if (predicted) {
    if (Error error = (*placed)->run())
      return report(std::move(error));
    printSimulation(*(*placed)->getCounts(), *predicted, compileSeconds,
                    asJSON);
    return success();
  }
  constexpr double kWarmUpSeconds = 0.1, kMeasuringSeconds = 0.5;
  if (Error error = timeCalls(**placed, 0, kWarmUpSeconds).takeError())
    return report(std::move(error));
  Expected<std::vector<double>> times =
      timeCalls(**placed, 5, kMeasuringSeconds);
  if (!times)
    return report(times.takeError());

  double median = (*times)[times->size() / 2];
  DeviceKind device = getDeviceKind(*machine);
  if (asJSON) {
    json::Object figures{{"measured_seconds", median},
                         {"fastest_seconds", times->front()},
                         {"calls", times->size()},
                         {"compile_seconds", compileSeconds}};
    if (device != DeviceKind::None) {
      figures["arrays_on_device"] = true;
      figures["emulated"] = device == DeviceKind::EmulatedCUDA;
    }
    outs() << formatv("{0:2}\n", json::Value(std::move(figures)));
    return success();
  }
  outs() << format("%.4g ms per call (median of %zu, fastest %.4g ms); "
                   "compiled in %.2f s\n",
                   median * 1e3, times->size(), times->front() * 1e3,
                   compileSeconds);
  if (device != DeviceKind::None)
    outs() << "the arrays were on the device already: transfers do not count\n";
  if (device == DeviceKind::EmulatedCUDA)
    outs() << "emulated on the host: this says nothing about a GPU\n";
  return success();
}
