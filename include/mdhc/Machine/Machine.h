//===- Machine.h - What the compiler knows about a machine ------*- C++ -*-===//
//
// Scheduling, costing and lowering read this description, never a target's
// name.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_MACHINE_MACHINE_H
#define MDHC_MACHINE_MACHINE_H

#include "mdhc/Machine/TensorInstruction.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mdhc {

struct Accelerator;

/// A set of like units that work side by side.
struct UnitLevel {
  enum class Kind : uint8_t {
    /// Units with their own control flow.
    Thread,
    /// Units in lockstep: the elements of a vector.
    Lane,
  };
  std::string name;
  Kind kind = Kind::Thread;
  /// Units inside one unit of the level above. Lanes are counted for 8-bit
  /// elements, the most that a vector holds.
  int64_t count = 1;
};

struct Memory {
  enum class Kind : uint8_t {
    /// Overflow spills, which costs time.
    Registers,
    /// Overflow evicts, which costs time.
    Cache,
    /// Overflow is an error.
    Scratchpad,
    Main,
  };
  std::string name;
  Kind kind = Kind::Cache;
  /// Of one instance.
  int64_t capacityBytes = 0;
  /// What a program can keep in a cache that other programs use too; 0 for all
  /// of it.
  int64_t usableBytes = 0;
  /// The level whose units each have an instance; empty if all share one.
  std::string per;
  /// What one thread can draw from this memory when streaming.
  double bytesPerCycle = 0;
  /// What all threads that share an instance can draw together; 0 if that is
  /// no further limit.
  double totalBytesPerCycle = 0;
  /// What one thread can write to it when streaming, with the fetching of the
  /// lines that it overwrites; 0 for half of `bytesPerCycle`.
  double writtenBytesPerCycle = 0;
  double latencyCycles = 0;
  int64_t lineBytes = 64;
  /// Lines per set; 0 if fully associative.
  int64_t ways = 0;
  /// For each byte read from it or written to it.
  double joulesPerByte = 0;

  int64_t getUsableBytes() const {
    return usableBytes > 0 ? usableBytes : capacityBytes;
  }
};

/// The cache of address translations.
struct TranslationBuffer {
  /// Of one thread; 0 if addresses are not translated.
  int64_t entries = 0;
  int64_t pageBytes = 4096;
  /// What a miss adds to the latency of a load.
  double missCycles = 0;
};

/// What one thread can issue.
struct VectorUnit {
  int64_t bits = 128;
  int64_t registers = 16;
  /// Vector arithmetic instructions per cycle, multiply-adds among them.
  double arithmeticPerCycle = 2;
  /// Sums, comparisons and logic per cycle, where more units do those than
  /// multiply; otherwise 0.
  double simplePerCycle = 0;
  double loadsPerCycle = 2;
  double storesPerCycle = 1;
  /// Instructions that move values between lanes.
  double shufflesPerCycle = 1;
  /// Integer instructions on addresses, counters and conditions.
  double scalarPerCycle = 3;
  /// Elements that a gather loads, and that a scatter stores.
  double gatheredPerCycle = 1;
  double scatteredPerCycle = 0.5;
  /// Instructions of any kind per cycle.
  double issueWidth = 4;
  /// The instructions that can be under way behind one that waits. With 0 the
  /// unit issues in order, in bundles that the compiler fills: it is a VLIW.
  int64_t reorderWindow = 200;
  /// Cycles before an arithmetic result can be used.
  double latencyCycles = 4;
  /// Whether masks have registers of their own and cost nothing extra.
  bool hasMaskRegisters = false;
  /// The kinds of `mdh.dot` that issue as a multiply-add does.
  bool hasBF16Dots = false, hasU8I8Dots = false, hasI16Dots = false;
  /// Fetching, decoding and scheduling one instruction.
  double joulesPerInstruction = 0;
  /// One arithmetic operation on one lane of 32 bits.
  double joulesPerOperation = 0;
};

