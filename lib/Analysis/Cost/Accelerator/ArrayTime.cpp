//===- ArrayTime.cpp - How long the steps of an array take ----------------===//
//
// While the units of a tier work on one step, the next one's inputs arrive and
// the last one's results leave. The work is the next tier's walk through the
// first unit's tile, which is never smaller than another's.
//
//===----------------------------------------------------------------------===//

#include "Array.h"

#include <cmath>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::detail;

namespace {
/// The bytes that a step moves. Those with one buffer cannot move while the
/// units compute.
struct Transfers {
  double in = 0, out = 0, inAlone = 0, outAlone = 0;
};

/// Times one tier's walk through one tile.
class TierTimer {
public:
  struct Context {
    const LoopNest &nest;
    const Accelerator &chip;
    ArrayRef<ArrayOperand> operands;
    double cyclesPerPoint;
    /// For each tier, the tiles that are already timed.
    SmallVector<SmallVector<std::pair<Tile, ArrayTime>, 0>, 4> known;
  };

  TierTimer(Context &context, unsigned index, ArrayRef<int64_t> tile);
  ArrayTime run();

private:
  /// How an operand takes part in the tier.
  struct Mover {
    const ArrayOperand &operand;
    Roles roles;
    Sharing sharing;
    bool isAlone;
    /// For each dimension, at the steps being timed; empty if it then stays.
    SmallVector<const StepClasses *, 12> classes;
  };

  void addSteps(int advancing);
  Transfers measure(ArrayRef<unsigned> picks) const;
  void addStep(double count, bool isFirst, Transfers moved,
               const ArrayTime &inner);
  const ArrayTime &timeInner(const Tile &tile);
  double getDelay(double bytes) const {
    return bytes > 0 ? level.latencyCycles +
                           std::ceil(bytes / level.bytesPerCycle) - 1
                     : 0;
  }

  Context &context;
  const unsigned index, rank;
  const ArrayPlan::Tier &tier;
  const ArrayLevel &level;
  const BitSet loops;
  const bool startsLevel;
  Steps steps;
  Roles leadRoles;
  SmallVector<Mover, 3> movers;
  double floorCycles = 0;
  ArrayTime time;
};
} // namespace

TierTimer::TierTimer(Context &context, unsigned index, ArrayRef<int64_t> tile)
    : context(context), index(index), rank(tile.size()),
      tier(context.nest.array->tiers[index]),
      level(context.chip.levels[tier.level]),
      loops(BitSet::from(tier.begin) - BitSet::from(tier.end)),
      startsLevel(index == 0 ||
                  context.nest.array->tiers[index - 1].level != tier.level),
      steps(context.nest, tile, loops) {
  BitSet dealt = loops & context.nest.array->dealtLoops;
  leadRoles = {.steps = loops - dealt, .first = dealt};
  time.networks.resize(context.chip.levels.size());

  const Accelerator &chip = context.chip;
  const ChipMemory *filled = chip.memories.data();
  while (chip.getDepth(*filled) > tier.level + 1)
    ++filled;
  bool fillsBuffer = startsLevel && chip.getDepth(*filled) == tier.level + 1;
  for (const ArrayOperand &operand : context.operands) {
    ArrayOperand::Holding holding =
        fillsBuffer ? operand.holdings[filled - chip.memories.data()]
                    : ArrayOperand::Holding{tier.end};
    if (holding.position < tier.begin)
      continue;
    Mover mover{operand,
                {.steps = leadRoles.steps - BitSet::from(holding.position)},
                {},
                holding.depth == 1};
    addNetwork(level, dealt, operand.isOutput, mover.roles, mover.sharing);
    movers.push_back(std::move(mover));
  }
}

const ArrayTime &TierTimer::timeInner(const Tile &tile) {
  auto &known = context.known[index];
  for (const auto &[shape, inner] : known)
    if (shape == tile)
      return inner;
  ArrayTime inner;
  if (index + 1 < context.known.size()) {
    inner = TierTimer(context, index + 1, tile).run();
  } else {
    inner.cycles = context.cyclesPerPoint;
    for (int64_t size : tile)
      inner.cycles *= size;
    inner.arithmetic = inner.cycles;
  }
  return known.emplace_back(tile, std::move(inner)).second;
}

