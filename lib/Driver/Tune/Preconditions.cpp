//===- Preconditions.cpp - What is refused before tuning starts -----------===//

#include "Preconditions.h"

#include "../Devices.h"
#include "Worker.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Machine/Catalog.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>
#include <sys/mman.h>

using namespace llvm;
using namespace mdhc;

static bool areSameFile(StringRef left, StringRef right) {
  std::error_code ignored;
  auto resolve = [&](StringRef path) {
    return weakly_canonical(std::filesystem::absolute(path.str(), ignored),
                            ignored);
  };
  return sys::fs::equivalent(left, right) || resolve(left) == resolve(right);
}

Error mdhc::checkOutputs(const CommandOptions &options,
                         const TuneCommandOptions &tune) {
  if (tune.asJSON + isStandardOutput(tune.output) + isStandardOutput(tune.log) >
      1)
    return createStringError("only one of --json, -o and --log can use "
                             "standard output; name a file");
  std::vector<std::string> used = options.inputs;
  append_values(used, options.file, options.compile.target, tune.candidates);
  erase_if(used, [](auto &path) { return !sys::fs::exists(path); });
  for (const std::string &path : {tune.output, tune.log}) {
    if (path.empty() || isStandardOutput(path))
      continue;
    for (const std::string &other : used)
      if (areSameFile(path, other))
        return createStringError("the output '" + Twine(path) +
                                 "' would replace '" + other +
                                 "'; choose another name");
    used.push_back(path);
  }
  return tune.output.empty() ? Error::success()
                             : OutputFiles().add(tune.output);
}

/// A driver that this process had loaded would not work in its workers.
static Expected<std::optional<Message>>
askDriver(function_ref<Error(Message &)> answer) {
  return askWorker(answer, /*giveUp=*/[] { return false; });
}

/// Gives the path of a machine file that lasts as long as this process.
static Expected<std::string> describeDevice(StringRef target) {
  auto reply = askDriver([&](Message &reply) {
    Expected<Machine> machine = resolveMachine(target);
    if (machine)
      reply.addArray(toYAML(*machine));
    return machine.takeError();
  });
  if (!reply)
    return reply.takeError();
  int descriptor = memfd_create("machine", MFD_CLOEXEC);
  if (descriptor < 0)
    return createFileError(target, errnoAsErrorCode());
  raw_fd_ostream(descriptor, /*shouldClose=*/false) << (*reply)->takeArray();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

Expected<Machine> mdhc::findTunableMachine(CompileOptions &options) {
  bool isDetected = isDetectedDevice(options.target);
  if (isDetected)
    if (Error error = describeDevice(options.target).moveInto(options.target))
      return error;
  Expected<Machine> machine = resolveMachine(options.target, options.threads);
  if (!machine)
    return machine;
  if (machine->backend == Machine::Backend::Reference)
    return createStringError("the target '" + options.target +
                             "' ignores mappings, so there is nothing to tune; "
                             "use the target 'cpu'");
  if (machine->accelerator)
    return createStringError("the target '" + options.target +
                             "' is only a model, so there is nothing to "
                             "measure; the scheduler already searches it");
  if (!canRunOnHost(*machine))
    return createStringError(
        "cannot tune for the target '" + options.target +
        "', whose code cannot run here; tune on such a machine, or choose one "
        "that `mdhc targets` lists as running here");
  if (machine->device && !isDetected)
    if (Error error = askDriver([&](Message &) {
                        return verifyDeviceIsHere(*machine);
                      }).takeError())
      return createStringError("cannot tune for the target '" + options.target +
                               "' here: " + toString(std::move(error)));
  return machine;
}
