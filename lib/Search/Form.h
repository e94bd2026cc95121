//===- Form.h - What the points of a space mean -----------------*- C++ -*-===//

#ifndef MDHC_LIB_SEARCH_FORM_H
#define MDHC_LIB_SEARCH_FORM_H

#include "mdhc/Search/Space.h"

namespace mdhc {

/// The parameters of mappings for one kind of machine. Its methods are those of
/// Space.
class Form {
public:
  using Point = Space::Point;

  virtual ~Form() = default;
  virtual llvm::SmallVector<uint8_t, 64> getShape() const = 0;
  virtual llvm::SmallVector<Point, 0> getStartingPoints() const = 0;
  virtual llvm::SmallVector<Point, 0> getGuesses(const Point &) const {
    return {};
  }
  virtual mapping::Mapping getMapping(const Point &point) const = 0;
  virtual unsigned getRelativeCost() const { return 1; }
  /// Whether layouts are parameters, and do not follow from the loops.
  virtual bool choosesLayouts() const { return false; }
};

/// For the cores of a CPU, even if a device's driver runs them.
std::unique_ptr<Form> createCoreForm(const Problem &problem,
                                     const Machine &machine);
/// For threads that run in lockstep.
std::unique_ptr<Form> createDeviceForm(const Problem &problem,
                                       const Machine &machine);
/// For the two kinds of accelerator. These and the next have a shape that
/// hardly depends on the machine, so a point also suits a similar one.
std::unique_ptr<Form> createArrayForm(const Problem &problem,
                                      const Accelerator &chip);
/// Null if the op has to run on the host.
std::unique_ptr<Form> createTensorForm(const Problem &problem,
                                       const Accelerator &chip);
std::unique_ptr<Form> createSketchForm(const Problem &problem,
                                       const Machine &machine,
                                       const mapping::Mapping &sketch);

} // namespace mdhc

#endif // MDHC_LIB_SEARCH_FORM_H
