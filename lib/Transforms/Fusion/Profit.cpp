//===- Profit.cpp - What joining ops gains --------------------------------===//

#include "Profit.h"

#include "mdhc/Analysis/Offload.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::fusion;
using mdh::HomOp;
using Accesses = ArrayRef<Problem::Access>;

/// Of a quotient or remainder in an index, and of the guard of a padded view.
static constexpr double kDivisionInstructions = 6, kGuardInstructions = 2;
/// Entering an op's loops, and waiting for its first results.
static constexpr double kStartCycles = 100;
/// An array stays in a cache between ops only beside a few others.
static constexpr double kArraysInCache = 4;

static int64_t countDivisions(Accesses accesses) {
  int64_t count = 0;
  for (const Problem::Access &access : accesses)
    count += llvm::count_if(
        llvm::concat<const AffineExpr>(access.indices, access.bounds),
        [](AffineExpr index) { return !isLinear(index); });
  return count;
}

/// Inputs are widened one at a time, so this counts what a match needs.
static int64_t countFittingInputs(const Problem &problem,
                                  const TensorInstruction &instruction,
                                  bool widens = false) {
  if (instruction.lossy ||
      problem.operatorClass != OperatorClass::Contraction ||
      problem.formula.operation != instruction.function ||
      problem.groups.back().combiner != instruction.combiner)
    return 0;
  int64_t count = 0;
  for (auto [own, wanted] :
       llvm::zip(problem.formula.operands, instruction.operands))
    count += widens ? own.type.isInteger() &&
                          problem.inputs[own.input].elementBytes <=
                              getElementBytes(wanted)
                    : llvm::to_string(own.type) == wanted.type;
  return count;
}

namespace {
class Estimator {
public:
  Estimator(const Problem &problem, const Machine &machine);

  double countPoints(BitSet dims) const;
  double getBytes(const Problem::Access &access) const;
  /// The share of a vector register that its elements take.
  double getWidth(const Problem::Access &access) const {
    return std::min(1.0,
                    1.0 * access.elementBytes / problem.widestElementBytes);
  }
  /// For one vector of points.
  double getIssueCycles(const Problem::Work &work, Accesses accesses) const;
  double getCycles() const;

  double lanes = 1;

private:
  const Memory &findHome(double bytes) const;
  void addTraffic(double bytes, bool isWritten, double &alone,
                  double &together) const;

  const Problem &problem;
  const Machine &machine;
};
} // namespace

Estimator::Estimator(const Problem &problem, const Machine &machine)
    : problem(problem), machine(machine) {
  if (machine.runsInLockstep())
    lanes = machine.device->lockstepThreads;
  else if (!problem.runsLaneByLane)
    lanes =
        std::max(1.0, machine.vector.bits / 8.0 / problem.widestElementBytes);
}

double Estimator::countPoints(BitSet dims) const {
  double points = 1;
  for (auto [position, dim] : llvm::enumerate(problem.dims))
    if (dims.contains(position))
      points *= dim.expectedExtent;
  return points;
}

double Estimator::getBytes(const Problem::Access &access) const {
  double elements = 1;
  for (auto [index, size] : llvm::zip_equal(access.indices, access.shape)) {
    double reached = countPoints(getUsedDims(index));
    elements *=
        ShapedType::isDynamic(size) ? reached : std::min<double>(reached, size);
  }
  return access.elementBytes * std::min(elements, countPoints(access.dims));
}

double Estimator::getIssueCycles(const Problem::Work &work,
                                 Accesses accesses) const {
  const VectorUnit &unit = machine.vector;
  double instructions =
      work.arithmetic + kDivisionInstructions * countDivisions(accesses);
  double loads = 0;
  for (const Problem::Access &access : accesses) {
    instructions += access.padded ? kGuardInstructions : 0;
    if (!access.indices.empty())
      loads += getWidth(access);
  }
  double serialLanes = machine.runsInLockstep() ? 1 : lanes;
  return instructions / unit.arithmeticPerCycle + loads / unit.loadsPerCycle +
         serialLanes * (work.gathers / unit.gatheredPerCycle +
                        work.scalar / unit.scalarPerCycle);
}

const Memory &Estimator::findHome(double bytes) const {
  for (const Memory &memory : machine.memories)
    // A launch finds nothing in a multiprocessor's own cache.
    if (memory.kind == Memory::Kind::Cache &&
        (!machine.device || memory.per.empty()) &&
        kArraysInCache * bytes <= memory.getUsableBytes())
      return memory;
  return machine.memories.back();
}

