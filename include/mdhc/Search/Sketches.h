//===- Sketches.h - Mappings that leave something open ----------*- C++ -*-===//

#ifndef MDHC_SEARCH_SKETCHES_H
#define MDHC_SEARCH_SKETCHES_H

#include "mdhc/Dialect/Mapping/IR/MappingFile.h"
#include "mdhc/Machine/Machine.h"

namespace mdhc {

/// The first of `plans` that fits `op`, and that is legal once its open sizes
/// are 1. If there is none, `reason` says what is wrong with the first.
std::optional<mapping::Mapping>
findSketch(llvm::ArrayRef<mapping::FilePlan> plans, mdh::HomOp op,
           const Machine &machine, std::string &reason);

} // namespace mdhc

#endif // MDHC_SEARCH_SKETCHES_H
