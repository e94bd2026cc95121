//===- Translator.h - From Clang's tree to a nest ---------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_TRANSLATOR_H
#define MDHC_LIB_IMPORT_C_TRANSLATOR_H

#include "Nest.h"
#include "mdhc/Dialect/Utils/CSpelling.h"
#include "mdhc/Import/C.h"
#include "mlir/IR/Diagnostics.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"
#include "llvm/ADT/StringMap.h"

namespace mdhc::c {

using llvm::ArrayRef, llvm::SmallVector, llvm::StringRef, llvm::Twine;
using llvm::cast, llvm::dyn_cast, llvm::isa, mlir::AffineExpr;

mlir::Location toLocation(clang::SourceLocation place,
                          const clang::SourceManager &sources,
                          mlir::MLIRContext *context);
/// Outermost first.
void forEachStatement(const clang::Stmt *root,
                      llvm::function_ref<void(const clang::Stmt *)> visit);

/// Follows the function once, and keeps what is known of its integers and
/// pointers. Only its first refusal is reported; it goes on with zeros.
class Translator {
public:
  Translator(clang::ASTContext &ast, Nest &nest, Origin &origin)
      : ast(ast), nest(nest), origin(origin), context(nest.loc.getContext()) {}

  /// `values` has those of integer parameters. `interface` receives, for each
  /// of the origin's variables, the nest's or null.
  mlir::LogicalResult translate(const clang::FunctionDecl &function,
                                const llvm::StringMap<int64_t> &values,
                                llvm::SmallVectorImpl<Variable *> &interface);

private:
  /// An element or a row of an array: as many indices as have been chosen.
  struct Place {
    Variable *variable = nullptr;
    llvm::SmallVector<const Expr *, 4> indices;
    /// The extents of the rows that a cast makes of the last axis.
    llvm::SmallVector<int64_t, 2> rows;
  };
  /// What a variable of C stands for, here and now.
  struct Binding {
    Variable *variable = nullptr;
    mlir::AffineExpr index;
    /// What a pointer points to.
    Place pointee;
    /// The argument of a call inside an expression.
    const Expr *value = nullptr;
  };
  /// A `for`, or a `while` that ends by moving its counter.
  struct LoopParts {
    const clang::Stmt *whole, *init;
    const clang::Expr *condition;
    llvm::SmallVector<const clang::Stmt *> body;
    llvm::SmallVector<const clang::Expr *> increments;
  };
  /// An integer or a pointer that grows by the same in each iteration.
  struct Induction {
    const clang::VarDecl *variable;
    Binding start;
    int64_t growth;
  };
  /// A statement's gives null.
  using Arm = llvm::function_ref<const Expr *()>;

  // Functions.cpp
  void bindParameter(const clang::ParmVarDecl &parameter,
                     const llvm::StringMap<int64_t> &values);
  void describe(const clang::VarDecl &declared, Variable *variable,
                llvm::StringRef name);
  std::string spellType(clang::QualType type);
  /// Gives the function's value, if it has one.
  const Expr *lowerBody(const clang::FunctionDecl &function);
  const Expr *evaluateFormula(ArrayRef<const clang::Stmt *> statements);
  const Expr *lowerCall(const clang::CallExpr &call, bool isStatement);

  // Statements.cpp
  const Expr *evaluateWhole(const clang::Expr *expr);
  void store(const clang::Expr *lvalue, const Expr *value);
  void bindPointer(const clang::VarDecl &declared, const clang::Expr *address);
  void lower(const clang::Stmt *statement);
  void lowerAll(llvm::ArrayRef<const clang::Stmt *> statements, bool endsLoop);
  void lowerEffect(const clang::Expr *expr);
  void lowerChange(const clang::Expr *expr);
  const Expr *evaluateAssigned(const clang::BinaryOperator &assignment);
  void lowerDeclaration(const clang::VarDecl &declared);
  void lowerIf(const clang::IfStmt &choice,
               ArrayRef<const clang::Stmt *> onTrue,
               ArrayRef<const clang::Stmt *> onFalse, bool endsLoop);
  /// Before and after what may run any number of times.
  void forgetAssigned(const clang::Stmt *statement);
  void bind(const clang::VarDecl &declared, const Expr *value);
  void assign(const Expr *target, const Expr *value);
  const Expr *keep(const Expr *value, llvm::StringRef name);

  // Blocks.cpp
  void lowerInitializer(const clang::Expr *initializer, Place place);
  /// Each says whether the call is of a function that it knows.
  bool lowerAllocation(const clang::VarDecl &pointer,
                       const clang::Expr *address);
  bool lowerBlockCall(const clang::CallExpr &call);
  int64_t countRows(const clang::CallExpr &call,
                    llvm::ArrayRef<const clang::Expr *> factors,
                    const Variable &array, size_t axis);
  void repeat(int64_t first, int64_t last, mlir::Location loc,
              llvm::function_ref<void(const Expr *)> body);
  void copyRow(const Place &to, const Place &from, mlir::Location loc);

