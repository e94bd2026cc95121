//===- OffloadNest.cpp - Directives on a tensor machine -------------------===//

#include "NestBuilder.h"
#include "mdhc/Analysis/Offload.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using namespace mdhc::mapping;
using llvm::formatv;

namespace {
class OffloadNestBuilder final : public NestBuilder {
public:
  OffloadNestBuilder(const Problem &problem, const Mapping &mapping,
                     const Machine &machine)
      : NestBuilder(problem, mapping, machine), chip(*machine.accelerator),
        offload(nest.offload.emplace()) {}

private:
  using NestBuilder::apply;
  /// A queue of instructions gains nothing from unrolling.
  Objection apply(const Temporal &temporal) override {
    return NestBuilder::apply(Temporal{temporal.dim, temporal.size});
  }
  Objection apply(const Merge &merge) override;
  Objection apply(const Spatial &) override { return refuseUnits(); }
  Objection apply(const Cluster &) override { return refuseUnits(); }
  Objection apply(const Fuse &) override {
    return refuse("a tensor machine computes one op at a time",
                  "remove the fuse");
  }
  Objection apply(const Stage &stage) override;
  Objection apply(const Tensorize &tensorize) override;
  Objection finish() override;

  Refusal refuseUnits() const {
    return refuse(formatv("machine '{0}' has one tensor unit, and no others to "
                          "deal tiles to",
                          chip.name),
                  "use temporal instead");
  }
  Objection checkFixedSize(StringRef operand, BitSet dims) const;
  Objection stageAccumulator(const Stage &stage, const Memory &memory);
  Objection checkStages(const OffloadMatch &way) const;
  Objection assignRoles(const OffloadMatch &way);

  const Accelerator &chip;
  Offload &offload;
};
} // namespace

Objection OffloadNestBuilder::apply(const Merge &merge) {
  if (accumulatorStages.empty())
    return NestBuilder::apply(merge);
  return refuse("cannot merge after staging 'acc'",
                "move the merge to the front");
}

Objection OffloadNestBuilder::checkFixedSize(StringRef operand,
                                             BitSet dims) const {
  for (unsigned dim : dims)
    if (ShapedType::isDynamic(tile[dim]))
      return refuse(
          formatv("the tile of '{0}' has a run-time size, so it may "
                  "overflow its buffer",
                  operand),
          formatv("cut '{0}' into tiles of a fixed size first", name(dim)));
  return {};
}

Objection OffloadNestBuilder::stageAccumulator(const Stage &stage,
                                               const Memory &memory) {
  if (Objection objection = checkHasAccumulator())
    return objection;
  BitSet kept;
  for (unsigned dim = 0; dim < problem.getRank(); ++dim) {
    if (problem.isKept(dim))
      kept.insert(dim);
    else if (!nest.getLoopsOver(BitSet::of(dim)).empty())
      return refuse(formatv("cannot stage 'acc' inside a loop over '{0}': only "
                            "complete sums are stored",
                            name(dim)),
                    "stage it before the loops that reduce");
    offload.accumulatorTile.push_back(problem.isKept(dim) ? tile[dim] : 1);
  }
  llvm::replace(offload.accumulatorTile, int64_t(0), int64_t(1));
  offload.accumulatorPosition = nest.loops.size();
  offload.accumulatorDepth = stage.depth;
  accumulatorStages.push_back({offload.accumulatorPosition, &memory, current});
  return checkFixedSize("acc", kept);
}

Objection OffloadNestBuilder::apply(const Stage &stage) {
  const Memory *memory = chip.findMemory(stage.memory);
  if (!memory || memory->kind == Memory::Kind::Main)
    return refuseUnknown("buffer", "buffers", stage.memory,
                         llvm::drop_end(chip.memories));
  bool isAccumulator = stage.operand == Stage::kAccumulator;
  if (isAccumulator ? !accumulatorStages.empty()
                    : llvm::any_of(nest.stages, [&](const OperandStage &other) {
                        return static_cast<int>(other.input) == stage.operand;
                      }))
    return refuse("the operand is already staged, and nothing copies between "
                  "buffers",
                  "remove one of its stages");
  offload.instructionPosition = nest.loops.size();
  if (isAccumulator)
    return stageAccumulator(stage, *memory);

  const Problem::Access &input = problem.inputs[stage.operand];
  if (Objection objection = checkLayoutDims(stage))
    return objection;
  if (Objection objection =
          checkFixedSize(input.name, getLoopDims(input, nest)))
    return objection;
  nest.stages.push_back(
      {offload.instructionPosition, static_cast<unsigned>(stage.operand),
       memory, llvm::to_vector<8>(stage.layout), tile, stage.depth, current});
  return settleLayout(problem, nest, nest.stages.back());
}

