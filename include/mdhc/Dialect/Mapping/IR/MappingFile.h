//===- MappingFile.h - Files of mappings ------------------------*- C++ -*-===//

#ifndef MDHC_DIALECT_MAPPING_IR_MAPPINGFILE_H
#define MDHC_DIALECT_MAPPING_IR_MAPPINGFILE_H

#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mlir/IR/Location.h"

namespace mdhc::mapping {

struct FilePlan {
  PlanAttr plan;
  /// Where the plan starts in its file.
  mlir::Location loc;
  /// Whether its names are roles, which `bindRoles` turns into an op's own.
  bool namesRoles = false;
};

/// Reads one or more mappings, each a bare list of directives or a
/// `#mapping.plan<...>`. Errors in the file are reported there, and a file that
/// cannot be read at `requestedAt`. A pass that calls this must have the
/// mapping dialect among its dependent ones.
llvm::FailureOr<llvm::SmallVector<FilePlan>>
readMappingFile(llvm::StringRef path, mlir::MLIRContext *context,
                mlir::Location requestedAt);

/// The same for text that is already read. Locations name the file `name`.
llvm::FailureOr<llvm::SmallVector<FilePlan>>
parseMappingFile(llvm::StringRef text, llvm::StringRef name,
                 mlir::MLIRContext *context);

/// Whether `plans` fit some of the ops under `scope`, in order.
bool fitInOrder(llvm::ArrayRef<FilePlan> plans, mlir::Operation *scope);

} // namespace mdhc::mapping

#endif // MDHC_DIALECT_MAPPING_IR_MAPPINGFILE_H