  // Induction.cpp
  std::optional<int64_t> findConstant(const clang::Expr *expr);
  std::optional<int64_t> guessGrowth(const clang::Stmt *statement,
                                     const clang::VarDecl *variable);
  SmallVector<Induction>
  findInductions(const LoopParts &parts,
                 const std::map<const clang::VarDecl *, Binding> &before,
                 AffineExpr iterations);
  void bindInduction(const Induction &induction, AffineExpr iterations);
  void verifyInduction(const Induction &induction, AffineExpr iterations);

  // Loops.cpp
  void lowerLoop(const clang::Stmt &statement);
  void lowerCounted(LoopParts parts);
  void lowerIteration(const LoopParts &parts, const clang::VarDecl &counter,
                      ArrayRef<Induction> inductions);
  const Expr *findEnd(const Loop &loop, size_t numStarts);
  std::optional<int64_t> findStep(const clang::Expr *increment,
                                  const clang::VarDecl *&counter);
  bool addExtremes(const Expr *expr, bool wantsLeast,
                   llvm::SmallVectorImpl<mlir::AffineExpr> &extremes);
  bool addBounds(const clang::Expr *condition, Loop &loop);
  void refuseBound(const clang::Expr *bound, const Loop &loop);

  // Expressions.cpp
  const Expr *evaluate(const clang::Expr *expr);
  const Expr *fold(const clang::Expr *expr);
  const Expr *evaluateUnary(const clang::UnaryOperator &expr);
  const Expr *evaluateMath(const clang::CallExpr &call);
  const Expr *combine(llvm::StringRef operation, const Expr *left,
                      const Expr *right, mlir::Location loc);
  const Expr *convert(const Expr *value, Number type);
  bool fits(mlir::AffineExpr index, Number type) const;
  /// Follows both ways, each with what it may assume.
  const Expr *branch(const clang::Expr *condition, Arm onTrue, Arm onFalse,
                     bool isStatement);
  const Expr *branchOnIndices(const Expr *test, Arm onTrue, Arm onFalse);
  bool hasAffineTest(const clang::Expr *condition);

  // Places.cpp
  Number getNumber(clang::QualType type, clang::SourceLocation place);
  int64_t getExtent(const clang::ArrayType &array, mlir::Location loc,
                    llvm::StringRef name);
  Variable &declare(const clang::VarDecl &declared, clang::QualType type,
                    Variable::Storage storage);
  Binding &lookUp(const clang::DeclRefExpr &name);
  void readTable(const clang::Expr *initializer, Variable &table, size_t axis);
  Place locate(const clang::Expr *lvalue);
  Place locatePointee(const clang::Expr *pointer);
  Place advance(Place place, const Expr *distance, mlir::Location loc);
  const Expr *access(const Place &place, mlir::Location loc);

  mlir::Location locate(clang::SourceLocation place) const {
    return toLocation(place, ast.getSourceManager(), context);
  }
  const Expr *refuse(mlir::Location loc, const llvm::Twine &what,
                     const llvm::Twine &remedy);
  const Expr *refuse(clang::SourceLocation place, const llvm::Twine &what,
                     const llvm::Twine &remedy) {
    return refuse(locate(place), what, remedy);
  }

  clang::ASTContext &ast;
  Nest &nest;
  Origin &origin;
  mlir::MLIRContext *context;
  CNames names;
  std::map<const clang::VarDecl *, Binding> bindings;
  llvm::SmallVector<Variable *> described;
  Loops loops;
  Constraints domain;
  /// Under a condition on data, what holds it.
  const Expr *predicate = nullptr;
  /// The one that each local was declared under.
  llvm::DenseMap<const Variable *, const Expr *> birthPredicates;
  llvm::SmallVector<const clang::FunctionDecl *> calls;
  /// Variables whose address is taken, and which may thus change unseen.
  llvm::DenseSet<const clang::VarDecl *> exposed;
  /// Such as `k++` in `a[k++] = 0`, which have been given statements of their
  /// own.
  llvm::DenseSet<const clang::Expr *> hoisted;
  /// Whether C may not evaluate what is being read where its statement runs.
  bool isSpeculative = false;
  int64_t numSteps = 0;
  bool hasFailed = false;
};

/// The variable that `expr` names, if that is all it does.
const clang::VarDecl *getNamed(const clang::Expr *expr);
/// The variable that `statement` itself changes.
const clang::VarDecl *getAssigned(const clang::Stmt *statement);
int countMentions(const clang::Stmt *root, const clang::VarDecl *variable);
bool hasContinue(const clang::Stmt *root);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_TRANSLATOR_H
