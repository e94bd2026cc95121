//===- LoopNest.h - What a legal mapping means ------------------*- C++ -*-===//
//
// A mapping is legal exactly when it resolves to a LoopNest. The cost model
// scores that nest and the decomposition emits it, so the two cannot disagree
// about what a mapping does.
//
// A position is a place between loops: position p is just outside loop p.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_ANALYSIS_LOOPNEST_H
#define MDHC_ANALYSIS_LOOPNEST_H

#include "mdhc/Analysis/Problem.h"
#include "mdhc/Dialect/Mapping/IR/Directive.h"
#include "mdhc/Machine/Machine.h"

#include <variant>

namespace mdhc {

/// Cuts the current tile into pieces of `step` along one dimension.
struct Loop {
  enum class Kind : uint8_t { Sequential, Unrolled, Threads, Lanes };
  Kind kind;
  unsigned dim;
  int64_t step;
  /// The most pieces that a tile has, or ShapedType::kDynamic. Lanes count idle
  /// ones too.
  int64_t maxTrips;
  /// Where it comes from; the number of directives if no directive asks for it.
  unsigned directive;
  /// Threads: how many there are. The loops of one directive form a band that
  /// is dealt to them together.
  int64_t numUnits = 1;
  const UnitLevel *level = nullptr;
  /// Lanes: how far apart neighbouring pieces lie in a vector.
  int64_t laneStride = 1;
  /// Threads of a device: how many of its threads make up each unit.
  int64_t unitWidth = 1;
};

/// Where a device keeps a buffer. A CPU decides by size alone.
enum class Home : uint8_t {
  /// Each thread has its own, in registers if constants index it.
  Private,
  /// In a block's scratchpad.
  Scratchpad,
  /// In main memory.
  Workspace,
};

/// A copy of an input's tile.
struct OperandStage {
  unsigned position;
  unsigned input;
  const Memory *memory;
  /// In terms of positions within the tile. Never negative.
  llvm::SmallVector<mlir::AffineExpr, 8> layout;
  /// The tile's largest extents, or ShapedType::kDynamic.
  llvm::SmallVector<int64_t, 12> tile;
  /// Above 1, the loop just outside is sequential and copies run ahead of it.
  int64_t depth = 1;
  unsigned directive;
  /// The threads that share the buffer, and so fill it together.
  int64_t numUnits = 1;
  Home home = Home::Private;
};

/// Where a fuse directive computes tiles; FusedNest says which.
struct FusePoint {
  unsigned position, directive;
};

/// An accumulator, alive from `position` inwards. It has one slot for each
/// iteration of `slotLoops` and `partialLoops`.
struct Fold {
  enum class Kind : uint8_t {
    /// Starts from the identity, and hands its totals on when its loops end.
    Total,
    /// A total that is kept in the outputs. Its first contribution overwrites
    /// them and its last one finishes them, so it needs no memory of its own.
    InOutput,
    /// The running value of a scan or a step. One that lies inside another of
    /// its group is a copy of a part of it.
    Carry,
  };
  Kind kind;
  unsigned group;
  unsigned position;
  /// The loops that it combines over.
  BitSet loops;
  /// Those of `loops` whose iterations combine apart and merge at the end.
  BitSet partialLoops;
  /// The loops inside it whose iterations stay separate results.
  BitSet slotLoops;
  /// Whether each slot holds a vector.
  bool perLane = false;
  /// Set if a directive staged it.
  const Memory *memory = nullptr;
  unsigned directive = 0;
  Home home = Home::Private;
  /// Those of `slotLoops` that a private accumulator is distributed over: each
  /// thread has slots only for its own iteration.
  BitSet ownerLoops;
};

/// A tile that one instruction computes. The loops from `position` inwards do
/// not run: they are the instruction's reductions, then its accumulator's
/// layout, as unrolled loops and a band of threads.
struct TensorTile {
  /// In `dims`, where a tensor machine's instruction has one that nothing
  /// plays.
  static constexpr unsigned kNoDim = ~0U;

  const TensorInstruction *instruction;
  unsigned position;
  /// The op's own, for each dimension and input of the instruction.
  llvm::SmallVector<unsigned, 4> dims, inputs;
  unsigned directive;
};

/// How a nest lies on a spatial array, whose units step in lockstep.
struct ArrayPlan {
  /// The loops from one cluster directive to the next. Each iteration of those
  /// that are not dealt is a step of the tier.
  struct Tier {
    unsigned begin, end;
    unsigned level;
    /// The units, or groups of them, that it can deal to.
    int64_t numUnits = 1;
  };
  struct Stage {
    unsigned position;
    /// As in the directive.
    int operand;
    unsigned memory;
    int64_t depth;
  };

