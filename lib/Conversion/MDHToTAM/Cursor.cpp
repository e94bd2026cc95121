//===- Cursor.cpp - A place in a loop nest being emitted ------------------===//

#include "Cursor.h"

#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::decompose;
using llvm::SaveAndRestore;

static constexpr int64_t kDynamic = ShapedType::kDynamic;

/// The loops of accumulators that are too large to be sized for whole tiles.
static BitSet findLoopsSizedByExtent(const LoopNest &nest) {
  BitSet bounded, found;
  for (auto [index, loop] : llvm::enumerate(nest.loops))
    if (loop.maxTrips != kDynamic)
      bounded.insert(index);
  for (const Fold &fold : nest.folds) {
    BitSet loops = (fold.slotLoops | fold.partialLoops) & bounded;
    if (fold.kind != Fold::Kind::InOutput &&
        nest.getMaxTrips(loops) > kMaxElementsSizedByTile)
      found = found | loops;
  }
  return found;
}

void Cursor::Tile::narrowTo(ArrayRef<int64_t> sizes) {
  SmallVector<int64_t, 4> sorted(sizes);
  llvm::sort(sorted);
  sorted.erase(llvm::unique(sorted), sorted.end());
  possibleSizes = std::move(sorted);
  if (possibleSizes.empty())
    return;
  maxSize = possibleSizes.back();
  if (possibleSizes.size() == 1)
    size = maxSize;
}

SmallVector<LaneIndex> Cursor::merge(ArrayRef<LaneIndex> sizes) {
  SmallVector<LaneIndex> merged(sizes.size(), 1);
  for (auto [size, home] : llvm::zip_equal(sizes, nest.homes))
    merged[home] = lanes.mul(merged[home], size);
  return merged;
}

Cursor::Cursor(OpBuilder &builder, Location loc, const LoopNest &nest,
               const Machine &machine, ArrayRef<LaneIndex> opExtents,
               int64_t numOuterThreads)
    : nest(nest), machine(machine), lanes(builder, loc, nest.numLanes),
      numOuterThreads(numOuterThreads), extents(merge(opExtents)),
      iterations(nest.loops.size()),
      laneLoops(nest.getLoops(Loop::Kind::Lanes)),
      specializedLoops(nest.getSpecializedLoops()) {
  for (auto [extent, size] : llvm::zip_equal(nest.extents, extents))
    tiles.push_back(extent == kDynamic ? Tile{size, kDynamic, {}}
                                       : Tile::ofSize(extent));
  for (const Loop &loop : nest.loops)
    maxTrips.push_back(loop.maxTrips == kDynamic
                           ? lanes.countPieces(extents[loop.dim], loop.step)
                           : LaneIndex(loop.maxTrips));
  for (unsigned index : findLoopsSizedByExtent(nest)) {
    const Loop &loop = nest.loops[index];
    maxTrips[index] = lanes.min(
        maxTrips[index], lanes.countPieces(extents[loop.dim], loop.step));
  }
}

void Cursor::moveTo(const Cursor &host, ArrayRef<LaneIndex> sizes) {
  team = host.team;
  for (auto [tile, size, extent] :
       llvm::zip_equal(tiles, merge(sizes), nest.extents)) {
    int64_t known = size.getConstant().value_or(0);
    tile = known > 0 ? Tile::ofSize(known) : Tile{size, extent, {}};
  }
}

Cursor::Tile Cursor::cutPiece(unsigned loop, const Tile &whole,
                              const LaneIndex &counter) {
  int64_t step = nest.loops[loop].step;
  if (step == 1)
    return Tile::ofSize(1);

  // All lanes loop as long as the first; the mask stops the others.
  LaneIndex start = laneLoops.contains(loop) ? 0 : lanes.mul(counter, step);
  std::optional<int64_t> knownStart = start.getConstant();
  SmallVector<int64_t> sizes;
  for (int64_t size : whole.possibleSizes) {
    if (knownStart) {
      if (size > *knownStart)
        sizes.push_back(std::min(step, size - *knownStart));
      continue;
    }
    if (size >= step)
      sizes.push_back(step);
    if (size % step != 0)
      sizes.push_back(size % step);
  }
  Tile piece{step, step, {}};
  piece.narrowTo(sizes);
  if (piece.possibleSizes.size() != 1)
    piece.size = lanes.min(step, lanes.sub(whole.size, start));
  return piece;
}

