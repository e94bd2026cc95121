//===- Nest.cpp - A mapping as pseudocode ---------------------------------===//
//
// Values flow through the folds as they do in the decomposition: one sweep over
// the loops inside a total fills it, and a second hands it on.
//
//===----------------------------------------------------------------------===//

#include "Format.h"
#include "Parts.h"
#include "mdhc/Analysis/Offload.h"
#include "mdhc/Analysis/Packing.h"
#include "mdhc/Dialect/MDH/IR/IndexSyntax.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;
using namespace mdhc;
using namespace mdhc::explain;
using llvm::formatv;
using llvm::join;
using Notes = SmallVector<std::string, 3>;

std::string explain::getMergedName(const Problem &problem, const LoopNest &nest,
                                   unsigned dim) {
  std::string name = problem.dims[dim].name.str();
  for (auto [other, home] : llvm::enumerate(nest.homes))
    if (home == dim && other != dim)
      name += "_" + problem.dims[other].name.str();
  return name;
}

namespace {
/// The range that a loop goes over, at the expected extents.
struct Span {
  std::string variable, range;
  double size, trips;
  bool isAssumed;
};

/// Takes values to the folds from `begin` up to `end`; the outputs count as one
/// more fold.
struct Flow {
  unsigned begin, end;
  BitSet liveLoops, openFolds;
};

class NestWriter {
public:
  NestWriter(mdh::HomOp op, const Problem &problem, const LoopNest &nest,
             const Machine &machine, ArrayRef<FuseLine> fuses);
  std::vector<NestLine> run();

private:
  void writeArray();
  void writeFuses(unsigned position);
  void write(unsigned position, const Flow &flow);
  void writeLoop(unsigned index, BitSet liveLoops);
  void writeStage(const OperandStage &stage);
  void writeFold(unsigned index, Flow flow);
  void writePoint(const Flow &flow);
  void writeUpdate(unsigned index, std::string value, Notes notes,
                   const Flow &flow);
  void addLine(std::string code, const Notes &notes = {}) {
    lines.push_back({depth, std::move(code), join(notes, "; ")});
  }

  double countTrips(BitSet loops) const;
  std::string describeUnits(unsigned loop) const;
  std::string describeSlots(const Fold &fold) const;
  std::string describeHome(const Fold &fold) const;
  std::string describeTensorTile() const;
  std::string getAccumulator(unsigned index) const;
  std::string getSlot(unsigned index) const;
  std::string getPart(unsigned index) const;
  std::string listDims(BitSet loops) const;
  std::string getOutputs() const;
  std::string getBody() const;
  std::string print(ArrayRef<AffineExpr> exprs, bool areMerged = false) const;
  std::string getName(AffineExpr variable, bool isMerged) const;
  bool endsGroup(unsigned fold) const {
    return fold + 1 == nest.folds.size() ||
           nest.folds[fold + 1].group != nest.folds[fold].group;
  }

  mutable mdh::HomOp op;
  const Problem &problem;
  const LoopNest &nest;
  const Machine &machine;
  ArrayRef<FuseLine> fuses;
  /// One per loop.
  SmallVector<Span, 0> spans;
  std::vector<NestLine> lines;
  unsigned depth = 0;
};
} // namespace

NestWriter::NestWriter(mdh::HomOp op, const Problem &problem,
                       const LoopNest &nest, const Machine &machine,
                       ArrayRef<FuseLine> fuses)
    : op(op), problem(problem), nest(nest), machine(machine), fuses(fuses),
      spans(nest.loops.size()) {
  for (unsigned dim = 0; dim < problem.getRank(); ++dim) {
    std::string name = getMergedName(problem, nest, dim);
    bool isAssumed = ShapedType::isDynamic(nest.extents[dim]);
    std::string range = isAssumed ? formatv("0..size({0})", name).str()
                                  : formatv("0..{0}", nest.extents[dim]).str();
    double size = 1;
    for (auto [part, home] : llvm::zip_equal(problem.dims, nest.homes))
      size *= home == dim ? part.expectedExtent : 1;

    unsigned numCuts = 0;
    for (unsigned index : nest.getLoopsOver(BitSet::of(dim))) {
      int64_t step = nest.loops[index].step;
      std::string variable =
          step == 1 ? name : formatv("{0}_{1}", name, numCuts++).str();
      spans[index] = {variable, range, size, std::ceil(size / step), isAssumed};
      range = formatv("{0}..{0}+{1}", variable, step);
      isAssumed &= size < step;
      size = std::min<double>(size, step);
    }
  }
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

std::string NestWriter::getName(AffineExpr variable, bool isMerged) const {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(variable))
    return formatv("s{0}", symbol.getPosition());
  unsigned dim = cast<AffineDimExpr>(variable).getPosition();
  if (dim >= problem.getRank())
    return "?";
  if (isMerged)
    return getMergedName(problem, nest, dim);
  // No loop binds a dimension that has one point.
  return problem.dims[dim].extent == 1 ? "0" : problem.dims[dim].name.str();
}

