//===- Nest.h - A C function as assignments in affine loops -----*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_NEST_H
#define MDHC_LIB_IMPORT_C_NEST_H

#include "mdhc/Dialect/MDH/IR/IntegerPoints.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

#include <deque>

namespace mdhc::c {

using mdh::Constraints;

struct Number {
  enum Kind : uint8_t { Bool, Signed, Unsigned, Float };
  Kind kind = Signed;
  unsigned bits = 32;

  bool operator==(const Number &) const = default;
  bool isFloat() const { return kind == Float; }
  mlir::Type getType(mlir::MLIRContext *context) const;
  /// Of an integer, as far as an index can go.
  mdh::IndexRange getRange() const;
};
constexpr Number kBool{Number::Bool, 1}, kIndex{Number::Signed, 64};

constexpr unsigned kMaxLoopDepth = 12;

/// Its dimension is its depth, and always rises. Where the counter falls, the
/// dimension is its negative.
struct Loop {
  std::string name;
  mlir::Location loc;
  bool falls = false;
  Constraints bounds;
  /// Null where several bounds compete.
  mlir::AffineExpr first, last;
  mdh::IndexRange range;

  int64_t getLength() const { return range.max - range.min + 1; }
};
using Loops = llvm::SmallVector<const Loop *, 4>;

struct Variable {
  enum Storage : uint8_t { Parameter, Global, Local, Table, Result };
  std::string name;
  mlir::Location loc;
  Storage storage;
  Number type;
  llvm::SmallVector<int64_t, 4> shape;
  /// Whether the first extent grows with the elements that are used.
  bool isOpen = false;
  /// Where an open one is indexed by data that could be anything.
  std::optional<mlir::Location> needsLength;
  /// The elements of a table.
  std::vector<mlir::Attribute> elements;
  /// No value passes from one iteration of these to another.
  Loops scope;
  /// The first axes, which the source does not have, tell iterations apart.
  unsigned numCopyAxes = 0;

  bool isLocalScalar() const { return storage == Local && shape.empty(); }
};

/// They are shared, and never change.
struct Expr {
  enum Kind : uint8_t {
    Constant,
    /// An affine function of the loops, which fits its type.
    Index,
    /// Of `variable`, with the operands as its indices.
    Read,
    Cast,
    /// Only the operand that the first chooses is evaluated.
    Select,
    /// C's operator, "neg", or the name of a function of doubles.
    Operation,
  };
  Kind kind;
  Number type;
  mlir::Location loc;
  llvm::SmallVector<const Expr *, 2> operands;
  llvm::StringRef operation;
  mlir::TypedAttr value;
  mlir::AffineExpr index;
  Variable *variable = nullptr;
  /// What holds wherever a read happens.
  Constraints domain;
  /// The nodes that it would have as a tree.
  int64_t size = 1;

  bool is(llvm::StringRef name) const {
    return kind == Operation && operation == name;
  }
  bool isAffineRead() const;
};

struct Statement {
  Loops loops;
  /// Of its loops and conditions, outermost first.
  Constraints domain;
  /// The first is a read, which names what is written.
  const Expr *target, *value;
  mlir::Location loc;

  Variable &getVariable() const { return *target->variable; }
  llvm::SmallVector<const Expr *> getReads() const;
  bool reads(const Variable *variable) const;
};

/// Statements are in the order of the text, and conditions on data are selects.
struct Nest {
  explicit Nest(mlir::Location loc) : loc(loc) {}

  const Expr *add(Expr expr);
  const Expr *makeIndex(mlir::AffineExpr index, Number type, mlir::Location at);
  const Expr *makeConstant(mlir::TypedAttr value, Number type,
                           mlir::Location at);
  const Expr *makeZero(Number type, mlir::Location at);
  const Expr *makeRead(Variable &variable, llvm::ArrayRef<const Expr *> indices,
                       const Constraints &domain, mlir::Location at);
  const Expr *makeSelect(const Expr *condition, const Expr *onTrue,
                         const Expr *onFalse);
  /// A comparison gives a bool, and any other its first operand's type.
  const Expr *makeOperation(llvm::StringRef name,
                            llvm::ArrayRef<const Expr *> operands,
                            mlir::Location at);
  const Expr *makeCast(const Expr *operand, Number type);
  /// Replaces each read, innermost first.
  const Expr *mapReads(const Expr *expr,
                       llvm::function_ref<const Expr *(const Expr *)> replace);
  /// The same for what the statement reads, and not for what it writes.
  void mapReads(Statement &statement,
                llvm::function_ref<const Expr *(const Expr *)> replace);

  std::string name;
  mlir::Location loc;
  std::deque<Variable> variables;
  std::deque<Loop> loops;
  std::vector<Statement> statements;

private:
  std::deque<Expr> exprs;
};

void walk(const Expr *expr, llvm::function_ref<void(const Expr *)> visit);
bool anyPart(const Expr *expr, llvm::function_ref<bool(const Expr *)> test);
bool areEqual(const Expr *left, const Expr *right);
/// Whether to evaluate it where C does not could be a run-time error.
bool mayFail(const Expr *expr);
bool isComparison(llvm::StringRef operation);
unsigned countCommonLoops(const Loops &left, const Loops &right);
bool impliesAll(const Constraints &set, const Constraints &claims);
/// By how much `expr` grows with the dimension, if that is constant.
std::optional<int64_t> findSlope(mlir::AffineExpr expr, unsigned dim);
mlir::AffineExpr simplify(mlir::AffineExpr expr);
/// Tight, unlike `findRange`. The set must have points, and bound `expr`.
mdh::IndexRange findExactRange(const Constraints &set, mlir::AffineExpr expr);

/// The op that computes a function of C's library; empty if there is none.
llvm::StringRef findMathOp(llvm::StringRef function);

/// As C, with the names of the loops around it.
std::string spell(const Expr *expr, const Loops &loops);
std::string spell(Number type);
/// The declarations of the locals, and all statements.
std::string spell(const Nest &nest);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_NEST_H
