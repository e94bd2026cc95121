//===- SimulatedExecutable.cpp - A host's code with a simulated chip ------===//

#include "LoadedExecutable.h"

#include "Workspace.h"
#include "mdhc/Target/Simulator.h"

using namespace llvm;
using namespace mdhc;

namespace {
/// Each call has a chip of its own.
class SimulatedExecutable final : public LoadedExecutable {
public:
  SimulatedExecutable(const CompiledProgram &program, LinkedCode code)
      : LoadedExecutable(program, std::move(code)), chip(program.simulated) {}

  Expected<std::unique_ptr<PlacedCall>>
  place(ArrayRef<InputArray> inputs, ArrayRef<void *> results) const override;

private:
  struct CountedCall;

  Error execute(Call &call) const override {
    return simulate(call).takeError();
  }
  Expected<SimulationCounts> simulate(Call &call) const;

  std::shared_ptr<const Accelerator> chip;
};

struct SimulatedExecutable::CountedCall final : PlacedCall {
  explicit CountedCall(const SimulatedExecutable &executable)
      : executable(executable) {}

  Error run() override {
    return executable.simulate(frame.call).moveInto(counts);
  }
  Error fetchResults() override { return Error::success(); }
  const SimulationCounts *getCounts() const override { return &counts; }

  const SimulatedExecutable &executable;
  Frame frame;
  SimulationCounts counts;
};
} // namespace

Expected<SimulationCounts> SimulatedExecutable::simulate(Call &call) const {
  Simulator simulator(*chip);
  call.stream = &simulator;
  if (Error error = borrowWorkspace(call.workspaceBytes, [&](void *workspace) {
        call.workspace = workspace;
        code.entry(&call);
        return takeError(call, code.movedPlaces);
      }))
    return error;
  return simulator.getCounts();
}

Expected<std::unique_ptr<PlacedCall>>
SimulatedExecutable::place(ArrayRef<InputArray> inputs,
                           ArrayRef<void *> results) const {
  auto call = std::make_unique<CountedCall>(*this);
  if (Error error = plan(call->frame, inputs, results))
    return error;
  return call;
}

std::unique_ptr<Executable>
mdhc::loadIntoSimulator(const CompiledProgram &program, LinkedCode code) {
  return std::make_unique<SimulatedExecutable>(program, std::move(code));
}