void Cursor::bind(unsigned loop, const LaneIndex &counter,
                  function_ref<void()> body) {
  Tile &tile = tiles[nest.loops[loop].dim];
  iterations[loop] = {counter, tile};
  SaveAndRestore savedTile(tile, cutPiece(loop, tile, counter));
  SaveAndRestore savedEntered(entered);
  entered.insert(loop);
  body();
}

void Cursor::revisit(unsigned loop, const LaneIndex &counter,
                     function_ref<void()> body) {
  SaveAndRestore savedIteration(iterations[loop]);
  SaveAndRestore savedTile(tiles[nest.loops[loop].dim], iterations[loop].whole);
  bind(loop, counter, body);
}

void Cursor::withWholeTiles(BitSet dims, unsigned position,
                            function_ref<void()> body) {
  if (dims.empty()) {
    body();
    return;
  }
  unsigned dim = dims.front();
  SaveAndRestore savedTile(tiles[dim]);
  if (std::optional<int64_t> whole = getMaxSize(dim, position).getConstant())
    tiles[dim] = Tile::ofSize(*whole);
  withWholeTiles(dims - BitSet::of(dim), position, body);
}

void Cursor::bindSpecialized(unsigned loop, const LaneIndex &counter,
                             function_ref<void()> body) {
  int64_t step = nest.loops[loop].step;
  Tile &tile = tiles[nest.loops[loop].dim];
  bind(loop, counter, [&] {
    if (!specializedLoops.contains(loop) || tile.size.getConstant() ||
        tile.maxSize < step) {
      body();
      return;
    }
    const Tile piece = tile;
    LaneIndex end = lanes.mul(lanes.add(counter, 1), step);
    lanes.ifThen(
        lanes.isNonNegative(lanes.sub(iterations[loop].whole.size, end)),
        [&] {
          tile = Tile::ofSize(step);
          body();
        },
        [&] {
          tile = piece;
          tile.maxSize = step - 1;
          if (!piece.possibleSizes.empty())
            tile.narrowTo(ArrayRef(piece.possibleSizes).drop_back());
          body();
        });
  });
}

void Cursor::enterUnrolled(unsigned loop, function_ref<void()> body) {
  int64_t step = nest.loops[loop].step;
  const Tile whole = tiles[nest.loops[loop].dim];
  for (int64_t copy = 0; copy < llvm::divideCeilSigned(whole.maxSize, step);
       ++copy)
    lanes.ifThen(copy == 0 ? Value() : lanes.isLess(copy * step, whole.size),
                 [&] { bind(loop, copy, body); });
}

void Cursor::bindBand(BitSet band, ArrayRef<LaneIndex> counters,
                      function_ref<void()> body) {
  if (band.empty()) {
    body();
    return;
  }
  unsigned position = band.front();
  const Loop &loop = nest.loops[position];
  Value hasTile;
  if (nest.isOneRound(position)) {
    const LaneIndex &size = getSize(loop.dim);
    if (size.getConstant().value_or(0) <= (loop.maxTrips - 1) * loop.step)
      hasTile = lanes.isLess(lanes.mul(counters.front(), loop.step), size);
  }
  lanes.ifThen(hasTile, [&] {
    bindSpecialized(position, counters.front(), [&] {
      bindBand(band & BitSet::from(position + 1), counters.drop_front(), body);
    });
  });
}

/// The builder is at the start of a tam.parallel.
void Cursor::joinTeam(int64_t width) {
  team.body = lanes.builder.getInsertionBlock();
  if (!nest.isOnDevice())
    return;
  team.width = width;
  if (!team.kernelBody)
    team.kernelBody = team.body;
}

