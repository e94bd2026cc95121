//===- CheckFormat.h - The message of a failed check ------------*- C++ -*-===//

#ifndef MDHC_CONVERSION_HOST_CHECKFORMAT_H
#define MDHC_CONVERSION_HOST_CHECKFORMAT_H

#include "mdhc/Dialect/TAM/IR/TAM.h"

namespace mdhc {

/// A format for printf, with its zero, that takes the check's value as a long
/// long.
std::string getFormat(tam::CheckOp check, mlir::Location loc);

} // namespace mdhc

#endif // MDHC_CONVERSION_HOST_CHECKFORMAT_H
