//===- Geometry.cpp - The tiles and arrays of a loop nest -----------------===//

#include "Geometry.h"

#include "mdhc/Analysis/Packing.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/ADT/Twine.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;

static std::string number(llvm::StringRef name, size_t index, size_t count) {
  return count == 1 ? name.str() : (name + " " + llvm::Twine(index)).str();
}

std::string mdhc::detail::getOutputName(const Problem &problem, size_t index) {
  return number("result", index, problem.outputs.size());
}

std::string mdhc::detail::getResultInputName(const Problem &problem,
                                             size_t index) {
  return number("init or finish", index, problem.resultInputs.size());
}

std::string Stream::getName(const Problem &problem) const {
  if (role == Role::Accumulator)
    return "acc";
  if (role == Role::Output)
    return getOutputName(problem, access - problem.outputs.begin());
  if (role == Role::ResultInput)
    return getResultInputName(problem, access - problem.resultInputs.begin());
  return access->name;
}

static const Memory *findHome(const Stream &stream, const Machine &machine) {
  // That of a CPU device is ordinary memory, behind its caches.
  if (machine.device && !machine.runsInLockstep())
    return nullptr;
  if (stream.fold && stream.fold->home == Home::Scratchpad)
    return machine.findScratchpad();
  const Memory *memory = stream.stage  ? stream.stage->memory
                         : stream.fold ? stream.fold->memory
                                       : nullptr;
  return memory && memory->kind == Memory::Kind::Scratchpad ? memory : nullptr;
}

static SmallVector<Pieces, 3> cut(ArrayRef<Pieces> wholes, const Loop &loop) {
  SmallVector<Pieces, 3> result;
  auto add = [&](double size, double count) {
    if (size == 0 || count == 0)
      return;
    for (Pieces &pieces : result) {
      if (pieces.size == size) {
        pieces.count += count;
        return;
      }
    }
    result.push_back({size, count});
  };
  auto step = static_cast<double>(loop.step);
  for (auto [size, count] : wholes) {
    if (loop.kind == Loop::Kind::Lanes) {
      add(std::min(size, step), count);
      continue;
    }
    double numFull = std::floor(size / step);
    add(step, count * numFull);
    add(size - numFull * step, count);
  }
  return result;
}

Geometry::Geometry(const Problem &problem, const LoopNest &nest,
                   const Machine &machine)
    : problem(problem), nest(nest), laneLoops(nest.getLoops(Loop::Kind::Lanes)),
      rank(problem.getRank()) {
  for (auto [position, loop] : llvm::enumerate(nest.loops)) {
    if (loop.kind == Loop::Kind::Sequential || loop.kind == Loop::Kind::Threads)
      blockStart = position + 1;
    if (loop.numUnits > 1 && band.empty() &&
        (!machine.device || nest.gridLoops.contains(position))) {
      band = nest.getBand(position);
      numThreads = std::min(loop.numUnits, machine.getNumCores());
    }
  }
  blockLoops = nest.getLoops(Loop::Kind::Unrolled) & BitSet::from(blockStart);
  cutTiles();
  findStreams();
  for (Stream &stream : streams)
    stream.scratchpad = findHome(stream, machine);
  findLookaheads(machine);
  findStreamedOutputs(machine);
}

void Geometry::cutTiles() {
  size_t numSlots = (nest.loops.size() + 1) * rank;
  for (auto *table : {&tiles, &meanTiles, &counts})
    table->resize_for_overwrite(numSlots);
  std::fill_n(tiles.begin(), rank, 1);
  std::fill_n(counts.begin(), rank, 1);
  for (auto [dim, home] : llvm::zip_equal(problem.dims, nest.homes))
    tiles[home] *= std::max<double>(dim.expectedExtent, 1);
  std::copy_n(tiles.begin(), rank, meanTiles.begin());
  visits.push_back(1);

  SmallVector<SmallVector<Pieces, 3>, 12> pieces;
  for (unsigned dim = 0; dim < rank; ++dim)
    pieces.push_back({{tiles[dim], 1}});
  SmallVector<double, 16> lanesAlong(rank, 1);
  for (auto [position, loop] : llvm::enumerate(nest.loops)) {
    if (position == blockStart)
      blockPieces = pieces;
    for (size_t slot = position * rank; slot < (position + 1) * rank; ++slot) {
      tiles[slot + rank] = tiles[slot];
      meanTiles[slot + rank] = meanTiles[slot];
      counts[slot + rank] = counts[slot];
    }
    if (pieces[loop.dim].size() > 1 || ShapedType::isDynamic(loop.maxTrips))
      varying.insert(position);
    pieces[loop.dim] = cut(pieces[loop.dim], loop);
    if (loop.kind == Loop::Kind::Lanes)
      lanesAlong[loop.dim] = loop.maxTrips;

    size_t slot = (position + 1) * rank + loop.dim;
    double count = 0;
    for (const Pieces &some : pieces[loop.dim])
      count += some.count;
    visits.push_back(visits.back() / counts[slot] * count);
    counts[slot] = count;
    tiles[slot] = std::min(tiles[slot], loop.step * lanesAlong[loop.dim]);
    meanTiles[slot] = tiles[loop.dim] / count;
  }
  if (blockStart == nest.loops.size())
    blockPieces = std::move(pieces);
}

