//===- Tensorize.cpp - Matching a tile with a tensor instruction ----------===//
//
// An instruction is a homomorphism too. It computes a tile if both apply the
// same function to the same types, and each dimension of the tile can play one
// of its own: with the same combine operator, and leaving the same inputs
// unchanged. How an input's view reaches its elements does not matter, so
// batches, transposes and windows need no rule of their own.
//
//===----------------------------------------------------------------------===//

#include "NestBuilder.h"
#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::detail;
using llvm::formatv;

static std::string spell(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

std::string mdhc::detail::compareValues(const Problem &problem,
                                        const TensorInstruction &instruction) {
  if (problem.groups.empty() || problem.groups.back().scan)
    return "it reduces, and the op's innermost combine operator does not";
  StringRef combiner = problem.groups.back().combiner;
  if (combiner != instruction.combiner)
    return formatv("it combines with '{0}', and the op with '{1}'",
                   instruction.combiner, combiner);
  const Problem::Formula &formula = problem.formula;
  if (formula.operation != instruction.function ||
      formula.operands.size() + 1 != instruction.operands.size())
    return formatv("its scalar function is '{0}' of its inputs, and the op's "
                   "is {1}",
                   instruction.function,
                   formula.operation.empty()
                       ? "something else"
                       : formatv("'{0}'", formula.operation).str());
  if (problem.isRestricted)
    return "it computes every point of its tile, and 'where' leaves some out";
  if (spell(formula.sumType) != instruction.getAccumulator().type)
    return formatv("it accumulates in {0}, and the op in {1}",
                   instruction.getAccumulator().type, spell(formula.sumType));
  return {};
}

BitSet mdhc::detail::findPlayers(const Problem &problem,
                                 const TensorInstruction &instruction,
                                 ArrayRef<unsigned> inputs,
                                 const TensorInstruction::Dim &role) {
  BitSet players;
  for (auto [dim, described] : llvm::enumerate(problem.dims))
    if (described.group == Problem::kNoGroup)
      players.insert(dim);
  if (!instruction.getAccumulator().uses(role.name))
    players = problem.groups.back().dims;
  for (auto [input, operand] : llvm::zip(inputs, instruction.operands))
    if (!operand.uses(role.name))
      players = players - problem.inputs[input].dims;
  return players;
}

std::variant<TensorMatch, Refusal>
mdhc::matchInstruction(const Problem &problem,
                       const TensorInstruction &instruction, bool swapInputs) {
  auto refuse = [&](const Twine &difference) {
    return Refusal{0,
                   ("instruction '" + instruction.name +
                    "' cannot compute this op: " + difference)
                       .str(),
                   "compute the tile with threads and unrolling instead"};
  };
  if (std::string difference = compareValues(problem, instruction);
      !difference.empty())
    return refuse(difference);

  TensorMatch match;
  auto operands = problem.formula.operands;
  if (swapInputs && instruction.function != "sub")
    std::reverse(operands.begin(), operands.end());
  for (auto [own, wanted] : llvm::zip(operands, instruction.operands)) {
    if (spell(own.type) != wanted.type)
      return refuse(formatv("it takes {0}, and '{1}' is {2}", wanted.type,
                            problem.inputs[own.input].name, spell(own.type)));
    match.inputs.push_back(own.input);
  }

  for (const TensorInstruction::Dim &dim : instruction.dims) {
    BitSet players = findPlayers(problem, instruction, match.inputs, dim);
    std::string unchanged;
    for (auto [input, operand] : llvm::zip(match.inputs, instruction.operands))
      if (!operand.uses(dim.name))
        unchanged = problem.inputs[input].name;
    if (players.empty())
      return refuse(formatv("it reuses '{0}' along a concat dimension, and the "
                            "op has none that leaves '{0}' unchanged",
                            unchanged));
    match.dims.push_back(players);
  }
  return match;
}

/// Gives each role a dimension of its own among `players`, so that all of
/// `needed` get one.
static bool assignRoles(ArrayRef<BitSet> players, BitSet needed, BitSet taken,
                        SmallVectorImpl<unsigned> &dims) {
  if (players.empty())
    return (needed - taken).empty();
  for (unsigned dim : players.front() - taken) {
    dims.push_back(dim);
    if (assignRoles(players.drop_front(), needed, taken | BitSet::of(dim),
                    dims))
      return true;
    dims.pop_back();
  }
  return false;
}

BitSet NestBuilder::keepMergedWhole(BitSet candidates) const {
  BitSet able = candidates;
  for (auto [dim, home] : llvm::enumerate(nest.homes))
    if (home != dim)
      able = able - BitSet::of(candidates.contains(dim) ? dim : home) -
             BitSet::of(dim);
  return able;
}

Objection NestBuilder::addTensorLoops(const TensorInstruction &instruction,
                                      const TensorMatch &match) {
  BitSet needed;
  for (auto [dim, size] : llvm::enumerate(tile))
    if (size != 1)
      needed.insert(dim);
  SmallVector<BitSet, 4> players;
  SmallVector<std::string> roles;
  for (auto [role, candidates] : llvm::zip(instruction.dims, match.dims)) {
    BitSet fitting;
    SmallVector<StringRef> names;
    for (unsigned dim : keepMergedWhole(candidates)) {
      names.push_back(name(dim));
      if (tile[dim] != ShapedType::kDynamic && tile[dim] <= role.extent)
        fitting.insert(dim);
    }
    players.push_back(fitting);
    roles.push_back(formatv("{0} of {1}", role.extent,
                            names.empty() ? "a dimension that is not merged so"
                                          : llvm::join(names, " or ")));
  }

  TensorTile tensorTile{&instruction,
                        static_cast<unsigned>(nest.loops.size()),
                        {},
                        match.inputs,
                        current};
  if (!assignRoles(players, needed, {}, tensorTile.dims)) {
    SmallVector<std::string> sizes;
    for (unsigned dim : needed)
      sizes.push_back((tile[dim] == ShapedType::kDynamic
                           ? "all"
                           : std::to_string(tile[dim])) +
                      " of " + name(dim).str());
    return refuse(formatv("a tile with {0} is not one that instruction '{1}' "
                          "computes",
                          sizes.empty() ? "one point" : llvm::join(sizes, ", "),
                          instruction.name),
                  "first cut it to at most " + llvm::join(roles, "; ") +
                      "; and 1 of any other dimension");
  }

  const TensorInstruction::Operand &accumulator = instruction.getAccumulator();
  for (auto [role, dim] : llvm::zip(instruction.dims, tensorTile.dims)) {
    if (!accumulator.uses(role.name))
      nest.loops.push_back(
          {Loop::Kind::Sequential, dim, 1, tile[dim], current});
    tile[dim] = 1;
  }
  auto addDigit = [&](Loop::Kind kind,
                      const TensorInstruction::Digit &digit) -> Loop & {
    return nest.loops.emplace_back(
        Loop{kind, tensorTile.dims[instruction.findDim(digit.dim)], digit.step,
             digit.count, current});
  };
  auto isWithinThread = [&](const TensorInstruction::Digit &element) {
    return llvm::any_of(accumulator.threads, [&](const auto &thread) {
      return thread.dim == element.dim && thread.step > element.step;
    });
  };
  for (const TensorInstruction::Digit &digit : accumulator.elements)
    if (!isWithinThread(digit))
      addDigit(Loop::Kind::Unrolled, digit);
  for (const TensorInstruction::Digit &digit : accumulator.threads) {
    Loop &loop = addDigit(Loop::Kind::Threads, digit);
    loop.numUnits = accumulator.countThreads();
    loop.level = &machine.getThreadLevel();
  }
  for (const TensorInstruction::Digit &digit : accumulator.elements)
    if (isWithinThread(digit))
      addDigit(Loop::Kind::Unrolled, digit);
  nest.tensorTile = std::move(tensorTile);
  return {};
}

Objection NestBuilder::apply(const mapping::Tensorize &tensorize) {
  const TensorInstruction *instruction =
      machine.findInstruction(tensorize.instruction);
  if (!instruction || !machine.device)
    return refuse(formatv("machine '{0}' has no instruction '{1}'",
                          machine.name, tensorize.instruction),
                  machine.instructions.empty() || !machine.device
                      ? "compute the tile with lanes and unrolling instead"
                      : "its instructions are: " +
                            listNames(machine.instructions));

  std::variant<TensorMatch, Refusal> match =
      matchInstruction(problem, *instruction);
  if (auto *refusal = std::get_if<Refusal>(&match)) {
    refusal->directive = current;
    for (const TensorInstruction &other : machine.instructions)
      if (std::holds_alternative<TensorMatch>(matchInstruction(problem, other)))
        refusal->remedy = "use '" + other.name + "'" +
                          (other.lossy ? ", which rounds its inputs" : "");
    return *refusal;
  }
  if (current + 1 != mapping.size())
    return refuse("the instruction leaves nothing for the directives after it",
                  "put tensorize last");
  if (level > machine.findLevel(instruction->level))
    return refuse(
        formatv("instruction '{0}' takes a whole '{1}', but the "
                "mapping has descended to '{2}'",
                instruction->name, instruction->level, level->name),
        formatv("remove the clusters below '{0}'", instruction->level));

  Objection objection =
      addTensorLoops(*instruction, std::get<TensorMatch>(match));
  if (!objection)
    return {};
  match = matchInstruction(problem, *instruction, /*swapInputs=*/true);
  const auto *swapped = std::get_if<TensorMatch>(&match);
  return swapped && !addTensorLoops(*instruction, *swapped) ? Objection()
                                                            : objection;
}
