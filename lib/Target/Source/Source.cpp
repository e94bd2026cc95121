//===- Source.cpp - A whole file of source --------------------------------===//

#include "mdhc/Target/Source.h"

#include "EntryPoints.h"
#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Dialect/Utils/Legalize.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

static void expandReduction(vector::ReductionOp op) {
  OpBuilder builder(op);
  Value total = op.getAcc();
  for (int64_t lane : llvm::seq(op.getSourceVectorType().getNumElements())) {
    Value element =
        vector::ExtractOp::create(builder, op.getLoc(), op.getVector(), lane);
    total = total ? vector::makeArithReduction(builder, op.getLoc(),
                                               op.getKind(), total, element)
                  : element;
  }
  replace(op, total);
}

/// A C function's results replace its arguments, one after another, so none may
/// still be an argument when that starts.
static void copyReturnedArguments(func::FuncOp function) {
  BufferViewFlowAnalysis flow(function);
  OpBuilder builder(function.front().getTerminator());
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(result.get().getType());
    if (!type || llvm::none_of(function.getArguments(), [&](Value argument) {
          return flow.resolve(argument).contains(result.get());
        }))
      continue;
    Value copy = memref::AllocOp::create(builder, function.getLoc(), type);
    memref::CopyOp::create(builder, function.getLoc(), result.get(), copy);
    result.set(copy);
  }
}

/// The host leaves at the first check that fails.
static void eraseRepeatedChecks(Block &block, DenseSet<Value> passed) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto check = dyn_cast<tam::CheckOp>(op);
        check && !passed.insert(check.getCondition()).second)
      check.erase();
    else if (isa<scf::ForOp, scf::IfOp>(op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          eraseRepeatedChecks(inner, passed);
  }
}

namespace {

/// The function that does the work, between `mdhc_begin` and `mdhc_end`.
class Body {
public:
  Body(File &file, func::FuncOp function, const c::Origin *origin);

  SmallVector<Parameter> parameters;
  Printer printer;

private:
  void addArgument(BlockArgument argument);
  SmallVector<std::string> addResult(OpOperand &result);
  void printResult(Value result, ArrayRef<std::string> outputs);

  bool isOnDevice;
  func::FuncOp function;
  const c::Origin *origin;
};

} // namespace

void Body::addArgument(BlockArgument argument) {
  std::string wanted = getArrayName(argument.getLoc(), "input").str();
  std::string element = printer.spellType(argument.getType());
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type)
    return parameters.push_back({element, printer.name(argument, wanted)});
  Buffer buffer{printer.name({}, wanted)};
  parameters.push_back({"const " + element + " *", buffer.base});
  for (auto [axis, extent] : llvm::enumerate(type.getShape())) {
    buffer.sizes.emplace_back(extent);
    if (ShapedType::isStatic(extent))
      continue;
    parameters.push_back(
        {"int64_t",
         printer.name({}, formatv("{0}_extent{1}", buffer.base, axis).str())});
    buffer.sizes.back() = parameters.back().name;
    printer.line(
        "if ({0} < 0) mdhc_fail(call, \"{0} is negative: %lld\", {0});",
        parameters.back().name);
  }
  buffer.pack();
  printer.buffers[argument] = buffer;
}

SmallVector<std::string> Body::addResult(OpOperand &result) {
  auto type = dyn_cast<MemRefType>(result.get().getType());
  bool isDynamic = type && !type.hasStaticShape();
  std::string wanted = "result";
  // Only an array that the function never reads can be filled as it goes.
  bool isFree = !origin;
  for (const c::Origin::Variable &variable :
       origin ? ArrayRef(origin->variables) : ArrayRef<c::Origin::Variable>())
    if (variable.result == result.getOperandNumber() && variable.argument) {
      wanted = variable.name + "_out";
      for (Value source :
           BufferViewFlowAnalysis(function).resolveReverse(result.get()))
        if (source.getDefiningOp<memref::AllocOp>())
          nameArray(source, variable.name + "_new");
      isFree = function.getArgument(*variable.argument).use_empty();
    }
  SmallVector<std::string> outputs = {printer.name({}, wanted)};
  parameters.push_back(
      {printer.spellType(result.get().getType()) + (isDynamic ? " **" : " *"),
       outputs[0]});
  for (int64_t axis : llvm::seq(isDynamic ? type.getRank() : 0))
    if (type.isDynamicDim(axis))
      parameters.push_back(
          {"int64_t *",
           outputs.emplace_back(printer.name(
               {}, formatv("{0}_extent{1}", outputs[0], axis).str()))});
  if (memref::AllocOp alloc =
          type ? findWholeAllocation(result.get()) : nullptr;
      alloc && isFree && !isDynamic && !isOnDevice)
    printer.given.try_emplace(alloc, outputs[0]);
  return outputs;
}

