//===- Kernels.cpp - Kernels and their launches, as C ---------------------===//

#include "Printer.h"

#include "Inlining.h"
#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

/// What CUDA gives a kernel that does not ask for more.
static constexpr int64_t kMaxStaticSharedBytes = 48 << 10;

static int64_t getSharedBytes(Value buffer) {
  return llvm::alignTo(
      static_cast<int64_t>(estimateBytes(cast<MemRefType>(buffer.getType()))),
      16);
}

static int64_t getDynamicSharedBytes(gpu::GPUFuncOp kernel) {
  int64_t bytes = llvm::sum_of(
      llvm::map_range(kernel.getWorkgroupAttributions(), getSharedBytes));
  return bytes > kMaxStaticSharedBytes ? bytes : 0;
}

/// The hint keeps a processor's driver from putting several threads in a
/// vector. Intel's gets that wrong where they have vectors already, or fill no
/// whole one.
static bool needsVectorHint(gpu::GPUFuncOp kernel, int32_t width) {
  constexpr int32_t kMostThreadsPerVector = 16;
  return width % kMostThreadsPerVector != 0 ||
         kernel
             .walk([](Operation *op) {
               return WalkResult(success(llvm::none_of(
                   op->getResultTypes(), llvm::IsaPred<VectorType>)));
             })
             .wasInterrupted();
}

void Printer::printKernel(StringRef kernelName, ArrayRef<std::string> wanted) {
  auto kernel = cast<gpu::GPUFuncOp>(function);
  bool isCUDA = file.language == Language::CUDA;
  // A compiler may move the stores through a restricted pointer across a
  // barrier.
  bool hasBarriers = kernel
                         .walk([](Operation *op) {
                           return WalkResult(failure(
                               isa<gpu::BarrierOp, NVVM::SyncWarpOp>(op)));
                         })
                         .wasInterrupted();
  SmallVector<std::string> parameters;
  for (auto [index, argument, hint] : llvm::enumerate(
           kernel.getArguments().take_front(wanted.size()), wanted)) {
    std::string type = spellType(argument.getType(), /*isInMemory=*/true);
    if (!isa<MemRefType>(argument.getType())) {
      parameters.push_back(type + " " + name(argument, hint));
      continue;
    }
    buffers[argument] = {name({}, hint), int64_t{0}, {1}, {1}};
    bool isWritten = llvm::any_of(argument.getUsers(), [&](Operation *user) {
      return hasEffect<MemoryEffects::Write>(user, argument);
    });
    bool isUnaliased =
        !(isWritten && hasBarriers) &&
        kernel.getArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName()) !=
            nullptr;
    parameters.push_back(formatv("{0}{1}{2} *{3}{4}", isCUDA ? "" : "__global ",
                                 isWritten ? "" : "const ", type,
                                 isUnaliased ? "__restrict " : "",
                                 buffers[argument].base));
  }
  int32_t width = kernel.getKnownBlockSize().value_or(ArrayRef<int32_t>{1})[0];
  depth = 0;
  line(
      isCUDA
          ? "static __global__ void __launch_bounds__({0})"
          : "__kernel __attribute__((reqd_work_group_size({0}, 1, 1){1})) void",
      width, needsVectorHint(kernel, width) ? ", vec_type_hint(float4)" : "");
  line("{0}({1}) {{", kernelName,
       parameters.empty() ? "void" : llvm::join(parameters, ", "));
  depth = 1;

  bool isDynamic = isCUDA && getDynamicSharedBytes(kernel) > 0;
  if (isDynamic)
    line("extern __shared__ __align__(16) char mdhc_shared[];");
  int64_t offset = 0;
  for (Value tile : kernel.getWorkgroupAttributions()) {
    std::string base = name({}, "staged"),
                type = spellType(tile.getType(), /*isInMemory=*/true);
    buffers[tile] = {base, int64_t{0}, {1}, {1}};
    if (isDynamic)
      line("{0} *{1} = ({0} *)(mdhc_shared + {2});", type, base, offset);
    else
      line("{0} {1} {2}[{3}];", isCUDA ? "__shared__ __align__(16)" : "__local",
           type, base, cast<MemRefType>(tile.getType()).getNumElements());
    offset += getSharedBytes(tile);
  }
  printBlock(kernel.front());
  file.kernels += "\n" + text + "}\n";
}

