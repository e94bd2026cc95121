//===- Checks.cpp - What later passes assume of a machine -----------------===//

#include "Checks.h"

#include "../Names.h"
#include "../Processor.h"
#include "Fields.h"
#include "mdhc/Machine/Catalog.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::file;

/// Shuffles and matrix loads are defined on this many threads.
static constexpr int64_t kWarpThreads = 32;
/// Those that have all the instructions that the CUDA back end emits.
static constexpr StringLiteral kCUDAChips[] = {"sm_80", "sm_86", "sm_87",
                                               "sm_89", "sm_90"};

static std::optional<Mistake> checkBackend(const Machine &machine) {
  bool isCUDA = machine.backend == Machine::Backend::CUDA;
  bool launches = isCUDA || machine.backend == Machine::Backend::OpenCL;
  if (launches && !machine.device)
    return blame(machine.backend,
                 "this back end drives a device; describe it under 'device'");
  if (!machine.device)
    return std::nullopt;
  if (!launches)
    return blame(machine.device,
                 "a device needs 'backend: cuda' or 'backend: opencl'");

  const DeviceTraits &device = *machine.device;
  if (isCUDA && !is_contained(kCUDAChips, device.chip)) {
    Mistake mistake = blame(device.chip, "unknown chip " + quote(device.chip) +
                                             "; set 'chip' to one of " +
                                             join(ArrayRef(kCUDAChips), ", "));
    if (device.chip.empty())
      mistake.field = &machine.device;
    return mistake;
  }
  if (isCUDA && device.lockstepThreads != kWarpThreads)
    return blame(device.lockstepThreads,
                 "a CUDA device runs " + Twine(kWarpThreads) +
                     " threads in lockstep; remove 'lockstep_threads'");
  for (const bool *flag :
       {&device.hasAsyncCopies, &device.hasMatrixLoads, &device.isEmulated})
    if (*flag && !isCUDA)
      return blame(*flag, "only the CUDA back end has this; remove the key");
  return std::nullopt;
}

static std::optional<Mistake> checkLevels(const Machine &machine) {
  const UnitLevel &lanes = machine.levels.back();
  StringRef order = "; list one or more levels of kind 'thread', then one of "
                    "kind 'lane'";
  if (machine.levels.size() == 1 || lanes.kind != UnitLevel::Kind::Lane)
    return blame(lanes.kind,
                 "the levels cannot end with " + quote(lanes.name) + order);
  int64_t numThreads = 1;
  for (const UnitLevel &level : drop_end(machine.levels)) {
    if (level.kind != UnitLevel::Kind::Thread)
      return blame(level.kind, "level " + quote(level.name) +
                                   " has lanes but is not the last" + order);
    if (!machine.device || &level != &machine.levels.front())
      numThreads *= level.count;
    if (numThreads > kMaxThreads)
      return blame(level.count, "the levels so far have " + Twine(numThreads) +
                                    " threads; the limit is " +
                                    Twine(kMaxThreads));
  }
  if (lanes.count * 8 != machine.vector.bits)
    return blame(lanes.count,
                 "level " + quote(lanes.name) + " has " + Twine(lanes.count) +
                     " lanes, but lanes are counted in bytes; for " +
                     Twine(machine.vector.bits) + "-bit vectors write " +
                     Twine(machine.vector.bits / 8));
  return std::nullopt;
}

static std::optional<Mistake> checkMemories(const Machine &machine) {
  for (auto [index, memory] : enumerate(machine.memories)) {
    if ((memory.kind == Memory::Kind::Registers) != (index == 0) ||
        (memory.kind == Memory::Kind::Main) !=
            (index + 1 == machine.memories.size()))
      return blame(memory.kind,
                   "memory " + quote(memory.name) +
                       " is out of place; list one of kind 'registers', then "
                       "caches and scratchpads, then one of kind 'main'");
    if (memory.usableBytes > memory.capacityBytes)
      return blame(memory.usableBytes, "more of " + quote(memory.name) +
                                           " is usable than its capacity of " +
                                           printSize(memory.capacityBytes) +
                                           "; lower 'usable' or remove it");
    if (!memory.per.empty() && !machine.findLevel(memory.per))
      return blame(memory.per, "unknown level " + quote(memory.per) +
                                   "; the levels are " +
                                   joinNames(machine.levels));
  }
  return std::nullopt;
}

static std::optional<Mistake> checkDeviceLevels(const Machine &machine) {
  const DeviceTraits &device = *machine.device;
  size_t numThreadLevels = machine.levels.size() - 1;
  const UnitLevel &threads = machine.getThreadLevel();
  if (numThreadLevels < 2 || numThreadLevels > 3)
    return blame(threads.name,
                 "a device cannot have " + Twine(numThreadLevels) +
                     " levels of kind 'thread'; list its blocks, its warps if "
                     "it has any, and its threads");
  bool hasWarps = numThreadLevels == 3;
  if (hasWarps && machine.backend != Machine::Backend::CUDA)
    return blame(machine.levels[1].name,
                 "only the CUDA back end has warps; remove this level, and "
                 "count a block's threads in the next");
  if (hasWarps && threads.count != kWarpThreads)
    return blame(threads.count, "a warp cannot have " + Twine(threads.count) +
                                    " threads; write " + Twine(kWarpThreads));
  if (device.hasMatrixLoads && !hasWarps)
    return blame(device.hasMatrixLoads,
                 "matrix loads are made by warps; add a level for those");
  if (machine.getBlockThreads() > device.residentThreads)
    return blame(device.residentThreads,
                 "a multiprocessor cannot hold a block of " +
                     Twine(machine.getBlockThreads()) +
                     " threads; raise 'resident_threads'");
  return std::nullopt;
}

static std::optional<Mistake> checkDeviceMemories(const Machine &machine) {
  const DeviceTraits &device = *machine.device;
  const std::string &blocks = machine.levels.front().name;
  const Memory *scratchpad = machine.findScratchpad();
  if (device.hasAsyncCopies && !scratchpad)
    return blame(device.hasAsyncCopies,
                 "there is no scratchpad to copy into; add one to 'memories'");
  for (const Memory &memory : machine.memories) {
    if (memory.kind != Memory::Kind::Scratchpad)
      continue;
    if (&memory != scratchpad)
      return blame(memory.kind, "a device has at most one scratchpad; remove " +
                                    quote(memory.name));
    if (memory.per != blocks)
      return blame(memory.per.empty() ? memory.name : memory.per,
                   "each block has its own scratchpad; write 'per: " + blocks +
                       "'");
    int64_t needed = memory.capacityBytes + device.reservedScratchpadBytes;
    if (needed > device.scratchpadBytes)
      return blame(memory.capacityBytes,
                   "a block could need " + printSize(needed) +
                       " of scratchpad, but a multiprocessor has " +
                       printSize(device.scratchpadBytes) +
                       "; lower 'capacity', or raise the device's "
                       "'scratchpad'");
  }
  return std::nullopt;
}

std::optional<Mistake> file::findMistake(const Machine &machine) {
  if (std::optional<ProcessorProblem> problem = checkProcessor(machine))
    return blame(*problem->field, problem->message);
  for (auto check : {checkBackend, checkLevels, checkMemories})
    if (std::optional<Mistake> mistake = check(machine))
      return mistake;
  if (machine.device)
    for (auto check : {checkDeviceLevels, checkDeviceMemories})
      if (std::optional<Mistake> mistake = check(machine))
        return mistake;
  for (const TensorInstruction &instruction : machine.instructions)
    if (std::optional<Mistake> mistake = findMistake(instruction, machine))
      return mistake;
  return std::nullopt;
}
