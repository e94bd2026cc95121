//===- Portable.cpp - Programs that travel between machines ---------------===//

#include "mdhc/Driver/Portable.h"

#include "mdhc/Conversion/Host/EntryPoint.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mdhc;

static func::FuncOp getFunction(ModuleOp module) {
  return *llvm::find_if(module.getOps<func::FuncOp>(),
                        std::mem_fn(&func::FuncOp::isPublic));
}

FailureOr<Signature> mdhc::makePortable(ModuleOp module,
                                        const CompileOptions &options) {
  module.walk([](mdh::HomOp op) { op->removeAttr(mapping::kPlanAttrName); });
  if (failed(lowerToStage(module, Stage::MDH, options)))
    return failure();
  return getSignature(getFunction(module));
}

FailureOr<func::FuncOp> mdhc::fixShapes(ModuleOp module,
                                        ArrayRef<Shape> shapes) {
  module.getContext()->getOrLoadDialect<tensor::TensorDialect>();
  func::FuncOp function = getFunction(module);
  OpBuilder builder = OpBuilder::atBlockBegin(&function.front());
  for (auto [argument, shape] : llvm::zip(function.getArguments(), shapes)) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.hasStaticShape())
      continue;
    argument.setType(type.clone(shape));
    auto cast =
        tensor::CastOp::create(builder, argument.getLoc(), type, argument);
    argument.replaceAllUsesExcept(cast, cast);
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           function.getResultTypes()));
  PassManager passes(module.getContext());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  if (failed(passes.run(module)))
    return failure();
  return function;
}

std::string mdhc::toBytecode(Operation *program) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  // This fails only when it is asked for an older version.
  (void)writeBytecodeToFile(program, stream);
  return bytes;
}
