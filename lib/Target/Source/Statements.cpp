//===- Statements.cpp - Variables and control flow, as C ------------------===//

#include "Printer.h"

#include "Inlining.h"
#include "mdhc/Conversion/Host/CheckFormat.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

Printer::Printer(File &file, Operation *function)
    : names(file.names), file(file), function(function),
      isKernel(isa<gpu::GPUFuncOp>(function)), flow(function),
      inlined(findInlined(function, file.language)) {
  SmallVector<Operation *> pending;
  function->walk([&](tam::CheckOp check) { pending.push_back(check); });
  while (!pending.empty())
    for (Value operand : pending.pop_back_val()->getOperands())
      if (Operation *op = operand.getDefiningOp();
          op && mustWrap.insert(op).second)
        pending.push_back(op);
}

/// Breaks a long line at the last operator or comma that fits.
void Printer::addLine(const std::string &content) {
  constexpr size_t kColumns = 100, kLeastRoom = 60;
  size_t indent = 2 * depth;
  StringRef rest = content;
  while (!rest.contains('"') && rest.front() != '#') {
    size_t room = std::max(kColumns - std::min(indent, kColumns), kLeastRoom);
    size_t cut = rest.size() <= room ? StringRef::npos : rest.rfind(' ', room);
    while (cut != StringRef::npos && cut > 0 &&
           !StringRef(",+-*/?:=&|").contains(rest[cut - 1]))
      cut = rest.rfind(' ', cut);
    if (cut == StringRef::npos || cut == 0)
      break;
    text += std::string(indent, ' ') + rest.take_front(cut).str() + "\n";
    rest = rest.drop_front(cut + 1);
    indent = 2 * depth + 4;
  }
  text += std::string(indent, ' ') + rest.str() + "\n";
}

void Printer::printNested(function_ref<void()> body) {
  llvm::SaveAndRestore restoreDepth(depth, depth + 1);
  llvm::SaveAndRestore restoreCount(numTemporaries);
  llvm::SaveAndRestore<SmallVector<std::string>> restoreScope(scoped, {});
  body();
  for (StringRef each : scoped)
    names.release(each);
}

void Printer::leaveOnFailure() { line("if (call->error[0]) return;"); }

//===----------------------------------------------------------------------===//
// Variables
//===----------------------------------------------------------------------===//

std::string Printer::name(Value value, StringRef wanted) {
  std::string fresh = wanted.str();
  while (wanted.empty() && (fresh.empty() || names.contains(fresh)))
    fresh = "v" + std::to_string(++numTemporaries);
  std::string taken = scoped.emplace_back(names.take(fresh));
  if (value)
    variables[value] = taken;
  return taken;
}

static std::string getBrackets(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? formatv("[{0}]", vector.getNumElements()).str() : "";
}

std::string Printer::forLanes(Type type, const std::string &statement) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return statement;
  file.maxLanes = std::max(file.maxLanes, vector.getNumElements());
  return formatv("MDHC_LANES({0}, {1})", vector.getNumElements(), statement);
}

void Printer::define(Value value, function_ref<Code(const Code &)> spellLane) {
  Type type = value.getType();
  std::string code = spellLane("lane").text;
  Operation *op = value.getDefiningOp();
  std::string variable =
      name(value, isa_and_present<gpu::ThreadIdOp>(op)  ? "thread"
                  : isa_and_present<gpu::BlockIdOp>(op) ? "block"
                                                        : "");
  if (!isa<VectorType>(type))
    return line("const {0} {1} = {2};", spellType(type), variable, code);
  line("{0} {1}{2};", spellType(type), variable, getBrackets(type));
  line("{0};", forLanes(type, variable + "[lane] = " + code));
}

void Printer::defineList(Value vector, ArrayRef<std::string> lanes) {
  line("{0} {1}[{2}] = {{{3}};", spellType(vector.getType()), name(vector),
       lanes.size(), llvm::join(lanes, ", "));
}

void Printer::declare(Value value, Value first) {
  Type type = value.getType();
  if (isa<BaseMemRefType>(type))
    declareBuffer(value);
  else if (first && !isa<VectorType>(type))
    return line("{0} {2} = {1};", spellType(type), spell(first).text,
                name(value));
  else
    line("{0} {1}{2};", spellType(type), name(value), getBrackets(type));
  if (first)
    assign(value, first);
}

void Printer::alias(ValueRange values, ValueRange others) {
  for (auto [value, other] : llvm::zip_equal(values, others)) {
    if (isa<BaseMemRefType>(value.getType()))
      buffers[value] = buffers.lookup(other);
    else
      variables[value] = variables.lookup(other);
  }
}

static bool mentions(StringRef code, StringRef variable) {
  auto isInName = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  while (!(code = code.drop_until(isInName)).empty()) {
    if (code.take_while(isInName) == variable)
      return true;
    code = code.drop_while(isInName);
  }
  return false;
}