std::string NestWriter::print(ArrayRef<AffineExpr> exprs,
                              bool areMerged) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::interleaveComma(exprs, os, [&](AffineExpr expr) {
    mdh::printIndexExpr(
        os, [&](AffineExpr variable) { os << getName(variable, areMerged); },
        expr);
  });
  return text;
}

/// The scalar function is spelt out only if it is a single operator.
std::string NestWriter::getBody() const {
  SmallVector<std::string> elements;
  for (const Problem::Access &input : problem.inputs)
    elements.push_back(formatv("{0}[{1}]", input.name, print(input.indices)));
  std::string call = formatv("body({0})", join(elements, ", "));

  Block &body = op.getScalarFunction().front();
  auto getElement = [&](Value value) -> StringRef {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument || argument.getOwner() != &body)
      return {};
    return elements[argument.getArgNumber()];
  };
  if (body.getTerminator()->getNumOperands() != 1)
    return call;
  Value result = body.getTerminator()->getOperand(0);
  Operation *last = result.getDefiningOp();
  if (!last)
    return getElement(result).empty() ? call : getElement(result).str();
  StringRef sign =
      llvm::TypeSwitch<Operation *, StringRef>(last)
          .Case<arith::MulFOp, arith::MulIOp>([](auto) { return "*"; })
          .Case<arith::AddFOp, arith::AddIOp>([](auto) { return "+"; })
          .Default([](auto) { return ""; });
  if (sign.empty())
    return call;
  StringRef left = getElement(last->getOperand(0));
  StringRef right = getElement(last->getOperand(1));
  return left.empty() || right.empty()
             ? call
             : formatv("{0} {1} {2}", left, sign, right).str();
}

std::string NestWriter::getOutputs() const {
  SmallVector<std::string> outputs;
  SmallVector<AffineMap> maps = op.getSpec().outputMaps;
  for (auto [index, map] : llvm::enumerate(maps))
    outputs.push_back(formatv("result{0}[{1}]",
                              maps.size() > 1 ? llvm::utostr(index) : "",
                              print(map.getResults())));
  return join(outputs, ", ");
}

std::string NestWriter::getAccumulator(unsigned index) const {
  return index == 0 ? "acc" : formatv("acc{0}", index + 1).str();
}

/// The accumulator, indexed by the dimensions whose results it keeps apart.
std::string NestWriter::getSlot(unsigned index) const {
  const Fold &fold = nest.folds[index];
  BitSet lanes = nest.getLoops(Loop::Kind::Lanes);
  for (auto [number, group] : llvm::enumerate(problem.groups))
    if (number == fold.group || (number > fold.group && !group.scan))
      lanes = lanes - nest.getLoopsOver(group.dims);
  std::string indices = listDims(fold.slotLoops | lanes);
  return getAccumulator(index) + (indices.empty() ? "" : "[" + indices + "]");
}

/// What tells one partial total of a slot from the others, if there are any.
std::string NestWriter::getPart(unsigned index) const {
  BitSet partial = nest.folds[index].partialLoops;
  BitSet lanes = partial & nest.getLoops(Loop::Kind::Lanes);
  SmallVector<StringRef> names;
  for (unsigned loop : partial - lanes)
    names.push_back(spans[loop].variable);
  if (!lanes.empty())
    names.push_back("lane");
  return names.empty() ? "" : "[" + join(names, ", ") + "]";
}

/// Those that `loops` cut, in declared order.
std::string NestWriter::listDims(BitSet loops) const {
  BitSet dims;
  for (unsigned loop : loops)
    dims.insert(nest.loops[loop].dim);
  SmallVector<std::string> names;
  for (unsigned dim : dims)
    names.push_back(getMergedName(problem, nest, dim));
  return join(names, ", ");
}

static std::string combine(StringRef combiner, StringRef target,
                           StringRef value) {
  if (combiner == "add")
    return formatv("{0} += {1}", target, value);
  return formatv("{0} = {1}({0}, {2})", target, combiner, value);
}

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

