//===- Space.cpp - The mappings that a search chooses among ---------------===//

#include "mdhc/Search/Space.h"

#include "Form.h"
#include "mdhc/Machine/Accelerator.h"
#include "llvm/Support/LEB128.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

static std::unique_ptr<Form> createForm(const Problem &problem,
                                        const Machine &machine) {
  if (const Accelerator *chip = machine.accelerator.get())
    if (auto form = (chip->isArray() ? createArrayForm
                                     : createTensorForm)(problem, *chip))
      return form;
  return machine.runsInLockstep() ? createDeviceForm(problem, machine)
                                  : createCoreForm(problem, machine);
}

Space::Space(const Problem &problem, const Machine &machine)
    : Space(createForm(problem, machine)) {}

Space::Space(const Problem &problem, const Machine &machine,
             const Mapping &sketch)
    : Space(createSketchForm(problem, machine, sketch)) {}

Space::Space(std::unique_ptr<Form> own)
    : form(std::move(own)), shape(form->getShape()) {
  for (auto [parameter, numValues] : llvm::enumerate(shape))
    if (numValues > 1)
      freeParameters.push_back(parameter);
}

SmallVector<Space::Point, 0> Space::getStartingPoints() const {
  return form->getStartingPoints();
}

SmallVector<Space::Point, 0> Space::getGuesses(const Point &start) const {
  return form->getGuesses(start);
}

Mapping Space::getMapping(const Point &point) const {
  return form->getMapping(point);
}

unsigned Space::getRelativeCost() const { return form->getRelativeCost(); }

Space::Point Space::draw(Random &random) const {
  Point point;
  for (uint8_t numValues : shape)
    point.push_back(random.below(numValues));
  return point;
}

void Space::mutate(Point &point, Random &random) const {
  // Staging pays only with the right tiles, so change a few things at once.
  do {
    unsigned parameter = random.pick(freeParameters);
    uint8_t &value = point[parameter];
    unsigned numValues = shape[parameter];
    // Neighbouring values are alike, so a short step is the likeliest gain.
    unsigned step = random.chance(0.5)
                        ? random.pick(std::array{1U, numValues - 1})
                        : 1 + random.below(numValues - 1);
    value = (value + step) % numValues;
  } while (random.chance(0.4));
}

/// The memory of a stage follows from the rest.
llvm::SmallString<128> Space::getKey(const Mapping &mapping) {
  llvm::SmallString<128> key;
  auto add = [&](int64_t value) {
    uint8_t bytes[16];
    key.append(bytes, bytes + llvm::encodeSLEB128(value, bytes));
  };
  for (const Directive &directive : mapping) {
    add(directive.index());
    if (const auto *temporal = std::get_if<Temporal>(&directive)) {
      add(temporal->unroll ? -temporal->size : temporal->size);
      add(temporal->dim);
    } else if (const auto *stage = std::get_if<Stage>(&directive)) {
      add(stage->operand);
      add(stage->depth);
    } else if (const auto *tensorize = std::get_if<Tensorize>(&directive)) {
      key.append(tensorize->instruction);
    } else if (const auto *spatial = std::get_if<Spatial>(&directive)) {
      add(spatial->dims.size());
      llvm::for_each(spatial->dims, add);
      llvm::for_each(spatial->sizes, add);
    } else if (const auto *merge = std::get_if<Merge>(&directive)) {
      llvm::for_each(merge->dims, add);
    } else if (const auto *cluster = std::get_if<Cluster>(&directive)) {
      add(cluster->numUnits);
    }
  }
  return key;
}

llvm::SmallString<128> Space::identify(const Mapping &mapping) const {
  llvm::SmallString<128> key = getKey(mapping);
  if (!form->choosesLayouts())
    return key;
  for (const Directive &directive : mapping)
    if (const auto *stage = std::get_if<Stage>(&directive))
      key.append(reinterpret_cast<const char *>(stage->layout.begin()),
                 reinterpret_cast<const char *>(stage->layout.end()));
  return key;
}
