//===- Executable.cpp - Running object code in this process ---------------===//

#include "LoadedExecutable.h"

#include "Workspace.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

static std::string formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t extent) {
    return extent == kDynamicExtent ? "?" : std::to_string(extent);
  };
  return "[" + join(map_to_vector(shape, format), ", ") + "]";
}

Error mdhc::takeError(const Call &call, const MovedPlaces &movedPlaces) {
  if (call.status == static_cast<int32_t>(Status::Success))
    return Error::success();
  std::string message =
      toString(createStringError(std::errc::invalid_argument, call.message,
                                 static_cast<long long>(call.value)));
  // A file's name may have a colon too, so try each.
  for (size_t end = message.find(": "); end != std::string::npos;
       end = message.find(": ", end + 1))
    if (auto moved = movedPlaces.find(message.substr(0, end));
        moved != movedPlaces.end())
      return createStringError(moved->second + message.substr(end));
  return createStringError(message);
}

static size_t countDynamicExtents(ArrayRef<mdhc::ArrayType> types) {
  size_t total = 0;
  for (const mdhc::ArrayType &type : types)
    total += count(type.shape, kDynamicExtent);
  return total;
}

LoadedExecutable::LoadedExecutable(const CompiledProgram &program,
                                   LinkedCode code)
    : signature(program.signature),
      numInputExtents(countDynamicExtents(signature.inputs)),
      numResultExtents(countDynamicExtents(signature.results)),
      shapesNeedRun(program.shapesNeedRun), code(std::move(code)) {}

Error LoadedExecutable::plan(Frame &frame, ArrayRef<InputArray> inputs) const {
  if (inputs.size() != signature.inputs.size())
    return createStringError("'" + signature.name + "' takes " +
                             Twine(signature.inputs.size()) + " inputs, not " +
                             Twine(inputs.size()));
  for (auto [index, input, type] : enumerate(inputs, signature.inputs)) {
    bool fits = input.shape.size() == type.shape.size();
    for (auto [extent, declared] : zip(input.shape, type.shape)) {
      if (declared == kDynamicExtent)
        frame.inputExtents.push_back(extent);
      else
        fits &= extent == declared;
    }
    if (!fits)
      return createStringError(
          "input " + Twine(index) + " has shape " + formatShape(input.shape) +
          ", but '" + signature.name + "' takes " + formatShape(type.shape));
    frame.inputs.push_back(input.data);
  }
  frame.resultExtents.resize(numResultExtents);

  frame.call.inputs = frame.inputs.data();
  frame.call.inputExtents = frame.inputExtents.data();
  frame.call.resultExtents = frame.resultExtents.data();
  code.entry(&frame.call);
  return takeError(frame.call, code.movedPlaces);
}

Error LoadedExecutable::plan(Frame &frame, ArrayRef<InputArray> inputs,
                             ArrayRef<void *> results) const {
  if (results.size() != signature.results.size())
    return createStringError("'" + signature.name + "' gives " +
                             Twine(signature.results.size()) +
                             " results, not " + Twine(results.size()));
  frame.call.results = results.data();
  return plan(frame, inputs);
}

Expected<std::vector<Shape>>
LoadedExecutable::getResultShapes(ArrayRef<InputArray> inputs) const {
  Frame frame;
  if (Error error = plan(frame, inputs))
    return error;
  if (shapesNeedRun)
    if (Error error = execute(frame.call))
      return error;

  std::vector<Shape> shapes;
  const int64_t *nextExtent = frame.resultExtents.begin();
  for (const mdhc::ArrayType &type : signature.results)
    for (int64_t &extent : shapes.emplace_back(type.shape))
      if (extent == kDynamicExtent)
        extent = *nextExtent++;
  return shapes;
}

Error LoadedExecutable::run(ArrayRef<InputArray> inputs,
                            ArrayRef<void *> results) const {
  Frame frame;
  if (Error error = plan(frame, inputs, results))
    return error;
  return execute(frame.call);
}

Error LoadedExecutable::runRaw(ArrayRef<const void *> inputs,
                               ArrayRef<int64_t> extents,
                               ArrayRef<void *> results) const {
  if (inputs.size() != signature.inputs.size() ||
      extents.size() != numInputExtents ||
      results.size() != signature.results.size())
    return createStringError(
        formatv("'{0}' needs {1} inputs, {2} extents and {3} results, not {4}, "
                "{5} and {6}",
                signature.name, signature.inputs.size(), numInputExtents,
                signature.results.size(), inputs.size(), extents.size(),
                results.size()));
  SmallVector<int64_t, 32> resultExtents(numResultExtents);
  Call call{.inputs = inputs.data(),
            .inputExtents = extents.data(),
            .results = results.data(),
            .resultExtents = resultExtents.data()};
  code.entry(&call);
  if (Error error = takeError(call, code.movedPlaces))
    return error;
  return execute(call);
}

//===----------------------------------------------------------------------===//
// Without a device
//===----------------------------------------------------------------------===//

namespace {

struct HostCall final : PlacedCall {
  HostCall(const Executable &executable, ArrayRef<InputArray> inputs,
           ArrayRef<void *> results)
      : executable(executable), inputs(inputs), results(results) {}

  Error run() override { return executable.run(inputs, results); }
  Error fetchResults() override { return Error::success(); }

  const Executable &executable;
  ArrayRef<InputArray> inputs;
  ArrayRef<void *> results;
};

class HostExecutable final : public LoadedExecutable {
public:
  using LoadedExecutable::LoadedExecutable;
  /// They may have grown for this program alone.
  ~HostExecutable() override { releaseIdleWorkspaces(); }

  Expected<std::unique_ptr<PlacedCall>>
  place(ArrayRef<InputArray> inputs, ArrayRef<void *> results) const override {
    return std::make_unique<HostCall>(*this, inputs, results);
  }

private:
  Error execute(Call &call) const override;
};

} // namespace

Error HostExecutable::execute(Call &call) const {
  return borrowWorkspace(call.workspaceBytes, [&](void *workspace) {
    call.workspace = workspace;
    code.entry(&call);
    return takeError(call, code.movedPlaces);
  });
}

Expected<std::unique_ptr<Executable>>
mdhc::loadExecutable(const CompiledProgram &program) {
  Expected<LinkedCode> code = linkIntoProcess(program);
  if (!code)
    return code.takeError();
  code->movedPlaces = program.movedPlaces;
  if (program.simulated)
    return loadIntoSimulator(program, std::move(*code));
  if (program.device != DeviceKind::None)
    return loadOntoDevice(program, std::move(*code));
  return std::make_unique<HostExecutable>(program, std::move(*code));
}