double NestWriter::countTrips(BitSet loops) const {
  double trips = 1;
  for (unsigned loop : loops)
    trips *= spans[loop].trips;
  return trips;
}

std::string NestWriter::describeUnits(unsigned index) const {
  const Loop &loop = nest.loops[index];
  if (!nest.isOnDevice())
    return nest.countThreadsAt(nest.getBand(index).front()) > 1
               ? ", on the thread that gets here"
               : ", dealt to " + formatCount(loop.numUnits, "thread");
  bool isGroup =
      loop.level->name == machine.getThreadLevel().name && loop.unitWidth > 1;
  std::string text =
      ", dealt to " +
      formatCount(loop.numUnits, isGroup ? "group" : loop.level->name);
  if (isGroup || nest.gridLoops.contains(index))
    text += " of " + formatCount(loop.unitWidth, "thread");
  return text;
}

void NestWriter::writeLoop(unsigned index, BitSet liveLoops) {
  const Loop &loop = nest.loops[index];
  const Span &span = spans[index];
  StringRef prefix;
  Notes notes;
  switch (loop.kind) {
  case Loop::Kind::Sequential:
    notes = {formatCount(span.trips, "trip")};
    break;
  case Loop::Kind::Unrolled:
    prefix = "unrolled ";
    notes = {formatv("written out {0}", formatCount(loop.maxTrips, "time"))};
    break;
  case Loop::Kind::Lanes:
    prefix = "vector ";
    notes = {formatCount(loop.maxTrips, "lane") + " at once"};
    if (span.trips < loop.maxTrips)
      notes.push_back(formatNumber(loop.maxTrips - span.trips) + " idle");
    break;
  case Loop::Kind::Threads:
    prefix = "parallel ";
    notes = {formatCount(span.trips, "tile")};
    BitSet band = nest.getBand(index) & liveLoops;
    if (!(band & BitSet::from(index + 1)).empty())
      break;
    if (band.size() > 1)
      notes[0] += ", " + formatNumber(countTrips(band)) + " in all";
    notes[0] += describeUnits(index);
    break;
  }
  if (nest.array && nest.array->dealtLoops.contains(index)) {
    prefix = "parallel ";
    notes = {formatCount(span.trips, "tile") + ", one for each unit or group"};
  }
  if (!nest.isInKernel(index + 1) && nest.isOnDevice() &&
      !nest.gridLoops.contains(index))
    notes[0] += ", on the host";
  if (double rest = std::fmod(span.size, loop.step); rest > 0 && span.trips > 1)
    notes.push_back("the last covers " + formatNumber(rest));
  if (span.isAssumed)
    notes.back() += " (assumed size)";
  addLine(formatv("{0}for {1} in {2}{3}:", prefix, span.variable, span.range,
                  loop.step == 1 ? "" : " step " + llvm::itostr(loop.step)),
          notes);
  ++depth;
}

void NestWriter::writeStage(const OperandStage &stage) {
  const Problem::Access &input = problem.inputs[stage.input];
  int64_t elements = getStagedElements(stage);
  Notes notes = {formatv(
      "{0}, as [{1}]",
      ShapedType::isDynamic(elements)
          ? "sized at run time"
          : formatBytes(static_cast<double>(elements) * input.elementBytes),
      print(stage.layout, /*areMerged=*/true))};
  int64_t threads = nest.isInKernel(stage.position)
                        ? nest.getWidthAt(stage.position)
                        : stage.numUnits;
  if (nest.isOnDevice() && !nest.isInKernel(stage.position))
    notes.push_back("a kernel fills it");
  else if (threads > 1)
    notes.push_back(formatCount(threads, "thread") + " fill it");
  if (stage.depth > 1)
    notes.push_back(formatCount(stage.depth - 1, "tile") + " ahead");
  if (isPacked(problem, nest, stage))
    notes.push_back("a constant, so once for all calls");
  addLine(
      formatv("copy this tile of {0} to {1}", input.name, stage.memory->name),
      notes);
}

void NestWriter::writeFuses(unsigned position) {
  for (const FuseLine &fuse : fuses) {
    if (fuse.position != position)
      continue;
    SmallVector<std::string> sizes;
    for (auto [number, dim] : llvm::enumerate(fuse.tile->dims))
      if (fuse.tile->isKept(number))
        sizes.push_back(formatv("{0} of {1}", dim.expectedExtent, dim.name));
    addLine(formatv("compute this tile of op {0}", fuse.op + 1),
            {join(sizes, ", ")});
  }
}

