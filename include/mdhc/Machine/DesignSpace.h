//===- DesignSpace.h - Variations of an accelerator -------------*- C++ -*-===//

#ifndef MDHC_MACHINE_DESIGNSPACE_H
#define MDHC_MACHINE_DESIGNSPACE_H

#include "mdhc/Machine/Accelerator.h"

#include <limits>

namespace mdhc {

/// What `mdhc explore` may vary, what it must keep to, and what it minimises.
struct DesignSpace {
  struct Choice {
    /// A key of the machine file, such as "pe.count".
    std::string key;
    std::vector<std::string> values;
  };
  struct Limits {
    static constexpr double kNone = std::numeric_limits<double>::infinity();
    double seconds = kNone, joules = kNone, watts = kNone,
           squareMicrons = kNone;
  };
  enum class Objective : uint8_t { EnergyDelay, Time, Energy, Area, Power };

  /// The design that has one value, by position, for each choice.
  Accelerator getDesign(llvm::ArrayRef<unsigned> picks) const;

  Accelerator base;
  std::vector<Choice> choices;
  Limits limits;
  Objective objective = Objective::EnergyDelay;
  /// How good each program is, such as its accuracy; higher is better. Empty
  /// if they are not to be compared.
  std::vector<double> scores;
  /// The most designs that each program is mapped to.
  int64_t maxDesigns = 256;
};

/// Reads a file of variations of `base`, for `numPrograms` programs. Errors
/// start with `fileName:line:column`.
llvm::Expected<DesignSpace> parseDesignSpace(llvm::StringRef yaml,
                                             llvm::StringRef fileName,
                                             const Accelerator &base,
                                             size_t numPrograms);

/// Whether a file of `design` could be read. Values that each suit the base may
/// not suit one another.
bool isSound(const Accelerator &design);

} // namespace mdhc

#endif // MDHC_MACHINE_DESIGNSPACE_H
