//===- LoopNest.cpp - What a legal mapping means --------------------------===//

#include "mdhc/Analysis/LoopNest.h"

#include "NestBuilder.h"
#include "mdhc/Analysis/Offload.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"

#include <numeric>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using namespace mdhc::mapping;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

int64_t mdhc::detail::multiplySizes(int64_t left, int64_t right) {
  if (left == kDynamic || right == kDynamic)
    return kDynamic;
  int64_t product;
  return llvm::MulOverflow(left, right, product) ? INT64_MAX : product;
}

BitSet LoopNest::getLoops(Loop::Kind kind) const {
  BitSet found;
  for (auto [position, loop] : llvm::enumerate(loops))
    if (loop.kind == kind)
      found.insert(position);
  return found;
}

BitSet LoopNest::getLoopsOver(BitSet dims) const {
  BitSet found;
  for (auto [position, loop] : llvm::enumerate(loops))
    if (dims.contains(loop.dim))
      found.insert(position);
  return found;
}

BitSet LoopNest::getBand(unsigned loop) const {
  BitSet band;
  for (unsigned other : getLoops(Loop::Kind::Threads))
    if (loops[other].directive == loops[loop].directive)
      band.insert(other);
  return band;
}

bool LoopNest::isOneRound(unsigned loop) const {
  if (!isOnDevice() || loops[loop].kind != Loop::Kind::Threads ||
      gridLoops.contains(loop))
    return false;
  int64_t tiles = getMaxTrips(getBand(loop));
  return tiles != kDynamic && tiles <= loops[loop].numUnits;
}

bool LoopNest::hasOnlyWholePieces(unsigned loop) const {
  int64_t size = partialDims.contains(loops[loop].dim)
                     ? kDynamic
                     : extents[loops[loop].dim];
  for (unsigned outer :
       getLoopsOver(BitSet::of(loops[loop].dim)) - BitSet::from(loop + 1)) {
    if (size == kDynamic || size % loops[outer].step != 0)
      return false;
    size = loops[outer].step;
  }
  return true;
}

BitSet LoopNest::getLoopsUnrolledAroundLoops() const {
  unsigned innermost = stages.empty() ? 0 : stages.back().position;
  BitSet looping =
      getLoops(Loop::Kind::Sequential) | getLoops(Loop::Kind::Threads);
  for (unsigned loop : looping - getTensorLoops())
    if (!isOneRound(loop))
      innermost = std::max(innermost, loop);
  return getLoops(Loop::Kind::Unrolled) - BitSet::from(innermost);
}

BitSet LoopNest::getUnevenLoops() const {
  // For each dimension, a number that divides the sizes of all its tiles.
  SmallVector<int64_t, 12> grains = extents;
  llvm::replace(grains, kDynamic, int64_t(1));
  for (unsigned dim : partialDims)
    grains[dim] = 1;
  BitSet uneven;
  for (auto [index, loop] : llvm::enumerate(loops)) {
    if (grains[loop.dim] % loop.step != 0)
      uneven.insert(index);
    grains[loop.dim] = std::gcd(grains[loop.dim], loop.step);
  }
  return uneven;
}

BitSet LoopNest::getSpecializedLoops() const {
  BitSet uneven = getUnevenLoops();
  if ((uneven.empty() && !isOnDevice()) || offload)
    return {};

  constexpr int64_t kMaxCopies = 512, kMaxCopiesOfLoops = 8;
  int64_t copiesOfLoops = getMaxTrips(getLoopsUnrolledAroundLoops());
  BitSet tensorLoops = getTensorLoops();
  int64_t copies = getMaxTrips(getLoops(Loop::Kind::Unrolled) - tensorLoops);
  BitSet specialized;
  SmallVector<bool, 12> hasFixedShape(extents.size());
  for (unsigned index = loops.size(); index-- > 0;) {
    const Loop &loop = loops[index];
    bool fixed =
        loop.kind == Loop::Kind::Unrolled || loop.kind == Loop::Kind::Lanes;
    // A block's threads take one body together, so that they do not diverge.
    fixed |= tensorLoops.contains(index) || isOneRound(index);
    if (isOnDevice() && hasOnlyWholePieces(index))
      continue;
    if (!std::exchange(hasFixedShape[loop.dim], fixed) || fixed ||
        (!isOnDevice() && !uneven.contains(index)))
      continue;
    copies *= 2;
    copiesOfLoops *= 2;
    if (copies > kMaxCopies || copiesOfLoops > kMaxCopiesOfLoops)
      break;
    specialized.insert(index);
  }
  return specialized;
}

bool LoopNest::fitsRegisters(const Fold &fold) const {
  return fold.kind != Fold::Kind::InOutput &&
         ((fold.slotLoops | fold.partialLoops) - fold.ownerLoops -
          getLoops(Loop::Kind::Unrolled) - getLoops(Loop::Kind::Lanes))
             .empty();
}

bool LoopNest::prefetchesOutputs(unsigned fold) const {
  constexpr int64_t kMinTrips = 32;
  bool feedsOutputs =
      folds.size() == 1 || folds[1].kind == Fold::Kind::InOutput;
  if (isOnDevice() || fold != 0 || !feedsOutputs ||
      folds[0].kind != Fold::Kind::Total || !folds[0].partialLoops.empty() ||
      !fitsRegisters(folds[0]))
    return false;
  int64_t trips = getMaxTrips(folds[0].loops);
  return trips == kDynamic || trips >= kMinTrips;
}

int64_t LoopNest::countThreadsAt(unsigned position) const {
  int64_t threads = 1;
  for (unsigned loop : getLoops(Loop::Kind::Threads) - BitSet::from(position))
    if (loop == getBand(loop).front())
      threads *= loops[loop].numUnits;
  return threads;
}

int64_t LoopNest::getWidthAt(unsigned position) const {
  int64_t width = blockThreads;
  for (unsigned loop : getLoops(Loop::Kind::Threads) - BitSet::from(position))
    width = loops[loop].unitWidth;
  return width;
}

int64_t LoopNest::getMaxTrips(BitSet someLoops) const {
  int64_t trips = 1;
  for (unsigned loop : someLoops)
    trips = multiplySizes(trips, loops[loop].maxTrips);
  return trips;
}

std::variant<LoopNest, Refusal> mdhc::buildLoopNest(const Problem &problem,
                                                    const Mapping &mapping,
                                                    const Machine &machine) {
  if (machine.accelerator && machine.accelerator->isArray())
    return buildArrayNest(problem, mapping, machine);
  if (machine.accelerator && usesAccelerator(mapping, *machine.accelerator))
    return buildOffloadedNest(problem, mapping, machine);
  return NestBuilder(problem, mapping, machine).build();
}

Mapping mdhc::getNaiveMapping(const Problem &problem) {
  // Reductions are left over, which makes them innermost.
  Mapping naive;
  for (unsigned dim = 0; dim < problem.getRank(); ++dim)
    if (problem.isKept(dim))
      naive.emplace_back(Temporal{dim, 1});
  return naive;
}
