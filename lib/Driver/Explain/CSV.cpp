//===- CSV.cpp - An explanation for spreadsheets --------------------------===//
//
// A row for each op. Where MAESTRO has the same figure, the column has its
// name.
//
//===----------------------------------------------------------------------===//

#include "Format.h"
#include "mdhc/Driver/Explanation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;

namespace {
/// Ops differ in their operands, so columns are added as they turn up.
class Sheet {
public:
  void addRow(size_t index, const OpExplanation &op);
  void print(raw_ostream &os);

private:
  void put(const Twine &column, std::string text);
  void put(const Twine &column, double figure) {
    put(column, formatExactly(figure));
  }
  void addTraffic(const CostReport &report);

  std::vector<std::string> header = {"index", "layer"};
  StringMap<size_t> columns = {{"index", 0}, {"layer", 1}};
  std::vector<std::vector<std::string>> rows;
};
} // namespace

void Sheet::put(const Twine &column, std::string text) {
  SmallString<64> storage;
  auto [entry, isNew] =
      columns.try_emplace(column.toStringRef(storage), header.size());
  if (isNew)
    header.push_back(entry->getKey().str());
  rows.back().resize(header.size());
  rows.back()[entry->getValue()] = std::move(text);
}

void Sheet::addTraffic(const CostReport &report) {
  for (const LevelReport &level : report.levels)
    put(level.memory + "_size_req", level.bufferBytes);
  for (const LevelReport &level : report.levels) {
    for (const OperandUse &use : level.operands) {
      std::string name = use.name == "result" ? "output" : use.name;
      if (use.isStagedCopy)
        name += " copy";
      std::ranges::replace(name, ' ', '_');
      put(name + "_" + level.memory + "_read", use.readBytes);
      put(name + "_" + level.memory + "_write", use.writtenBytes);
      if (&level == &report.levels.front())
        put(name + "_reuse", use.temporalReuse);
    }
  }
}

void Sheet::addRow(size_t index, const OpExplanation &op) {
  const CostReport &report = op.report;
  rows.emplace_back();
  put("index", index);
  put("layer", op.name);
  put("line", op.line);
  put("runs", op.runs);
  put("macs", report.macs);
  put("runtime_cycles", report.cost.cycles);
  put("predicted_seconds", report.seconds);
  put("energy_joules", report.joules);
  put("bottleneck", report.limits.front().name);
  if (const std::optional<ChipReport> &chip = report.chip) {
    put("energy_mac_units", chip->macUnits);
    put("utilised_pes", chip->busyUnits);
    put("utilization", chip->utilization);
    put("area_um2", chip->squareMicrons);
    put("power_watts", chip->watts);
    for (const NetworkReport &network : chip->networks) {
      put(network.level + "_bw_req_peak", network.peakBytesPerCycle);
      put(network.level + "_bw_req_avg", network.meanBytesPerCycle);
    }
  }
  // A host's memories may have the names of its accelerator's.
  if (op.hostReason.empty())
    addTraffic(report);
  else
    put("host_reason", op.hostReason);
  put("mapping", op.mapping);
}

void Sheet::print(raw_ostream &os) {
  printCSVRow(header, os);
  for (std::vector<std::string> &row : rows) {
    row.resize(header.size());
    printCSVRow(row, os);
  }
}

void mdhc::printAsCSV(const Explanation &explanation, raw_ostream &os) {
  Sheet sheet;
  for (auto [index, op] : enumerate(explanation.ops))
    sheet.addRow(index, op);
  sheet.print(os);
}
