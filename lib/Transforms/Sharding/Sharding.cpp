//===- Sharding.cpp - A function as parts that share no memory ------------===//

#include "mdhc/Transforms/Sharding/Sharding.h"

#include "Cuts.h"
#include "Extract.h"

#include <cmath>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::sharding;

SmallVector<Split> sharding::findSplits(func::FuncOp function,
                                        int64_t numParts) {
  constexpr size_t kNumLast = 12, kNumLargest = 4;
  auto ops = llvm::to_vector(function.getOps<mdh::HomOp>());
  auto sizes = llvm::map_to_vector(ops, countAllPoints);
  SmallVector<Split> splits;
  for (auto [position, op, size] : llvm::enumerate(ops, sizes)) {
    size_t numLarger =
        llvm::count_if(llvm::enumerate(sizes),
                       [&, own = std::pair(size, position)](auto other) {
                         return std::pair(other.value(), other.index()) > own;
                       });
    if (position + kNumLast < ops.size() && numLarger >= kNumLargest)
      continue;
    for (unsigned dim : llvm::seq(op.getRank()))
      if (op.getDim(dim).getExtent() >= numParts &&
          !llvm::errorToBool(classifyCut(op, dim).takeError()))
        splits.push_back({static_cast<unsigned>(position), dim});
  }
  return splits;
}

/// None is empty. Long ones start at a multiple of any vector's length.
static SmallVector<sharding::Range> divide(int64_t extent,
                                           ArrayRef<double> shares) {
  constexpr int64_t kGrain = 16, kMinGrains = 8;
  int64_t numLeft = shares.size();
  int64_t grain = extent >= numLeft * kGrain * kMinGrains ? kGrain : 1;
  double total = llvm::sum_of(shares), done = 0;
  SmallVector<sharding::Range> ranges;
  for (double share : shares) {
    done += share;
    int64_t begin = ranges.empty() ? 0 : ranges.back().end;
    int64_t end = std::llround(done / total * extent / grain) * grain;
    ranges.push_back({begin, std::clamp(end, begin + 1, extent - --numLeft)});
  }
  ranges.back().end = extent;
  return ranges;
}

llvm::Expected<Sharded> sharding::shard(func::FuncOp function, Split split,
                                        ArrayRef<double> shares) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  mdh::HomOp op = *std::next(copy->getOps<mdh::HomOp>().begin(), split.op);
  llvm::Expected<CutKind> kind = classifyCut(op, split.dim);
  if (!kind)
    return kind.takeError();
  int64_t extent = op.getDim(split.dim).getExtent();
  if (shares.size() < 2 || std::ssize(shares) > extent)
    return llvm::createStringError("there must be at least 2 parts, and at "
                                   "most as many as its extent, " +
                                   Twine(extent));
  if (op->use_empty())
    return llvm::createStringError("nothing uses the op's results");

  Sharded sharded{*kind != CutKind::Concat};
  SmallVector<Value> given;
  for (ArrayRef<Value> own :
       cut(op, split.dim, *kind, divide(extent, shares))) {
    sharded.parts.push_back(extract(*copy, own, {}, /*keepsChecks=*/false));
    llvm::append_range(given, own);
  }
  sharded.rest = extract(*copy, copy->front().getTerminator()->getOperands(),
                         given, /*keepsChecks=*/true);
  return sharded;
}
