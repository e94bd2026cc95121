//===- JSON.cpp - An explanation for programs -----------------------------===//
//
// docs/explain.md describes each field. None may be renamed or dropped without
// a new version.
//
//===----------------------------------------------------------------------===//

#include "llvm/Support/JSON.h"
#include "Format.h"
#include "mdhc/Driver/Explanation.h"

#include <cmath>

using namespace llvm;
using namespace mdhc;

static constexpr int kVersion = 1;

/// By the values of their enumerations.
static constexpr StringLiteral kOrigins[] = {"program", "file",  "database",
                                             "model",   "naive", "random"};
static constexpr StringLiteral kExtentSources[] = {"constant", "hint", "guess"};
static constexpr StringLiteral kVerdicts[] = {
    "slower", "tie", "code_size", "other_sizes", "preferred", "energy"};

namespace {
class JSONPrinter {
public:
  explicit JSONPrinter(raw_ostream &os) : out(os, /*IndentSize=*/2) {}
  void print(const Explanation &explanation);

private:
  void print(const OpExplanation &op);
  void print(const OpExplanation::Dim &dim);
  void print(const NestLine &line);
  void print(const LevelReport &level);
  void print(const OperandUse &use);
  void print(const KernelReport &kernel);
  void print(const AccessReport &access);
  void print(const ChipReport &chip);
  void print(const NetworkReport &network);
  void print(const Warning &warning);
  void printAccelerator(const Explanation &explanation);
  void print(const Limit &limit);
  void print(const RunnerUp &runnerUp);
  void print(const RunnerUp::Difference &difference);
  void print(const RunnerUp::LimitChange &change);

  template <typename LevelOrOperand>
  void printBytes(const LevelOrOperand &use) {
    count("footprint_bytes", use.footprintBytes);
    count("buffer_bytes", use.bufferBytes);
    count("read_bytes", use.readBytes);
    count("written_bytes", use.writtenBytes);
  }

  template <typename T>
  void list(StringRef key, const std::vector<T> &items) {
    out.attributeArray(key, [&] {
      for (const T &item : items)
        out.object([&] { print(item); });
    });
  }
  void text(StringRef key, StringRef value) {
    out.attribute(key, json::isUTF8(value) ? json::Value(value)
                                           : json::fixUTF8(value));
  }
  void textOrNull(StringRef key, StringRef value) {
    value.empty() ? out.attribute(key, nullptr) : text(key, value);
  }
  /// JSON has no infinity.
  void number(StringRef key, double value) {
    out.attributeBegin(key);
    out.rawValue(std::isfinite(value) ? explain::formatExactly(value) : "null");
    out.attributeEnd();
  }
  void count(StringRef key, double value) {
    if (std::abs(value) < 0x1p63)
      out.attribute(key, static_cast<int64_t>(std::round(value)));
    else
      number(key, value);
  }

  json::OStream out;
};
} // namespace

void JSONPrinter::print(const OpExplanation::Dim &dim) {
  text("name", dim.name);
  out.attribute("extent", dim.extent);
  text("extent_source", kExtentSources[to_underlying(dim.extentSource)]);
  text("kind", dim.kind);
  textOrNull("combiner", dim.combiner);
}

void JSONPrinter::print(const NestLine &line) {
  count("depth", line.depth);
  text("code", line.code);
  text("note", line.note);
}

void JSONPrinter::print(const OperandUse &use) {
  text("name", use.name);
  out.attribute("is_staged_copy", use.isStagedCopy);
  printBytes(use);
  number("temporal_reuse", use.temporalReuse);
  number("spatial_reuse", use.spatialReuse);
}

void JSONPrinter::print(const LevelReport &level) {
  text("memory", level.memory);
  printBytes(level);
  number("cycles", level.cycles);
  number("energy_joules", level.joules);
  list("operands", level.operands);
}

void JSONPrinter::print(const AccessReport &access) {
  text("name", access.name);
  out.attribute("is_staged_copy", access.isStagedCopy);
  text("kind", access.writes         ? "store"
               : access.isMatrixLoad ? "matrix_load"
                                     : "load");
  out.attribute("in_scratchpad", access.inScratchpad);
  count("thread_bytes", access.threadBytes);
  number("coalescing", access.coalescing);
  number("bank_conflicts", access.bankConflicts);
}

void JSONPrinter::print(const KernelReport &kernel) {
  count("launches", kernel.launches);
  count("tiles", kernel.tiles);
  number("waves", kernel.waves);
  number("balance", kernel.balance);
  count("block_threads", kernel.blockThreads);
  count("scratchpad_bytes", kernel.scratchpadBytes);
  count("registers", kernel.registers);
  count("barriers", kernel.barriers);
  count("resident_blocks", kernel.residentBlocks);
  text("resident_limit", kernel.residentLimit);
  number("occupancy", kernel.occupancy);
  list("accesses", kernel.accesses);
}

void JSONPrinter::print(const NetworkReport &network) {
  text("level", network.level);
  count("bytes", network.bytes);
  number("energy_joules", network.joules);
  number("peak_bytes_per_cycle", network.peakBytesPerCycle);
  number("mean_bytes_per_cycle", network.meanBytesPerCycle);
}