/// Adds the cycles that one core takes, and those that all of them do.
void Estimator::addTraffic(double bytes, bool isWritten, double &alone,
                           double &together) const {
  const Memory *home = &findHome(bytes);
  double rate = home->bytesPerCycle;
  if (isWritten)
    rate =
        home->writtenBytesPerCycle > 0 ? home->writtenBytesPerCycle : rate / 2;
  if (rate <= 0)
    return;
  double totalRate = rate * machine.getNumCores();
  if (home->totalBytesPerCycle > 0)
    totalRate = std::min(totalRate, home->totalBytesPerCycle);
  alone += bytes / rate;
  together += bytes / totalRate;
}

double Estimator::getCycles() const {
  BitSet kept;
  for (unsigned dim : llvm::seq(problem.getRank()))
    if (problem.isKept(dim))
      kept.insert(dim);
  double perPoint = getIssueCycles(problem.bodyWork, problem.inputs);
  if (!problem.groups.empty())
    perPoint += getIssueCycles(problem.groups.back().work, {});
  double perResult = getIssueCycles(problem.finishWork, problem.resultInputs) +
                     kDivisionInstructions * countDivisions(problem.outputs);
  for (const Problem::Access &output : problem.outputs)
    perResult += getWidth(output) / machine.vector.storesPerCycle;
  double alone = (countPoints(BitSet::from(0)) * perPoint +
                  countPoints(kept) * perResult) /
                 lanes;
  double together = alone / machine.getNumCores();

  llvm::SmallMapVector<unsigned, double, 8> arrays;
  auto addReads = [&](Accesses accesses, bool arePerResult) {
    for (const Problem::Access &access : accesses) {
      double bytes = getBytes(access);
      // Tiles are not shaped for a broadcast, which then finds nothing cached.
      if (arePerResult && findHome(bytes).kind == Memory::Kind::Main)
        bytes = countPoints(kept) * access.elementBytes;
      arrays[access.array] = std::max(arrays[access.array], bytes);
    }
  };
  addReads(problem.inputs, /*arePerResult=*/problem.groups.empty());
  addReads(problem.resultInputs, /*arePerResult=*/true);
  for (auto [array, bytes] : arrays)
    addTraffic(bytes, /*isWritten=*/false, alone, together);
  for (const Problem::Access &output : problem.outputs)
    addTraffic(getBytes(output), /*isWritten=*/true, alone, together);
  together += machine.forkCycles;
  return kStartCycles + (machine.device ? together : std::min(alone, together));
}

Profit::Figures Profit::describe(HomOp op) {
  auto [entry, isNew] = figures.try_emplace(op);
  Figures &found = entry->second;
  if (!isNew)
    return found;
  Problem problem(op);
  Estimator estimator(problem, machine);
  found.cycles = estimator.getCycles();
  found.bodyCycles = estimator.getIssueCycles(problem.bodyWork, {});
  found.bodyInstructions = problem.bodyWork.arithmetic +
                           problem.bodyWork.gathers + problem.bodyWork.scalar;
  found.vectorBytes = estimator.lanes * problem.widestElementBytes;
  found.numDivisions = countDivisions(problem.inputs) +
                       countDivisions(problem.resultInputs) +
                       countDivisions(problem.outputs);
  found.isContraction = problem.operatorClass == OperatorClass::Contraction &&
                        problem.inputs.size() > 1;
  found.isReduction = !problem.groups.empty() && !found.isContraction;
  for (const TensorInstruction &instruction : machine.instructions)
    found.numFittingInputs = std::max(found.numFittingInputs,
                                      countFittingInputs(problem, instruction));
  if (const Accelerator *chip = machine.accelerator.get()) {
    found.isOffloaded = !matchOffload(problem, *chip).empty();
    for (const TensorInstruction &instruction : chip->instructions)
      found.numFittingInputs =
          std::max(found.numFittingInputs,
                   countFittingInputs(problem, instruction, /*widens=*/true));
  }
  for (const Problem::Access &output : problem.outputs)
    found.outputBytes += estimator.getBytes(output);
  double largestInput = 0;
  for (const Problem::Access &input : problem.inputs)
    largestInput =
        std::max(largestInput, estimator.getBytes(input) / input.elementBytes);
  // Padding adds a border, but broadcasting multiplies.
  found.expands = problem.groups.empty() && problem.indirectLines == 0 &&
                  estimator.countPoints(BitSet::from(0)) >= 2 * largestInput;
  return found;
}

