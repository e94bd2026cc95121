//===- Geometry.h - The tiles and arrays of a loop nest ---------*- C++ -*-===//

#ifndef MDHC_LIB_ANALYSIS_COST_GEOMETRY_H
#define MDHC_LIB_ANALYSIS_COST_GEOMETRY_H

#include "Pattern.h"
#include "mdhc/Analysis/Lookahead.h"

namespace mdhc::detail {

/// Tiles of one size along one dimension.
struct Pieces {
  double size, count;
};

/// What reports call one of `Problem::outputs`, and one of `resultInputs`.
std::string getOutputName(const Problem &problem, size_t index);
std::string getResultInputName(const Problem &problem, size_t index);

/// An array as the loops between two positions use it.
struct Stream {
  enum class Role : uint8_t {
    /// Read by the scalar function.
    Operand,
    /// Read by a stage's copy at `end`. The next stream is the copy.
    CopySource,
    /// Read by `init` or `finish`.
    ResultInput,
    Output,
    /// The slots of a fold that do not fit in registers.
    Accumulator,
  };
  Role role;
  Pattern pattern;
  /// A buffer is the same memory for all loops outside `begin`, and the loops
  /// inside `end` work on a nearer copy.
  unsigned begin = 0, end;
  /// The op's array; null for an accumulator.
  const Problem::Access *access = nullptr;
  /// Set for the buffer of a stage, and of a fold.
  const OperandStage *stage = nullptr;
  const Fold *fold = nullptr;
  /// Whether an earlier stream's pattern covers this view of a stencil.
  bool isRepeat = false;
  /// The scratchpad that it lies in, if it does.
  const Memory *scratchpad = nullptr;
  std::optional<Lookahead> lookahead = std::nullopt;
  /// Whether it is written past the caches.
  bool isStreamed = false;

  bool isWritten() const {
    return role == Role::Output || role == Role::Accumulator;
  }
  const Memory *getScratchpad() const { return scratchpad; }
  /// As reports call it.
  std::string getName(const Problem &problem) const;
};

/// The sizes and numbers of tiles at each position, at the expected extents.
class Geometry {
public:
  Geometry(const Problem &problem, const LoopNest &nest,
           const Machine &machine);
  /// Patterns refer to the tiles.
  Geometry(const Geometry &) = delete;

  /// The largest tile, all lanes together.
  llvm::ArrayRef<double> getTile(unsigned position) const {
    return llvm::ArrayRef(tiles).slice(position * rank, rank);
  }
  llvm::ArrayRef<double> getMeanTile(unsigned position) const {
    return llvm::ArrayRef(meanTiles).slice(position * rank, rank);
  }
  double countPieces(unsigned position, unsigned dim) const {
    return counts[position * rank + dim];
  }
  /// The sizes that the block comes in.
  llvm::ArrayRef<Pieces> getBlockPieces(unsigned dim) const {
    return blockPieces[dim];
  }
  /// How often a position is reached; all lanes count as once.
  double countVisits(unsigned position) const { return visits[position]; }
  /// The mean tile relative to the largest, along `dims`.
  double getFullness(unsigned position, BitSet dims) const;
  /// Along `dims`, a smaller tile counts as a part of a visit.
  double countFullVisits(unsigned position, BitSet dims) const {
    return visits[position] * getFullness(position, dims);
  }
  /// Whether `loop` goes from one part of a stream to another.
  bool moves(const Stream &stream, unsigned loop) const {
    return loop >= stream.begin && loop < stream.end &&
           stream.pattern.dims.contains(nest.loops[loop].dim);
  }
  /// Inside this position, a stream's values are shared in registers.
  unsigned getInnermost(const Stream &stream) const {
    return std::clamp(blockStart, stream.begin, stream.end);
  }
  /// On average.
  double getTrips(unsigned loop) const {
    return visits[loop + 1] / visits[loop];
  }
  /// Whether the tiles that `loop` cuts up differ in size.
  bool variesInLength(unsigned loop) const { return varying.contains(loop); }
  /// The share of the work that falls to the first thread, which is never less
  /// busy than another.
  double getLongestShare() const;

  const Problem &problem;
  const LoopNest &nest;
  llvm::SmallVector<Stream, 8> streams;
  /// The position after the last loop that is neither unrolled nor on lanes.
  /// What lies inside is straight-line code: the block.
  unsigned blockStart = 0;
  const BitSet laneLoops;
  /// The loops that are unrolled in the block.
  BitSet blockLoops;
  /// The loops that threads really share. Bands inside it get no threads of
  /// their own. On a device they are those of its blocks and multiprocessors.
  BitSet band;
  int64_t numThreads = 1;

private:
  void cutTiles();
  void findStreams();
  void findLookaheads(const Machine &machine);
  void findStreamedOutputs(const Machine &machine);

  const unsigned rank;
  BitSet varying;
  llvm::SmallVector<llvm::SmallVector<Pieces, 3>, 12> blockPieces;
  llvm::SmallVector<double, 256> tiles, meanTiles, counts;
  llvm::SmallVector<double, 32> visits;
};

} // namespace mdhc::detail

#endif // MDHC_LIB_ANALYSIS_COST_GEOMETRY_H