Objection OffloadNestBuilder::checkStages(const OffloadMatch &way) const {
  const TensorInstruction &instruction = *way.instruction;
  auto demand = [&](StringRef operand, StringRef memory) {
    return refuse(formatv("instruction '{0}' needs '{1}' in '{2}'",
                          instruction.name, operand, memory),
                  formatv("write stage({0}, {1}) before it", operand, memory));
  };
  for (auto [input, operand] :
       llvm::zip(way.match.inputs, instruction.operands))
    if (llvm::none_of(nest.stages, [&](const OperandStage &stage) {
          return stage.input == input && stage.memory->name == operand.memory;
        }))
      return demand(problem.inputs[input].name, operand.memory);
  const std::string &home = instruction.getAccumulator().memory;
  if (accumulatorStages.empty() || accumulatorStages[0].memory->name != home)
    return demand("acc", home);
  for (const OperandStage &stage : nest.stages)
    if (!llvm::is_contained(way.match.inputs, stage.input))
      return Refusal{stage.directive, "the op does not use this input",
                     "remove the directive"};
  return {};
}

Objection OffloadNestBuilder::assignRoles(const OffloadMatch &way) {
  const TensorInstruction &instruction = *way.instruction;
  TensorTile tensorTile{&instruction,
                        static_cast<unsigned>(nest.loops.size()),
                        {},
                        way.match.inputs,
                        current};
  BitSet unassigned;
  for (auto [dim, size] : llvm::enumerate(tile))
    if (size != 1 && size != 0)
      unassigned.insert(dim);
  for (auto [role, players] :
       llvm::zip_equal(instruction.dims, way.match.dims)) {
    unsigned &chosen = tensorTile.dims.emplace_back(TensorTile::kNoDim);
    for (unsigned dim : keepMergedWhole(players) & unassigned)
      if (!ShapedType::isDynamic(tile[dim]) && tile[dim] <= role.extent)
        chosen = dim;
    if (chosen != TensorTile::kNoDim)
      unassigned = unassigned - BitSet::of(chosen);
  }
  if (unassigned.empty()) {
    nest.tensorTile = std::move(tensorTile);
    return {};
  }

  SmallVector<std::string> roles;
  for (auto [role, players] :
       llvm::zip_equal(instruction.dims, way.match.dims)) {
    SmallVector<StringRef> names;
    for (unsigned dim : keepMergedWhole(players))
      names.push_back(name(dim));
    if (!names.empty())
      roles.push_back(
          formatv("{0} of {1}; ", role.extent, llvm::join(names, " or ")));
  }
  return refuse(formatv("instruction '{0}' cannot take this much of '{1}'",
                        instruction.name, name(unassigned.front())),
                "first cut the tile to at most " + llvm::join(roles, "") +
                    "and 1 of any other dimension");
}

Objection OffloadNestBuilder::apply(const Tensorize &tensorize) {
  const TensorInstruction *instruction =
      chip.findInstruction(tensorize.instruction);
  if (!instruction)
    return refuseUnknown("instruction", "instructions", tensorize.instruction,
                         chip.instructions);
  std::string obstacle;
  Objection first;
  for (const OffloadMatch &way : matchOffload(problem, chip, &obstacle)) {
    if (way.instruction != instruction)
      continue;
    Objection objection = checkStages(way);
    bool isStaged = !objection;
    if (isStaged)
      objection = assignRoles(way);
    if (!objection)
      return {};
    if (isStaged || !first)
      first = objection;
  }
  return first ? first
               : refuse("this op cannot run on the tensor unit: " +
                            (obstacle.empty() ? "it suits another instruction"
                                              : obstacle),
                        "remove its mapping, and it runs on the host");
}

Objection OffloadNestBuilder::finish() {
  if (!nest.tensorTile) {
    --current;
    return refuse("only an instruction can read the buffers",
                  formatv("end the mapping with tensorize({0})",
                          chip.instructions.front().name));
  }
  // Each doubles the shapes of tile that the cost model must time.
  constexpr unsigned kMaxUnevenLoops = 12;
  if (nest.getUnevenLoops().size() > kMaxUnevenLoops)
    return Refusal{
        nest.tensorTile->directive,
        formatv("more than {0} loops leave partial tiles", kMaxUnevenLoops),
        "use sizes that divide one another"};
  addLeftoverLoops();
  if (Objection objection = planAccumulators())
    return objection;
  return checkWaste(problem, nest);
}

std::variant<LoopNest, Refusal>
mdhc::detail::buildOffloadedNest(const Problem &problem, const Mapping &mapping,
                                 const Machine &machine) {
  return OffloadNestBuilder(problem, mapping, machine).build();
}
