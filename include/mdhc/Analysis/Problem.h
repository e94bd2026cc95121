//===- Problem.h - A homomorphism as plain data -----------------*- C++ -*-===//
//
// Legality, cost and search read this summary instead of the IR, so that they
// can weigh many mappings quickly.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_ANALYSIS_PROBLEM_H
#define MDHC_ANALYSIS_PROBLEM_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Types.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <string>

namespace mdhc {
namespace mdh {
class HomOp;
} // namespace mdh

/// A set of small numbers: dimensions, or the loops of a nest.
class BitSet {
public:
  static constexpr unsigned kCapacity = 64;

  BitSet() = default;
  static BitSet of(unsigned member) { return BitSet(uint64_t(1) << member); }
  /// The numbers from `first` on.
  static BitSet from(unsigned first) {
    return BitSet(first < kCapacity ? ~uint64_t(0) << first : 0);
  }

  void insert(unsigned member) { bits |= uint64_t(1) << member; }
  bool contains(unsigned member) const { return bits >> member & 1; }
  bool empty() const { return bits == 0; }
  unsigned size() const { return llvm::popcount(bits); }
  unsigned front() const { return llvm::countr_zero(bits); }

  BitSet operator|(BitSet other) const { return BitSet(bits | other.bits); }
  BitSet operator&(BitSet other) const { return BitSet(bits & other.bits); }
  BitSet operator-(BitSet other) const { return BitSet(bits & ~other.bits); }
  bool operator==(const BitSet &) const = default;

  /// Counts up through the members.
  struct Iterator {
    uint64_t rest;
    unsigned operator*() const { return llvm::countr_zero(rest); }
    void operator++() { rest &= rest - 1; }
    bool operator==(const Iterator &) const = default;
  };
  Iterator begin() const { return {bits}; }
  Iterator end() const { return {0}; }

private:
  explicit BitSet(uint64_t bits) : bits(bits) {}
  uint64_t bits = 0;
};

/// The dimensions that `exprs` mention.
BitSet getUsedDims(llvm::ArrayRef<mlir::AffineExpr> exprs);

/// The factor of each dimension in `expr`; nothing if a dimension is divided.
std::optional<llvm::SmallVector<int64_t>>
getLinearFactors(mlir::AffineExpr expr, unsigned rank);

/// How an op uses memory, as far as its views tell.
enum class OperatorClass : uint8_t {
  /// Each element is read once, and each point gives a result.
  Streaming,
  /// Each element of the largest input is read once, and points combine.
  Reduction,
  /// Neighbouring points read overlapping windows.
  Stencil,
  /// Every input is read again along some dimension, and points combine.
  Contraction,
  /// Addresses depend on data, in reads or in writes.
  Gather,
};

/// In lower case.
llvm::StringRef getName(OperatorClass operatorClass);

/// Attributes of an `mdh.hom` that list inputs by position, for what only the
/// program around it can tell: `Access::isConstant` and `Access::isCold`.
constexpr llvm::StringLiteral kConstantInputsAttrName = "mdh.constant_inputs";
constexpr llvm::StringLiteral kColdInputsAttrName = "mdh.cold_inputs";

struct Problem {
  static constexpr int kNoGroup = -1;

  struct Dim {
    llvm::StringRef name;
    /// May be ShapedType::kDynamic.
    int64_t extent;
    /// The extent to plan for: the extent itself, its hint or a guess.
    int64_t expectedExtent;
    bool isGuessed = false;
    /// The position in `groups`, unless the dimension concatenates.
    int group = kNoGroup;
  };

  /// The work of a region at one point, in vector instructions.
  struct Work {
    double arithmetic = 0;
    /// Those of `arithmetic` that need a multiplier, and those that choose.
    double products = 0, selects = 0;
    double gathers = 0;
    /// Instructions that run lane by lane.
    double scalar = 0;
    /// The longest way from a combiner's state, or from the body's inputs, to a
    /// result, in latencies of a multiply-add.
    double depth = 0;
  };

