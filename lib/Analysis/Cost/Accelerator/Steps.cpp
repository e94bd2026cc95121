//===- Steps.cpp - The steps of an array, in classes ----------------------===//

#include "Steps.h"

#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

Steps::Steps(const LoopNest &nest, ArrayRef<int64_t> tile, BitSet range)
    : nest(nest), tile(tile), loopsOver(tile.size()), knownByDim(tile.size()),
      edges(nest.loops.size()) {
  for (unsigned loop : range)
    loopsOver[nest.loops[loop].dim].insert(loop);
  // Beyond this, a loop's first iteration stands for all.
  constexpr size_t kMaxClasses = 1024;
  for (auto [extent, loops] : zip_equal(tile, loopsOver)) {
    SmallVector<int64_t, 4> sizes = {extent};
    size_t numClasses = 1;
    for (unsigned loop : loops) {
      int64_t step = nest.loops[loop].step;
      SmallVector<int64_t, 4> &own = edges[loop], pieces;
      for (int64_t size : sizes) {
        own.push_back(size / step);
        if (size >= step)
          pieces.push_back(step);
        if (size % step == 0)
          continue;
        own.push_back(size / step + 1);
        pieces.push_back(size % step);
      }
      for (SmallVector<int64_t, 4> *list : {&own, &pieces}) {
        sort(*list);
        list->erase(unique(*list), list->end());
      }
      sizes = std::move(pieces);
      if (numClasses * own.size() > kMaxClasses)
        own.clear();
      numClasses *= std::max<size_t>(own.size(), 1);
    }
  }
}

static int64_t getPieceSize(int64_t size, int64_t step, int64_t counter) {
  return std::clamp<int64_t>(size - counter * step, 0, step);
}

/// Leaves each run with one of its pieces.
static void narrow(IndexSet &set, int64_t step, int64_t counter) {
  IndexRun *kept = set.begin();
  for (IndexRun run : set)
    if (int64_t size = getPieceSize(run.size(), step, counter))
      *kept++ = {run.begin + counter * step, run.begin + counter * step + size};
  set.truncate(kept - set.begin());
}

/// Makes a run of each piece, and gives the share of the indices that it kept.
static double cutUp(IndexSet &set, int64_t step) {
  constexpr size_t kMaxRuns = 1 << 14;
  IndexSet pieces;
  for (IndexRun run : set)
    for (int64_t begin = run.begin; begin < run.end && pieces.size() < kMaxRuns;
         begin += step)
      pieces.push_back({begin, std::min(begin + step, run.end)});
  double share =
      pieces.size() < kMaxRuns
          ? 1
          : static_cast<double>(countIndices(pieces)) / countIndices(set);
  set = std::move(pieces);
  return share;
}

void Steps::descend(StepClass state, BitSet loops, const Known &query,
                    StepClasses &classes) const {
  const Roles &roles = query.roles;
  if ((loops & roles.getAll()).empty()) {
    classes.push_back(std::move(state));
    return;
  }
  unsigned loop = loops.front();
  BitSet inner = loops - BitSet::of(loop);
  int64_t step = nest.loops[loop].step;
  int64_t trips = divideCeilSigned(state.lead, step);
  int64_t tripsBefore = divideCeilSigned(state.leadBefore, step);
  bool isStep = roles.steps.contains(loop);

  // Only the steps move the first unit from its first piece.
  auto moveLead = [&](StepClass &next, int64_t counter, int64_t before) {
    next.lead = getPieceSize(next.lead, step, isStep ? counter : 0);
    next.leadBefore = getPieceSize(next.leadBefore, step, isStep ? before : 0);
  };
  auto visit = [&](StepClass next, int64_t counter, int64_t before) {
    moveLead(next, counter, before);
    for (Share &share : next.shares) {
      narrow(share.now, step, counter);
      narrow(share.before, step, before);
    }
    descend(std::move(next), inner, query, classes);
  };

  if (roles.first.contains(loop))
    return visit(std::move(state), 0, 0);
  if (isStep && !query.outer.contains(loop))
    return visit(std::move(state), 0, std::max<int64_t>(tripsBefore - 1, 0));
  if (isStep || roles.apart.contains(loop)) {
    // A piece that has another after it is whole, or else that one is empty.
    int64_t back = isStep && query.advances && (query.outer & inner).empty();
    for (int64_t counter = back; counter < trips;) {
      const int64_t *edge = upper_bound(edges[loop], counter);
      int64_t end = edge == edges[loop].end() ? trips : std::min(*edge, trips);
      if (back && is_contained(edges[loop], counter))
        end = counter + 1;
      StepClass next = state;
      next.count *= end - counter;
      visit(std::move(next), counter, counter - back);
      counter = end;
    }
    return;
  }

  moveLead(state, 0, 0);
  if (roles.shares.contains(loop)) {
    SmallVector<Share, 1> shares;
    for (const Share &whole : state.shares) {
      for (int64_t unit : seq(std::max(trips, tripsBefore))) {
        Share &share = shares.emplace_back(whole);
        narrow(share.now, step, unit);
        narrow(share.before, step, unit);
      }
    }
    state.shares = std::move(shares);
  } else {
    double kept = 1;
    for (Share &share : state.shares) {
      kept = std::min(kept, cutUp(share.now, step));
      cutUp(share.before, step);
    }
    state.scale /= kept;
  }
  descend(std::move(state), inner, query, classes);
}

const StepClasses &Steps::classify(unsigned dim, const Roles &roles,
                                   int advancing) {
  BitSet loops = loopsOver[dim];
  bool isFirst = advancing == kFirstStep;
  Known query{{roles.steps & loops, roles.apart & loops, roles.shares & loops,
               roles.first & loops},
              (roles.steps & loops) - BitSet::from(advancing + 1),
              !isFirst && loops.contains(advancing),
              isFirst};
  for (const Known *known : knownByDim[dim])
    if (known->roles == query.roles && known->outer == query.outer &&
        known->advances == query.advances && known->isFirst == isFirst)
      return known->classes;

  auto *known = new (allocator.Allocate()) Known(std::move(query));
  knownByDim[dim].push_back(known);
  IndexSet whole = {{0, tile[dim]}};
  descend({.lead = tile[dim],
           .leadBefore = tile[dim],
           .shares = {{whole, isFirst ? IndexSet() : whole}}},
          loops, *known, known->classes);
  return known->classes;
}
