//===- Sizes.cpp - Tile sizes for a search to try -------------------------===//

#include "Sizes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace mdhc;

Sizes mdhc::listSizes(int64_t extent, ArrayRef<int64_t> extras) {
  // No buffer or array takes more, and a point has a byte for each parameter.
  constexpr int64_t kLargest = 1 << 24, kMaxDivisor = 64;
  extent = std::max<int64_t>(extent, 1);
  Sizes sizes = {extent};
  append_range(sizes, extras);
  for (int64_t power = 1; power < kLargest; power *= 2)
    sizes.append({power, 3 * power});
  for (int64_t divisor = 1; divisor <= kMaxDivisor; ++divisor)
    if (extent % divisor == 0)
      sizes.append({divisor, extent / divisor});
  erase_if(sizes, [&](int64_t size) { return size > extent; });
  sort(sizes);
  sizes.erase(unique(sizes), sizes.end());
  return sizes;
}

int64_t mdhc::evenOut(int64_t wanted, int64_t grain, int64_t extent) {
  extent = std::max<int64_t>(extent, 1);
  int64_t tiles = divideCeil(extent, alignTo(wanted, grain));
  return std::min<int64_t>(alignTo(divideCeil(extent, tiles), grain), extent);
}

uint8_t mdhc::findSize(ArrayRef<int64_t> sizes, int64_t wanted) {
  return lower_bound(sizes.drop_back(), wanted) - sizes.begin();
}
