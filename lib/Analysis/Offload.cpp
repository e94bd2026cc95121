//===- Offload.cpp - What a tensor machine can compute --------------------===//

#include "mdhc/Analysis/Offload.h"

#include "NestBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using llvm::formatv;

int64_t mdhc::getElementBytes(const TensorInstruction::Operand &operand) {
  int64_t bits = 0;
  llvm::to_integer(StringRef(operand.type).drop_front(), bits);
  return bits / 8;
}

const TensorInstruction::Operand &mdhc::getOperand(const LoopNest &nest,
                                                   const OperandStage &stage) {
  const TensorTile &tile = *nest.tensorTile;
  return tile.instruction->operands[tile.inputs[0] == stage.input ? 0 : 1];
}

BitSet mdhc::getLoopDims(const Problem::Access &access, const LoopNest &nest) {
  if (nest.merged.empty())
    return access.dims;
  BitSet dims;
  for (AffineExpr expr :
       llvm::concat<const AffineExpr>(access.indices, access.bounds))
    dims = dims | getUsedDims(nest.applyMerges(expr));
  return dims;
}

bool mdhc::usesAccelerator(const mapping::Mapping &mapping,
                           const Accelerator &chip) {
  return llvm::any_of(mapping, [&](const mapping::Directive &directive) {
    const auto *stage = std::get_if<mapping::Stage>(&directive);
    const Memory *memory = stage ? chip.findMemory(stage->memory) : nullptr;
    return std::holds_alternative<mapping::Tensorize>(directive) ||
           (memory && memory->kind == Memory::Kind::Scratchpad);
  });
}

/// Fills in `match` from its inputs, or says what stands in the way.
static std::string matchInputs(const Problem &problem,
                               const TensorInstruction &instruction,
                               ArrayRef<Problem::Formula::Operand> operands,
                               TensorMatch &match) {
  for (auto [own, wanted] : llvm::zip(operands, instruction.operands)) {
    const Problem::Access &input = problem.inputs[own.input];
    if (!own.type.isInteger(8 * input.elementBytes) ||
        input.elementBytes > getElementBytes(wanted))
      return formatv("it takes at most {0}, and '{1}' is {2}", wanted.type,
                     input.name, llvm::to_string(own.type));
    if (input.indices.empty() || llvm::is_contained(match.inputs, own.input))
      return "it multiplies two arrays, and the op does not";
    match.inputs.push_back(own.input);
  }
  for (const TensorInstruction::Dim &role : instruction.dims) {
    match.dims.push_back(findPlayers(problem, instruction, match.inputs, role));
    if (match.dims.back().empty() && role.extent > 1)
      return "it uses each element of an input for several results, and the "
             "op does not";
  }
  return {};
}

SmallVector<OffloadMatch, 2> mdhc::matchSums(const Problem &problem,
                                             const Accelerator &chip,
                                             std::string *obstacle) {
  SmallVector<OffloadMatch, 2> matches;
  for (const TensorInstruction &instruction : chip.instructions) {
    auto operands = problem.formula.operands;
    for (bool isSwapped : {false, true}) {
      TensorMatch match;
      std::string difference = compareValues(problem, instruction);
      if (difference.empty() && problem.groups.size() > 1)
        difference = "it has one combiner, and the op has several";
      if (difference.empty())
        difference = matchInputs(problem, instruction, operands, match);
      if (difference.empty())
        matches.push_back({&instruction, match});
      else if (obstacle && obstacle->empty() && !isSwapped)
        *obstacle = "instruction '" + instruction.name +
                    "' cannot compute it: " + difference;
      std::reverse(operands.begin(), operands.end());
    }
  }
  return matches;
}

static StringRef findFinishObstacle(const Problem &problem) {
  if (problem.scatter || problem.outputs.size() != 1)
    return "a store writes one array, at indices that do not depend on data";
  if (!problem.finishesWithIntegers ||
      problem.outputs[0].elementBytes > problem.groups[0].getStateBytes() ||
      llvm::any_of(problem.resultInputs, [](const Problem::Access &input) {
        return input.indices.empty() && input.padded;
      }))
    return "the vector unit cannot compute its finish";
  return {};
}

SmallVector<OffloadMatch, 2> mdhc::matchOffload(const Problem &problem,
                                                const Accelerator &chip,
                                                std::string *obstacle) {
  SmallVector<OffloadMatch, 2> matches = matchSums(problem, chip, obstacle);
  if (matches.empty() || findFinishObstacle(problem).empty())
    return matches;
  if (obstacle)
    *obstacle = findFinishObstacle(problem);
  return {};
}

std::string mdhc::explainHosting(const Problem &problem,
                                 const Accelerator &chip) {
  std::string obstacle;
  return matchOffload(problem, chip, &obstacle).empty()
             ? obstacle
             : "its mapping does not end with tensorize";
}

/// Whether `expr` uses the dimensions of `halo` only through their sum.
static bool followsHalo(AffineExpr expr, const Halo &halo, BitSet dims) {
  if ((getUsedDims(expr) & dims).empty())
    return true;
  auto factors = getLinearFactors(expr, halo.factors.size());
  if (!factors)
    return false;
  for (unsigned dim : dims)
    if ((*factors)[dim] != (*factors)[halo.pivot] * halo.factors[dim])
      return false;
  return true;
}

SmallVector<Halo, 2> mdhc::findHalos(const Problem &problem,
                                     const LoopNest &nest,
                                     const OperandStage &stage) {
  const Problem::Access &input = problem.inputs[stage.input];
  ArrayRef<AffineExpr> layout = stage.layout;
  SmallVector<Halo, 2> halos;
  for (auto [position, window] : llvm::enumerate(layout)) {
    BitSet dims = getUsedDims(window);
    BitSet elsewhere = getUsedDims(layout.take_front(position)) |
                       getUsedDims(layout.drop_front(position + 1));
    if (dims.size() < 2 || !(dims & elsewhere).empty())
      continue;
    auto factors = getLinearFactors(window, problem.getRank());
    if (!factors || !llvm::is_contained(*factors, 1))
      continue;
    Halo halo{static_cast<unsigned>(llvm::find(*factors, 1) - factors->begin()),
              *factors};
    if (llvm::all_of(
            llvm::concat<const AffineExpr>(input.indices, input.bounds),
            [&](AffineExpr expr) {
              return followsHalo(nest.applyMerges(expr), halo, dims);
            }))
      halos.push_back(std::move(halo));
  }
  return halos;
}
