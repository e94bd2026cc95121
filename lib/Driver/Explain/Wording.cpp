//===- Wording.cpp - What the text and the page both say ------------------===//

#include "Wording.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace llvm;
using namespace mdhc;
using namespace mdhc::explain;
using Extent = OpExplanation::Dim::Extent;

//===----------------------------------------------------------------------===//
// Sentences
//===----------------------------------------------------------------------===//

std::string explain::describeSubject(const Explanation &explanation) {
  const Machine &machine = explanation.machine;
  if (const Accelerator *chip = machine.accelerator.get())
    return formatv(
        "@{0} in {1}, on {2}: {3} at {4}.", explanation.function,
        explanation.file, machine.name,
        formatCount(chip->countMultipliers(),
                    chip->isArray() ? "processing element" : "multiplier"),
        formatMetric(chip->clockHz, "Hz"));
  return formatv("@{0} in {1}, on {2}: {3} at {4}, {5}-bit vectors.",
                 explanation.function, explanation.file, machine.name,
                 formatCount(machine.getNumCores(),
                             machine.device ? "multiprocessor" : "thread"),
                 formatMetric(machine.clockHz, "Hz"), machine.vector.bits);
}

std::string explain::describeCaveats(const Explanation &explanation) {
  if (explanation.ops.empty())
    return "The function has no mdh.hom ops, so there is no mapping to explain "
           "and no time to predict.";
  if (explanation.machine.accelerator)
    return "All figures are the cost model's predictions for a model of a "
           "chip. None has been compared with silicon.";
  std::string text = "All figures are the cost model's predictions; to "
                     "measure, use mdhc bench.";
  if (explanation.machine.runsInLockstep())
    text += " The model has not been compared with a GPU.";
  return text;
}

std::string explain::describePlace(const OpExplanation &op) {
  std::string place = op.file;
  if (op.line > 0)
    place += formatv(":{0}:{1}", op.line, op.column);
  if (op.name.empty())
    return place.empty() ? "an unknown location" : place;
  return place.empty() ? op.name : op.name + " (" + place + ")";
}

std::string explain::describeOrigin(const Explanation &explanation,
                                    const OpExplanation &op) {
  if (op.fusedInto)
    return formatv("for each tile, as part of that of op {0}",
                   *op.fusedInto + 1);
  switch (op.origin) {
  case OpExplanation::Origin::Program:
    return "written in the program";
  case OpExplanation::Origin::File:
    return "from the file " + explanation.schedule;
  case OpExplanation::Origin::Database:
    return "from the tuning database, so chosen by measuring";
  case OpExplanation::Origin::Model:
    return "chosen by the cost model";
  case OpExplanation::Origin::Naive:
    return "the naive one";
  case OpExplanation::Origin::Random:
    return "drawn by " + explanation.schedule;
  }
  llvm_unreachable("unknown origin");
}

static std::string describeLimit(StringRef name) {
  if (name.consume_back(" bandwidth"))
    return ("moving data to and from " + name).str();
  if (name.consume_back(" latency"))
    return ("waiting for data from " + name).str();
  if (name.consume_back(" network"))
    return ("moving data to and from the '" + name + "' units").str();
  return StringSwitch<StringRef>(name)
      .Case("vector unit", "clearing and finishing sums")
      .Case("load queue", "loading tiles from main memory")
      .Case("store queue", "storing tiles to main memory")
      .Case("arithmetic", "computing at the units' full rate")
      .Case("loads", "loading values into registers")
      .Case("stores", "storing values from registers")
      .Case("shuffles", "moving values between lanes")
      .Case("gathers", "loading and storing lanes one by one")
      .Case("sharing", "passing cache lines between threads")
      .Case("scalar", "work on addresses, counters and single lanes")
      .Case("issue", "starting instructions of all kinds")
      .Case("dependences", "waiting for each step's result before the next")
      .Case("loops", "entering and leaving loops")
      .Case("staging", "copying tiles into buffers")
      .Case("merging", "merging partial results")
      .Case("call", "the fixed cost of a call")
      .Case("forks", "starting and joining threads")
      .Case("launches", "launching kernels")
      .Case("tensor unit", "tensor instructions at their full rate")
      .Case("latency", "waiting for main memory and at barriers")
      .Case("translation", "translating the addresses of many pages")
      .Default(name)
      .str();
}

