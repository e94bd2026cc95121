//===- Targets.cpp - Listing machines -------------------------------------===//

#include "mdhc/Driver/Commands.h"

#include "Devices.h"
#include "Report.h"
#include "mdhc/Machine/Accelerator.h"
#include "mdhc/Machine/Calibration.h"
#include "mdhc/Machine/Catalog.h"
#include "mdhc/Runtime/OpenCL.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;

static std::string describe(const Machine &machine) {
  if (machine.backend == Machine::Backend::Reference)
    return "plain sequential loops";
  if (const Accelerator *chip = machine.accelerator.get())
    return formatv(chip->isArray() ? "array of {0:F0} units, analysed"
                                   : "tensor machine of {0:F0} multipliers, "
                                     "simulated",
                   chip->countMultipliers());
  if (const std::optional<DeviceTraits> &device = machine.device)
    return formatv(
        "{0} ({1}), {2} multiprocessor(s){3}",
        machine.backend == Machine::Backend::CUDA ? "CUDA" : "OpenCL",
        device->chip.empty() ? "any" : device->chip, device->multiprocessors,
        device->isEmulated ? ", emulated on the host" : "");
  return formatv("{0} ({1}), {2} thread(s), {3} registers of {4} bits",
                 StringRef(machine.triple).split('-').first, machine.cpu,
                 machine.getNumThreads(), machine.vector.registers,
                 machine.vector.bits);
}

static LogicalResult listTargets(int64_t numThreads) {
  std::vector<std::string> names = {"cpu", "reference", "opencl", "cuda",
                                    "cuda-emulated"};
  append_range(names, listBuiltinMachines());
  const char *row = "{0,-15} {1,-10} {2}\n";
  std::string table = formatv(row, "target", "runs here", "machine");
  std::string reasons;
  for (StringRef target : names) {
    Expected<Machine> machine = resolveMachine(target);
    if (machine && !machine->accelerator)
      machine = resolveMachine(target, numThreads);
    if (!machine && !isDetectedDevice(target))
      return report(machine.takeError());
    Error missing =
        machine ? verifyDeviceIsHere(*machine) : machine.takeError();
    bool runsHere = !missing && canRunOnHost(*machine);
    table += formatv(row, target, runsHere ? "yes" : "no",
                     machine ? describe(*machine) : "not found");
    // Built-in machines have nothing to add to a missing driver.
    if (std::string reason = toString(std::move(missing));
        !StringRef(reasons).contains(reason))
      reasons += formatv("\n{0}: {1}", target, reason);
  }
  outs() << table;
  if (!reasons.empty())
    outs() << reasons << "\n";
  if (const char *devices = nullptr; !runtime::listOpenCL(devices))
    outs() << "\nOpenCL devices, by their MDHC_OPENCL_DEVICE:\n"
           << StringRef(devices).trim('\n') << "\n";
  return success();
}

LogicalResult mdhc::targetsCommand(StringRef name, int64_t numThreads) {
  if (name.empty())
    return listTargets(numThreads);
  Expected<Machine> machine = resolveMachine(name, numThreads);
  if (!machine)
    return report(machine.takeError());
  outs() << toYAML(*machine);
  return success();
}

LogicalResult mdhc::calibrateCommand(StringRef name, int64_t numThreads) {
  if (!name.empty() && name != "cpu")
    return report("cannot calibrate '" + name + "'; only 'cpu' is measured");
  if (failed(report(recalibrateHost())))
    return failure();
  return targetsCommand("cpu", numThreads);
}