bool Cursor::needsKernel(unsigned position, BitSet live) const {
  return nest.isOnDevice() && !team.kernelBody &&
         (nest.gridLoops & live & BitSet::from(position)).empty();
}

void Cursor::enterKernel(function_ref<void()> body) {
  tam::spreadOverBlocks(lanes, machine, nest.blockThreads, 1,
                        [&](const LaneIndex &) {
                          SaveAndRestore savedTeam(team);
                          joinTeam(nest.blockThreads);
                          body();
                        });
}

void Cursor::spread(const LaneIndex &count, tam::IndexBody body) {
  if (!nest.isOnDevice() || team.width == 1) {
    lanes.forRange(0, count, body);
    return;
  }
  auto runAlone = [&](const LaneIndex &index) {
    SaveAndRestore savedTeam(team);
    joinTeam(1);
    body(index);
  };
  if (team.kernelBody)
    tam::spreadOverThreads(lanes, machine, team.width, count, runAlone);
  else
    tam::spreadOverGrid(lanes, machine, count, runAlone);
}

void Cursor::enterThreads(BitSet band, function_ref<void()> body) {
  SmallVector<LaneIndex> trips;
  LaneIndex numTiles = 1;
  for (unsigned loop : band) {
    // A thread keeps its place in partial tiles, as its registers require.
    trips.push_back(nest.isOneRound(loop)
                        ? LaneIndex(nest.loops[loop].maxTrips)
                        : lanes.countPieces(getSize(nest.loops[loop].dim),
                                            nest.loops[loop].step));
    numTiles = lanes.mul(numTiles, trips.back());
  }
  const Loop &first = nest.loops[band.front()];
  OpBuilder &builder = lanes.builder;
  auto parallel =
      tam::ParallelOp::create(builder, lanes.loc, lanes.materialize(numTiles),
                              first.numUnits, first.level->name);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(parallel.getBody());
  if (nest.isOnDevice())
    parallel.setWidth(first.unitWidth);
  SaveAndRestore savedTeam(team);
  LaneIndex unit =
      first.numUnits == 1 ? LaneIndex(0) : LaneIndex(parallel.getUnit());
  auto extend = [&](LaneIndex &number) {
    number = lanes.add(lanes.mul(number, first.numUnits), unit);
  };
  extend(team.thread);
  if (team.kernelBody)
    extend(team.unitInBlock);
  joinTeam(first.unitWidth);

  SmallVector<LaneIndex> counters(trips.size());
  Value rest = parallel.getTile();
  for (size_t i = trips.size(); i-- > 1;) {
    Value radix = lanes.materialize(trips[i]);
    counters[i] = builder.createOrFold<arith::RemUIOp>(lanes.loc, rest, radix);
    rest = builder.createOrFold<arith::DivUIOp>(lanes.loc, rest, radix);
  }
  counters[0] = rest;
  bindBand(band, counters, body);
}

void Cursor::enter(unsigned position, BitSet live,
                   function_ref<void(unsigned)> body,
                   const std::optional<LaneIndex> &reach) {
  const Loop &loop = nest.loops[position];
  unsigned next = position + 1;
  auto inner = [&] { body(next); };
  if (loop.kind == Loop::Kind::Threads) {
    BitSet band = nest.getBand(position);
    next = position + band.size();
    if ((band & live).empty())
      inner();
    else
      enterThreads(band & live, inner);
  } else if (!live.contains(position)) {
    inner();
  } else if (loop.kind == Loop::Kind::Unrolled) {
    enterUnrolled(position, inner);
  } else if (loop.kind == Loop::Kind::Lanes) {
    LaneIndex counter;
    counter.offsets.resize(nest.numLanes);
    for (auto [lane, offset] : llvm::enumerate(counter.offsets))
      offset = static_cast<int64_t>(lane) / loop.laneStride % loop.maxTrips;
    bind(position, counter, inner);
  } else {
    int64_t maxSize = tiles[loop.dim].maxSize;
    bool runsOnce = maxSize > 0 && maxSize <= loop.step;
    lanes.forRange(
        0,
        runsOnce
            ? 1
            : lanes.countPieces(reach.value_or(getSize(loop.dim)), loop.step),
        [&](const LaneIndex &counter) {
          if (auto value = dyn_cast_if_present<BlockArgument>(counter.base);
              value && dims && !runsOnce)
            nameCounter(
                value.getOwner()->getParentOp(),
                cast<mdh::DimAttr>(dims[loop.dim]).getName().getValue() +
                    (loop.step > 1 ? "_tile" : ""));
          bindSpecialized(position, counter, inner);
        });
  }
}

