//===- Extract.h - A function that computes only what is asked for -*- C++
//-*-===//

#ifndef MDHC_LIB_TRANSFORMS_SHARDING_EXTRACT_H
#define MDHC_LIB_TRANSFORMS_SHARDING_EXTRACT_H

#include "mdhc/Transforms/Sharding/Sharding.h"

namespace mdhc::sharding {

/// A function that gives `results`, which are values of `function`, from
/// `given` ones and slices of the arguments. Each op computes just the box that
/// its readers need. With `keepsChecks`, ops without results stay too.
Part extract(mlir::func::FuncOp function, mlir::ValueRange results,
             mlir::ValueRange given, bool keepsChecks);

/// The points that `op` and the ops inside it visit.
double countAllPoints(mlir::Operation *op);

} // namespace mdhc::sharding

#endif // MDHC_LIB_TRANSFORMS_SHARDING_EXTRACT_H
