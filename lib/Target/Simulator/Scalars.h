//===- Scalars.h - Integer arithmetic, interpreted --------------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SIMULATOR_SCALARS_H
#define MDHC_LIB_TARGET_SIMULATOR_SCALARS_H

#include "mlir/IR/Operation.h"

#include <functional>

namespace mdhc::simulator {

/// Every integer is kept in 64 bits, extended by its sign. An op gives nothing
/// if it divides by zero, or its quotient overflows.
using ScalarFunction = std::function<std::optional<int64_t>(const int64_t *)>;

/// What `op` computes from its operands, of which it may read three; null if it
/// is no integer arithmetic.
ScalarFunction getScalarFunction(mlir::Operation *op);

} // namespace mdhc::simulator

#endif // MDHC_LIB_TARGET_SIMULATOR_SCALARS_H