/// All at once, so a value that reads an earlier variable is put aside first.
void Printer::assign(ValueRange targets, ValueRange values) {
  struct Move {
    Type type;
    std::string target, code;
  };
  SmallVector<Move> moves;
  for (auto [target, value] : llvm::zip_equal(targets, values)) {
    if (!isa<BaseMemRefType>(target.getType())) {
      moves.push_back(
          {target.getType(), variables.lookup(target).text, spell(value).text});
      continue;
    }
    for (auto &[part, code] : pairParts(target, value))
      moves.push_back({part == buffers[target].base
                           ? target.getType()
                           : IndexType::get(target.getContext()),
                       part, code.text});
  }
  auto getLane = [](const Move &move) {
    return isa<VectorType>(move.type) ? "[lane]" : "";
  };
  llvm::erase_if(moves, [&](const Move &move) {
    return move.code == move.target + getLane(move);
  });
  for (Move &move : moves) {
    bool readsOtherLanes =
        isa<VectorType>(move.type) &&
        StringRef(move.code).count(move.target + "[") >
            StringRef(move.code).count(move.target + "[lane]");
    if (!readsOtherLanes &&
        llvm::none_of(ArrayRef(moves.begin(), &move), [&](const Move &earlier) {
          return mentions(move.code, earlier.target);
        }))
      continue;
    std::string kept = name({});
    line("{0}{1};",
         isa<BaseMemRefType>(move.type) ? spellPointer(move.type, kept)
                                        : spellType(move.type) + " " + kept,
         getBrackets(move.type));
    line("{0};", forLanes(move.type, kept + getLane(move) + " = " + move.code));
    move.code = kept + getLane(move);
  }
  for (const Move &move : moves)
    line("{0};",
         forLanes(move.type, move.target + getLane(move) + " = " + move.code));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void Printer::printFor(scf::ForOp loop) {
  if (loop.getUnsignedCmp())
    refuse(loop.getLoc(), "a loop with unsigned bounds");
  for (auto [result, first] :
       llvm::zip_equal(loop.getResults(), loop.getInits()))
    declare(result, first);
  alias(loop.getRegionIterArgs(), loop.getResults());
  Value counter = loop.getInductionVar();
  std::string variable = name(counter, getCounterName(loop));
  std::string step = spell(loop.getStep()).text;
  line("for (int64_t {0} = {1}; {0} < {2}; {3}) {{", variable,
       spell(loop.getLowerBound()).text, spell(loop.getUpperBound()).text,
       step == "1" ? "++" + variable : variable + " += " + step);
  printNested([&] {
    printBlock(*loop.getBody());
    assign(loop.getResults(), loop.getYieldedValues());
  });
  line("}");
  names.release(scoped.pop_back_val());
}

void Printer::printIf(scf::IfOp choice) {
  for (Value result : choice.getResults())
    declare(result);
  auto printArm = [&](Block &block) {
    printNested([&] {
      printBlock(block);
      assign(choice.getResults(), block.getTerminator()->getOperands());
    });
  };
  Code test = spell(choice.getCondition());
  Block *first = choice.thenBlock(), *second = choice.elseBlock();
  bool isInverted = second && choice.getNumResults() == 0 &&
                    first->without_terminator().empty();
  line("if ({0}) {{", isInverted ? "!" + test.within(Code::Unary) : test.text);
  if (!isInverted)
    printArm(*first);
  if (second && !isInverted)
    line("} else {{");
  if (second)
    printArm(*second);
  line("}");
}

void Printer::printWhile(scf::WhileOp loop) {
  for (auto [argument, first] :
       llvm::zip_equal(loop.getBeforeArguments(), loop.getInits()))
    declare(argument, first);
  for (Value result : loop.getResults())
    declare(result);
  alias(loop.getAfterArguments(), loop.getResults());
  line("while (true) {{");
  printNested([&] {
    printBlock(*loop.getBeforeBody());
    assign(loop.getResults(), loop.getConditionOp().getArgs());
    line("if (!{0}) break;", spell(loop.getConditionOp().getCondition()).text);
    printBlock(*loop.getAfterBody());
    assign(loop.getBeforeArguments(), loop.getYieldedValues());
  });
  line("}");
}

/// Where units have no memory of their own, any number of threads will do.
void Printer::printParallel(tam::ParallelOp loop) {
  bool forks = loop.getUnits() > 1 && !loop->getParentOfType<tam::ParallelOp>();
  bool needsUnits = forks && !loop.getUnit().use_empty();
  std::string count = spell(loop.getCount()).text;
  auto printTiles = [&](StringRef first, uint64_t step) {
    std::string tile = name(loop.getTile(), "tile");
    line("for (int64_t {0} = {1}; {0} < {2}; {3}) {{", tile, first, count,
         step == 1 ? "++" + tile : formatv("{0} += {1}", tile, step).str());
    printNested([&] { printBlock(*loop.getBody()); });
    line("}");
    names.release(scoped.pop_back_val());
  };
  if (forks)
    line("#pragma omp parallel for schedule(static, 1)");
  if (needsUnits) {
    std::string unit = name(loop.getUnit(), "unit");
    line("for (int64_t {0} = 0; {0} < {1}; ++{0})", unit, loop.getUnits());
    printNested([&] { printTiles(unit, loop.getUnits()); });
    names.release(scoped.pop_back_val());
  } else {
    variables[loop.getUnit()] = Code("(int64_t)0", Code::Unary);
    printTiles("0", 1);
  }
  if (!loop->getParentOfType<tam::ParallelOp>() &&
      loop.walk([](tam::CheckOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    leaveOnFailure();
}

void Printer::printCheck(tam::CheckOp check) {
  line("if (!{0}) {{", spell(check.getCondition()).within(Code::Unary));
  printNested([&] {
    line("mdhc_fail(call, {0}, {1});",
         spellCString(StringRef(getFormat(check, check.getLoc())).drop_back()),
         check.getValue() ? spell(check.getValue()).text : "0");
    if (!check->getParentOfType<tam::ParallelOp>())
      line("return;");
  });
  line("}");
}

//===----------------------------------------------------------------------===//
// Other ops
//===----------------------------------------------------------------------===//

bool Printer::printVectorOp(Operation *op) {
  SmallVector<std::string> lanes;
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    for (Attribute element :
         cast<ElementsAttr>(constant.getValue()).getValues<Attribute>())
      lanes.push_back(spellConstant(element).text);
  } else if (isa<vector::FromElementsOp>(op)) {
    for (Value element : op->getOperands())
      lanes.push_back(spell(element).text);
  } else if (auto shuffle = dyn_cast<vector::ShuffleOp>(op);
             shuffle && shuffle.getType().getRank() == 1) {
    int64_t count = shuffle.getV1VectorType().getNumElements();
    for (int64_t lane : shuffle.getMask())
      lanes.push_back(
          lane < count ? spell(shuffle.getV1(), std::max<int64_t>(lane, 0)).text
                       : spell(shuffle.getV2(), lane - count).text);
  } else if (auto mask = dyn_cast<vector::ConstantMaskOp>(op);
             mask && mask.getType().getRank() == 1) {
    for (int64_t lane : llvm::seq(mask.getType().getNumElements()))
      lanes.emplace_back(lane < mask.getMaskDimSizes()[0] ? "true" : "false");
  } else if (auto insert = dyn_cast<vector::InsertOp>(op);
             insert && insert.getType().getRank() == 1) {
    declare(insert, insert.getDest());
    line("{0} = {1};",
         spell(insert, insert.hasDynamicPosition()
                           ? spell(insert.getDynamicPosition()[0])
                           : Code(insert.getStaticPosition()[0]))
             .text,
         spell(insert.getValueToStore()).text);
    return true;
  } else if (isa<vector::ToElementsOp>(op)) {
    for (OpResult result : op->getResults())
      variables[result] =
          spell(op->getOperand(0), int64_t{result.getResultNumber()});
    return true;
  } else {
    return false;
  }
  defineList(op->getResult(0), lanes);
  return true;
}

void Printer::print(Operation *op) {
  if (inlined.contains(op) || isa<tam::BarrierOp, memref::DeallocOp>(op))
    return;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return printFor(loop);
  if (auto choice = dyn_cast<scf::IfOp>(op))
    return printIf(choice);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return printWhile(loop);
  if (auto loop = dyn_cast<tam::ParallelOp>(op))
    return printParallel(loop);
  if (auto check = dyn_cast<tam::CheckOp>(op))
    return printCheck(check);
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    return printLaunch(launch);
  if (isa<ub::PoisonOp>(op) && !isa<BaseMemRefType>(op->getResultTypes()[0]))
    return define(op->getResult(0), [](const Code &) { return "0"; });
  if (isa<arith::MulSIExtendedOp, arith::MulUIExtendedOp>(op) &&
      spellType(op->getResultTypes()[0]) == "int64_t") {
    auto fill = [&](unsigned result, const std::string &format) {
      if (!op->getResult(result).use_empty())
        define(op->getResult(result), [&](const Code &lane) {
          return formatv(false, format.c_str(),
                         spell(op->getOperand(0), lane).text,
                         spell(op->getOperand(1), lane).text,
                         isa<arith::MulSIExtendedOp>(op))
              .str();
        });
    };
    fill(0, "(int64_t)((uint64_t){0} * {1})");
    return fill(1, use("high_product") + "({0}, {1}, {2})");
  }
  if (printView(op) || printAlignedAccess(op) ||
      (isDeviceHost() ? printTransfer(op) : printAccess(op)) ||
      (isKernel && printThreadOp(op)))
    return;
  if (isExpression(op) && isa<VectorType>(op->getResultTypes()[0])) {
    llvm::SaveAndRestore<Value> restoreDefined(defined, op->getResult(0));
    declare(defined);
    std::string array = variables.lookup(defined).text;
    return line("{0};", spellAssignment(
                            [&](const Code &lane) {
                              return array + "[" + lane.text + "]";
                            },
                            defined));
  }
  if (isExpression(op))
    return define(op->getResult(0),
                  [&](const Code &lane) { return spellOp(op, lane); });
  if (!printVectorOp(op))
    refuse(op->getLoc(), "'" + op->getName().getStringRef() + "'");
}

void Printer::printBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (file.hasFailed)
      return;
    print(&op);
    for (unsigned slot : releases.lookup(&op))
      line("mdhc_release(call, {0});", slot);
  }
}