void JSONPrinter::print(const ChipReport &chip) {
  number("busy_units", chip.busyUnits);
  number("utilization", chip.utilization);
  number("area_um2", chip.squareMicrons);
  number("power_watts", chip.watts);
  list("networks", chip.networks);
}

void JSONPrinter::print(const Warning &warning) {
  textOrNull("place", warning.place);
  text("message", warning.message);
}

void JSONPrinter::print(const Limit &limit) {
  text("name", limit.name);
  number("cycles", limit.cycles);
}

void JSONPrinter::print(const RunnerUp::Difference &difference) {
  text("aspect", difference.aspect);
  text("runner_up", difference.runnerUp);
  text("in_use", difference.inUse);
}

void JSONPrinter::print(const RunnerUp::LimitChange &change) {
  text("name", change.name);
  number("runner_up_cycles", change.runnerUpCycles);
  number("in_use_cycles", change.inUseCycles);
}

void JSONPrinter::print(const RunnerUp &runnerUp) {
  text("mapping", runnerUp.mapping);
  out.attribute("is_models_choice", runnerUp.isModelsChoice);
  number("predicted_seconds", runnerUp.seconds);
  number("cycles", runnerUp.cycles);
  text("verdict", kVerdicts[to_underlying(runnerUp.verdict)]);
  text("reason", runnerUp.reason);
  list("differences", runnerUp.differences);
  list("limit_changes", runnerUp.limitChanges);
}

void JSONPrinter::print(const OpExplanation &op) {
  const CostReport &report = op.report;
  out.attributeObject("location", [&] {
    textOrNull("name", op.name);
    textOrNull("file", op.file);
    out.attribute("line", op.line ? json::Value(op.line) : nullptr);
    out.attribute("column", op.line ? json::Value(op.column) : nullptr);
  });
  list("dimensions", op.dims);
  text("class", getName(report.operatorClass));
  count("runs", op.runs);
  out.attribute("runs_are_known", op.runsAreKnown);
  text("mapping", op.mapping);
  text("mapping_origin", kOrigins[to_underlying(op.origin)]);
  out.attribute("fused_into",
                op.fusedInto ? json::Value(*op.fusedInto) : nullptr);
  count("macs", report.macs);
  count("operations", report.operations);
  number("predicted_seconds", report.seconds);
  number("cycles", report.cost.cycles);
  number("energy_joules", report.joules);
  number("energy_mac_units", report.chip ? report.chip->macUnits : NAN);
  number("compute_energy_joules", report.computeJoules);
  number("idle_energy_joules", report.idleJoules);
  number("peak_operations_per_second", report.peakOperationsPerSecond);
  count("threads", report.threads);
  count("lanes", op.lanes);
  number("lane_utilization", report.laneUtilization);
  number("spilled_registers", report.spilledRegisters);
  textOrNull("instruction", op.instruction);
  if (report.kernel)
    out.attributeObject("kernel", [&] { print(*report.kernel); });
  else
    out.attribute("kernel", nullptr);
  if (report.chip)
    out.attributeObject("accelerator", [&] { print(*report.chip); });
  else
    out.attribute("accelerator", nullptr);
  textOrNull("host_reason", op.hostReason);
  text("bottleneck", report.limits.front().name);
  list("limits", report.limits);
  list("levels", report.levels);
  list("loop_nest", op.nest);
  list("runners_up", op.runnersUp);
}

void JSONPrinter::printAccelerator(const Explanation &explanation) {
  const Accelerator &chip = *explanation.machine.accelerator;
  Silicon needed = explanation.getNeededSilicon();
  number("clock_hertz", chip.clockHz);
  number("units", chip.countMultipliers());
  number("cycles", explanation.sum([](const CostReport &report) {
    return report.chip ? report.cost.cycles : 0;
  }));
  number("energy_mac_units", explanation.sum([](const CostReport &report) {
    return report.chip ? report.chip->macUnits : 0;
  }));
  number("area_um2", chip.getSilicon().squareMicrons);
  number("power_watts", chip.getSilicon().watts);
  number("needed_area_um2", needed.squareMicrons);
  number("needed_power_watts", needed.watts);
}

void JSONPrinter::print(const Explanation &explanation) {
  out.object([&] {
    count("version", kVersion);
    text("file", explanation.file);
    text("function", explanation.function);
    out.attributeObject("machine", [&] {
      text("name", explanation.machine.name);
      count("threads", explanation.machine.getNumThreads());
      number("clock_hertz", explanation.machine.clockHz);
    });
    number("predicted_seconds", explanation.sum(&CostReport::seconds));
    number("energy_joules", explanation.sum(&CostReport::joules));
    count("macs", explanation.sum(&CostReport::macs));
    if (explanation.machine.accelerator)
      out.attributeObject("accelerator",
                          [&] { printAccelerator(explanation); });
    else
      out.attribute("accelerator", nullptr);
    list("warnings", explanation.warnings);
    list("ops", explanation.ops);
  });
}

void mdhc::printAsJSON(const Explanation &explanation, raw_ostream &os) {
  JSONPrinter(os).print(explanation);
  os << "\n";
}