void Printer::printLaunch(gpu::LaunchFuncOp launch) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
      launch, launch.getKernel());
  std::string kernelName = file.names.take(
      names.take((SymbolTable::getSymbolName(function).getValue() + "_" +
                  getArrayName(launch.getLoc(), "kernel"))
                     .str()));
  SmallVector<std::string> wanted, arguments;
  for (Value operand : launch.getKernelOperands()) {
    bool isBuffer = isa<MemRefType>(operand.getType());
    std::string code = isBuffer ? buffers[operand].base : spell(operand).text;
    StringRef hint = code;
    hint.consume_back("_device");
    wanted.push_back(isBuffer || variables.contains(operand) ? hint.str() : "");
    arguments.push_back(
        file.language == Language::CUDA
            ? code
            : formatv("MDHC_PASS({0}, {1})",
                      isBuffer ? "cl_mem" : spellType(operand.getType()), code)
                  .str());
  }
  Printer(file, kernel).printKernel(kernelName, wanted);

  std::string blocks = spell(launch.getGridSizeX()).text,
              width = spell(launch.getBlockSizeX()).text;
  unsigned number = file.numKernels++;
  if (file.language == Language::OpenCL) {
    arguments.emplace_back("{0, NULL}");
    line("mdhc_launch(call, {0}, {1}, {2}, {3},", number,
         spellCString(kernelName), blocks, width);
    return line("    (mdhc_argument[]){{{0}});", llvm::join(arguments, ", "));
  }
  int64_t shared = getDynamicSharedBytes(kernel);
  if (shared > 0)
    line("mdhc_check(call, cudaFuncSetAttribute({0}, "
         "cudaFuncAttributeMaxDynamicSharedMemorySize, {1}));",
         kernelName, shared);
  leaveOnFailure();
  line("{0}<<<{1}, {2}{3}>>>({4});", kernelName, blocks, width,
       shared > 0 ? ", " + std::to_string(shared) : "",
       llvm::join(arguments, ", "));
  line("mdhc_check(call, cudaGetLastError());");
}

std::string Printer::getArray(Value vector) {
  if (variables.contains(vector))
    return variables.lookup(vector).text;
  std::string array = name({});
  line("{0} {1}[{2}];", spellType(vector.getType()), array,
       cast<VectorType>(vector.getType()).getNumElements());
  line("{0};",
       forLanes(vector.getType(), array + "[lane] = " + spell(vector).text));
  return array;
}

void Printer::printInstruction(tam::InstructionOp op) {
  const TensorInstruction *instruction =
      file.machine.findInstruction(op.getInstruction());
  auto getBits = [](Value fragment) {
    auto type = cast<VectorType>(fragment.getType());
    return type.getNumElements() * type.getElementTypeBitWidth();
  };
  if (file.language != Language::CUDA || instruction->opcode != "mma.sync" ||
      instruction->function != "mul" || instruction->combiner != "add" ||
      !llvm::equal(llvm::map_range(op->getOperands(), getBits),
                   ArrayRef<int64_t>{128, 64, 128}) ||
      !llvm::is_contained({"f16", "bf16", "f32", "i8"},
                          instruction->operands[0].type))
    return (void)refuse(op.getLoc(),
                        "the instruction '" + op.getInstruction() + "'");
  auto fragments = llvm::map_to_vector(
      op.getInputs(), [&](Value fragment) { return getArray(fragment); });
  declare(op, op.getAccumulator());
  line("{0}<MDHC_{1}>({2}, {3}, {4});", use("mma"),
       StringRef(instruction->operands[0].type).upper(),
       variables.lookup(op).text, fragments[0], fragments[1]);
}

