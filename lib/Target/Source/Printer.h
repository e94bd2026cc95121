//===- Printer.h - One printer for C, CUDA and OpenCL C ---------*- C++ -*-===//

#ifndef MDHC_LIB_TARGET_SOURCE_PRINTER_H
#define MDHC_LIB_TARGET_SOURCE_PRINTER_H

#include "Code.h"
#include "Support.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/Utils/CSpelling.h"
#include "mdhc/Machine/Machine.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mdhc::source {

using llvm::formatv;

inline unsigned getWidth(mlir::Type type) {
  type = mlir::getElementTypeOrSelf(type);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

/// A memref: an address or a handle, and numbers of elements.
struct Buffer {
  std::string base;
  Code offset = int64_t{0};
  llvm::SmallVector<Code, 2> sizes, strides;

  /// Sets the strides of a buffer without gaps.
  void pack();
  Code countElements() const;
};

/// What all the functions of a file share.
struct File {
  const Machine &machine;
  Language language;
  CNames names;
  Helpers helpers;
  /// Those of OpenCL's kernels.
  Helpers deviceHelpers;
  std::string constants, kernels;
  llvm::StringMap<std::string> symbols;
  /// The definitions of the macros for whole vectors, by their names.
  std::map<std::string, std::string> vectors;
  unsigned numKernels = 0, numSlots = 0;
  int64_t maxLanes = 0;
  bool hasFailed = false;
};

/// Prints one function. A vector is an array, and an op on it a loop over
/// lanes; f16 and bf16 are kept as their bits.
class Printer {
public:
  Printer(File &file, mlir::Operation *function);

  // Statements.cpp
  template <typename... Args>
  void line(const char *format, Args &&...args) {
    addLine(formatv(false, format, std::forward<Args>(args)...));
  }
  void printBlock(mlir::Block &block);
  /// Gives a variable to a number or a vector.
  std::string name(mlir::Value value, llvm::StringRef wanted = "");
  void leaveOnFailure();

  // Expressions.cpp
  std::string spellType(mlir::Type type, bool isInMemory = false);
  Code spell(mlir::Value value, const Code &lane = "lane");

  // Memory.cpp
  Code countBytes(mlir::Value buffer);
  Code getByteOffset(mlir::Value buffer, mlir::ValueRange indices = {});
  /// Makes room on the device, and copies a contiguous array there.
  void upload(mlir::Value buffer, llvm::StringRef source);

  CNames names;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  /// Allocations that are memory of the caller's.
  llvm::DenseMap<mlir::Operation *, std::string> given;
  std::string text;

private:
  // Statements.cpp
  void addLine(const std::string &content);
  void printNested(llvm::function_ref<void()> body);
  void print(mlir::Operation *op);
  void printFor(mlir::scf::ForOp loop);
  void printIf(mlir::scf::IfOp choice);
  void printWhile(mlir::scf::WhileOp loop);
  void printParallel(tam::ParallelOp loop);
  void printCheck(tam::CheckOp check);
  bool printVectorOp(mlir::Operation *op);
  void define(mlir::Value value,
              llvm::function_ref<Code(const Code &)> spellLane);
  void defineList(mlir::Value vector, llvm::ArrayRef<std::string> lanes);
  /// A variable that regions assign.
  void declare(mlir::Value value, mlir::Value first = {});
  void assign(mlir::ValueRange variables, mlir::ValueRange values);
  void alias(mlir::ValueRange values, mlir::ValueRange variables);
  /// Repeats a statement, given without its semicolon, for each lane of `type`.
  std::string forLanes(mlir::Type type, const std::string &statement);

  // Expressions.cpp
  Code spellConstant(mlir::Attribute value);
  /// A statement without its semicolon. `target` spells a lane of what is
  /// written.
  std::string spellAssignment(llvm::function_ref<Code(const Code &)> target,
                              mlir::Value value, mlir::Value mask = {});
  bool isPlainArithmetic(mlir::Value vector) const;
  /// While `whole` is set, makes the vector that starts with an element.
  Code widen(const Code &element) const;
  /// What `value` is the negative of, if it is written as such.
  std::optional<Code> spellNegated(mlir::Value value, const Code &lane);
  Code spellOp(mlir::Operation *op, const Code &lane);
  std::string use(llvm::StringRef helper);
  Code refuse(mlir::Location loc, const llvm::Twine &what);

  // Arithmetic.cpp
  Code spellInteger(mlir::Operation *op, const Code &lane);
  Code spellConversion(mlir::Operation *op, const Code &lane);
  Code spellComparison(mlir::Operation *op, const Code &lane);
  Code spellFloat(mlir::Operation *op, const Code &lane);
  Code spellAs(mlir::Value integer, const Code &lane, bool isSigned);
  std::string getMathName(llvm::StringRef name, mlir::Type type);

  // Memory.cpp
  std::string spellPointer(mlir::Type buffer, llvm::StringRef name);
  Code locate(mlir::Value buffer, mlir::ValueRange indices,
              const Code &lane = int64_t{0});
  Code spellElement(mlir::Value buffer, mlir::ValueRange indices,
                    const Code &lane = int64_t{0});
  Code spellLoad(mlir::Operation *op, const Code &lane);
  bool printView(mlir::Operation *op);
  bool printAccess(mlir::Operation *op);
  bool printTransfer(mlir::Operation *op);
  void printAllocation(mlir::memref::AllocOp alloc);
  void printGlobal(mlir::memref::GetGlobalOp op);
  void planRelease(mlir::Value buffer, unsigned firstSlot, unsigned count);
  llvm::SmallVector<std::pair<std::string, Code>>
  pairParts(mlir::Value variable, mlir::Value value);
  void declareBuffer(mlir::Value variable);

  // Kernels.cpp
  void printLaunch(mlir::gpu::LaunchFuncOp launch);
  void printKernel(llvm::StringRef kernelName,
                   llvm::ArrayRef<std::string> wanted);
  bool printAlignedAccess(mlir::Operation *op);
  /// A variable with the vector, which may have had none.
  std::string getArray(mlir::Value vector);
  bool printThreadOp(mlir::Operation *op);
  bool printWarpOp(mlir::Operation *op);
  void printAtomic(mlir::memref::AtomicRMWOp op);
  void printInstruction(tam::InstructionOp op);

  bool isDeviceHost() const {
    return !isKernel && file.language != Language::OpenMP;
  }
  bool isOpenCLKernel() const {
    return isKernel && file.language == Language::OpenCL;
  }

  File &file;
  mlir::Operation *function;
  bool isKernel;
  mlir::BufferViewFlowAnalysis flow;
  llvm::DenseSet<mlir::Operation *> inlined;
  /// Those that lead to a check, which may be one for overflow.
  llvm::DenseSet<mlir::Operation *> mustWrap;
  llvm::DenseMap<mlir::Value, Code> variables;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<unsigned>> releases;
  /// The names that end with the current block.
  llvm::SmallVector<std::string> scoped;
  /// The macro for the type of the vectors that are being spelled whole.
  std::string whole;
  /// The value whose variable is being filled, and which is spelled by its op.
  mlir::Value defined;
  unsigned depth = 1, numTemporaries = 0;
};

} // namespace mdhc::source

#endif // MDHC_LIB_TARGET_SOURCE_PRINTER_H
