//===- Accelerator.h - Chips that exist only as models ----------*- C++ -*-===//
//
// docs/accelerator-files.md says what each member means in a file.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_MACHINE_ACCELERATOR_H
#define MDHC_MACHINE_ACCELERATOR_H

#include "mdhc/Machine/Machine.h"
#include "llvm/ADT/ArrayRef.h"

#include <array>

namespace mdhc {

/// The most processing elements of an array.
constexpr int64_t kMaxArrayUnits = 1 << 20;

/// What a part of a chip takes, busy or not.
struct Silicon {
  double squareMicrons = 0, watts = 0;
};

/// Units in lockstep, and the network that joins them to the level above.
struct ArrayLevel {
  /// The coefficients of 1, n and n squared, for n units.
  using Polynomial = std::array<double, 3>;

  std::string name;
  /// Inside one unit of the level above.
  int64_t count = 1;
  /// Whether one transfer reaches all units that want an element, whether
  /// partial results combine on their way out, and whether a unit gets from its
  /// neighbours what they had in the step before.
  bool multicasts = true, reduces = true, forwards = true;
  /// In each direction.
  double bytesPerCycle = 1;
  double latencyCycles = 1;
  /// For each byte that reaches or leaves a unit.
  double joulesPerByte = 0;
  /// Of the network. The second of each is for each byte per cycle.
  Polynomial area = {}, areaPerBandwidth = {};
  Polynomial watts = {}, wattsPerBandwidth = {};
};

/// A scratchpad or main memory. A `bytesPerCycle` of 0 is no limit.
struct ChipMemory : Memory {
  Silicon perByte;
  /// What an access to a byte takes in addition, for each square root of a KiB
  /// of capacity.
  double joulesPerRootKiB = 0;

  double getJoulesPerByte() const;
};

struct Accelerator {
  enum class Kind : uint8_t {
    /// Processing elements that each compute a point at a time. It is analysed.
    Array,
    /// Queues of loads, tensor and vector instructions, and stores. It is also
    /// compiled for, and simulated.
    Tensor,
  };
  /// How an array's shared buffers are filled.
  enum class Filling : uint8_t {
    /// Each holds the largest tile that fits.
    Tiles,
    /// Each element arrives once, and yet no step is shorter than the first
    /// step's tiles take to arrive.
    Maestro,
  };

  std::string name;
  Kind kind = Kind::Array;
  double clockHz = 1e9;
  double idleWatts = 0;
  /// A point on an array, and one lane's operation on a vector unit.
  double joulesPerOperation = 0;
  /// Of each processing element, or each multiplier of the tensor unit.
  Silicon perUnit;
  /// Nearest first, and main memory last.
  std::vector<ChipMemory> memories;

  /// Of an array, outermost first.
  std::vector<ArrayLevel> levels;
  /// What an array takes every element's size to be; 0 for that of its type.
  int64_t elementBytes = 0;
  Filling filling = Filling::Tiles;

  /// Of a tensor machine.
  std::vector<TensorInstruction> instructions;
  int64_t vectorLanes = 1;

  bool isArray() const { return kind == Kind::Array; }
  /// These return null for an unknown name.
  const ArrayLevel *findLevel(llvm::StringRef levelName) const;
  const ChipMemory *findMemory(llvm::StringRef memoryName) const;
  const TensorInstruction *
  findInstruction(llvm::StringRef instructionName) const;
  /// The number of levels whose units tell the instances of `memory` apart.
  unsigned getDepth(const ChipMemory &memory) const;
  /// The units of the first `depth` levels together.
  int64_t countUnits(unsigned depth) const;
  /// The points that it can compute in a cycle.
  double countMultipliers() const;
  /// How long a tensor machine's queue is busy with a load or a store.
  double getTransferCycles(const ChipMemory &buffer, double bytes) const;

  /// With buffers of these sizes, one for each memory; by default their
  /// capacities. Main memory is not on the chip.
  Silicon getSilicon(llvm::ArrayRef<double> bufferBytes = {}) const;
};

/// The accelerator with its host: one core of the host's architecture.
Machine attachToHost(Accelerator accelerator);

} // namespace mdhc

#endif // MDHC_MACHINE_ACCELERATOR_H