double Profit::getGain(ArrayRef<HomOp> before, ArrayRef<HomOp> after) {
  auto isConstant = [&](HomOp op) { return graph.isConstant(op.getResult(0)); };
  bool isAllConstant = llvm::all_of(before, isConstant);
  auto sum = [&](ArrayRef<HomOp> ops) {
    double cycles = 0;
    // A table that is larger than its sources would have to be kept.
    for (HomOp op : ops)
      if (isAllConstant || !isConstant(op) || describe(op).expands)
        cycles += describe(op).cycles;
    return cycles;
  };
  return sum(before) - sum(after);
}

const Memory &Profit::getTileHome() const {
  const Memory *cache = machine.findLastPrivateCache();
  return cache ? *cache : machine.memories.back();
}

bool Profit::isCheapToRepeat(HomOp producer) {
  Figures own = describe(producer);
  // A write takes as long as two reads.
  return own.expands ||
         own.bodyCycles * getTileHome().bytesPerCycle <= 3 * own.vectorBytes;
}

bool Profit::wastesMemory(HomOp producer) {
  // Fewer than one math function takes.
  constexpr double kMaxInstructions = 16;
  Figures own = describe(producer);
  return own.expands && own.bodyInstructions <= kMaxInstructions &&
         own.outputBytes > getTileHome().getUsableBytes();
}

bool Profit::burdensContraction(HomOp before, HomOp after) {
  Figures old = describe(before), changed = describe(after);
  return old.isContraction &&
         (changed.bodyInstructions > old.bodyInstructions ||
          changed.numFittingInputs < old.numFittingInputs);
}

bool Profit::enablesInstruction(HomOp before, HomOp after) {
  return describe(after).numFittingInputs > describe(before).numFittingInputs;
}

bool Profit::fallsToHost(ArrayRef<HomOp> before, HomOp after) {
  return machine.accelerator && !describe(after).isOffloaded &&
         llvm::any_of(before,
                      [&](HomOp op) { return describe(op).isOffloaded; });
}

bool Profit::addsDivisions(HomOp before, HomOp after) {
  return describe(after).numDivisions > describe(before).numDivisions;
}

bool fusion::isFragmented(const Draft &draft) {
  if (!draft.combines())
    return false;
  BitSet parts;
  for (auto [position, dim] : llvm::enumerate(draft.dims)) {
    if (!dim.isInnerPart)
      parts = {};
    parts.insert(position);
    bool isLast = position + 1 == draft.dims.size() ||
                  !draft.dims[position + 1].isInnerPart;
    if (!dim.isInnerPart || !isLast)
      continue;
    if (dim.combiner || llvm::any_of(draft.body.reads, [&](const Read &read) {
          return !read.shape.empty() && (read.getDims() & parts).empty();
        }))
      return true;
  }
  return false;
}

bool fusion::isCompact(Draft &draft) {
  constexpr size_t kMaxOps = 256, kMaxReads = 32, kMaxWrites = 8;
  return draft.writes.size() <= kMaxWrites &&
         llvm::all_of(draft.getFunctions(), [](Function *function) {
           return function->reads.size() <= kMaxReads &&
                  llvm::hasNItemsOrLess(function->getBlock(), kMaxOps);
         });
}

/// The arguments of a function never are.
static bool mayBeWritten(Value value) {
  return isa<TensorType>(value.getType()) &&
         (value.getDefiningOp() ||
          !isa<FunctionOpInterface>(value.getParentBlock()->getParentOp()));
}

/// Whether `use` may write to its tensor's buffer no later than `op` runs.
static bool overwritesBefore(OpOperand &use, HomOp op) {
  Operation *user = use.getOwner();
  auto hom = dyn_cast<HomOp>(user);
  if (hom ? !llvm::is_contained(hom.getDests(), use.get())
          : !isa<LoopLikeOpInterface>(user))
    return false;
  Operation *reader = user->getBlock()->findAncestorOpInBlock(*op);
  return reader && !reader->isBeforeInBlock(user);
}

bool fusion::forcesCopy(Draft &draft, HomOp old) {
  auto isAlreadyRead = [&](Value source) {
    return llvm::any_of(old->getOperands().drop_back(old.getDests().size()),
                        [&](Value operand) {
                          return draft.shapes->skipReshapes(operand) == source;
                        });
  };
  for (Function *function : draft.getFunctions()) {
    for (const Read &read : function->reads) {
      if (!read.source || !mayBeWritten(read.source) ||
          isAlreadyRead(read.source))
        continue;
      for (OpOperand &use : read.source.getUses())
        if (overwritesBefore(use, old) &&
            (use.getOwner() == old ||
             !llvm::is_contained(draft.origins, use.getOwner())))
          return true;
    }
  }
  return false;
}
