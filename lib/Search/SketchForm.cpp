//===- SketchForm.cpp - The open sizes of a mapping -----------------------===//

#include "Form.h"
#include "Sizes.h"
#include "mdhc/Machine/Accelerator.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::mapping;

namespace {
/// A tile is a multiple of the next one inside it, so that one can grow without
/// waiting for the other.
class SketchForm final : public Form {
public:
  SketchForm(const Problem &problem, const Machine &machine,
             const Mapping &sketch);

  SmallVector<uint8_t, 64> getShape() const override {
    return to_vector_of<uint8_t, 64>(
        map_range(choices, [](const Sizes &sizes) { return sizes.size(); }));
  }
  SmallVector<Point, 0> getStartingPoints() const override;
  Mapping getMapping(const Point &point) const override;
  unsigned getRelativeCost() const override { return 3; }

private:
  /// For the units of a cluster.
  static constexpr unsigned kNoDim = ~0U;

  /// Visits the sizes of `mapping`, innermost first.
  static void forEachSize(Mapping &mapping,
                          function_ref<void(unsigned dim, int64_t &)> visit);

  Mapping sketch;
  SmallVector<int64_t> extents;
  SmallVector<Sizes, 0> choices;
};
} // namespace

void SketchForm::forEachSize(Mapping &mapping,
                             function_ref<void(unsigned, int64_t &)> visit) {
  for (Directive &directive : reverse(mapping)) {
    if (auto *temporal = std::get_if<Temporal>(&directive))
      visit(temporal->dim, temporal->size);
    if (auto *cluster = std::get_if<Cluster>(&directive))
      visit(kNoDim, cluster->numUnits);
    if (auto *spatial = std::get_if<Spatial>(&directive))
      for (auto [dim, size] : zip_equal(spatial->dims, spatial->sizes))
        visit(dim, size);
  }
}

SketchForm::SketchForm(const Problem &problem, const Machine &machine,
                       const Mapping &given)
    : sketch(given) {
  for (const Problem::Dim &dim : problem.dims)
    extents.push_back(dim.expectedExtent);
  for (const Directive &directive : sketch)
    if (const auto *merge = std::get_if<Merge>(&directive))
      for (unsigned dim : drop_begin(merge->dims))
        extents[merge->dims[0]] *= std::exchange(extents[dim], 1);
  SmallVector<int64_t> shapes;
  for (const TensorInstruction &instruction :
       machine.accelerator ? machine.accelerator->instructions
                           : machine.instructions)
    for (const TensorInstruction::Dim &dim : instruction.dims)
      shapes.push_back(dim.extent);

  // It has every small divisor, and most arrays and vectors are smaller.
  constexpr int64_t kMostUnits = 5040;
  forEachSize(sketch, [&](unsigned dim, int64_t &size) {
    if (size == kOpenSize)
      choices.push_back(
          listSizes(dim == kNoDim ? kMostUnits : extents[dim], shapes));
  });
}

SmallVector<Form::Point, 0> SketchForm::getStartingPoints() const {
  SmallVector<Point, 0> points;
  for (int64_t wanted : {1, 4, 16, 64, 256})
    for (Point &point = points.emplace_back(); const Sizes &sizes : choices)
      point.push_back(findSize(sizes, wanted));
  return points;
}

Mapping SketchForm::getMapping(const Point &point) const {
  Mapping mapping = sketch;
  SmallVector<int64_t> grains(extents.size(), 1);
  unsigned next = 0;
  forEachSize(mapping, [&](unsigned dim, int64_t &size) {
    if (size == kOpenSize) {
      size = choices[next][point[next]];
      ++next;
      if (dim != kNoDim && grains[dim] > 1)
        size = evenOut(size, grains[dim], extents[dim]);
    }
    if (dim != kNoDim)
      grains[dim] = size;
  });
  return mapping;
}

std::unique_ptr<Form> mdhc::createSketchForm(const Problem &problem,
                                             const Machine &machine,
                                             const Mapping &sketch) {
  return std::make_unique<SketchForm>(problem, machine, sketch);
}
