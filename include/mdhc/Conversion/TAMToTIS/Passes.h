//===- Passes.h - From tam to a tensor machine ------------------*- C++ -*-===//

#ifndef MDHC_CONVERSION_TAMTOTIS_PASSES_H
#define MDHC_CONVERSION_TAMTOTIS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mdhc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "mdhc/Conversion/TAMToTIS/Passes.h.inc"

} // namespace mdhc

#endif // MDHC_CONVERSION_TAMTOTIS_PASSES_H
