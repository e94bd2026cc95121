//===- Kernel.cpp - One op of a program, ready to run alone ---------------===//

#include "Kernel.h"

#include "Outline.h"
#include "Worker.h"
#include "mdhc/Analysis/Problem.h"
#include "mdhc/Conversion/Host/EntryPoint.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mdhc;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

Error mdhc::captureErrors(MLIRContext *context,
                          function_ref<LogicalResult()> work) {
  std::string first;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (first.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      first = diagnostic.str();
  });
  return succeeded(work()) ? Error::success() : createStringError(first);
}

static Expected<std::unique_ptr<Executable>>
compileQuietly(ModuleOp module, const CompileOptions &options) {
  std::unique_ptr<Executable> executable;
  if (Error error = captureErrors(module.getContext(), [&] {
        executable = compileExecutable(module, options);
        return success(executable != nullptr);
      }))
    return error;
  return executable;
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

/// Whether only some values are valid for the op, as indices or trip counts.
static bool isSteeredByData(mdh::HomOp op) {
  auto steers = [&](Operation *inner) {
    bool found = isa<mdh::GatherOp>(inner) || isa<LoopLikeOpInterface>(inner);
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op.getScatterAttr() || !op.getSymbols().empty() ||
         op.walk(steers).wasInterrupted();
}

/// The least shape that `map` stays within at the given extents.
static void growToFit(Shape &shape, ShapedType type, AffineMap map,
                      ArrayRef<int64_t> extents) {
  SmallVector<int64_t> first(extents.size()), last(extents);
  for (int64_t &index : last)
    --index;
  for (auto [axis, low, high] :
       llvm::enumerate(map.compose(first), map.compose(last)))
    if (type.isDynamicDim(axis))
      shape[axis] = std::max({shape[axis], low + 1, high + 1});
}

static bool hasAllHints(mdh::HomOp op) {
  return llvm::all_of(op.getDims().getAsRange<mdh::DimAttr>(), [](auto dim) {
    return !dim.isDynamic() || dim.getHint() > 0;
  });
}

/// Random arrays that are as large as the op's hints ask.
static Error drawInputs(mdh::HomOp op, ArrayRef<Value> arguments,
                        Kernel &kernel) {
  DenseMap<Value, int64_t> extentValues;
  SmallVector<int64_t> extents;
  for (auto [position, extent] : llvm::enumerate(op.getMixedExtents())) {
    mdh::DimAttr dim = op.getDim(position);
    extents.push_back(dim.isDynamic() ? dim.getHint() : dim.getExtent());
    if (auto value = dyn_cast<Value>(extent))
      extentValues[value] = extents.back();
  }

  mdh::HomSpec spec = op.getSpec();
  SmallVector<std::pair<Value, AffineMap>> accesses;
  for (const mdh::View &view :
       llvm::concat<mdh::View>(spec.inputs, spec.inits, spec.finishInputs))
    accesses.emplace_back(view.source, view.attr.getMap());
  for (auto [dest, map] : llvm::zip(spec.dests, spec.outputMaps))
    accesses.emplace_back(dest, map);

  for (auto [index, argument] : llvm::enumerate(arguments)) {
    ArrayType type = kernel.signature.inputs[index];
    std::ranges::replace(type.shape, kDynamicExtent, 0);
    for (auto [array, map] : accesses)
      if (array == argument && !type.shape.empty())
        growToFit(type.shape, cast<ShapedType>(array.getType()), map, extents);
    Expected<Array> input = Array::random(type, /*seed=*/index);
    if (!input)
      return input.takeError();
    if (auto found = extentValues.find(argument); found != extentValues.end())
      std::memcpy(input->getData(), &found->second, sizeof(int64_t));
    kernel.inputs.push_back(std::move(*input));
  }
  return Error::success();
}

/// Runs the part of the program that comes before the op. Returns false if it
/// gave up.
static Expected<bool> computeInputs(mdh::HomOp op, ArrayRef<Value> arguments,
                                    const CompileOptions &options,
                                    ArrayRef<Array> programInputs,
                                    function_ref<bool()> giveUp,
                                    Kernel &kernel) {
  auto run = [&](Message &reply) -> Error {
    OwningOpRef<ModuleOp> producers = outlineProducers(op, arguments);
    if (!producers)
      return createStringError(
          "its operands cannot be computed outside the region that holds it");
    auto executable = compileQuietly(*producers, options);
    if (!executable)
      return executable.takeError();
    auto call = Invocation::prepare(**executable, programInputs);
    if (Error error = call ? call->run() : call.takeError())
      return error;
    for (const Array &array : call->getResults())
      reply.addArray(array.getType().shape)
          .addArray(StringRef(array.getData(), array.getNumBytes()));
    return Error::success();
  };
  Expected<std::optional<Message>> reply = askWorker(run, giveUp);
  if (!reply)
    return reply.takeError();
  if (!*reply)
    return false;

  for (const ArrayType &type : kernel.signature.inputs) {
    Expected<Array> input =
        Array::allocate({type.element, (*reply)->takeArray<Shape>()});
    if (!input)
      return input.takeError();
    llvm::copy((*reply)->takeArray(), input->getData());
    kernel.inputs.push_back(std::move(*input));
  }
  return true;
}

static int64_t getExtent(OpFoldResult extent, ArrayRef<Value> arguments,
                         ArrayRef<Array> inputs) {
  if (std::optional<int64_t> constant = getConstantIntValue(extent))
    return *constant;
  return inputs[llvm::find(arguments, cast<Value>(extent)) - arguments.begin()]
      .getAsInteger(0);
}

//===----------------------------------------------------------------------===//
// Expected results
//===----------------------------------------------------------------------===//

static Expected<std::vector<Shape>> findResultShapes(const Kernel &kernel) {
  std::vector<Shape> shapes;
  bool isStatic = true;
  for (const ArrayType &type : kernel.signature.results)
    isStatic &= ShapedType::isStaticShape(shapes.emplace_back(type.shape));
  if (isStatic)
    return shapes;

  OwningOpRef<ModuleOp> copy = kernel.module.get().clone();
  auto executable =
      compileQuietly(*copy, {.target = "reference", .cacheCode = false});
  if (!executable)
    return executable.takeError();
  return (*executable)->getResultShapes(describeInputs(kernel.inputs));
}

/// Returns false if it gave up.
static Expected<bool> computeExpectedResults(Kernel &kernel,
                                             function_ref<bool()> giveUp) {
  auto run = [&](Message &reply) -> Error {
    Expected<std::vector<Shape>> shapes = findResultShapes(kernel);
    if (!shapes)
      return shapes.takeError();
    for (const Shape &shape : *shapes)
      reply.addArray(shape);
    return captureErrors(kernel.module->getContext(), [&] {
      FailureOr<SpotCheck> check =
          SpotCheck::prepare(*kernel.module, kernel.inputs, *shapes);
      if (succeeded(check))
        reply.add(check->tolerance).addArray(check->spots);
      return LogicalResult(check);
    });
  };
  Expected<std::optional<Message>> reply = askWorker(run, giveUp);
  if (!reply)
    return reply.takeError();
  if (!*reply)
    return false;

  kernel.resultShapes.resize(kernel.signature.results.size());
  for (Shape &shape : kernel.resultShapes)
    shape = (*reply)->takeArray<Shape>();
  kernel.check.tolerance = (*reply)->take<double>();
  kernel.check.spots = (*reply)->takeArray<std::vector<SpotCheck::Spot>>();
  return true;
}

/// Each mapping then packs them as it would in the program, before it is timed.
static void embedConstantInputs(Kernel &kernel) {
  auto function = *kernel.module->getOps<func::FuncOp>().begin();
  auto op = *function.getOps<mdh::HomOp>().begin();
  auto marked = op->getAttrOfType<DenseI64ArrayAttr>(kConstantInputsAttrName);
  OpBuilder builder(op);
  for (int64_t position : marked ? marked.asArrayRef() : ArrayRef<int64_t>()) {
    auto argument = dyn_cast<BlockArgument>(op.getInputs()[position]);
    auto type = dyn_cast<RankedTensorType>(op.getInputs()[position].getType());
    if (!argument || !type || !type.hasStaticShape() ||
        type.getElementType().isInteger(1))
      continue;
    const Array &array = kernel.inputs[argument.getArgNumber()];
    auto elements = DenseElementsAttr::getFromRawBuffer(
        type, ArrayRef<char>(array.getData(), array.getNumBytes()));
    argument.replaceAllUsesWith(
        arith::ConstantOp::create(builder, op.getLoc(), elements));
  }
}

Expected<std::optional<Kernel>>
mdhc::prepareKernel(mdh::HomOp op, const CompileOptions &options,
                    const ProgramInputs &programInputs,
                    function_ref<bool()> giveUp) {
  OutlinedOp outlined = outlineOp(op);
  Kernel kernel{std::move(outlined.module)};
  if (Error error = captureErrors(op.getContext(), [&] {
        FailureOr<Signature> signature =
            getSignature(*kernel.module->getOps<func::FuncOp>().begin());
        kernel.signature = signature.value_or(Signature());
        return LogicalResult(signature);
      }))
    return error;

  bool isDone = true;
  if (!programInputs.areGiven && hasAllHints(op) && !isSteeredByData(op)) {
    if (Error error = drawInputs(op, outlined.arguments, kernel))
      return error;
  } else {
    Expected<ArrayRef<Array>> arrays = programInputs.get();
    if (!arrays)
      return arrays.takeError();
    if (Error error = computeInputs(op, outlined.arguments, options, *arrays,
                                    giveUp, kernel)
                          .moveInto(isDone))
      return error;
  }
  if (isDone)
    if (Error error = computeExpectedResults(kernel, giveUp).moveInto(isDone))
      return error;
  if (!isDone)
    return std::nullopt;
  for (OpFoldResult extent : op.getMixedExtents())
    kernel.extents.push_back(
        getExtent(extent, outlined.arguments, kernel.inputs));
  embedConstantInputs(kernel);
  return kernel;
}

std::vector<std::string> mdhc::findShapeHints(func::FuncOp function) {
  std::vector<std::string> hints;
  function.walk([&](mdh::HomOp op) {
    mdh::HomSpec spec = op.getSpec();
    for (const mdh::View &view : spec.inputs) {
      auto argument = dyn_cast<BlockArgument>(view.source);
      if (!argument || argument.getOwner() != &function.front())
        continue;
      auto getHint = [&](AffineExpr index) -> std::string {
        auto dim = dyn_cast<AffineDimExpr>(index);
        int64_t hint = dim ? op.getDim(dim.getPosition()).getHint() : 0;
        return hint > 0 ? std::to_string(hint) : "?";
      };
      hints.push_back(std::to_string(argument.getArgNumber()) + "=" +
                      llvm::join(llvm::map_to_vector(
                                     view.attr.getMap().getResults(), getHint),
                                 "x"));
    }
  });
  return hints;
}

std::vector<InputArray> mdhc::describeInputs(ArrayRef<Array> arrays) {
  std::vector<InputArray> inputs;
  for (const Array &array : arrays)
    inputs.push_back({array.getData(), array.getType().shape});
  return inputs;
}
