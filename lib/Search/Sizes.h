//===- Sizes.h - Tile sizes for a search to try -----------------*- C++ -*-===//

#ifndef MDHC_LIB_SEARCH_SIZES_H
#define MDHC_LIB_SEARCH_SIZES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace mdhc {

using Sizes = llvm::SmallVector<int64_t, 0>;

/// Rising from 1 to `extent`: its divisors, steps of about half, and `extras`.
Sizes listSizes(int64_t extent, llvm::ArrayRef<int64_t> extras = {});

/// The least multiple of `grain` that cuts `extent` into as few tiles as
/// `wanted`, rounded up to one, does. It is at most `extent`.
int64_t evenOut(int64_t wanted, int64_t grain, int64_t extent);

/// The position of the first size that is at least `wanted`, or of the last.
uint8_t findSize(llvm::ArrayRef<int64_t> sizes, int64_t wanted);

} // namespace mdhc

#endif // MDHC_LIB_SEARCH_SIZES_H