void Printer::printAtomic(memref::AtomicRMWOp op) {
  StringRef kind = stringifyEnum(op.getKind());
  std::string operation = kind.drop_back().str();
  bool isLong = op.getType().isInteger(64);
  if ((!isLong && !op.getType().isInteger(32)) ||
      !llvm::is_contained({"add", "min", "max", "and", "or"}, operation))
    return (void)refuse(op.getLoc(), "the atomic '" + kind + "'");
  // CUDA has most of them only for the unsigned long long.
  std::string type = formatv("{0}{1}", kind.ends_with("s") ? "" : "unsigned ",
                             !isLong            ? "int"
                             : isOpenCLKernel() ? "long"
                                                : "long long");
  StringRef space;
  if (isOpenCLKernel()) {
    space =
        op.getMemref().getType().getMemorySpace() ? "__local " : "__global ";
    operation.insert(0, isLong ? "atom_" : "atomic_");
  } else {
    operation = "atomic" + std::string(1, llvm::toUpper(operation[0])) +
                operation.substr(1);
  }
  std::string call =
      formatv("{0}(({1}{2} *)&{3}, ({2}){4})", operation, space, type,
              spellElement(op.getMemref(), op.getIndices()).text,
              spell(op.getValue()).text);
  if (op.use_empty())
    return line("{0};", call);
  define(op, [&](const Code &) { return call; });
}

bool Printer::printThreadOp(Operation *op) {
  bool isCUDA = file.language == Language::CUDA;
  if (isa<gpu::BarrierOp>(op)) {
    line(isCUDA ? "__syncthreads();"
                : "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
  } else if (auto atomic = dyn_cast<memref::AtomicRMWOp>(op)) {
    printAtomic(atomic);
  } else if (auto instruction = dyn_cast<tam::InstructionOp>(op)) {
    printInstruction(instruction);
  } else {
    return isCUDA && printWarpOp(op);
  }
  return true;
}

bool Printer::printWarpOp(Operation *op) {
  if (isa<NVVM::SyncWarpOp>(op)) {
    line("__syncwarp({0});",
         spellAs(op->getOperand(0), "", /*isSigned=*/false).text);
  } else if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op)) {
    StringRef mode = stringifyEnum(shuffle.getMode());
    define(shuffle.getShuffleResult(), [&](const Code &) {
      return formatv("__shfl{0}_sync(~0u, {1}, {2})",
                     mode == "idx" ? "" : "_" + mode.str(),
                     spell(shuffle.getValue()).text,
                     spell(shuffle.getOffset()).text)
          .str();
    });
  } else if (auto copy = dyn_cast<nvgpu::DeviceAsyncCopyOp>(op)) {
    int64_t each = getElementBytes(copy.getDst().getType().getElementType());
    int64_t bytes = each * copy.getDstElements().getSExtValue();
    line("{0}<{1}>(&{2}, &{3}, {4});", use("start_copy"), bytes,
         spellElement(copy.getDst(), copy.getDstIndices()).text,
         spellElement(copy.getSrc(), copy.getSrcIndices()).text,
         (copy.getSrcElements() ? spell(copy.getSrcElements()) * each
                                : Code(bytes))
             .text);
  } else if (isa<NVVM::CpAsyncCommitGroupOp>(op)) {
    line("{0}();", use("commit_copies"));
  } else if (auto await = dyn_cast<NVVM::CpAsyncWaitGroupOp>(op)) {
    line("{0}<{1}>();", use("await_copies"), await.getN());
  } else if (auto load = dyn_cast<nvgpu::LdMatrixOp>(op)) {
    declare(load);
    line("{0}<{1}, {2}>({3}, &{4});", use("load_matrices"), load.getNumTiles(),
         load.getTranspose(), variables.lookup(load).text,
         spellElement(load.getSrcMemref(), load.getIndices()).text);
  } else {
    return false;
  }
  return true;
}

/// Says what CUDA cannot see: that a vector in memory is aligned, so that one
/// instruction can move it.
bool Printer::printAlignedAccess(Operation *op) {
  auto getAddress = [&](auto access) -> std::string {
    return formatv("{0}<{2}>(&{1})", use("aligned"),
                   spellElement(access.getBase(), access.getIndices()).text,
                   access.getAlignment().value_or(1));
  };
  if (!isAlignedAccess(op) || file.language != Language::CUDA)
    return false;
  if (auto load = dyn_cast<vector::LoadOp>(op)) {
    declare(load);
    line("memcpy({0}, {1}, sizeof {0});", variables.lookup(load).text,
         getAddress(load));
    return true;
  }
  auto store = cast<vector::StoreOp>(op);
  line("memcpy({1}, {0}, sizeof {0});", getArray(store.getValueToStore()),
       getAddress(store));
  return true;
}
