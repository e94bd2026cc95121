//===- Simulation.h - Calling the simulator ---------------------*- C++ -*-===//

#ifndef MDHC_CONVERSION_HOST_SIMULATION_H
#define MDHC_CONVERSION_HOST_SIMULATION_H

#include "mdhc/Conversion/Host/HostFunction.h"
#include "mdhc/Dialect/TIS/IR/TIS.h"

namespace mdhc {

/// Checks that `launch` uses nothing from around it but integers and whole flat
/// memrefs.
mlir::LogicalResult verifyLaunch(tis::LaunchOp launch);

/// Replaces `launch` by a call of `mdhcSimulate`, which gets its program as
/// text. The function must already be an entry point.
void lowerLaunch(tis::LaunchOp launch, const EntryPoint &entry);

} // namespace mdhc

#endif // MDHC_CONVERSION_HOST_SIMULATION_H
