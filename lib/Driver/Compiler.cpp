//===- Compiler.cpp - From a parsed module to machine code ----------------===//

#include "mdhc/Driver/Compiler.h"

#include "CodeCache.h"
#include "Preparation.h"
#include "Resources.h"
#include "mdhc/Conversion/GPUToHost/Passes.h"
#include "mdhc/Conversion/Host/EntryPoint.h"
#include "mdhc/Driver/ForeignDialects.h"
#include "mdhc/Driver/Pipelines.h"
#include "mdhc/Driver/Registration.h"
#include "mdhc/Driver/StagedExecutable.h"
#include "mdhc/Machine/Accelerator.h"
#include "mdhc/Transforms/Constants/Constants.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mdhc;

void mdhc::registerCompilerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerDialects(registry);
  registerForeignDialects(registry);
}

std::string mdhc::getLibompPath() {
  return llvm::sys::Process::GetEnv("MDHC_LIBOMP").value_or(MDHC_LIBOMP);
}

bool mdhc::wantsSeparateBuffers() {
  return llvm::sys::Process::GetEnv("MDHC_SEPARATE_BUFFERS") == "1";
}

namespace {
/// Gives a context threads for the time of one compile. None outlasts that, so
/// the process may fork. Whoever watches the passes sees them in order.
class ScopedThreads {
public:
  ScopedThreads(MLIRContext *context, const CompileOptions &options)
      : context(context->isMultithreadingEnabled() ||
                        options.configurePassManager
                    ? nullptr
                    : context) {
    if (this->context)
      context->setThreadPool(pool);
  }
  ~ScopedThreads() {
    if (context)
      context->disableMultithreading();
  }

private:
  MLIRContext *context;
  llvm::DefaultThreadPool pool;
};
} // namespace

/// A Transform script stays in its module after it has run.
static void eraseTransformScripts(ModuleOp module) {
  StringRef marker = transform::TransformDialect::kWithNamedSequenceAttrName;
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (isa_and_present<transform::TransformDialect>(op.getDialect()) ||
        (isa<ModuleOp>(op) && op.hasAttr(marker)))
      op.erase();
  module->removeAttr(marker);
}

