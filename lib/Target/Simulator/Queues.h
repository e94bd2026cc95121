//===- Queues.h - When instructions run, and in what order ------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SIMULATOR_QUEUES_H
#define MDHC_LIB_TARGET_SIMULATOR_QUEUES_H

#include "mdhc/Dialect/TIS/IR/TIS.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <map>

namespace mdhc::simulator {

/// Instructions arrive in the order of the program. Each gets its time, and a
/// vector clock that says which others are certain to be complete before it.
class Queues {
public:
  /// Makes `op` the instruction that `touch` and `occupy` speak of.
  void start(mlir::Operation *op, tis::Queue queue);
  /// Fails if the bytes from `begin` up to `end` of a memory are also another
  /// queue's, and no token orders the two. Main memory has no name.
  mlir::LogicalResult touch(llvm::StringRef memory, uint64_t begin,
                            uint64_t end, bool writes);
  /// The queue can go on after `cycles`, and the result is there `latency`
  /// later.
  void occupy(int64_t cycles, int64_t latency);
  /// Holds up the queue until its earlier instructions are complete.
  void drain();

  void signal(tis::SignalOp op);
  mlir::LogicalResult wait(tis::WaitOp op);

  /// When the last instruction is complete.
  int64_t getEnd() const;

private:
  /// For each queue, a number of its instructions.
  using Progress = std::array<int64_t, tis::getMaxEnumValForQueue() + 1>;

  struct State {
    int64_t freeAt = 0, completeAt = 0;
    Progress seen = {};
  };
  struct Token {
    int64_t arrivesAt;
    Progress seen;
  };
  struct Access {
    mlir::Operation *op;
    tis::Queue queue;
    int64_t number;
    uint64_t begin, end;
    bool writes;
  };

  State &getState(tis::Queue queue) {
    return states[static_cast<size_t>(queue)];
  }

  std::array<State, tis::getMaxEnumValForQueue() + 1> states;
  std::map<uint32_t, std::deque<Token>> channels;
  /// For each memory, the accesses that no later one has made irrelevant.
  llvm::StringMap<std::vector<Access>> accesses;
  mlir::Operation *current = nullptr;
  tis::Queue currentQueue = tis::Queue::Load;
};

} // namespace mdhc::simulator

#endif // MDHC_LIB_TARGET_SIMULATOR_QUEUES_H