std::string NestWriter::describeSlots(const Fold &fold) const {
  size_t components = problem.groups[fold.group].stateBytes.size();
  return formatCount(components *
                         countTrips((fold.slotLoops | fold.partialLoops) -
                                    fold.ownerLoops -
                                    nest.getLoops(Loop::Kind::Lanes)),
                     fold.perLane ? "vector" : "value");
}

std::string NestWriter::describeHome(const Fold &fold) const {
  if (nest.offload)
    return nest.tensorTile->instruction->getAccumulator().memory;
  if (nest.fitsRegisters(fold) && fold.home == Home::Private)
    return fold.ownerLoops.empty() ? "registers" : "each thread's registers";
  if (fold.home == Home::Scratchpad)
    return machine.findScratchpad()->name;
  return fold.memory && fold.memory->kind != Memory::Kind::Registers
             ? fold.memory->name
             : "a buffer";
}

std::string NestWriter::describeTensorTile() const {
  const TensorTile &tile = *nest.tensorTile;
  SmallVector<std::string> sizes;
  for (auto [role, dim] : llvm::zip_equal(tile.instruction->dims, tile.dims))
    if (dim != TensorTile::kNoDim)
      sizes.push_back(formatv("{0} of {1}", role.extent,
                              getMergedName(problem, nest, dim)));
  return formatv(
      "{0} runs {1} on {2}:",
      nest.offload ? "the tensor unit" : "each " + tile.instruction->level,
      tile.instruction->name, sizes.empty() ? "one point" : join(sizes, ", "));
}

void NestWriter::writeFold(unsigned index, Flow flow) {
  const Fold &fold = nest.folds[index];
  const Problem::Group &group = problem.groups[fold.group];
  std::string name = getAccumulator(index);
  Notes notes = {describeSlots(fold) + " in " + describeHome(fold)};
  flow.openFolds.insert(index);

  if (fold.kind == Fold::Kind::Carry && !endsGroup(index)) {
    std::string whole = getAccumulator(index + 1) + getPart(index + 1);
    addLine(name + " = " + whole, notes);
    write(fold.position, flow);
    addLine(whole + " = " + name);
    return;
  }
  if (group.scan && !fold.partialLoops.empty())
    notes.push_back("the loops below run twice: to total each tile, and to "
                    "scan it from the totals before it");
  addLine(formatv("{0} = {1}", name,
                  !group.associative ? "init"
                  : group.combiner == "add"
                      ? "0"
                      : "identity of " + group.combiner.str()),
          notes);
  if (group.scan) {
    write(fold.position, flow);
    return;
  }

  write(fold.position, {flow.begin, index + 1, flow.liveLoops, flow.openFolds});
  for (; flow.begin <= index; ++flow.begin)
    if (const Fold &done = nest.folds[flow.begin];
        !problem.groups[done.group].scan)
      flow.liveLoops = flow.liveLoops - done.loops;
  write(fold.position, flow);
}

/// Hands `value` to fold `index`, and on through any scans.
void NestWriter::writeUpdate(unsigned index, std::string value, Notes notes,
                             const Flow &flow) {
  for (; index < std::min<size_t>(flow.end, nest.folds.size()); ++index) {
    const Fold &fold = nest.folds[index];
    const Problem::Group &group = problem.groups[fold.group];
    if (fold.kind == Fold::Kind::InOutput) {
      notes.push_back(op.hasFinish()
                          ? "the first overwrites, and the last runs finish"
                          : "the first overwrites");
      addLine(combine(group.combiner, getOutputs(), value), notes);
      return;
    }
    addLine(combine(group.combiner, getSlot(index) + getPart(index), value),
            std::exchange(notes, {}));
    if (!group.scan)
      return;
    value = getSlot(index) + getPart(index);
    while (!endsGroup(index))
      ++index;
  }
  if (index == flow.end)
    return;
  if (op.hasFinish())
    value = formatv("finish({0})", value);
  if (!op.getInits().empty())
    notes.push_back("init joins once");
  if (problem.scatter &&
      !((nest.getLoops(Loop::Kind::Threads) & flow.liveLoops) -
        nest.getLoopsOver(problem.scatter->separatingDims))
           .empty())
    notes.push_back(
        nest.isOnDevice() && problem.scatter->isAtomic
            ? "with atomic instructions"
            : "threads fill private copies, which merge at the end");
  addLine(problem.scatter
              ? combine(problem.scatter->combiner, getOutputs(), value)
              : getOutputs() + " = " + value,
          notes);
}

