//===- Pipelines.cpp - The passes between one stage and the next ----------===//

#include "mdhc/Driver/Pipelines.h"

#include "mdhc/Conversion/GPUToHost/Passes.h"
#include "mdhc/Conversion/GPUToNVVM/Passes.h"
#include "mdhc/Conversion/GPUToSPIRV/Passes.h"
#include "mdhc/Conversion/LinalgToMDH/Passes.h"
#include "mdhc/Conversion/MDHToLoops/Passes.h"
#include "mdhc/Conversion/MDHToTAM/Passes.h"
#include "mdhc/Conversion/MathToArith/Passes.h"
#include "mdhc/Conversion/TAMToGPU/Passes.h"
#include "mdhc/Conversion/TAMToOpenMP/Passes.h"
#include "mdhc/Conversion/TAMToTIS/Passes.h"
#include "mdhc/Dialect/MDH/Transforms/Passes.h"
#include "mdhc/Dialect/TAM/Transforms/Passes.h"
#include "mdhc/Machine/Machine.h"
#include "mdhc/Transforms/Contractions/Passes.h"
#include "mdhc/Transforms/Fusion/Passes.h"
#include "mdhc/Transforms/Layout/Passes.h"
#include "mdhc/Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mdhc;
using Backend = Machine::Backend;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void mdhc::buildImportPhase(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createLiftControlFlowToSCFPass());
  pm.addPass(mdh::createInlineCallsPass());
  buildImportPipeline(pm);
  if (!options.shapeHints.empty())
    pm.addPass(
        mdh::createHintShapesPass({llvm::to_vector(options.shapeHints)}));
}

static bool namesFile(StringRef schedule) {
  return !llvm::is_contained({"auto", "model", "naive"}, schedule) &&
         !schedule.starts_with("random:");
}

static TransformOptions getTransformOptions(const CompileOptions &options) {
  return {.target = options.target,
          .threads = options.threads,
          .strictMath = options.strictMath,
          .keepNames = namesFile(options.schedule),
          .mappingFile = namesFile(options.schedule) ? options.schedule : ""};
}

static void addRewriting(OpPassManager &pm, const CompileOptions &options) {
  buildFusionPipeline(pm, getTransformOptions(options));
  buildLayoutPipeline(pm, getTransformOptions(options));
  pm.addPass(createRewriteContractionsPass(
      {options.target, options.threads, options.strictMath,
       getTransformOptions(options).mappingFile}));
}

static void addScheduling(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(
      createSchedulePass({options.target, options.threads, options.schedule}));
  if (options.packsConstants)
    buildPackingPipeline(pm, getTransformOptions(options));
}

/// Only the CPU's back end can call routines.
static void addDecomposition(OpPassManager &pm, const CompileOptions &options,
                             bool isReference, bool sharesRoutines) {
  pm.addPass(tam::createBindBackendPass({options.target}));
  pm.addPass(mdh::createBufferizePass());
  // Upstream bufferizes a few tensor ops to linalg.
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addPass(createLowerAffinePass());
  // Before folding can assume that a cast or an access is valid.
  pm.addPass(mdh::createInsertChecksPass());
  addCleanup(pm);
  if (sharesRoutines) {
    pm.addPass(createOutlineRoutinesPass());
    pm.addPass(createOverwriteInputsPass());
  }
  OpPassManager &functions = pm.nest<func::FuncOp>();
  if (isReference)
    functions.addPass(createConvertMDHToLoops());
  else
    functions.addPass(
        createConvertMDHToTAMPass({options.target, options.threads}));
  addCleanup(functions);
}

static void addFinalization(OpPassManager &pm) {
  pm.addPass(createConvertMathToFuncs());
  pm.addPass(createFinalizeLLVMPass());
}

static void addOpenMPLowering(OpPassManager &pm, const CompileOptions &options,
                              bool isReference, bool separateBuffers) {
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(tam::createExpandPass({options.target}));
  // The reference calls libm, so that it can judge our own functions.
  if (!isReference)
    functions.addPass(createApproximateMath());
  functions.addPass(createLowerAffinePass());
  pm.addPass(createSelectDotProductsPass({options.target}));
  pm.addPass(createLegalizeForCPUPass());
  pm.addPass(createExpandMinMaxPass({options.target}));
  pm.addPass(createConvertTAMToOpenMPPass({separateBuffers}));
  addFinalization(pm);
}

/// Leaves the host's module in the llvm dialect, and the kernels beside it in
/// the dialects of their back end.
static void addDeviceLowering(OpPassManager &pm, const std::string &target,
                              Backend backend, bool separateBuffers) {
  pm.addPass(createConvertTAMToGPUPass({target}));
  addCleanup(pm);
  pm.addPass(createConvertGPUToHostPass({separateBuffers}));
  OpPassManager &host = pm.nest<ModuleOp>();
  host.addPass(createApproximateMath());
  host.addPass(createLegalizeForCPUPass());
  addFinalization(host);
  if (backend == Backend::CUDA)
    buildGPUToNVVMPipeline(pm, target);
  else
    buildGPUToSPIRVPipeline(pm, target);
}