void Cursor::visit(unsigned position, BitSet live, function_ref<void()> body) {
  if (needsKernel(position, live))
    enterKernel([&] { visit(position, live, body); });
  else if (position == nest.loops.size())
    body();
  else
    enter(position, live, [&](unsigned next) { visit(next, live, body); });
}

SmallVector<LaneIndex> Cursor::getPoint(unsigned origin) {
  SmallVector<LaneIndex> point(tiles.size());
  for (unsigned index : entered &BitSet::from(origin)) {
    const Loop &loop = nest.loops[index];
    point[loop.dim] =
        lanes.add(point[loop.dim], lanes.mul(getCounter(index), loop.step));
  }
  return point;
}

LaneIndex Cursor::getMaxSize(unsigned dim, unsigned position) const {
  for (const Loop &loop :
       llvm::reverse(ArrayRef(nest.loops).take_front(position)))
    if (loop.dim == dim)
      return loop.step;
  return extents[dim];
}

Value Cursor::isTileNonEmpty() {
  Value nonEmpty;
  for (const Tile &tile : tiles)
    if (tile.maxSize == kDynamic)
      nonEmpty = lanes.both(nonEmpty, lanes.isLess(0, tile.size));
  return nonEmpty;
}

Value Cursor::getLaneMask() {
  Value mask;
  for (unsigned index : entered &laneLoops) {
    const Loop &loop = nest.loops[index];
    const LaneIndex &size = iterations[index].whole.size;
    if (size.getConstant() != loop.maxTrips * loop.step)
      mask = lanes.both(mask, lanes.isLess(getPoint(index)[loop.dim], size));
  }
  return mask;
}

LaneIndex Cursor::getTrips(unsigned loop) {
  return lanes.countPieces(iterations[loop].whole.size, nest.loops[loop].step);
}

Value Cursor::isFirst(BitSet loops) {
  Value first;
  for (unsigned loop : loops)
    first = lanes.both(first, lanes.isLess(getCounter(loop), 1));
  return first;
}

Value Cursor::isLast(BitSet loops) {
  Value last;
  for (unsigned loop : loops)
    last = lanes.both(
        last, lanes.isLess(getTrips(loop), lanes.add(getCounter(loop), 2)));
  return last;
}

LaneIndex Cursor::getIteration(BitSet loops) {
  LaneIndex iteration;
  for (unsigned loop : loops)
    iteration =
        lanes.add(lanes.mul(iteration, maxTrips[loop]), getCounter(loop));
  return iteration;
}

LaneIndex Cursor::getMaxTrips(BitSet loops) {
  LaneIndex product = 1;
  for (unsigned loop : loops)
    product = lanes.mul(product, maxTrips[loop]);
  return product;
}

Value Cursor::allocate(Type elementType, const LaneIndex &numElements) {
  std::optional<int64_t> known = numElements.getConstant();
  SmallVector<Value, 1> dynamicSizes;
  if (!known)
    dynamicSizes.push_back(lanes.materialize(numElements));
  Value buffer = heapBuffers.emplace_back(memref::AllocOp::create(
      lanes.builder, lanes.loc,
      MemRefType::get(known.value_or(kDynamic), elementType), dynamicSizes,
      lanes.builder.getI64IntegerAttr(kAlignmentBytes)));
  nameArray(buffer, "scratch");
  return buffer;
}

void Cursor::freeAll() {
  for (Value buffer : llvm::reverse(heapBuffers))
    memref::DeallocOp::create(lanes.builder, lanes.loc, buffer);
}
