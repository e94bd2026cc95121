//===- Cursor.h - A place in a loop nest being emitted ----------*- C++ -*-===//

#ifndef MDHC_LIB_CONVERSION_MDHTOTAM_CURSOR_H
#define MDHC_LIB_CONVERSION_MDHTOTAM_CURSOR_H

#include "mdhc/Analysis/LoopNest.h"
#include "mdhc/Dialect/TAM/Utils/Spread.h"

namespace mdhc::decompose {

using tam::LaneBuilder;
using tam::LaneIndex;
using tam::Tuple;

/// A tile may be far larger than an extent that is known only at run time.
/// Buffers are sized for the whole tile, which keeps their strides constant,
/// unless that takes more elements than this.
constexpr int64_t kMaxElementsSizedByTile = 1 << 24;

/// Of every buffer.
constexpr int64_t kAlignmentBytes = 64;

/// Emits loops, and knows the tile that those entered so far leave.
///
/// Inside a loop over a dimension the tile is never empty along it, and lane 0
/// is never idle. A loop outside `live` is passed over; the tile then spans it.
class Cursor {
public:
  /// `opExtents` are those before merges. `numOuterThreads` may run the nest at
  /// once.
  Cursor(mlir::OpBuilder &builder, mlir::Location loc, const LoopNest &nest,
         const Machine &machine, llvm::ArrayRef<LaneIndex> opExtents,
         int64_t numOuterThreads);

  /// Starts over on the thread that is at `host`, with a tile of `sizes` that
  /// are given like the extents and do not exceed them.
  void moveTo(const Cursor &host, llvm::ArrayRef<LaneIndex> sizes);

  /// Emits the loop at `position`, or its whole band. `body` gets the position
  /// after it, and may be called once for each copy that the loop makes. A
  /// sequential loop leaves out the tiles that start at `reach` or later.
  void enter(unsigned position, BitSet live,
             llvm::function_ref<void(unsigned)> body,
             const std::optional<LaneIndex> &reach = std::nullopt);
  /// Emits all live loops from `position` inwards.
  void visit(unsigned position, BitSet live, llvm::function_ref<void()> body);
  /// Whether what follows `position` has to start a kernel of one block,
  /// because no live loop will start one.
  bool needsKernel(unsigned position, BitSet live) const;
  void enterKernel(llvm::function_ref<void()> body);
  /// Runs `body` for each index in `[0, count)`, in any order: on a device,
  /// with all the threads that are there.
  void spread(const LaneIndex &count, tam::IndexBody body);

  /// Runs `body` as if the tile at `position` were whole along `dims`.
  void withWholeTiles(BitSet dims, unsigned position,
                      llvm::function_ref<void()> body);
  /// Runs `body` as if the next loop had been entered at that iteration.
  void preview(unsigned loop, const LaneIndex &counter,
               llvm::function_ref<void()> body) {
    bind(loop, counter, body);
  }
  /// Runs `body` as if the innermost entered loop were at another iteration.
  void revisit(unsigned loop, const LaneIndex &counter,
               llvm::function_ref<void()> body);

  /// The tile's first point, relative to the tile at position `origin`.
  llvm::SmallVector<LaneIndex> getPoint(unsigned origin = 0);
  const LaneIndex &getSize(unsigned dim) const { return tiles[dim].size; }
  llvm::SmallVector<LaneIndex> getSizes() const {
    return llvm::to_vector(llvm::map_range(tiles, std::mem_fn(&Tile::size)));
  }
  const LaneIndex &getExtent(unsigned dim) const { return extents[dim]; }
  /// The size that no tile at `position` exceeds.
  LaneIndex getMaxSize(unsigned dim, unsigned position) const;
  mlir::Value isTileNonEmpty();

  bool isOnLanes() const { return !(entered & laneLoops).empty(); }
  /// The lanes that hold a point of the index space.
  mlir::Value getLaneMask();

  /// Of entered loops.
  const LaneIndex &getCounter(unsigned loop) const {
    return iterations[loop].counter;
  }
  LaneIndex getTrips(unsigned loop);
  mlir::Value isFirst(BitSet loops);
  mlir::Value isLast(BitSet loops);
  /// Numbers the iterations of entered loops, row-major, below `getMaxTrips`.
  LaneIndex getIteration(BitSet loops);
  LaneIndex getMaxTrips(BitSet loops);

  /// Numbers the threads that may be here at once.
  const LaneIndex &getThread() const { return team.thread; }
  /// On a device, the same within their block.
  const LaneIndex &getUnitInBlock() const { return team.unitInBlock; }
  /// The threads of a device that are here together; 0 outside a kernel.
  int64_t getWidth() const { return team.width; }
  /// The body of the innermost tam.parallel, if there is one.
  mlir::Block *getThreadBody() const { return team.body; }
  mlir::Block *getKernelBody() const { return team.kernelBody; }

  const LoopNest &nest;
  const Machine &machine;
  LaneBuilder lanes;
  const int64_t numOuterThreads;
  /// Those of the op, and then any that `nest.merged` adds.
  llvm::SmallVector<mlir::Value> symbols;
  llvm::SmallVector<LaneIndex> getSymbols() const {
    return {symbols.begin(), symbols.end()};
  }

  /// The op's, for loops to be named after.
  mlir::ArrayAttr dims;

  /// Takes memory that lasts until `freeAll`. Not for use inside a loop.
  mlir::Value allocate(mlir::Type elementType, const LaneIndex &numElements);
  void freeAll();

private:
  /// One dimension of a tile.
  struct Tile {
    LaneIndex size;
    /// May be ShapedType::kDynamic.
    int64_t maxSize = 0;
    /// Every size it can have; empty if those are not known.
    llvm::SmallVector<int64_t, 4> possibleSizes;

    static Tile ofSize(int64_t size) { return {size, size, {size}}; }
    /// Takes the sizes as known, dropping repeats.
    void narrowTo(llvm::ArrayRef<int64_t> sizes);
  };
  struct Iteration {
    LaneIndex counter;
    /// What the loop cuts up.
    Tile whole;
  };

  /// Who runs the code at the cursor.
  struct Team {
    LaneIndex thread, unitInBlock;
    int64_t width = 0;
    mlir::Block *body = nullptr, *kernelBody = nullptr;
  };

  llvm::SmallVector<LaneIndex> merge(llvm::ArrayRef<LaneIndex> sizes);
  Tile cutPiece(unsigned loop, const Tile &whole, const LaneIndex &counter);
  void bind(unsigned loop, const LaneIndex &counter,
            llvm::function_ref<void()> body);
  void bindSpecialized(unsigned loop, const LaneIndex &counter,
                       llvm::function_ref<void()> body);
  void enterUnrolled(unsigned loop, llvm::function_ref<void()> body);
  void joinTeam(int64_t width);
  void enterThreads(BitSet band, llvm::function_ref<void()> body);
  void bindBand(BitSet band, llvm::ArrayRef<LaneIndex> counters,
                llvm::function_ref<void()> body);

  llvm::SmallVector<LaneIndex> extents, maxTrips;
  llvm::SmallVector<Tile, 8> tiles;
  llvm::SmallVector<Iteration, 0> iterations;
  BitSet entered;
  const BitSet laneLoops, specializedLoops;
  Team team;
  llvm::SmallVector<mlir::Value> heapBuffers;
};

} // namespace mdhc::decompose

#endif // MDHC_LIB_CONVERSION_MDHTOTAM_CURSOR_H