std::string explain::describeBottleneck(const CostReport &report) {
  const Limit &first = report.limits.front();
  if (first.cycles == 0)
    return "none: nothing takes any time";
  std::string text =
      formatv("{0}: {1}. That alone would take {2} of the time.", first.name,
              describeLimit(first.name),
              formatPercent(getShare(first.cycles, report.cost.cycles)));
  constexpr double kCloseBehind = 0.8;
  if (report.limits.size() > 1 &&
      report.limits[1].cycles >= kCloseBehind * first.cycles)
    text += " Close behind is " + describeLimit(report.limits[1].name) + ".";
  return text;
}

std::string
explain::describeDifference(const RunnerUp::Difference &difference) {
  return formatv("{0}: {1} (in use: {2})", difference.aspect,
                 difference.runnerUp, difference.inUse);
}

static StringRef describeClass(OperatorClass operatorClass) {
  switch (operatorClass) {
  case OperatorClass::Streaming:
    return "each element is read once";
  case OperatorClass::Reduction:
    return "elements are read once, and combined";
  case OperatorClass::Stencil:
    return "neighbouring points read overlapping windows";
  case OperatorClass::Contraction:
    return "every input is read many times, and points combine";
  case OperatorClass::Gather:
    return "addresses depend on data";
  }
  llvm_unreachable("unknown class");
}

//===----------------------------------------------------------------------===//
// Facts
//===----------------------------------------------------------------------===//

std::vector<Fact> explain::listTraits(const OpExplanation &op) {
  SmallVector<std::string> dims, assumed;
  bool isGuessed = false;
  for (const OpExplanation::Dim &dim : op.dims) {
    bool isConstant = dim.extentSource == Extent::Constant;
    dims.push_back(formatv("{0} = {1} {2}{3}{4}", dim.name,
                           isConstant ? itostr(dim.extent) : "?", dim.kind,
                           dim.combiner.empty() ? "" : " ", dim.combiner));
    if (!isConstant)
      assumed.push_back(
          formatv("{0} = {1} ({2})", dim.name, dim.extent,
                  dim.extentSource == Extent::Hint ? "its hint" : "a guess"));
    isGuessed |= dim.extentSource == Extent::Guess;
  }

  std::vector<Fact> facts = {
      {"Dimensions", dims.empty() ? "none" : join(dims, ", "), true}};
  if (!assumed.empty())
    facts.push_back({"Assumed",
                     join(assumed, ", ") +
                         (isGuessed ? "; give likely sizes with --shape" : ""),
                     true});
  facts.push_back(
      {"Class", formatv("{0}: {1}", getName(op.report.operatorClass),
                        describeClass(op.report.operatorClass))});
  facts.push_back(
      {"Work", op.report.macs == 0
                   ? "none: an extent is 0"
                   : formatCount(op.report.macs, "point") + ", " +
                         formatCount(op.report.operations, "operation")});
  if (op.runs != 1 || !op.runsAreKnown)
    facts.push_back(
        {"Runs", formatCount(op.runs, "time") + " per call" +
                     (op.runsAreKnown ? ""
                                      : ", counting each branch and each loop "
                                        "of unknown length as once") +
                     "; the figures below are for one run"});
  return facts;
}

static std::string describeEnergy(double joules, double compute, double idle) {
  if (joules == 0)
    return "0 J: nothing runs, or the machine's description has no energies";
  return formatv("{0}: {1} computing, {2} moving data, {3} idle power",
                 formatMetric(joules, "J"), formatMetric(compute, "J"),
                 formatMetric(std::max(joules - compute - idle, 0.0), "J"),
                 formatMetric(idle, "J"));
}

static std::string describeGrid(const KernelReport &kernel) {
  return formatv("{0} in {1} waves, {2} balanced; {3} in all",
                 formatCount(kernel.tiles, "tile"), formatNumber(kernel.waves),
                 formatPercent(kernel.balance),
                 std::round(kernel.launches) == 1
                     ? "1 launch"
                     : formatNumber(std::round(kernel.launches)) + " launches");
}

static std::string describeOccupancy(const KernelReport &kernel) {
  return formatv(
      "{0}. A multiprocessor holds {1}, limited by its {2}. Each has "
      "{3} of scratchpad, {4} per thread and {5} per tile.",
      formatPercent(kernel.occupancy),
      formatCount(kernel.residentBlocks, "block"), kernel.residentLimit,
      formatBytes(kernel.scratchpadBytes),
      formatCount(kernel.registers, "register"),
      formatCount(kernel.barriers, "barrier"));
}