double Geometry::getFullness(unsigned position, BitSet dims) const {
  double mean = 1, largest = 1;
  for (unsigned dim : dims) {
    mean *= meanTiles[position * rank + dim];
    largest *= tiles[position * rank + dim];
  }
  return mean / largest;
}

double Geometry::getLongestShare() const {
  // Threads are dealt the tiles in turn. Going outwards, `apart` is how many
  // pieces of a loop lie between those that one thread meets.
  double numTiles = 1, wholeTiles = 1, meanSize = 1, lastSize = 1;
  int64_t apart = numThreads;
  for (unsigned offset = band.size(); offset-- > 0;) {
    unsigned loop = band.front() + offset, dim = nest.loops[loop].dim;
    double pieces = getTile(loop)[dim] / getTile(loop + 1)[dim];
    double count = std::ceil(pieces);
    numTiles *= count;
    wholeTiles *= pieces;
    auto whole = static_cast<int64_t>(std::min(count, 0x1p62));
    int64_t common = std::gcd(whole, apart);
    if (offset == 0 && numTiles == count)
      lastSize = (whole - 1) % apart == 0 ? pieces - (count - 1) : 1;
    else if (common == 1)
      meanSize *= pieces / count;
    apart /= common;
  }
  double rounds = std::ceil(numTiles / numThreads);
  double own = std::max((rounds - 1 + lastSize) * meanSize, 1.0);
  return std::clamp(own / wholeTiles, 1.0 / numThreads, 1.0);
}

void Geometry::findStreams() {
  unsigned end = nest.loops.size();
  auto add = [&](Stream::Role role, const Problem::Access &access) {
    streams.push_back(
        {role, Pattern(access, nest, getTile(0)), 0, end, &access});
  };

  for (auto [position, input] : llvm::enumerate(problem.inputs)) {
    size_t first = streams.size();
    add(Stream::Role::Operand, input);
    for (const OperandStage &stage : nest.stages) {
      if (stage.input != position)
        continue;
      if (isPacked(problem, nest, stage)) {
        streams.back().pattern = Pattern(stage, input.elementBytes, getTile(0));
        continue;
      }
      streams.back().role = Stream::Role::CopySource;
      streams.back().end = stage.position;
      streams.push_back(
          {Stream::Role::Operand,
           Pattern(stage, input.elementBytes, getTile(stage.position)),
           stage.position, end, &input, &stage});
    }
    Stream &view = streams[first];
    for (Stream &earlier : MutableArrayRef(streams).take_front(first)) {
      if (earlier.access->array != input.array || earlier.stage ||
          earlier.isRepeat || !earlier.pattern.isShiftOf(view.pattern))
        continue;
      earlier.pattern.cover(view.pattern);
      view.isRepeat = true;
      break;
    }
  }
  // Each fold shields the next from the loops inside it.
  for (const Fold &fold : nest.folds) {
    const Problem::Group &group = problem.groups[fold.group];
    if (fold.kind == Fold::Kind::InOutput)
      break;
    if (!nest.fitsRegisters(fold)) {
      BitSet kept;
      for (unsigned dim = 0; dim < rank; ++dim)
        if (problem.dims[dim].group < static_cast<int>(fold.group))
          kept.insert(dim);
      // Threads each work on their own part; lanes and unrolled copies do not.
      BitSet together = fold.partialLoops - nest.getLoops(Loop::Kind::Threads);
      double slotBytes = static_cast<double>(group.getStateBytes()) *
                         static_cast<double>(nest.getMaxTrips(together));
      streams.push_back({Stream::Role::Accumulator, Pattern(kept, slotBytes),
                         fold.position, std::max(end, fold.position), nullptr,
                         nullptr, &fold});
    }
    if (!group.scan)
      end = fold.position;
  }
  for (const Problem::Access &input : problem.resultInputs)
    add(Stream::Role::ResultInput, input);
  for (const Problem::Access &output : problem.outputs)
    add(Stream::Role::Output, output);
}