void NestWriter::writePoint(const Flow &flow) {
  Notes notes;
  if (flow.begin > 0) {
    const Fold &fold = nest.folds[flow.begin - 1];
    std::string total = getSlot(flow.begin - 1);
    if (!fold.partialLoops.empty()) {
      bool onThreads =
          !(fold.partialLoops & nest.getLoops(Loop::Kind::Threads)).empty();
      total = formatv("merge({0})", total);
      notes.push_back(!(fold.partialLoops & nest.gridLoops).empty()
                          ? "another kernel combines the blocks' totals"
                          : formatv("combines the {0}' totals",
                                    onThreads ? "threads" : "lanes")
                                .str());
    }
    writeUpdate(flow.begin, total, notes, flow);
    return;
  }

  for (auto [dim, expr] : llvm::enumerate(nest.merged))
    if (llvm::count(nest.homes, nest.homes[dim]) > 1)
      addLine(formatv("{0} = {1}", problem.dims[dim].name,
                      print(expr, /*areMerged=*/true)));
  if (op.getWhereAttr())
    notes.push_back("only where the op's condition holds");
  writeUpdate(0, getBody(), notes, flow);
}

void NestWriter::write(unsigned position, const Flow &flow) {
  bool opensMore = false;
  for (unsigned index = std::min<size_t>(flow.end, nest.folds.size());
       index-- > flow.begin;) {
    const Fold &fold = nest.folds[index];
    if (fold.kind == Fold::Kind::InOutput || flow.openFolds.contains(index))
      continue;
    if (fold.position == position)
      return writeFold(index, flow);
    opensMore = true;
  }
  for (const OperandStage &stage : nest.stages)
    if (stage.position == position && flow.begin == 0)
      writeStage(stage);

  // A second sweep's loops only repeat the first's, so they are summed up.
  llvm::SaveAndRestore outerDepth(depth);
  bool isLast = position == nest.loops.size();
  if (flow.begin > 0 && !opensMore) {
    std::string names = listDims(flow.liveLoops & BitSet::from(position));
    if (!names.empty()) {
      addLine(formatv("for each {0} of this tile:", names));
      ++depth;
    }
    isLast = true;
  } else if (nest.tensorTile && position == nest.tensorTile->position &&
             flow.begin == 0) {
    addLine(describeTensorTile(), {nest.tensorTile->instruction->opcode});
    ++depth;
    isLast = true;
  }
  if (isLast)
    return writePoint(flow);
  if (flow.liveLoops.contains(position))
    writeLoop(position, flow.liveLoops);
  if (flow.begin == 0)
    writeFuses(position + 1);
  write(position + 1, flow);
}

/// An array sums wherever its partial results meet, so no fold is shown.
void NestWriter::writeArray() {
  const ArrayPlan &plan = *nest.array;
  const Accelerator &chip = *machine.accelerator;
  for (unsigned position = 0; position <= nest.loops.size(); ++position) {
    for (const ArrayPlan::Stage &stage : plan.stages)
      if (stage.position == position)
        addLine(formatv("keep this tile of {0} in {1}",
                        stage.operand == mapping::Stage::kAccumulator
                            ? "acc"
                            : problem.inputs[stage.operand].name,
                        chip.memories[stage.memory].name),
                {"in " + formatCount(stage.depth, "buffer")});
    for (const ArrayPlan::Tier &tier : plan.tiers)
      if (tier.end == position)
        addLine(formatv("one step of {0} '{1}' {2}", tier.numUnits,
                        chip.levels[tier.level].name,
                        &tier != &plan.tiers.back() &&
                                (&tier)[1].level == tier.level
                            ? "group(s)"
                            : "unit(s)"),
                {"inputs arrive, and results leave"});
    if (position < nest.loops.size())
      writeLoop(position, BitSet::from(0));
  }
  addLine(problem.groups.empty() ? getOutputs() + " = " + getBody()
                                 : combine(problem.groups.back().combiner,
                                           getOutputs(), getBody()));
}

std::vector<NestLine> NestWriter::run() {
  if (nest.array) {
    writeArray();
    return std::move(lines);
  }
  unsigned numFolds = nest.folds.size();
  writeFuses(0);
  write(0,
        {0, numFolds + 1, BitSet::from(0) - BitSet::from(nest.loops.size())});
  return std::move(lines);
}

std::vector<NestLine> explain::writeNest(mdh::HomOp op, const Problem &problem,
                                         const LoopNest &nest,
                                         const Machine &machine,
                                         ArrayRef<FuseLine> fuses) {
  return NestWriter(op, problem, nest, machine, fuses).run();
}