// The reference runs the program as it was written, to judge the rewrites.
void mdhc::buildRewritingPhase(OpPassManager &pm, const CompileOptions &options,
                               const Machine &machine) {
  if (machine.backend != Backend::Reference)
    addRewriting(pm, options);
}

void mdhc::buildSchedulingPhase(OpPassManager &pm,
                                const CompileOptions &options,
                                const Machine &machine) {
  if (machine.backend != Backend::Reference)
    addScheduling(pm, options);
}

void mdhc::buildLoweringPhase(OpPassManager &pm, Stage stage,
                              const CompileOptions &options,
                              const Machine &machine, bool separateBuffers) {
  bool isReference = machine.backend == Backend::Reference;
  addDecomposition(pm, options, isReference,
                   stage > Stage::TAM && machine.backend == Backend::OpenMP &&
                       !machine.accelerator);
  if (stage <= Stage::TAM)
    return;
  if (machine.accelerator)
    pm.addPass(createConvertTAMToTISPass());
  if (stage == Stage::TIS)
    return;
  if (machine.accelerator)
    pm.addPass(createBindTISPass({options.target}));
  if (stage == Stage::BoundTIS)
    return;
  if (!machine.device)
    return addOpenMPLowering(pm, options, isReference, separateBuffers);

  addDeviceLowering(pm, options.target, machine.backend, separateBuffers);
  pm.addPass(machine.backend == Backend::CUDA
                 ? createSerializeNVVMPass({options.target})
                 : createSerializeSPIRVPass({options.target}));
  if (stage >= Stage::LLVM)
    pm.addPass(createEmbedBinaryPass());
}

namespace {

struct TargetOptions : PassPipelineOptions<TargetOptions> {
  explicit TargetOptions(StringRef defaultTarget = "cpu") {
    target.setInitialValue(defaultTarget.str());
  }

  Option<std::string> target{
      *this, "target",
      llvm::cl::desc(
          "A detected or built-in machine, 'reference' or a machine file")};
  Option<int64_t> threads{*this, "threads",
                          llvm::cl::desc("0 for as many as the machine has"),
                          llvm::cl::init(0)};

  CompileOptions get() const { return {.target = target, .threads = threads}; }

  /// Nothing for a bad target, which the passes that need it will report.
  std::optional<Machine> getMachine() const {
    return expectedToOptional(resolveMachine(target, threads));
  }
  std::optional<Backend> getBackend() const {
    std::optional<Machine> machine = getMachine();
    return machine ? std::optional(machine->backend) : std::nullopt;
  }
};

} // namespace

/// Registers a pipeline from any stage down to the dialects of `backend`.
static void registerLowering(StringRef name, StringRef description,
                             Backend backend, StringRef defaultTarget) {
  auto build = [=](OpPassManager &pm, StringRef text,
                   function_ref<LogicalResult(const Twine &)> fail) {
    TargetOptions given(defaultTarget);
    if (failed(given.parseFromString(text)))
      return failure();
    CompileOptions options = given.get();
    Backend chosen = given.getBackend().value_or(backend);
    bool isReference = chosen == Backend::Reference;
    if ((isReference ? Backend::OpenMP : chosen) != backend ||
        given.getMachine().value_or(Machine()).accelerator)
      return fail("'" + name + "' cannot compile for '" + options.target +
                  "'; give a target such as '" + defaultTarget + "'");
    buildImportPhase(pm, options);
    if (!isReference) {
      addRewriting(pm, options);
      addScheduling(pm, options);
    }
    addDecomposition(pm, options, isReference, chosen == Backend::OpenMP);
    if (backend == Backend::OpenMP)
      addOpenMPLowering(pm, options, isReference, /*separateBuffers=*/false);
    else
      addDeviceLowering(pm, options.target, backend, /*separateBuffers=*/false);
    return success();
  };
  registerPassPipeline(name, description, build, [=](auto describe) {
    describe(TargetOptions(defaultTarget));
  });
}

void mdhc::registerPipelines() {
  PassPipelineRegistration<TargetOptions>(
      "mdh-decompose",
      "Bufferizes mdh ops, guards them and lowers their mappings to tam",
      [](OpPassManager &pm, const TargetOptions &options) {
        addDecomposition(pm, options.get(),
                         options.getBackend() == Backend::Reference,
                         /*sharesRoutines=*/false);
      });
  registerLowering(
      "mdh-to-openmp",
      "Lowers linalg, TOSA, mdh or tam to the llvm and omp dialects",
      Backend::OpenMP, "cpu");
  registerLowering(
      "mdh-to-nvvm",
      "Lowers linalg, TOSA, mdh or tam to nvvm kernels and their host code",
      Backend::CUDA, "a100");
  registerLowering(
      "mdh-to-spirv",
      "Lowers linalg, TOSA, mdh or tam to spirv kernels and their host code",
      Backend::OpenCL, "opencl-gpu");
}
