//===- Import.cpp - Loop nests in C as mdh --------------------------------===//

#include "mdhc/Import/C.h"

#include "Emit.h"
#include "Parser.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

static LogicalResult closeShape(Variable &array, unsigned argument,
                                const Options &options) {
  auto given = options.lengths.find(argument);
  if (given == options.lengths.end() && array.needsLength) {
    InFlightDiagnostic error = emitError(*array.needsLength)
                               << "cannot tell how long '" << array.name
                               << "' is, since its index depends on data";
    error.attachNote() << "give its length, as in --shape " << argument
                       << "=1024";
    return error;
  }
  int64_t &length = array.shape.front();
  if (given != options.lengths.end() && given->second < length)
    return emitError(array.loc)
           << "'" << array.name << "' is given a length of " << given->second
           << ", but the function uses " << length << "; give a longer array, "
           << "or smaller sizes with --define";
  length = given == options.lengths.end() ? std::max<int64_t>(length, 1)
                                          : given->second;
  return success();
}

/// Numbers the arguments and results, and gives the variables of the latter.
static FailureOr<SmallVector<const Variable *>>
describeInterface(Parsed &parsed, const Options &options, Origin &origin) {
  SmallVector<const Variable *> results;
  unsigned numArguments = 0;
  for (auto [entry, variable] : llvm::zip(origin.variables, parsed.interface)) {
    if (!variable)
      continue;
    entry.argument = numArguments++;
    if (variable->isOpen &&
        failed(closeShape(*variable, *entry.argument, options)))
      return failure();
    if (entry.isArray || entry.isGlobal)
      entry.bytes = llvm::product_of(variable->shape) *
                    llvm::divideCeil(variable->type.bits, 8);
    if (llvm::any_of(parsed.nest->statements, [&](const Statement &statement) {
          return &statement.getVariable() == variable;
        })) {
      entry.result = results.size();
      results.push_back(variable);
    }
  }
  for (const Variable &variable : parsed.nest->variables)
    if (variable.storage == Variable::Result)
      results.push_back(&variable);
  if (results.empty())
    return emitError(parsed.nest->loc)
           << "'" << origin.name
           << "' computes nothing that its caller can see; "
           << "write to an array or return a value, or choose another with "
              "--function";
  return results;
}

static std::string spellHarness(const Parsed &parsed, const Origin &origin) {
  std::string before, after;
  SmallVector<std::string> arguments;
  unsigned count = 0;
  for (auto [entry, variable] : llvm::zip(origin.variables, parsed.interface)) {
    std::string array = llvm::formatv("mdhc_arrays[{0}]", count);
    count += entry.argument.has_value();
    if (entry.value) {
      arguments.push_back(std::to_string(*entry.value));
    } else if (entry.isGlobal) {
      constexpr const char *kCopy =
          "  __builtin_memcpy((void *){0}, {1}, {2});\n";
      before += llvm::formatv(kCopy, "&" + entry.name, array, entry.bytes);
      after += llvm::formatv(kCopy, array, "&" + entry.name, entry.bytes);
    } else {
      arguments.push_back(
          entry.isArray
              ? array
              : llvm::formatv("*({0} *){1}", spell(variable->type), array)
                    .str());
    }
  }
  std::string call = origin.name + "(" + llvm::join(arguments, ", ") + ")";
  if (origin.returnType != "void")
    call = llvm::formatv("*(__typeof__({0}) *)mdhc_arrays[{1}] = {0}", call,
                         count);
  // The declaration makes an inline function's definition an external one.
  return llvm::formatv(
      "\n\n#include <stdbool.h>\n#include <stdint.h>\n"
      "extern __typeof__({0}) {0};\n"
      "void mdhc_original(void **mdhc_arrays) {{\n{1}  {2};\n{3}}\n",
      origin.name, before, call, after);
}

OwningOpRef<ModuleOp> c::importFunction(StringRef text, StringRef fileName,
                                        const Options &options,
                                        MLIRContext *context, Origin &origin) {
  context->loadDialect<func::FuncDialect, math::MathDialect, mdh::MDHDialect,
                       scf::SCFDialect>();
  FailureOr<Parsed> parsed = parse(text, fileName, options, context, origin);
  if (failed(parsed))
    return nullptr;
  Nest &nest = *parsed->nest;
  auto results = describeInterface(*parsed, options, origin);
  if (failed(results))
    return nullptr;
  origin.sequentialBody = spell(nest);
  origin.harness += spellHarness(*parsed, origin);
  FailureOr<std::vector<Step>> steps = plan(nest);
  if (failed(steps))
    return nullptr;

  OwningOpRef<ModuleOp> module = ModuleOp::create(nest.loc);
  auto builder = OpBuilder::atBlockBegin(module->getBody());
  auto function = func::FuncOp::create(builder, nest.loc, nest.name,
                                       builder.getFunctionType({}, {}));
  Block *body = builder.createBlock(&function.getBody());
  Emitter emitter{nest, builder};
  for (const Variable *variable : parsed->interface)
    if (variable)
      emitter.memory[variable] = body->addArgument(
          emitter.getType(*variable),
          NameLoc::get(builder.getStringAttr(variable->name), variable->loc));
  emitter.declareLocals();
  emitter.emit(*steps);
  auto end = func::ReturnOp::create(
      builder, nest.loc,
      llvm::map_to_vector(*results, [&](const Variable *variable) {
        return emitter.memory.at(variable);
      }));
  function.setType(
      builder.getFunctionType(body->getArgumentTypes(), end.getOperandTypes()));
  if (failed(verify(*module)))
    return nullptr;
  return module;
}
