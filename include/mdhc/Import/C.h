//===- C.h - Loop nests in C as mdh -----------------------------*- C++ -*-===//

#ifndef MDHC_IMPORT_C_H
#define MDHC_IMPORT_C_H

#include "mdhc/Runtime/Signature.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <map>

namespace mdhc::c {

/// Whether the name ends in ".c", in either case.
inline bool isCFile(llvm::StringRef path) {
  return path.ends_with_insensitive(".c");
}

struct Options {
  /// If empty, the only one with loops that no other such function calls.
  std::string function;
  /// Such as "N=1024", for a macro or an integer parameter.
  std::vector<std::string> defines;
  /// For arguments whose first extent C leaves open, by position. Without one,
  /// such an array ends with the last element that is used.
  std::map<unsigned, int64_t> lengths;
};

/// What the mdh function does not say of the C one.
struct Origin {
  /// A parameter, or a global that the function uses.
  struct Variable {
    std::string name;
    /// Such as "const double A[8][16]", with constant extents.
    std::string declaration;
    /// Of the mdh function, unless it has a `value`, or is not used.
    std::optional<unsigned> argument, result;
    /// Of an integer that the program is made for.
    std::optional<int64_t> value;
    /// 0 for a parameter that is a number.
    int64_t bytes = 0;
    bool isGlobal = false, isArray = false, isRestricted = false;
  };

  std::string name;
  /// The value, unless this is "void", is the last result.
  std::string returnType;
  std::vector<Variable> variables;
  /// Statements of C that do what the function does, in its order. They may
  /// call `mdhc_stop` with a reason.
  std::string sequentialBody;
  /// The file, with a function `void mdhc_original(void **arrays)` that takes
  /// the arguments, changes them in place, and stores the value in one more.
  std::string harness;
  /// The start of a command that compiles the harness.
  std::vector<std::string> compiler;
};

/// Raises one function. Its arguments are the parameters that have no value
/// from `defines`, and then the globals that it uses. Its results are those of
/// them that it writes, and then its value. Gives null after an error.
mlir::OwningOpRef<mlir::ModuleOp> importFunction(llvm::StringRef text,
                                                 llvm::StringRef fileName,
                                                 const Options &options,
                                                 mlir::MLIRContext *context,
                                                 Origin &origin);

} // namespace mdhc::c

#endif // MDHC_IMPORT_C_H
