//===- Queues.cpp - When instructions run, and in what order --------------===//

#include "Queues.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::simulator;

void Queues::start(Operation *op, tis::Queue queue) {
  current = op;
  currentQueue = queue;
  ++getState(queue).seen[static_cast<size_t>(queue)];
}

LogicalResult Queues::touch(StringRef memory, uint64_t begin, uint64_t end,
                            bool writes) {
  const Progress &seen = getState(currentQueue).seen;
  std::vector<Access> &earlier = accesses[memory];
  for (const Access &other : earlier) {
    if (other.end <= begin || end <= other.begin || !(writes || other.writes) ||
        other.number <= seen[static_cast<size_t>(other.queue)])
      continue;
    InFlightDiagnostic error = emitError(current->getLoc());
    error << "missing dependence: '" << current->getName() << "' "
          << (writes ? "writes" : "reads");
    if (memory.empty())
      error << " an array in main memory";
    else
      error << " bytes " << std::max(begin, other.begin) << " to "
            << std::min(end, other.end) - 1 << " of '" << memory << "'";
    error << ", which an earlier '" << other.op->getName() << "' may still be "
          << (other.writes ? "writing" : "reading") << "; signal on '"
          << stringifyQueue(other.queue) << "' after that, and wait on '"
          << stringifyQueue(currentQueue) << "' before this";
    return error;
  }
  // What comes after this access comes after those that it covers.
  std::erase_if(earlier, [&](const Access &other) {
    return begin <= other.begin && other.end <= end &&
           (writes || (!other.writes && other.queue == currentQueue));
  });
  earlier.push_back({current, currentQueue,
                     seen[static_cast<size_t>(currentQueue)], begin, end,
                     writes});
  return success();
}

void Queues::occupy(int64_t cycles, int64_t latency) {
  State &state = getState(currentQueue);
  state.freeAt += cycles;
  state.completeAt = std::max(state.completeAt, state.freeAt + latency);
}

void Queues::drain() {
  State &state = getState(currentQueue);
  state.freeAt = std::max(state.freeAt, state.completeAt);
}

void Queues::signal(tis::SignalOp op) {
  const State &state = getState(op.getQueue());
  channels[op.getChannel()].push_back(
      {std::max(state.freeAt, state.completeAt), state.seen});
}

LogicalResult Queues::wait(tis::WaitOp op) {
  std::deque<Token> &tokens = channels[op.getChannel()];
  if (tokens.empty())
    return emitError(op.getLoc())
           << "deadlock: queue '" << stringifyQueue(op.getQueue())
           << "' waits on channel " << op.getChannel()
           << ", which has no token; signal on it first";
  State &state = getState(op.getQueue());
  state.freeAt = std::max(state.freeAt, tokens.front().arrivesAt);
  for (auto [own, sent] : llvm::zip_equal(state.seen, tokens.front().seen))
    own = std::max(own, sent);
  tokens.pop_front();
  return success();
}

int64_t Queues::getEnd() const {
  int64_t end = 0;
  for (const State &state : states)
    end = std::max(end, state.completeAt);
  return end;
}