/// Lifting branches to scf refuses blocks that are never entered, and turns a
/// loop that is never left into a return of undefined values.
static LogicalResult prepareBranches(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  (void)eraseUnreachableBlocks(rewriter, module->getRegions());
  WalkResult result = module.walk([](Region *region) -> WalkResult {
    llvm::df_iterator_default_set<Block *> reachesExit;
    for (Block &block : *region)
      if (block.getNumSuccessors() == 0)
        for ([[maybe_unused]] Block *visited :
             llvm::inverse_depth_first_ext(&block, reachesExit))
          continue;
    for (Block &block : llvm::reverse(*region))
      if (!reachesExit.contains(&block))
        return emitError(
            block.back().getLoc(),
            "this loop never ends; give it a branch that leaves it");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Leaves the entry function as the only public one.
static FailureOr<func::FuncOp> selectEntry(ModuleOp module, StringRef name) {
  auto defined = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return !function.isExternal(); });
  if (defined.empty())
    return emitError(module.getLoc(),
                     "the program has no function with a body; "
                     "define one with 'func.func' at the top level");
  auto exported = llvm::filter_to_vector(
      defined, [](func::FuncOp function) { return function.isPublic(); });

  auto *found = llvm::find_if(defined, [&](func::FuncOp function) {
    if (!name.empty())
      return function.getName() == name;
    return exported.size() == 1 ? function == exported.front()
                                : function.getName() == "main";
  });
  if (found == defined.end()) {
    InFlightDiagnostic error = emitError(module.getLoc());
    if (name.empty())
      error << "cannot tell which function to compile";
    else
      error << "no function named '" << name << "' has a body";
    error << "; choose with --function among ";
    llvm::interleaveComma(defined, error, [&](func::FuncOp function) {
      error << "'" << function.getName() << "'";
    });
    return error;
  }

  for (func::FuncOp function : defined)
    function.setPrivate();
  found->setPublic();
  return *found;
}

/// Takes `module` to `stage`, or to `Stage::Mapped` on the way to a later one.
/// `given` has the positions of the arguments that will be split off.
static LogicalResult runTensorPhases(ModuleOp module, Stage stage,
                                     const CompileOptions &options,
                                     const Machine &machine,
                                     ArrayRef<unsigned> given = {}) {
  eraseTransformScripts(module);
  if (failed(prepareBranches(module)) ||
      failed(runPasses(module, options, [&](OpPassManager &pm) {
        buildImportPhase(pm, options);
        if (stage > Stage::MDH)
          buildRewritingPhase(pm, options, machine);
      })))
    return failure();
  if (stage == Stage::MDH || machine.backend == Machine::Backend::Reference)
    return success();

  func::FuncOp function = *module.getOps<func::FuncOp>().begin();
  if (stage > Stage::Mapped)
    settleOpsThatRunOnce(function, given);
  if (failed(runPasses(module, options, [&](OpPassManager &pm) {
        buildSchedulingPhase(pm, options, machine);
      })))
    return failure();
  if (stage > Stage::Mapped && given.empty())
    foldWeights(function, options);
  return success();
}

LogicalResult mdhc::lowerToStage(ModuleOp module, Stage stage,
                                 const CompileOptions &options) {
  llvm::Expected<Machine> machine =
      resolveMachine(options.target, options.threads);
  if (!machine)
    return reportIn(module, machine.takeError());
  if ((stage == Stage::TIS || stage == Stage::BoundTIS) &&
      (!machine->accelerator || machine->accelerator->isArray()))
    return emitError(UnknownLoc::get(module.getContext()))
           << "target '" << options.target
           << "' is not a tensor machine; choose one such as 'vta'";
  ScopedThreads threads(module.getContext(), options);
  FailureOr<func::FuncOp> entry = selectEntry(module, options.function);
  if (failed(entry) || failed(getSignature(*entry)) ||
      failed(runTensorPhases(module, stage, options, *machine)))
    return failure();
  if (stage <= Stage::Mapped)
    return success();
  return runPasses(module, options, [&](OpPassManager &pm) {
    buildLoweringPhase(pm, stage, options, *machine, wantsSeparateBuffers());
  });
}

static llvm::Error verifyHostCanRun(const CodeGenerator &generator,
                                    const Machine &machine) {
  auto refuse = [&](const Twine &reason) {
    return llvm::createStringError("cannot run code for machine '" +
                                   machine.name + "' here: " + reason);
  };
  constexpr StringLiteral kRemedy =
      "; run with the target 'cpu', or only compile for this one";
  if (!generator.matchesHost())
    return refuse("it is " + generator.getTriple().str() +
                  ", and the host is " + llvm::sys::getProcessTriple() +
                  kRemedy);
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  for (const CpuFeature &feature : generator.getRequiredFeatures())
    if (present.contains(feature.name) && !present.at(feature.name))
      return refuse("the host lacks " + feature.name + kRemedy);
  if (llvm::Error error = verifyDeviceIsHere(machine))
    return refuse(toString(std::move(error)));
  return llvm::Error::success();
}

static LogicalResult markConstants(func::FuncOp function,
                                   ArrayRef<unsigned> positions) {
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  for (unsigned position : positions) {
    if (position >= function.getNumArguments())
      return emitError(function.getLoc())
             << "there is no argument " << position << " to make constant: '"
             << function.getName() << "' has " << function.getNumArguments();
    NamedAttrList list(attributes[position]);
    list.set(kConstantAttrName, UnitAttr::get(function.getContext()));
    attributes[position] = list.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(attributes);
  return success();
}

/// The arguments at `given` are constant. `declared` receives the signature.
static FailureOr<StagedProgram>
compile(ModuleOp module, const CompileOptions &options,
        CodeGenerator::Output output, bool runsHere,
        ArrayRef<unsigned> given = {}, Signature *declared = nullptr) {
  llvm::Expected<Machine> machine =
      resolveMachine(options.target, options.threads);
  if (!machine)
    return reportIn(module, machine.takeError());
  auto generator = CodeGenerator::create(*machine);
  if (!generator)
    return reportIn(module, generator.takeError());
  if (runsHere &&
      failed(reportIn(module, verifyHostCanRun(**generator, *machine))))
    return failure();

  FailureOr<func::FuncOp> entry = selectEntry(module, options.function);
  if (failed(entry) || failed(prepareResources(module)) ||
      failed(markConstants(*entry, given)))
    return failure();
  FailureOr<Signature> signature = getSignature(*entry);
  if (failed(signature))
    return failure();
  if (declared)
    *declared = *signature;

  auto generate = [&](const CompileOptions &chosen, StagedProgram &program) {
    ScopedThreads threads(module.getContext(), options);
    return success(succeeded(runTensorPhases(module, Stage::LLVM, chosen,
                                             *machine, given)) &&
                   (given.empty() || succeeded(splitOffPreparation(
                                         *module.getOps<func::FuncOp>().begin(),
                                         given, chosen, program))) &&
                   succeeded(generateCode(module, chosen, *machine, **generator,
                                          output, runsHere, program.rest)));
  };
  StagedProgram program{
      .rest = {.machineName = machine->name,
               .triple = (*generator)->getTriple(),
               .requiredFeatures = (*generator)->getRequiredFeatures(),
               .device = getDeviceKind(*machine),
               .simulated = machine->accelerator},
      .preparation = {.triple = llvm::Triple(llvm::sys::getProcessTriple())}};
  if (failed(runsHere ? generateOrReuseCode(module, options, *machine, given,
                                            program, generate)
                      : generate(options, program)))
    return failure();
  return program;
}

/// PTX needs no GPU, so where the target has none to offer, it is that of the
/// oldest chip, which every later one runs.
static std::string choosePTXTarget(ModuleOp module, const std::string &target) {
  constexpr const char *kOldest = "a100";
  if (target == "cuda-emulated")
    return kOldest;
  if (target != "cuda")
    return target;
  llvm::Error error = resolveMachine(target).takeError();
  if (!error)
    return target;
  emitWarning(UnknownLoc::get(module.getContext()))
      << "compiling for '" << kOldest << "': " << toString(std::move(error));
  return kOldest;
}

static LogicalResult emitKernels(ModuleOp module, Stage stage,
                                 CompileOptions options,
                                 llvm::raw_ostream &os) {
  bool isPTX = stage == Stage::PTX;
  if (isPTX)
    options.target = choosePTXTarget(module, options.target);
  llvm::Expected<Machine> machine = resolveMachine(options.target);
  if (!machine)
    return reportIn(module, machine.takeError());
  if (getDeviceKind(*machine) !=
      (isPTX ? DeviceKind::CUDA : DeviceKind::OpenCL))
    return emitError(UnknownLoc::get(module.getContext()))
           << "target '" << options.target << "' does not produce "
           << (isPTX ? "ptx; choose a target such as 'a100' or 'h100'"
                     : "spirv; choose the target 'opencl' or 'opencl-gpu'");

  if (failed(prepareResources(module)) ||
      failed(lowerToStage(module, stage, options)))
    return failure();
  StringRef binary = getKernelBinary(module);
  if (binary.empty())
    return emitError(module.getLoc(),
                     "the program computes no array, so it has no kernels; "
                     "'--emit llvm' shows what the host does");
  os << binary;
  return success();
}

LogicalResult mdhc::emitStage(ModuleOp module, Stage stage,
                              const CompileOptions &options,
                              llvm::raw_ostream &os) {
  if (stage == Stage::PTX || stage == Stage::SPIRV)
    return emitKernels(module, stage, options, os);
  if (stage < Stage::LLVM) {
    if (failed(lowerToStage(module, stage, options)))
      return failure();
    module.print(os);
    os << '\n';
    return success();
  }
  FailureOr<StagedProgram> program =
      compile(module, options,
              stage == Stage::LLVM ? CodeGenerator::Output::LLVM
                                   : CodeGenerator::Output::Assembly,
              /*runsHere=*/false);
  if (failed(program))
    return failure();
  os << program->rest.code;
  return success();
}

std::optional<StagedExecutable>
mdhc::compileStaged(ModuleOp module, const CompileOptions &options,
                    std::vector<unsigned> positions) {
  StagedExecutable staged{.positions = std::move(positions)};
  FailureOr<StagedProgram> program =
      compile(module, options, CodeGenerator::Output::Object,
              /*runsHere=*/true, staged.positions, &staged.signature);
  auto load = [&](const CompiledProgram &code, auto &executable) {
    return reportIn(module, loadExecutable(code).moveInto(executable));
  };
  if (failed(program) || failed(load(program->rest, staged.rest)) ||
      (!program->preparation.code.empty() &&
       failed(load(program->preparation, staged.preparation))))
    return std::nullopt;
  staged.kept = program->kept;
  return staged;
}

std::unique_ptr<Executable>
mdhc::compileExecutable(ModuleOp module, const CompileOptions &options) {
  std::optional<StagedExecutable> staged = compileStaged(module, options, {});
  return staged ? std::move(staged->rest) : nullptr;
}

LogicalResult mdhc::compileSharedLibrary(ModuleOp module,
                                         const CompileOptions &options,
                                         StringRef path) {
  FailureOr<StagedProgram> program = compile(
      module, options, CodeGenerator::Output::Object, /*runsHere=*/false);
  if (failed(program))
    return failure();
  if (program->rest.simulated)
    return emitError(UnknownLoc::get(module.getContext()))
           << "'" << program->rest.machineName
           << "' is only a model, so no library can run on it; use `mdhc run`, "
              "or print a stage with --emit";
  return reportIn(module, writeSharedLibrary(program->rest, path));
}
