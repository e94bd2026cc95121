//===- Techniques.cpp - Ways to come up with the next point ---------------===//

#include "mdhc/Search/Techniques.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mdhc;

namespace {

/// Nearly all points are slow, so the model climbs a long way from each.
class RandomSearch final : public Technique {
public:
  RandomSearch() : Technique("random", /*numClimbs=*/500) {}

  Space::Point suggest(SearchState &state, unsigned) override {
    return state.space.draw(state.random);
  }
};

class ListSearch final : public Technique {
public:
  ListSearch(llvm::StringRef name, std::vector<Space::Point> points)
      : Technique(name), points(std::move(points)) {}

  Space::Point suggest(SearchState &, unsigned attempt) override {
    return points[attempt % points.size()];
  }

private:
  std::vector<Space::Point> points;
};

/// A walk that accepts losses, less so as the budget runs out.
class Annealing final : public Technique {
public:
  Annealing() : Technique("annealing", /*numClimbs=*/100) {}

  Space::Point suggest(SearchState &state, unsigned) override {
    // A walk that the other techniques have left behind starts again.
    const RatedPoint &best = state.population.front();
    if (!current || current->rating > best.rating + 3 * getHeat(state))
      current = best;
    Space::Point point = current->point;
    state.space.mutate(point, state.random);
    return point;
  }

  void observe(SearchState &state, const RatedPoint &rated) override {
    if (state.random.chance(
            std::exp((current->rating - rated.rating) / getHeat(state))))
      current = rated;
  }

private:
  /// The relative loss that a step may well accept.
  static double getHeat(const SearchState &state) {
    constexpr double kFirstHeat = 0.08, kLastHeat = 0.01;
    return kFirstHeat * std::pow(kLastHeat / kFirstHeat, state.progress);
  }

  std::optional<RatedPoint> current;
};

/// Crosses two of the fastest points.
class Evolution final : public Technique {
public:
  Evolution() : Technique("evolution") {}

  Space::Point suggest(SearchState &state, unsigned) override {
    Space::Point child = select(state);
    const Space::Point &other = select(state);
    for (unsigned parameter : state.space.getFreeParameters())
      if (state.random.chance(0.5))
        child[parameter] = other[parameter];
    if (state.random.chance(0.5))
      state.space.mutate(child, state.random);
    return child;
  }

private:
  /// The faster of two.
  static const Space::Point &select(SearchState &state) {
    constexpr size_t kNumParents = 16;
    size_t count = std::min(kNumParents, state.population.size());
    size_t first = state.random.below(count);
    return state.population[std::min<size_t>(first, state.random.below(count))]
        .point;
  }
};

/// Moves the fastest point along one axis, further once the near neighbours are
/// known, and repeats a move that has helped. It gives the model little
/// choice, and so also tries what the model is wrong to dislike.
class PatternSearch final : public Technique {
public:
  PatternSearch() : Technique("pattern", /*numClimbs=*/0, /*numCompared=*/12) {}

  Space::Point suggest(SearchState &state, unsigned attempt) override {
    base = state.population.front().point;
    if (attempt == 0 && onward)
      return *std::exchange(onward, std::nullopt);

    llvm::ArrayRef<unsigned> axes = state.space.getFreeParameters();
    unsigned axis = state.random.pick(axes);
    int stride = 1 + state.random.below(1 + attempt / (2 * axes.size()));
    Space::Point point = base;
    move(state.space, point, axis, state.random.chance(0.5) ? stride : -stride);
    return point;
  }

  void observe(SearchState &state, const RatedPoint &rated) override {
    if (rated.point != state.population.front().point)
      return;
    onward = rated.point;
    for (unsigned axis : state.space.getFreeParameters())
      move(state.space, *onward, axis, rated.point[axis] - base[axis]);
  }

private:
  static void move(const Space &space, Space::Point &point, unsigned axis,
                   int stride) {
    point[axis] = llvm::mod(point[axis] + stride, space.getShape()[axis]);
  }

  Space::Point base;
  std::optional<Space::Point> onward;
};

} // namespace

std::unique_ptr<Technique> mdhc::createRandomSearch() {
  return std::make_unique<RandomSearch>();
}

std::unique_ptr<Technique>
mdhc::createListSearch(llvm::StringRef name, std::vector<Space::Point> points) {
  return std::make_unique<ListSearch>(name, std::move(points));
}

std::unique_ptr<Technique> mdhc::createAnnealing() {
  return std::make_unique<Annealing>();
}

std::unique_ptr<Technique> mdhc::createEvolution() {
  return std::make_unique<Evolution>();
}

std::unique_ptr<Technique> mdhc::createPatternSearch() {
  return std::make_unique<PatternSearch>();
}
