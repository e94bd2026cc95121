//===- Simulation.h - What a simulator counted ------------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_SIMULATION_H
#define MDHC_LIB_DRIVER_SIMULATION_H

#include "mdhc/Driver/Explanation.h"
#include "mdhc/Target/Simulator.h"

namespace mdhc {

/// Explains a copy of `module`. Only errors are reported, since compiling it
/// will say the rest again.
std::optional<Explanation> predictSimulation(mlir::ModuleOp module,
                                             const CompileOptions &options);

void printSimulation(const SimulationCounts &counts,
                     const Explanation &predicted, double compileSeconds,
                     bool asJSON);

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_SIMULATION_H
