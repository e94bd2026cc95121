//===- Passes.h - Dividing a program among workers --------------*- C++ -*-===//

#ifndef MDHC_TRANSFORMS_SHARDING_PASSES_H
#define MDHC_TRANSFORMS_SHARDING_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mdhc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mdhc/Transforms/Sharding/Passes.h.inc"

} // namespace mdhc

#endif // MDHC_TRANSFORMS_SHARDING_PASSES_H
