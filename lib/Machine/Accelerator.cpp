//===- Accelerator.cpp - Chips that exist only as models ------------------===//

#include "mdhc/Machine/Accelerator.h"

#include "Names.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <cmath>

using namespace llvm;
using namespace mdhc;

double ChipMemory::getJoulesPerByte() const {
  return joulesPerByte + joulesPerRootKiB * std::sqrt(capacityBytes / 1024.0);
}

const ArrayLevel *Accelerator::findLevel(StringRef levelName) const {
  return findByName(levels, levelName);
}

const ChipMemory *Accelerator::findMemory(StringRef memoryName) const {
  return findByName(memories, memoryName);
}

const TensorInstruction *
Accelerator::findInstruction(StringRef instructionName) const {
  return findByName(instructions, instructionName);
}

unsigned Accelerator::getDepth(const ChipMemory &memory) const {
  return memory.per.empty() ? 0 : findLevel(memory.per) - levels.data() + 1;
}

int64_t Accelerator::countUnits(unsigned depth) const {
  int64_t units = 1;
  for (const ArrayLevel &level : ArrayRef(levels).take_front(depth))
    units *= level.count;
  return units;
}

double Accelerator::countMultipliers() const {
  double most = isArray() ? countUnits(levels.size()) : 0;
  for (const TensorInstruction &instruction : instructions)
    most = std::max(most, static_cast<double>(instruction.countPoints()) /
                              instruction.issueCycles);
  return most;
}

double Accelerator::getTransferCycles(const ChipMemory &buffer,
                                      double bytes) const {
  double rate = memories.back().bytesPerCycle;
  if (buffer.bytesPerCycle > 0)
    rate = std::min(rate, buffer.bytesPerCycle);
  return std::ceil(bytes / rate);
}

Silicon Accelerator::getSilicon(ArrayRef<double> bufferBytes) const {
  Silicon total;
  auto add = [&](double count, Silicon each) {
    total.squareMicrons += count * each.squareMicrons;
    total.watts += count * each.watts;
  };
  add(countMultipliers(), perUnit);
  for (auto [index, memory] : enumerate(drop_end(memories)))
    add(countUnits(getDepth(memory)) *
            (bufferBytes.empty() ? static_cast<double>(memory.capacityBytes)
                                 : bufferBytes[index]),
        memory.perByte);
  for (auto [depth, level] : enumerate(levels)) {
    auto evaluate = [&](const ArrayLevel::Polynomial &terms) {
      return terms[0] + level.count * (terms[1] + level.count * terms[2]);
    };
    add(countUnits(depth), {evaluate(level.area), evaluate(level.watts)});
    add(countUnits(depth) * level.bytesPerCycle,
        {evaluate(level.areaPerBandwidth), evaluate(level.wattsPerBandwidth)});
  }
  return total;
}

Machine mdhc::attachToHost(Accelerator accelerator) {
  // A built-in one, so that predictions are the same on every computer.
  static const Machine host = cantFail(resolveMachine(
      Triple(sys::getProcessTriple()).isAArch64() ? "aarch64" : "x86-64",
      /*numThreads=*/1));
  Machine machine = host;
  machine.name = accelerator.name;
  machine.accelerator = std::make_shared<Accelerator>(std::move(accelerator));
  return machine;
}