  /// Outermost first; each level has at least one. The loops after the last are
  /// a processing element's own.
  llvm::SmallVector<Tier, 4> tiers;
  /// The loops whose iterations go to different units. They are sequential in
  /// the nest, which a host can therefore run.
  BitSet dealtLoops;
  llvm::SmallVector<Stage, 4> stages;
};

/// How a tensor machine computes a nest. Each input is staged once, and the
/// accumulator's tile is complete when its loops end.
struct Offload {
  unsigned accumulatorPosition = 0;
  int64_t accumulatorDepth = 1;
  /// The largest extents of its tile: 1 along reductions.
  llvm::SmallVector<int64_t, 12> accumulatorTile;
  /// That of the innermost stage. One instruction runs the loops from there to
  /// the tensor tile.
  unsigned instructionPosition = 0;
};

struct LoopNest {
  /// The extents that the loops cut. A merged dimension holds the product, and
  /// those merged into it hold 1.
  llvm::SmallVector<int64_t, 12> extents;
  /// For each dimension of the op, the one that stands for it in loops.
  llvm::SmallVector<unsigned, 12> homes;
  /// The op's dimensions in terms of those; empty if nothing is merged.
  llvm::SmallVector<mlir::AffineExpr, 0> merged;
  /// Outermost first. Loops that could only run once are left out.
  llvm::SmallVector<Loop, 24> loops;
  llvm::SmallVector<OperandStage, 2> stages;
  llvm::SmallVector<FusePoint, 0> fuses;
  /// Of a fused producer: the dimensions whose extent only its largest tiles
  /// reach.
  BitSet partialDims;
  /// In the order that values pass through them: innermost first.
  llvm::SmallVector<Fold, 2> folds;
  /// The length of vectors.
  int64_t numLanes = 1;
  std::optional<TensorTile> tensorTile;

  /// Either is set if the op runs on an accelerator, and not on its host.
  std::optional<ArrayPlan> array;
  std::optional<Offload> offload;

  /// On a device, the band that is dealt to blocks; it may be empty.
  BitSet gridLoops;
  /// What each block has and needs; 0 threads without a device.
  int64_t blockThreads = 0, scratchpadBytes = 0;

  bool isOnAccelerator() const { return array || offload; }
  bool isOnDevice() const { return blockThreads > 0; }
  /// Whether `position` lies in a kernel, and not in the loops that launch it.
  bool isInKernel(unsigned position) const {
    return isOnDevice() && (gridLoops & BitSet::from(position)).empty();
  }
  /// The threads that reach `position` in a kernel together.
  int64_t getWidthAt(unsigned position) const;

  /// Rewrites an expression of the op in terms of the loops' dimensions.
  mlir::AffineExpr applyMerges(mlir::AffineExpr expr) const {
    return merged.empty() ? expr : expr.replaceDims(merged);
  }
  BitSet getLoops(Loop::Kind kind) const;
  BitSet getLoopsOver(BitSet dims) const;
  /// The thread loops that are dealt together with `loop`.
  BitSet getBand(unsigned loop) const;
  /// Those that `tensorTile` stands for.
  BitSet getTensorLoops() const {
    return tensorTile
               ? BitSet::from(tensorTile->position) - BitSet::from(loops.size())
               : BitSet();
  }
  /// Whether the loop deals to threads of a block, one tile each at most. It
  /// then always gives an iteration to the same unit.
  bool isOneRound(unsigned loop) const;
  /// Whether this loop and those outside it divide its dimension evenly.
  bool hasOnlyWholePieces(unsigned loop) const;
  /// The loops whose pieces may differ in size.
  BitSet getUnevenLoops() const;
  /// The unrolled loops that have other loops or stages inside. Copies of those
  /// take far longer to compile than straight-line code.
  BitSet getLoopsUnrolledAroundLoops() const;
  /// The loops that get one body for whole pieces and one for the rest: those
  /// whose pieces differ in size and are then unrolled or dealt to lanes, so
  /// that whole pieces need no guard or mask. Each doubles the code, so only
  /// the innermost few do.
  BitSet getSpecializedLoops() const;
  /// Whether all of the fold's slots are named by constants.
  bool fitsRegisters(const Fold &fold) const;
  /// Whether the fold's loops take long enough to hide the fetching of the
  /// outputs that its totals then go to.
  bool prefetchesOutputs(unsigned fold) const;
  /// How many threads may be at `position` at once.
  int64_t countThreadsAt(unsigned position) const;
  /// The product of the loops' trip counts, or ShapedType::kDynamic.
  int64_t getMaxTrips(BitSet someLoops) const;
};

/// Why a mapping is illegal.
struct Refusal {
  unsigned directive;
  std::string reason, remedy;
  /// The combiner whose laws stand in the way, if that is the cause.
  llvm::StringRef combiner;
};

/// The most elements of a buffer that a thread keeps to itself, on its stack or
/// in registers.
constexpr int64_t kMaxPrivateElements = 1024;

/// Of each buffer in a device's scratchpad, and of each unit's part of it.
constexpr int64_t kScratchpadAlignment = 16;

/// The most copies of the scalar function that unrolling may make.
constexpr int64_t kMaxUnrolledCopies = 1024;

std::variant<LoopNest, Refusal> buildLoopNest(const Problem &problem,
                                              const mapping::Mapping &mapping,
                                              const Machine &machine);

/// One point after another, each result completed before the next. It is legal
/// for every problem and machine.
mapping::Mapping getNaiveMapping(const Problem &problem);

/// How `instruction` would compute tiles of the op: for each of its dimensions,
/// those of the op that could play it. The op's views, scalar function,
/// combiner and types must be the instruction's own.
struct TensorMatch {
  llvm::SmallVector<BitSet, 4> dims;
  /// The op's own, for each input of the instruction.
  llvm::SmallVector<unsigned, 4> inputs;
};
std::variant<TensorMatch, Refusal>
matchInstruction(const Problem &problem, const TensorInstruction &instruction,
                 bool swapInputs = false);

/// The size of one buffer of a stage, or ShapedType::kDynamic.
int64_t getStagedElements(const OperandStage &stage);

} // namespace mdhc

#endif // MDHC_ANALYSIS_LOOPNEST_H