static std::string describeSilicon(Silicon silicon) {
  return formatArea(silicon.squareMicrons) + " and " +
         formatMetric(silicon.watts, "W");
}

static void addChipFacts(const OpExplanation &op, const Accelerator &chip,
                         std::vector<Fact> &facts) {
  const ChipReport &own = *op.report.chip;
  if (own.macUnits > 0)
    facts.back().text += "; as much as " + formatCount(own.macUnits, "point");
  facts.push_back(
      {"Units",
       formatv(
           "{0} of {1} work while it computes; {2} utilisation{3}",
           formatNumber(own.busyUnits), formatNumber(chip.countMultipliers()),
           formatPercent(own.utilization),
           op.instruction.empty() ? "" : "; instruction " + op.instruction)});
  for (const NetworkReport &network : own.networks)
    facts.push_back(
        {"Network", formatv("{0}: {1} in all; a step needs {2} bytes a cycle "
                            "on average, and {3} at most",
                            network.level, formatBytes(network.bytes),
                            formatNumber(network.meanBytesPerCycle),
                            formatNumber(network.peakBytesPerCycle))});
  facts.push_back({"Chip", describeSilicon({own.squareMicrons, own.watts}) +
                               ", with buffers just large enough for this op"});
}

std::vector<Fact> explain::listResults(const Explanation &explanation,
                                       const OpExplanation &op) {
  const CostReport &report = op.report;
  std::string time = formatv("{0}, or {1}", formatMetric(report.seconds, "s"),
                             formatCount(report.cost.cycles, "cycle"));
  if (double rate = getShare(report.operations, report.seconds); rate > 0)
    time +=
        formatv(": {0}, {1} of the peak", formatMetric(rate, "op/s"),
                formatPercent(getShare(rate, report.peakOperationsPerSecond)));
  std::string units =
      report.kernel
          ? "blocks of " + formatCount(report.kernel->blockThreads, "thread") +
                "; "
          : formatv("{0} of {1}; ", report.threads,
                    formatCount(explanation.machine.getNumThreads(), "thread"))
                .str();
  units += !op.instruction.empty() ? "instruction " + op.instruction
           : op.lanes == 1 ? "no vectors"
                           : formatv("vectors of {0} lanes, {1} full", op.lanes,
                                     formatPercent(report.laneUtilization))
                                 .str();
  if (report.spilledRegisters > 0)
    units += "; registers are short by " +
             formatNumber(std::ceil(report.spilledRegisters));
  std::vector<Fact> facts = {
      {"Time", time},
      {"Energy",
       describeEnergy(report.joules, report.computeJoules, report.idleJoules)}};
  if (report.chip)
    addChipFacts(op, *explanation.machine.accelerator, facts);
  else
    facts.push_back({"Units", units});
  if (!op.hostReason.empty())
    facts.push_back({"Host", "it runs there, since " + op.hostReason});
  if (report.kernel)
    facts.push_back({"Grid", describeGrid(*report.kernel)});
  if (explanation.machine.runsInLockstep())
    facts.push_back({"Occupancy", describeOccupancy(*report.kernel)});
  facts.push_back({"Bottleneck", describeBottleneck(report)});
  return facts;
}

