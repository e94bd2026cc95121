//===- Dataflow.cpp - MAESTRO's directives as a mapping -------------------===//
//
// MAESTRO tiles the input's rows and columns, with a size and an offset that
// need not agree. A mapping tiles the outputs, and the overlap of the inputs
// follows from the views, so it cannot skip or repeat a point.
//
//===----------------------------------------------------------------------===//

#include "Network.h"

#include "mdhc/Dialect/Mapping/IR/Mapping.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::maestro;

namespace {
class Converter {
public:
  Converter(const Layer &layer, const Source &source)
      : layer(layer), source(source), tile(layer.extents) {}
  FailureOr<mapping::Mapping> run();

private:
  void convert(const Level &level);
  int64_t countOutputs(const Map &map, int64_t window) const;
  int64_t findSize(const Map &map, const Level &level,
                   const ByDim<int64_t> &entering, bool isQuiet);
  void followWindow(const Map &map, const Map &taps);
  void warn(const Map &map, StringRef kind, const Twine &how,
            const Twine &remedy) const;
  unsigned getPosition(Dim dim) const {
    return llvm::find(layer.getDims(), dim) - layer.getDims().begin();
  }

  const Layer &layer;
  const Source &source;
  ByDim<int64_t> tile;
  mapping::Mapping mapping;
};
} // namespace

void Converter::warn(const Map &map, StringRef kind, const Twine &how,
                     const Twine &remedy) const {
  Location loc = source.locate(map.token);
  (emitWarning(loc) << "the dataflow of layer " << layer.name.describe() << " "
                    << kind << " work: " << how.str())
          .attachNote(loc)
      << remedy.str() << "; the figures are for doing all work once";
}

static const Map *findMap(const Level &level, Dim dim, bool onlySpatial) {
  const Map *found = llvm::find_if(level.maps, [&](const Map &map) {
    return map.dim == dim && (map.isSpatial || !onlySpatial);
  });
  return found == level.maps.end() ? nullptr : found;
}

/// As in MAESTRO, a primed size counts outputs as if the stride were 1.
int64_t Converter::countOutputs(const Map &map, int64_t window) const {
  return (map.size - (map.isPrimed ? 1 : window)) / layer.strides[map.dim] + 1;
}

/// The size of the directive's tiles among the op's points.
int64_t Converter::findSize(const Map &map, const Level &level,
                            const ByDim<int64_t> &entering, bool isQuiet) {
  int64_t size = map.size, offset = map.offset;
  std::string name(1, getLetter(map.dim));
  if (isPlace(map.dim)) {
    int64_t window = entering[getWindow(map.dim)];
    if (const Map *taps = findMap(level, getWindow(map.dim), false);
        taps && size < window)
      window = std::min(window, taps->size);
    if (size < window && !map.isPrimed) {
      if (!isQuiet)
        warn(map, "skips",
             "a tile of " + Twine(size) + " along " + name +
                 " holds no whole window of " + Twine(window),
             "write a size of at least " + Twine(window));
      return 1;
    }
    size = countOutputs(map, window);
    offset = layer.strides[map.dim] > 1 ? size : offset;
    name += "'";
  }
  if (size >= tile[map.dim] || offset == size)
    return size;
  warn(map, offset > size ? "skips" : "repeats",
       "tiles of " + Twine(size) + " along " + name + " start " +
           Twine(offset) + " apart, so " + Twine(std::abs(offset - size)) +
           (offset > size ? " after each are left out"
                          : " of each are computed again"),
       "write an offset of " + Twine(size));
  return size;
}

/// Input rows that advance with the filter's rows stay at the same outputs.
void Converter::followWindow(const Map &map, const Map &taps) {
  int64_t outputs = std::max<int64_t>(countOutputs(map, taps.size), 1);
  if (outputs >= tile[map.dim])
    return;
  std::string name = {getLetter(map.dim), '\''};
  warn(map, "skips",
       Twine(getLetter(map.dim)) + " advances together with " +
           Twine(getLetter(taps.dim)) + ", which reaches only the first " +
           Twine(outputs) + " of the tile's " + Twine(tile[map.dim]) +
           " along " + name,
       "cut " + name + " to " + Twine(outputs) + " in an outer level");
  mapping.emplace_back(mapping::Temporal{getPosition(map.dim), outputs});
  tile[map.dim] = outputs;
}

void Converter::convert(const Level &level) {
  const ByDim<int64_t> entering = tile;
  SmallVector<const Map *, 2> dealt, followers;
  for (const Map &map : level.maps) {
    if (!map.isSpatial)
      continue;
    const Map *taps = isPlace(map.dim) && !map.isPrimed
                          ? findMap(level, getWindow(map.dim), true)
                          : nullptr;
    bool follows = taps && map.offset == taps->offset && map.size >= taps->size;
    (follows ? followers : dealt).push_back(&map);
  }

  std::optional<size_t> spatialAt;
  bool isCut = false;
  for (const Map &map : level.maps) {
    if (llvm::is_contained(followers, &map)) {
      followWindow(map, *findMap(level, getWindow(map.dim), true));
      continue;
    }
    int64_t size =
        findSize(map, level, entering, map.isSpatial && dealt.size() > 1);
    unsigned dim = getPosition(map.dim);
    isCut |= map.isSpatial && size < tile[map.dim];
    if (map.isSpatial && !spatialAt) {
      spatialAt = mapping.size();
      mapping.emplace_back(mapping::Spatial{{dim}, {size}});
    } else if (map.isSpatial &&
               !llvm::is_contained(
                   std::get<mapping::Spatial>(mapping[*spatialAt]).dims, dim)) {
      auto &spatial = std::get<mapping::Spatial>(mapping[*spatialAt]);
      spatial.dims.push_back(dim);
      spatial.sizes.push_back(size);
    } else if (size < tile[map.dim]) {
      mapping.emplace_back(mapping::Temporal{dim, size});
    }
    tile[map.dim] = std::min(tile[map.dim], size);
  }
  if (dealt.size() > 1 && isCut)
    warn(*dealt[1], "skips",
         Twine(getLetter(dealt[0]->dim)) + " and " +
             Twine(getLetter(dealt[1]->dim)) +
             " advance together, so each tile of one meets only one tile of "
             "the other",
         "pair Y with R or X with S, or put a Cluster between the two");
}

FailureOr<mapping::Mapping> Converter::run() {
  // A Cluster counts the next level's units, and ours all that lie below.
  SmallVector<int64_t> groupSizes(layer.levels.size() + 1, 1);
  for (size_t index = layer.levels.size(); index-- > 1;) {
    groupSizes[index] = groupSizes[index + 1] * layer.levels[index].numUnits;
    if (groupSizes[index] > mapping::kMaxClusterUnits)
      return emitError(source.locate(layer.levels[index].token))
             << "this cluster has " << groupSizes[index]
             << " processing elements; the limit is "
             << mapping::kMaxClusterUnits;
  }
  for (auto [index, level] : llvm::enumerate(layer.levels)) {
    if (index > 0)
      mapping.emplace_back(mapping::Cluster{"pe", groupSizes[index]});
    convert(level);
  }
  return mapping;
}

FailureOr<mapping::Mapping> maestro::convertDataflow(const Layer &layer,
                                                     const Source &source) {
  return Converter(layer, source).run();
}
