//===- Parser.h - Reading a file with Clang ---------------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_PARSER_H
#define MDHC_LIB_IMPORT_C_PARSER_H

#include "Nest.h"
#include "mdhc/Import/C.h"

namespace mdhc::c {

struct Parsed {
  std::unique_ptr<Nest> nest;
  /// For each of the origin's variables, the nest's, or null.
  llvm::SmallVector<Variable *> interface;
};

/// Fills in all of `origin` but what follows from the mdh function. Its harness
/// is just the file.
llvm::FailureOr<Parsed> parse(llvm::StringRef text, llvm::StringRef fileName,
                              const Options &options,
                              mlir::MLIRContext *context, Origin &origin);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_PARSER_H
