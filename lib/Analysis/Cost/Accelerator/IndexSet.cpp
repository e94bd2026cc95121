//===- IndexSet.cpp - Sets of indices, as runs ----------------------------===//

#include "IndexSet.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

IndexSet mdhc::detail::unite(IndexSet runs) {
  if (runs.size() < 2)
    return runs;
  sort(runs, [](IndexRun a, IndexRun b) { return a.begin < b.begin; });
  IndexSet united = {runs.front()};
  for (IndexRun run : runs) {
    if (run.begin <= united.back().end)
      united.back().end = std::max(united.back().end, run.end);
    else
      united.push_back(run);
  }
  return united;
}

IndexSet mdhc::detail::subtract(ArrayRef<IndexRun> left,
                                ArrayRef<IndexRun> right) {
  IndexSet rest;
  for (IndexRun run : left) {
    right =
        right.drop_while([&](IndexRun gap) { return gap.end <= run.begin; });
    for (IndexRun gap : right) {
      if (gap.begin >= run.end)
        break;
      if (gap.begin > run.begin)
        rest.push_back({run.begin, gap.begin});
      run.begin = gap.end;
    }
    if (run.size() > 0)
      rest.push_back(run);
  }
  return rest;
}

IndexSet mdhc::detail::addMultiples(ArrayRef<IndexRun> left, int64_t factor,
                                    ArrayRef<IndexRun> right) {
  constexpr size_t kMaxRuns = 1 << 14;
  auto enclose = [&](IndexRun run, IndexRun steps) -> IndexRun {
    int64_t first = factor * steps.begin, last = factor * (steps.end - 1);
    return {run.begin + std::min(first, last), run.end + std::max(first, last)};
  };
  IndexSet sums;
  for (IndexRun run : left) {
    for (IndexRun steps : right) {
      bool leavesGaps = run.size() < std::abs(factor);
      if (sums.size() + (leavesGaps ? steps.size() : 1) > kMaxRuns)
        return {enclose({left.front().begin, left.back().end},
                        {right.front().begin, right.back().end})};
      if (!leavesGaps)
        sums.push_back(enclose(run, steps));
      for (int64_t step = steps.begin; leavesGaps && step < steps.end; ++step)
        sums.push_back(enclose(run, {step, step + 1}));
    }
  }
  return unite(std::move(sums));
}
