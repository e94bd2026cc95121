//===- Simulation.cpp - What a simulator counted --------------------------===//

#include "Simulation.h"

#include "Explain/Wording.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

std::optional<Explanation>
mdhc::predictSimulation(mlir::ModuleOp module, const CompileOptions &options) {
  mlir::ScopedDiagnosticHandler quiet(
      module.getContext(), [](mlir::Diagnostic &diagnostic) {
        return success(diagnostic.getSeverity() !=
                       mlir::DiagnosticSeverity::Error);
      });
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  return explainProgram(*copy, options);
}

static double getPredictedCycles(const Explanation &predicted) {
  return predicted.sum([](const CostReport &report) {
    return report.chip ? report.cost.cycles : 0;
  });
}

static void printJSON(const SimulationCounts &counts,
                      const Explanation &predicted, double compileSeconds) {
  const Accelerator &chip = *predicted.machine.accelerator;
  json::Array traffic, hostOps;
  for (auto [memory, moved] : zip_equal(chip.memories, counts.traffic))
    traffic.push_back(json::Object{{"memory", memory.name},
                                   {"read_bytes", moved.readBytes},
                                   {"written_bytes", moved.writtenBytes}});
  for (const OpExplanation &op : predicted.ops)
    if (!op.report.chip && op.runs > 0)
      hostOps.push_back(
          json::Object{{"place", makePrintable(describePlace(op))},
                       {"macs", op.runs * op.report.macs},
                       {"reason", makePrintable(op.hostReason)}});
  json::Object figures{{"simulated", true},
                       {"measured_seconds", counts.cycles / chip.clockHz},
                       {"compile_seconds", compileSeconds},
                       {"cycles", counts.cycles},
                       {"predicted_cycles", getPredictedCycles(predicted)},
                       {"tensor_cycles", counts.tensorCycles},
                       {"launches", counts.launches},
                       {"device_macs", counts.macs},
                       {"macs", predicted.sum(&CostReport::macs)},
                       {"traffic", std::move(traffic)},
                       {"host_ops", std::move(hostOps)}};
  outs() << formatv("{0:2}\n", json::Value(std::move(figures)));
}

void mdhc::printSimulation(const SimulationCounts &counts,
                           const Explanation &predicted, double compileSeconds,
                           bool asJSON) {
  if (asJSON)
    return printJSON(counts, predicted, compileSeconds);
  const Accelerator &chip = *predicted.machine.accelerator;
  const SimulationCounts::Traffic &main = counts.traffic.back();
  outs() << formatv(
      "{0} simulated, or {1}; the model predicts {2}\n"
      "the tensor unit is busy for {3} of them, with {4} of {5}\n"
      "{6} loaded and {7} stored; the host's time does not count\n",
      formatCount(counts.cycles, "cycle"),
      formatMetric(counts.cycles / chip.clockHz, "s"),
      formatNumber(getPredictedCycles(predicted)),
      formatPercent(getShare(counts.tensorCycles, counts.cycles)),
      formatNumber(counts.macs),
      formatCount(predicted.sum(&CostReport::macs), "point"),
      formatBytes(main.readBytes), formatBytes(main.writtenBytes));
}
