//===- Roles.h - Mappings that fit any op -----------------------*- C++ -*-===//
//
// Front ends name dimensions as they please. A role names one by the way that
// the views use it, as a convolution would; docs/mappings.md lists them.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_DIALECT_MAPPING_IR_ROLES_H
#define MDHC_DIALECT_MAPPING_IR_ROLES_H

#include "mdhc/Dialect/Mapping/IR/Mapping.h"

namespace mdhc::mapping {

/// Reports, at `loc`, a name in `plan` that is no role.
llvm::LogicalResult verifyRoles(PlanAttr plan, mlir::Location loc);

/// Resolves a plan that names roles. What it says of a role that nothing in
/// `op` plays is left out.
Mapping bindRoles(PlanAttr plan, mdh::HomOp op);

} // namespace mdhc::mapping

#endif // MDHC_DIALECT_MAPPING_IR_ROLES_H