/// What a machine has that a host drives by launching kernels. Its outermost
/// level is then the blocks of a grid, and its innermost level of threads the
/// threads of a block. A level between them is a warp.
///
/// What the other structs say of one thread's rates and power, they say of one
/// multiprocessor here, and a cache `per` block is one per multiprocessor.
struct DeviceTraits {
  /// As the back end spells it, such as "sm_80".
  std::string chip;
  /// Each runs whole blocks.
  int64_t multiprocessors = 1;
  /// What the blocks on one multiprocessor may have between them.
  int64_t residentBlocks = 1, residentThreads = 1024;
  int64_t registerBytes = 256 << 10, scratchpadBytes = 64 << 10;
  /// What each block takes of the scratchpad besides its own buffers.
  int64_t reservedScratchpadBytes = 0;
  /// The threads that one instruction is issued for. With 1 the multiprocessors
  /// are the cores of a CPU, which run a block's threads in turn.
  int64_t lockstepThreads = 32;
  /// Of the scratchpad. Each serves one word of 4 bytes at a time.
  int64_t banks = 32;
  /// From the last thread's arrival at a barrier until all go on.
  double barrierCycles = 30;
  /// Whether a copy into a scratchpad can run while its thread goes on.
  bool hasAsyncCopies = false;
  /// Whether a warp can load 8 rows of 16 bytes from a scratchpad at once.
  bool hasMatrixLoads = false;
  bool hasDoubles = true;
  /// Whether its kernels run on the host, in place of the real driver.
  bool isEmulated = false;
};

struct Machine {
  enum class Backend : uint8_t {
    OpenMP,
    /// Plain sequential loops that ignore mappings.
    Reference,
    CUDA,
    OpenCL,
  };
  std::string name;
  Backend backend = Backend::OpenMP;
  /// As LLVM spells them; features are "+avx2,+fma". With a device, they are
  /// those of its host.
  std::string triple, cpu, features;
  double clockHz = 3e9;
  /// The cost of starting and joining the threads once, or of one launch.
  double forkCycles = 4000;
  /// What each thread's unit draws while an op runs, busy or not.
  double idleWatts = 0;
  /// Outermost first.
  std::vector<UnitLevel> levels;
  /// Nearest first: registers, and main memory last.
  std::vector<Memory> memories;
  VectorUnit vector;
  TranslationBuffer tlb;
  /// Set exactly for the CUDA and OpenCL back ends.
  std::optional<DeviceTraits> device;
  std::vector<TensorInstruction> instructions;
  /// A chip that exists only as a model. All but `name` then describes its
  /// host.
  std::shared_ptr<const Accelerator> accelerator;

  /// These return null for an unknown name.
  const UnitLevel *findLevel(llvm::StringRef levelName) const;
  const Memory *findMemory(llvm::StringRef memoryName) const;
  const TensorInstruction *
  findInstruction(llvm::StringRef instructionName) const;
  /// The first scratchpad, or null. A device has no other.
  const Memory *findScratchpad() const;
  /// The largest cache that is not shared by all, or null.
  const Memory *findLastPrivateCache() const;
  /// The product of the counts of all thread levels.
  int64_t getNumThreads() const;
  /// The units that issue instructions independently: a CPU's threads, or a
  /// device's multiprocessors.
  int64_t getNumCores() const {
    return device ? device->multiprocessors : getNumThreads();
  }
  /// Whether this is a device that issues an instruction for many threads.
  bool runsInLockstep() const { return device && device->lockstepThreads > 1; }

  /// The innermost level of threads.
  const UnitLevel &getThreadLevel() const { return levels[levels.size() - 2]; }
  /// The most threads that a block of a device can have.
  int64_t getBlockThreads() const {
    return getNumThreads() / levels.front().count;
  }
  /// The threads of a device that can shuffle values and wait for one another
  /// without the rest of their block; 1 if it has no warps.
  int64_t getWarpThreads() const {
    return device && levels.size() > 3 ? getThreadLevel().count : 1;
  }
};

/// Finds the machine that `target` names: "cpu" (the host), "reference", a
/// built-in machine or a machine file. `numThreads` replaces the count of the
/// outermost level unless it is 0.
llvm::Expected<Machine> resolveMachine(llvm::StringRef target,
                                       int64_t numThreads = 0);

} // namespace mdhc

#endif // MDHC_MACHINE_MACHINE_H
