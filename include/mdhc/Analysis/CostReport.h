//===- CostReport.h - A mapping's cost, with its reasons --------*- C++ -*-===//
//
// The same model as estimateCost, keeping the figures that it works out on the
// way. All are for one call, and for all threads together unless they say
// otherwise.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_ANALYSIS_COSTREPORT_H
#define MDHC_ANALYSIS_COSTREPORT_H

#include "mdhc/Analysis/Cost.h"

#include <string>
#include <vector>

namespace mdhc {

/// One array, or one staged copy of it, in one memory.
struct OperandUse {
  /// An input's name, "acc", or "result" with a number if there are several.
  std::string name;
  /// Whether this is the buffer of a stage, and not the array itself.
  bool isStagedCopy = false;
  /// The bytes of it in the largest tile that the memory holds.
  double footprintBytes = 0;
  /// What stages and accumulators set aside for it in one instance.
  double bufferBytes = 0;
  /// What the memory hands to the one before it, or to the units.
  double readBytes = 0;
  /// What it takes back from there.
  double writtenBytes = 0;
  /// The bytes that it hands on for each that it fetches; 0 if it fetches none.
  double temporalReuse = 0;
  /// How many units one read serves: lanes for registers, else threads.
  double spatialReuse = 1;
  /// On an accelerator, the size of an element in this memory.
  double elementBytes = 0;
};

struct LevelReport {
  std::string memory;
  /// The outermost position of the nest whose tile the memory holds.
  unsigned position = 0;
  /// Sums over `operands`.
  double footprintBytes = 0, bufferBytes = 0, readBytes = 0, writtenBytes = 0;
  /// What the busiest thread's transfers would take if nothing overlapped them.
  double cycles = 0;
  double joules = 0;
  std::vector<OperandUse> operands;
};

/// Something that takes time, and the cycles that the op would take if nothing
/// else did.
struct Limit {
  /// "arithmetic", "loads", "stores", "shuffles", "gathers", "scalar", "issue",
  /// "dependences", "loops", "staging", "merging", "forks", "translation",
  /// "sharing", "call", or a memory's name with " bandwidth" or " latency". A
  /// device adds "launches", "tensor unit" and "latency". An array adds a
  /// level's name with " network", and a tensor machine has "tensor unit",
  /// "vector unit", "load queue" and "store queue".
  std::string name;
  double cycles = 0;
};

/// How the threads in lockstep read or write one array or buffer.
struct AccessReport {
  /// As in OperandUse.
  std::string name;
  bool isStagedCopy = false;
  bool writes = false, inScratchpad = false, isMatrixLoad = false;
  /// What one instruction moves for each thread.
  int64_t threadBytes = 0;
  /// The share of the sectors that they touch which they use.
  double coalescing = 1;
  /// How many times as long the scratchpad takes as it would without any.
  double bankConflicts = 1;
};

/// How an op runs on a device. All but `launches` is of its main kernel.
struct KernelReport {
  double launches = 1;
  /// Those that each launch deals to blocks.
  double tiles = 1;
  int64_t blockThreads = 1, scratchpadBytes = 0;
  /// Of each thread; 0 where threads run in turn.
  int64_t registers = 0;
  /// The blocks that a multiprocessor can hold, and what allows no more:
  /// "blocks", "threads", "registers" or "scratchpad".
  int64_t residentBlocks = 1;
  std::string residentLimit = "blocks";
  /// The share of its threads that the busiest multiprocessor has in use.
  double occupancy = 1;
  /// How often the tiles fill the device.
  double waves = 1;
  /// The work of the mean multiprocessor, relative to that of the busiest.
  double balance = 1;
  /// Of one tile.
  double barriers = 0;
  std::vector<AccessReport> accesses;
};

/// What passes between the units of an array's level and the level above.
struct NetworkReport {
  std::string level;
  /// What the units receive and send, each for itself.
  double bytes = 0, joules = 0;
  /// The bandwidth at which no step would wait, and its mean over the steps.
  double peakBytesPerCycle = 0, meanBytesPerCycle = 0;
};

/// How an op runs on an accelerator.
struct ChipReport {
  /// The multipliers that work in the mean cycle of computing, and the share of
  /// all multipliers' time that they work.
  double busyUnits = 0, utilization = 0;
  /// The energy, in multiples of that of one point; 0 if that takes none.
  double macUnits = 0;
  /// Of a chip whose buffers are just as large as this op needs.
  double squareMicrons = 0, watts = 0;
  std::vector<NetworkReport> networks;
};

struct CostReport {
  Cost cost;
  double seconds = 0;
  OperatorClass operatorClass = OperatorClass::Streaming;
  /// The points of the index space: one multiply-add each, in a product.
  double macs = 0;
  /// Arithmetic operations on single elements; a multiply-add is two.
  double operations = 0;
  /// What the op would reach if all lanes of all threads were always busy.
  double peakOperationsPerSecond = 0;
  /// The threads that get work, and the share of lanes that do.
  int64_t threads = 1;
  double laneUtilization = 1;
  /// Registers that the innermost code wants beyond those that there are.
  double spilledRegisters = 0;
  /// Set for a device.
  std::optional<KernelReport> kernel;
  /// Set if the op runs on an accelerator, whose clock and memories then count.
  std::optional<ChipReport> chip;
  /// One per memory of the machine, nearest first.
  std::vector<LevelReport> levels;
  /// The longest first, so the first is the bottleneck. Never empty.
  std::vector<Limit> limits;
  /// `joules` is the sum of the other two, the levels' and the networks'.
  double joules = 0, computeJoules = 0, idleJoules = 0;
};

CostReport reportCost(const Problem &problem, const LoopNest &nest,
                      const Machine &machine);

} // namespace mdhc

#endif // MDHC_ANALYSIS_COSTREPORT_H
