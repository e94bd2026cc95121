//===- Simulation.cpp - Calling the simulator -----------------------------===//

#include "mdhc/Conversion/Host/Simulation.h"

#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/Utils/UsedValues.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mdhc;

LogicalResult mdhc::verifyLaunch(tis::LaunchOp launch) {
  auto backend = launch->getParentOfType<ModuleOp>()->getAttrOfType<StringAttr>(
      "tam.backend");
  if (!backend || backend.getValue() != "tensor")
    return emitError(launch.getLoc(), "only a tensor machine can run this; "
                                      "choose a target such as 'vta'");
  if (launch->getParentOfType<tis::LaunchOp>() ||
      launch->getParentOfType<tam::ParallelOp>())
    return emitError(launch.getLoc(),
                     "only one launch can run at a time; move this one out");
  for (Value value : getUsedValues(launch)) {
    auto memref = dyn_cast<MemRefType>(value.getType());
    Type element = memref ? memref.getElementType() : value.getType();
    if (!element.isSignlessIntOrIndex() ||
        (element.isInteger() && element.getIntOrFloatBitWidth() > 64) ||
        (memref && (memref.getRank() != 1 || !memref.getLayout().isIdentity())))
      return emitError(launch.getLoc())
             << "a tensor machine cannot be given " << value.getType()
             << "; pass it integers, and flat memrefs of them";
  }
  return success();
}

/// A function that takes `arguments` and holds `launch`, with its places.
static std::string printProgram(tis::LaunchOp launch,
                                ArrayRef<Value> arguments) {
  OpBuilder builder(launch.getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      launch.getLoc(), "program",
      builder.getFunctionType(ValueRange(arguments).getTypes(), {}));
  builder.setInsertionPointToStart(function->addEntryBlock());
  IRMapping mapping;
  mapping.map(arguments, function->getArguments());
  builder.clone(*launch, mapping);
  func::ReturnOp::create(builder, launch.getLoc());

  std::string text;
  llvm::raw_string_ostream os(text);
  function->print(os, OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text + '\0';
}

/// One word for an integer; an address and a length for a memref.
static SmallVector<Value> buildWords(ImplicitLocOpBuilder &builder,
                                     ArrayRef<Value> arguments) {
  SmallVector<Value> words;
  for (Value argument : arguments) {
    if (!isa<MemRefType>(argument.getType())) {
      words.push_back(argument);
      continue;
    }
    words.push_back(
        memref::ExtractAlignedPointerAsIndexOp::create(builder, argument));
    words.push_back(builder.createOrFold<memref::DimOp>(argument, 0));
  }
  Type wide = builder.getI64Type();
  for (Value &word : words) {
    if (word.getType().isIndex())
      word = arith::IndexCastOp::create(builder, wide, word);
    else if (word.getType() != wide)
      word = arith::ExtSIOp::create(builder, wide, word);
  }
  return words;
}

void mdhc::lowerLaunch(tis::LaunchOp launch, const EntryPoint &entry) {
  SmallVector<Value> arguments = getUsedValues(launch).takeVector();
  std::string text = printProgram(launch, arguments);
  ImplicitLocOpBuilder builder(launch.getLoc(), launch.getContext());
  auto module = launch->getParentOfType<ModuleOp>();
  auto global = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, "tensor_program",
      builder.getStringAttr(text));
  SymbolTable(module).insert(global, module.getBody()->begin());

  builder.setInsertionPoint(launch);
  SmallVector<Value> words = buildWords(builder, arguments);
  Type pointer = entry.call.getType(), wide = builder.getI64Type();
  // At the start, so that no loop grows the stack.
  builder.setInsertionPointToStart(
      &launch->getParentOfType<func::FuncOp>().front());
  Value array = LLVM::AllocaOp::create(
      builder, pointer, wide,
      arith::ConstantIntOp::create(builder, words.size() + 1, 64));
  builder.setInsertionPoint(launch);
  for (auto [index, word] : llvm::enumerate(words))
    LLVM::StoreOp::create(
        builder, word,
        LLVM::GEPOp::create(builder, pointer, wide, array,
                            LLVM::GEPArg(static_cast<int32_t>(index))));
  buildExternalCall(
      builder, "mdhcSimulate", nullptr,
      {entry.call, LLVM::AddressOfOp::create(builder, global), array});
  buildExitOnFailure(builder, entry);
  launch.erase();
}
