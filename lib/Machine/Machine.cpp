//===- Machine.cpp - Finding a machine by name ----------------------------===//

#include "mdhc/Machine/Machine.h"

#include "Names.h"
#include "mdhc/Machine/Accelerator.h"
#include "mdhc/Machine/CUDA.h"
#include "mdhc/Machine/Calibration.h"
#include "mdhc/Machine/Catalog.h"
#include "mdhc/Machine/Host.h"
#include "mdhc/Machine/MaestroText.h"
#include "mdhc/Machine/OpenCL.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace mdhc;

namespace {
struct BuiltinMachine {
  StringLiteral name, yaml;
};
} // namespace

static constexpr BuiltinMachine kBuiltinMachines[] = {
#include "Builtin.inc"
};

static constexpr uint64_t kMaxFileBytes = 1 << 20;

const UnitLevel *Machine::findLevel(StringRef levelName) const {
  return findByName(levels, levelName);
}

const Memory *Machine::findMemory(StringRef memoryName) const {
  return findByName(memories, memoryName);
}

const TensorInstruction *
Machine::findInstruction(StringRef instructionName) const {
  return findByName(instructions, instructionName);
}

const Memory *Machine::findScratchpad() const {
  auto found = find_if(memories, [](const Memory &memory) {
    return memory.kind == Memory::Kind::Scratchpad;
  });
  return found == memories.end() ? nullptr : &*found;
}

const Memory *Machine::findLastPrivateCache() const {
  for (const Memory &memory : llvm::reverse(memories))
    if (memory.kind == Memory::Kind::Cache && !memory.per.empty())
      return &memory;
  return nullptr;
}

int64_t Machine::getNumThreads() const {
  int64_t numThreads = 1;
  for (const UnitLevel &level : levels)
    if (level.kind == UnitLevel::Kind::Thread)
      numThreads *= level.count;
  return numThreads;
}

std::vector<std::string> mdhc::listBuiltinMachines() {
  std::vector<std::string> names;
  for (const BuiltinMachine &builtin : kBuiltinMachines)
    names.push_back(builtin.name.str());
  sort(names);
  return names;
}

static Expected<Machine> readMachineFile(StringRef path) {
  sys::fs::file_status status;
  if (sys::fs::status(path, status))
    return createStringError(
        "unknown target '" + path + "'; use cpu, reference, " +
        join(listBuiltinMachines(), ", ") + " or the path of a machine file");
  // Every pass reads the file anew, so a pipe would not do.
  if (!sys::fs::is_regular_file(status))
    return createStringError("target '" + path +
                             "' is not a regular file; name a machine file");
  if (status.getSize() > kMaxFileBytes)
    return createStringError("machine file '" + path + "' has " +
                             Twine(status.getSize()) + " bytes; the limit is " +
                             Twine(kMaxFileBytes));
  auto buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createStringError("cannot read machine file '" + path +
                             "': " + buffer.getError().message());
  if (maestro::isMaestroFile(path))
    return maestro::parseHardware((*buffer)->getBuffer(), path);
  return parseMachine((*buffer)->getBuffer(), path);
}

static Expected<Machine> findMachine(StringRef target) {
  if (target == "cpu")
    return getCalibratedHost();
  if (target == "reference") {
    static const Machine host = describeHost(getHostFacts());
    Machine reference = host;
    reference.name = "reference";
    reference.backend = Machine::Backend::Reference;
    return reference;
  }
  if (target == "opencl")
    return detectOpenCLDevice();
  if (target == "cuda")
    return describeCUDADevice();
  if (target == "cuda-emulated") {
    Machine emulated = cantFail(findMachine("a100"));
    emulated.name = target;
    emulated.device->isEmulated = true;
    return emulated;
  }
  for (const BuiltinMachine &builtin : kBuiltinMachines)
    if (builtin.name == target)
      return parseMachine(builtin.yaml, builtin.name);
  return readMachineFile(target);
}

Expected<Machine> mdhc::resolveMachine(StringRef target, int64_t numThreads) {
  Expected<Machine> machine = findMachine(target);
  if (!machine || numThreads == 0)
    return machine;
  if (machine->accelerator && machine->accelerator->isArray())
    return createStringError("the array '" + machine->name +
                             "' has no threads; to change its units, edit "
                             "'count' in what `mdhc targets` prints of it");
  int64_t &count = machine->levels.front().count;
  int64_t limit = machine->device
                      ? kMaxBlocks
                      : kMaxThreads / (machine->getNumThreads() / count);
  if (numThreads < 0 || numThreads > limit)
    return createStringError("cannot use " + Twine(numThreads) +
                             " threads; choose from 1 to " + Twine(limit));
  count = numThreads;
  return machine;
}
