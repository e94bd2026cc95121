//===- SourceOutput.cpp - From a program to source code -------------------===//

#include "SourceOutput.h"

#include "Lowering.h"
#include "Resources.h"
#include "mdhc/Conversion/TAMToGPU/Passes.h"
#include "mdhc/Dialect/TAM/Transforms/Passes.h"
#include "mdhc/Target/Source.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mdhc;

namespace {
struct SourceKind {
  StringLiteral name, target;
  Machine::Backend backend;
};
} // namespace

static constexpr SourceKind kSourceKinds[] = {
    {"cuda-c", "a100", Machine::Backend::CUDA},
    {"opencl-c", "opencl-gpu", Machine::Backend::OpenCL},
    {"openmp-c", "cpu", Machine::Backend::OpenMP}};

static const SourceKind *findKind(StringRef name) {
  return std::ranges::find(kSourceKinds, name, &SourceKind::name);
}

bool mdhc::isSourceKind(StringRef kind) {
  return findKind(kind) != std::end(kSourceKinds);
}

LogicalResult mdhc::emitSource(Program &program, StringRef name,
                               CompileOptions options, raw_ostream &os) {
  ModuleOp module = program.getModule();
  const SourceKind &kind = *findKind(name);
  if (options.target == "cpu")
    options.target = kind.target;
  llvm::Expected<Machine> machine =
      resolveMachine(options.target, options.threads);
  if (!machine)
    return reportIn(module, machine.takeError());
  bool isReference = machine->backend == Machine::Backend::Reference;
  if (machine->accelerator || (isReference ? Machine::Backend::OpenMP
                                           : machine->backend) != kind.backend)
    return emitError(UnknownLoc::get(module.getContext()))
           << "target '" << options.target << "' does not produce " << name
           << "; leave it out, or choose one such as '" << kind.target << "'";

  program.nameValues();
  if (failed(prepareResources(module)) ||
      failed(lowerToStage(module, Stage::TAM, options)) ||
      failed(runPasses(module, options, [&](OpPassManager &pm) {
        pm.addPass(machine->device ? createConvertTAMToGPUPass({options.target})
                                   : tam::createExpandPass({options.target}));
        pm.addPass(memref::createExpandStridedMetadataPass());
        pm.addPass(createLowerAffinePass());
        // This settles most checks of indices, which would clutter the text.
        pm.nest<func::FuncOp>().addPass(
            arith::createIntRangeOptimizationsPass());
        pm.addPass(createCanonicalizerPass());
        pm.addPass(createCSEPass());
      })))
    return failure();
  return printSource(module, *machine, program.getOrigin(), os);
}