std::vector<Fact> explain::listTotals(const Explanation &explanation) {
  bool isKnown = all_of(
      explanation.ops, [](const OpExplanation &op) { return op.runsAreKnown; });
  std::vector<Fact> facts = {
      {"Time", formatv("{0} per call, in {1}; whatever runs between ops is not "
                       "counted{2}",
                       formatMetric(explanation.sum(&CostReport::seconds), "s"),
                       formatCount(explanation.ops.size(), "op"),
                       isKnown ? "" : ", and runs marked ? are assumed")},
      {"Energy", describeEnergy(explanation.sum(&CostReport::joules),
                                explanation.sum(&CostReport::computeJoules),
                                explanation.sum(&CostReport::idleJoules))},
      {"Work",
       formatCount(explanation.sum(&CostReport::macs), "point") + ", " +
           formatCount(explanation.sum(&CostReport::operations), "operation")}};
  if (const Accelerator *chip = explanation.machine.accelerator.get())
    facts.push_back(
        {"Chip", describeSilicon(chip->getSilicon()) + "; " +
                     describeSilicon(explanation.getNeededSilicon()) +
                     " with buffers just large enough"});
  return facts;
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

Table explain::tabulateTraffic(const CostReport &report) {
  Table table{"wwfffffff",
              {{"memory", "operand", "footprint", "buffer", "read", "written",
                "reuse", "fan-out", "energy"}}};
  auto bytes = [](double value) {
    return value > 0 ? formatBytes(value) : "-";
  };
  auto times = [](double value) {
    return value > 0 ? formatNumber(value) + "x" : "-";
  };
  for (const LevelReport &level : report.levels) {
    table.rows.push_back(
        {level.memory, "all", bytes(level.footprintBytes),
         bytes(level.bufferBytes), bytes(level.readBytes),
         bytes(level.writtenBytes), "", "",
         level.joules > 0 ? formatMetric(level.joules, "J") : "-"});
    if (level.bufferBytes + level.readBytes + level.writtenBytes == 0)
      continue;
    for (const OperandUse &use : level.operands)
      if (use.footprintBytes + use.bufferBytes + use.readBytes +
              use.writtenBytes >
          0)
        table.rows.push_back(
            {"", use.name + (use.isStagedCopy ? " (copy)" : ""),
             bytes(use.footprintBytes), bytes(use.bufferBytes),
             bytes(use.readBytes), bytes(use.writtenBytes),
             times(use.temporalReuse), times(use.spatialReuse), ""});
  }
  return table;
}

Table explain::tabulateAccesses(const KernelReport &kernel) {
  Table table{
      "wwfff",
      {{"operand", "access", "per thread", "coalescing", "bank conflicts"}}};
  for (const AccessReport &access : kernel.accesses)
    table.rows.push_back(
        {access.name + (access.isStagedCopy ? " (copy)" : ""),
         access.writes         ? "store"
         : access.isMatrixLoad ? "matrix load"
                               : "load",
         formatBytes(access.threadBytes),
         access.inScratchpad ? "-" : formatPercent(access.coalescing),
         !access.inScratchpad ? "-"
         : access.bankConflicts == 1
             ? "none"
             : formatNumber(access.bankConflicts) + "-way"});
  return table;
}

Table explain::tabulateLimits(const CostReport &report) {
  constexpr double kLeastShare = 0.02;
  Table table{"wffw", {{"limit", "alone", "share", "meaning"}}};
  for (const Limit &limit : report.limits) {
    double share = getShare(limit.cycles, report.cost.cycles);
    if (share < kLeastShare && table.rows.size() > 1)
      break;
    table.rows.push_back({limit.name, formatMetric(share * report.seconds, "s"),
                          formatPercent(share), describeLimit(limit.name)});
  }
  return table;
}

/// Enough to tell an op by; its own section gives the whole place.
static std::string abbreviatePlace(const OpExplanation &op, StringRef program) {
  constexpr size_t kMaxNameBytes = 16;
  if (!op.name.empty()) {
    StringRef tail = StringRef(op.name).take_back(kMaxNameBytes);
    if (tail.size() == op.name.size())
      return op.name;
    return "..." + tail.drop_while([](char c) { return !isASCII(c); }).str();
  }
  if (op.line == 0)
    return "";
  if (op.file == program)
    return "line " + utostr(op.line);
  return formatv("{0}:{1}", sys::path::filename(op.file), op.line);
}

Table explain::tabulateOps(const Explanation &explanation) {
  Table table{"ffffwfwww",
              {{"op", "time", "share", "energy", "bottleneck", "runs", "class",
                "extents", "at"}}};
  double total = explanation.sum(&CostReport::seconds);
  for (auto [index, op] : enumerate(explanation.ops)) {
    const CostReport &report = op.report;
    auto extents = map_range(op.dims, [](const OpExplanation::Dim &dim) {
      return itostr(dim.extent);
    });
    table.rows.push_back(
        {utostr(index + 1), formatMetric(op.runs * report.seconds, "s"),
         formatPercent(getShare(op.runs * report.seconds, total)),
         formatMetric(op.runs * report.joules, "J"),
         (op.hostReason.empty() ? "" : "host: ") + report.limits.front().name,
         formatNumber(op.runs) + (op.runsAreKnown ? "" : "?"),
         getName(report.operatorClass).str(), join(extents, "x"),
         abbreviatePlace(op, explanation.file)});
  }
  return table;
}
