//===- Space.h - The mappings that a search chooses among -------*- C++ -*-===//

#ifndef MDHC_SEARCH_SPACE_H
#define MDHC_SEARCH_SPACE_H

#include "mdhc/Analysis/LoopNest.h"
#include "llvm/ADT/SmallString.h"

#include <memory>
#include <random>

namespace mdhc {

class Form;

/// Seeded draws that are the same with every standard library.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// In `[0, bound)`.
  uint64_t below(uint64_t bound) { return engine() % bound; }
  /// In `[0, 1)`.
  double fraction() { return static_cast<double>(engine() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  template <typename Range>
  auto pick(const Range &range) {
    return *(std::begin(range) + below(std::size(range)));
  }

private:
  std::mt19937_64 engine;
};

/// Mappings of one form, which follows the machine and not the operator. A
/// point picks one value per parameter. Every point spells a mapping;
/// buildLoopNest says which are legal.
class Space {
public:
  using Point = llvm::SmallVector<uint8_t, 64>;

  Space(const Problem &problem, const Machine &machine);
  /// The ways to fill in the open sizes of `sketch`.
  Space(const Problem &problem, const Machine &machine,
        const mapping::Mapping &sketch);

  /// How many values each parameter has.
  llvm::ArrayRef<uint8_t> getShape() const { return shape; }
  /// Simple ones, for each way to use the machine's units.
  llvm::SmallVector<Point, 0> getStartingPoints() const;
  /// Variations of a starting point with threads, a register tile and stages,
  /// which together are many steps away from it.
  llvm::SmallVector<Point, 0> getGuesses(const Point &start) const;
  mapping::Mapping getMapping(const Point &point) const;
  /// Any point, legal or not.
  Point draw(Random &random) const;
  /// The parameters that have more than one value.
  llvm::ArrayRef<unsigned> getFreeParameters() const { return freeParameters; }
  /// Changes one parameter or a few, mostly to neighbouring values. There must
  /// be a free one.
  void mutate(Point &point, Random &random) const;

  /// How much longer a point takes to score than one of a CPU's space.
  unsigned getRelativeCost() const;

  /// Tells the mappings of this space apart; many points spell the same one.
  llvm::SmallString<128> identify(const mapping::Mapping &mapping) const;
  /// The same, but for the layouts of stages.
  static llvm::SmallString<128> getKey(const mapping::Mapping &mapping);

private:
  explicit Space(std::unique_ptr<Form> own);

  std::shared_ptr<const Form> form;
  llvm::SmallVector<uint8_t, 64> shape;
  llvm::SmallVector<unsigned> freeParameters;
};

} // namespace mdhc

#endif // MDHC_SEARCH_SPACE_H