  /// Combining dimensions that act as one: a scan, a reduction, or adjacent
  /// reductions with the same commutative combiner or step.
  struct Group {
    BitSet dims;
    llvm::StringRef combiner;
    bool scan = false;
    bool associative = true;
    bool commutative = true;
    Work work;
    /// Of each component of the accumulator.
    llvm::SmallVector<int64_t, 2> stateBytes;

    int64_t getStateBytes() const { return llvm::sum_of(stateBytes); }
  };

  /// An array and the way a view or an output reaches it.
  struct Access {
    std::string name;
    /// Without the data-dependent indices of a scatter.
    llvm::SmallVector<mlir::AffineExpr, 4> indices;
    /// Conditions of the view besides the array's own bounds.
    llvm::SmallVector<mlir::AffineExpr, 0> bounds;
    /// One per index, or ShapedType::kDynamic.
    llvm::SmallVector<int64_t, 4> shape;
    /// Those that `indices` and `bounds` use.
    BitSet dims;
    /// Whether an index uses several.
    bool mixesDims = false;
    int64_t elementBytes = 0;
    bool padded = false;
    /// Equal for views of the same array.
    unsigned array = 0;
    /// Whether it is the same in every call, and can be packed ahead of them.
    bool isConstant = false;
    /// Whether the rest of the program has pushed it out of all caches.
    bool isCold = false;
  };

  struct Scatter {
    llvm::StringRef combiner;
    bool commutative = true;
    /// Whether a device's atomic instructions can combine its values, which are
    /// then integers.
    bool isAtomic = false;
    /// Points that differ in one of these never meet in an output.
    BitSet separatingDims;
  };

  /// A scalar function that is one operation on inputs, which it may widen.
  struct Formula {
    struct Operand {
      unsigned input;
      mlir::Type type;
    };
    /// "mul", "add" or "sub"; empty for any other function.
    llvm::StringRef operation;
    llvm::SmallVector<Operand, 2> operands;
    /// That of the innermost accumulator.
    mlir::Type sumType;
  };

  explicit Problem(mdh::HomOp op);

  unsigned getRank() const { return dims.size(); }
  /// The dimensions whose points must be visited in their declared order.
  BitSet getOrderedDims() const;
  /// Whether points that differ in `dim` give different results.
  bool isKept(unsigned dim) const {
    return dims[dim].group == kNoGroup || groups[dims[dim].group].scan;
  }

  mlir::MLIRContext *context;
  llvm::SmallVector<Dim, 8> dims;
  /// Outermost first.
  llvm::SmallVector<Group, 1> groups;
  llvm::SmallVector<Access, 2> inputs, outputs;
  /// What `init` and `finish` read, once for each result.
  llvm::SmallVector<Access, 0> resultInputs;
  /// Those of `resultInputs` that `init` reads; they come first.
  unsigned numInits = 0;
  std::optional<Scatter> scatter;
  Formula formula;
  /// Whether a `where` leaves out some points.
  bool isRestricted = false;
  Work bodyWork, finishWork;
  /// The body's products that the innermost sum absorbs as multiply-adds.
  double fusedProducts = 0;
  OperatorClass operatorClass = OperatorClass::Streaming;
  /// The size of the arrays that data-dependent indices reach into, and how
  /// many of their lines each point picks anew.
  double indirectBytes = 0, indirectLines = 0;
  /// The widest element that the body or a combiner computes with.
  int64_t widestElementBytes = 1;
  /// Whether the outputs have the types of the outermost accumulator.
  bool outputsCanHoldState = false;
  bool hasFinish = false;
  /// Whether `finish` takes plain integer operations alone, and it reads and
  /// the op writes only integers of whole bytes.
  bool finishesWithIntegers = false;
  /// Whether each lane needs its own copy of a scatter or of control flow.
  bool runsLaneByLane = false;
};

} // namespace mdhc

#endif // MDHC_ANALYSIS_PROBLEM_H