void Body::printResult(Value result, ArrayRef<std::string> outputs) {
  std::string target = outputs.consume_front();
  auto type = dyn_cast<MemRefType>(result.getType());
  if (!type)
    return printer.line("*{0} = {1};", target, printer.spell(result).text);
  Buffer buffer = printer.buffers.lookup(result);
  std::string bytes = printer.countBytes(result).text;
  for (auto [extent, size] : llvm::zip(type.getShape(), buffer.sizes))
    if (ShapedType::isDynamic(extent))
      printer.line("*{0} = {1};", outputs.consume_front(), size.text);
  if (!type.hasStaticShape()) {
    target.insert(0, "*");
    printer.line("{0} = ({1} *)malloc({2});", target, printer.spellType(type),
                 bytes);
    printer.line("if (!{0} && {1} > 0)", target, bytes);
    printer.line("  mdhc_fail(call, \"out of memory for a result\", 0);");
    printer.leaveOnFailure();
  }
  if (isOnDevice)
    printer.line("mdhc_download(call, {0}, {1}, 0, {2});", target, buffer.base,
                 bytes);
  else if (buffer.base != target)
    printer.line("memcpy({0}, {1}, {2});", target, buffer.base, bytes);
}

Body::Body(File &file, func::FuncOp function, const c::Origin *origin)
    : printer(file, function), isOnDevice(file.language != Language::OpenMP),
      function(function), origin(origin) {
  for (BlockArgument argument : function.getArguments())
    addArgument(argument);
  Operation *end = function.front().getTerminator();
  auto outputs =
      llvm::map_to_vector(end->getOpOperands(),
                          [&](OpOperand &result) { return addResult(result); });
  printer.leaveOnFailure();
  for (Value argument : function.getArguments())
    if (isOnDevice && isa<MemRefType>(argument.getType()) &&
        !argument.use_empty())
      printer.upload(argument, std::string(printer.buffers[argument].base));
  printer.printBlock(function.front());
  for (auto [result, names] : llvm::zip_equal(end->getOperands(), outputs))
    if (!file.hasFailed)
      printResult(result, names);
}

LogicalResult mdhc::printSource(ModuleOp module, const Machine &machine,
                                const c::Origin *origin, raw_ostream &os) {
  File file{machine, !machine.device ? Language::OpenMP
                     : machine.backend == Machine::Backend::CUDA
                         ? Language::CUDA
                         : Language::OpenCL};
  func::FuncOp function = *module.getOps<func::FuncOp>().begin();
  module.walk([](mdh::DotOp dot) { dot.expand(); });
  module.walk(expandReduction);
  eraseRepeatedChecks(function.front(), DenseSet<Value>());
  expandIntegerPowers(module);
  legalizeFloats(module);
  if (!machine.device)
    expandStridedCopies(module);
  if (origin && !machine.device)
    copyReturnedArguments(function);

  for (StringRef name : {"call", "error", "lane"})
    file.names.reserve(name);
  std::string entry =
      origin ? origin->name
             : file.names.take((function.getName() + "_run").str());
  file.names.reserve(entry);
  std::string inner = file.names.take((function.getName() + "_body").str());
  Body body(file, function, origin);
  if (file.hasFailed)
    return failure();
  bool isCUDA = file.language == Language::CUDA,
       isOpenCL = file.language == Language::OpenCL;
  std::string linkage = isCUDA ? "extern \"C\" " : "";
  std::string offered =
      origin
          ? printOriginalEntry(file, *origin, linkage, inner, body.parameters)
          : printPlainEntry(linkage + "int " + entry, inner, body.parameters);

  os << "// " << entry << ", generated by mdhc for the machine "
     << spellCString(machine.name) << ". Build it with\n//   "
     << (isCUDA ? "nvcc -O3 -arch=native -c FILE.cu, on a GPU of sm_80 or later"
         : isOpenCL ? "cc -O2 -c FILE.c, and link with -lOpenCL -lm"
                    : "cc -O3 -march=native -fopenmp -c FILE.c, and link with "
                      "-fopenmp -lm")
     << "\n\n";
  for (StringRef header :
       {"math", "stdbool", "stdint", "stdio", "stdlib", "string"})
    os << "#include <" << header << ".h>\n";
  os << getPrelude(file.language) << "#define MDHC_BUFFERS "
     << std::max(file.numSlots, 1U) << "\n";
  for (StringRef definition : llvm::make_second_range(file.vectors))
    os << definition;
  if (isOpenCL)
    os << "#define MDHC_KERNELS " << std::max(file.numKernels, 1U)
       << "\n\nstatic const char mdhc_source[] =\n"
       << getOpenCLKernelPrelude(file.maxLanes) << "    MDHC_TEXT(\n"
       << file.deviceHelpers.print() << file.kernels << ");\n";
  os << getRuntime(file.language) << file.helpers.print() << file.constants
     << (isCUDA ? file.kernels : "");
  auto declarations =
      llvm::map_to_vector(body.parameters, std::mem_fn(&Parameter::declare));
  declarations.insert(declarations.begin(), "mdhc_call *call");
  os << "\n"
     << wrap("static void " + inner, declarations, " {") << body.printer.text
     << "}\n"
     << offered;
  return success();
}
