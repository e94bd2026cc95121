//===- Warning.h - A warning, for a report to repeat ------------*- C++ -*-===//

#ifndef MDHC_DRIVER_WARNING_H
#define MDHC_DRIVER_WARNING_H

#include <string>

namespace mdhc {

struct Warning {
  /// As "file:line:column"; empty if it has none.
  std::string place;
  std::string message;
};

} // namespace mdhc

#endif // MDHC_DRIVER_WARNING_H