Transfers TierTimer::measure(ArrayRef<unsigned> picks) const {
  Transfers moved;
  SmallVector<const StepClass *, 12> picked(rank);
  for (const Mover &mover : movers) {
    if (mover.classes.size() != rank)
      continue;
    for (unsigned dim = 0; dim < rank; ++dim)
      picked[dim] = &(*mover.classes[dim])[picks[dim]];
    const ArrayOperand &operand = mover.operand;
    Overlapping count = operand.flow.measure(picked, mover.sharing);
    if (operand.isOutput)
      (mover.isAlone ? moved.outAlone : moved.out) +=
          count.all * operand.elementBytes;
    else
      (mover.isAlone ? moved.inAlone : moved.in) +=
          (count.all - count.kept) * operand.elementBytes;
  }
  return moved;
}

/// Nothing hides the arrival of the first tiles.
void TierTimer::addStep(double count, bool isFirst, Transfers moved,
                        const ArrayTime &inner) {
  const Accelerator &chip = context.chip;
  double larger =
      std::max(moved.in + moved.inAlone, moved.out + moved.outAlone);
  if (isFirst && index == 0 && chip.filling == Accelerator::Filling::Maestro)
    floorCycles = std::floor(larger / chip.memories.back().bytesPerCycle);
  double alone = getDelay(moved.outAlone) +
                 getDelay(moved.inAlone + (isFirst ? moved.in : 0));
  double hidden =
      isFirst ? 0 : std::max(getDelay(moved.in), getDelay(moved.out));
  time.cycles +=
      count * std::max(alone + std::max(hidden, inner.cycles), floorCycles);
  time.arithmetic += count * inner.arithmetic;
  time.paced += count * floorCycles;

  for (auto [network, part] : zip(time.networks, inner.networks))
    network = {network.cycles + count * part.cycles,
               std::max(network.peakNeed, part.peakNeed),
               network.summedNeed + count * part.summedNeed,
               network.steps + count * part.steps};
  ArrayTime::Network &own = time.networks[tier.level];
  double within =
      inner.networks.empty() ? 0 : inner.networks[tier.level].cycles;
  own.cycles += count * (alone + std::max(hidden - within, 0.0));
  if (!startsLevel)
    return;
  own.peakNeed = std::max(own.peakNeed, larger / inner.cycles);
  own.summedNeed += count * larger / inner.cycles;
  own.steps += count;
}

void TierTimer::addSteps(int advancing) {
  bool isFirst = advancing == Steps::kFirstStep;
  for (Mover &mover : movers) {
    mover.classes.clear();
    if (isFirst || mover.roles.steps.contains(advancing))
      for (unsigned dim = 0; dim < rank; ++dim)
        mover.classes.push_back(&steps.classify(dim, mover.roles, advancing));
  }

  // Beyond this, a dimension's first class stands for all of them.
  constexpr size_t kMaxClasses = 512;
  size_t numClasses = 1;
  SmallVector<ArrayRef<StepClass>, 12> leads;
  double lumped = 1;
  for (unsigned dim = 0; dim < rank; ++dim) {
    ArrayRef<StepClass> own = steps.classify(dim, leadRoles, advancing);
    if (numClasses * own.size() > kMaxClasses) {
      lumped *= sum_of(map_range(own, std::mem_fn(&StepClass::count))) /
                own.front().count;
      own = own.take_front();
    }
    numClasses *= own.size();
    leads.push_back(own);
  }

  SmallVector<unsigned, 12> picks(rank);
  Tile tile(rank);
  for (size_t number = 0; number < numClasses; ++number) {
    double count = lumped;
    for (unsigned dim = 0; dim < rank; ++dim) {
      tile[dim] = leads[dim][picks[dim]].lead;
      count *= leads[dim][picks[dim]].count;
    }
    addStep(count, isFirst, measure(picks), timeInner(tile));
    for (unsigned dim = 0; dim < rank && ++picks[dim] == leads[dim].size();)
      picks[dim++] = 0;
  }
}

ArrayTime TierTimer::run() {
  addSteps(Steps::kFirstStep);
  for (unsigned loop : leadRoles.steps)
    addSteps(loop);
  return std::move(time);
}

ArrayTime mdhc::detail::timeArray(const LoopNest &nest, const Accelerator &chip,
                                  ArrayRef<ArrayOperand> operands,
                                  ArrayRef<int64_t> extents,
                                  double cyclesPerPoint) {
  TierTimer::Context context{nest, chip, operands, cyclesPerPoint};
  context.known.resize(nest.array->tiers.size());
  return TierTimer(context, 0, extents).run();
}
