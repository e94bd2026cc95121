//===- Simulator.cpp - Reading and sequencing programs --------------------===//

#include "Launch.h"
#include "mdhc/Runtime/Call.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::simulator;

Launch::Numbers Launch::get(ValueRange values) const {
  return llvm::map_to_vector(
      values, [&](Value value) { return scalars.lookup(value); });
}

static LogicalResult refuse(Operation *op) {
  return emitError(op->getLoc())
         << "a tensor machine cannot run this '" << op->getName()
         << "'; use tis, integer arithmetic, and scf.for and scf.if on "
            "integers";
}

LogicalResult Launch::runScalar(Operation *op) {
  ScalarFunction &function = functions[op];
  if (!function)
    function = getScalarFunction(op);
  if (!function)
    return refuse(op);
  Numbers operands = get(op->getOperands());
  operands.resize(3);
  std::optional<int64_t> result = function(operands.data());
  if (!result)
    return emitError(op->getLoc(), "division by zero, or its overflow");
  scalars[op->getResult(0)] = *result;
  return success();
}

LogicalResult Launch::runLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  Numbers range = get(op->getOperands().take_front(3));
  Numbers carried = get(loop.getInitArgs());
  if (range[2] <= 0 || loop.getUnsignedCmp())
    return refuse(op);
  for (int64_t index = range[0]; index < range[1];) {
    scalars[loop.getInductionVar()] = index;
    for (auto [value, number] :
         llvm::zip_equal(loop.getRegionIterArgs(), carried))
      scalars[value] = number;
    if (failed(run(*loop.getBody())))
      return failure();
    carried = get(loop.getYieldedValues());
    if (llvm::AddOverflow(index, range[2], index))
      break;
  }
  for (auto [value, number] : llvm::zip_equal(loop.getResults(), carried))
    scalars[value] = number;
  return success();
}

LogicalResult Launch::runBranch(Operation *op) {
  Region &taken = op->getRegion(scalars.lookup(op->getOperand(0)) != 0 ? 0 : 1);
  if (taken.empty())
    return success();
  if (failed(run(taken.front())))
    return failure();
  for (auto [value, number] : llvm::zip_equal(
           op->getResults(), get(taken.front().back().getOperands())))
    scalars[value] = number;
  return success();
}

LogicalResult Launch::run(Operation *op) {
  if (op->getNumRegions() > 0 &&
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
    return refuse(op);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<tis::BufferOp, tis::NextOp, tis::LoadOp, tis::StoreOp,
            tis::TensorOp, tis::VectorOp>(
          [&](auto instruction) { return execute(instruction); })
      .Case([&](tis::SignalOp signal) {
        queues.signal(signal);
        return success();
      })
      .Case([&](tis::WaitOp wait) { return queues.wait(wait); })
      .Case<scf::ForOp>([&](auto) { return runLoop(op); })
      .Case<scf::IfOp>([&](auto) { return runBranch(op); })
      .Case<scf::YieldOp>([](auto) { return success(); })
      .Default([&](auto) { return runScalar(op); });
}

LogicalResult Launch::run(Block &block) {
  return success(
      llvm::all_of(block, [&](Operation &op) { return succeeded(run(&op)); }));
}

struct Simulator::Programs {
  MLIRContext context{MLIRContext::Threading::DISABLED};
  llvm::StringMap<OwningOpRef<Operation *>> parsed;
};

Simulator::Simulator(const Accelerator &chip)
    : chip(chip), programs(std::make_unique<Programs>()) {
  programs->context.loadDialect<arith::ArithDialect, func::FuncDialect,
                                scf::SCFDialect, tis::TISDialect>();
  counts.traffic.resize(chip.memories.size());
}

Simulator::~Simulator() = default;

llvm::Error Simulator::run(StringRef program, const int64_t *arguments) {
  std::string error;
  ScopedDiagnosticHandler handler(
      &programs->context, [&](Diagnostic &diagnostic) {
        if (auto at =
                diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
          error = (at.getFilename().getValue() + ":" + Twine(at.getLine()) +
                   ":" + Twine(at.getColumn()) + ": ")
                      .str();
        error += diagnostic.str();
      });
  OwningOpRef<Operation *> &parsed = programs->parsed[program];
  if (!parsed)
    parsed = parseSourceString(program, &programs->context);
  if (!parsed)
    return llvm::createStringError(error);
  auto function = cast<func::FuncOp>(*parsed);

  Launch launch(chip, counts);
  for (Value argument : function.getArguments()) {
    if (!isa<MemRefType>(argument.getType())) {
      launch.scalars[argument] = *arguments++;
      continue;
    }
    launch.arrays[argument] = {reinterpret_cast<char *>(arguments[0]),
                               &chip.memories.back(), 0, arguments[1],
                               tis::getElementBytes(argument)};
    arguments += 2;
  }
  if (failed(
          launch.run(*cast<tis::LaunchOp>(function.front().front()).getBody())))
    return llvm::createStringError(error);
  ++counts.launches;
  counts.cycles += launch.getCycles();
  return llvm::Error::success();
}

void mdhc::mdhcSimulate(Call *call, const char *program,
                        const int64_t *arguments) {
  auto &simulator = *static_cast<Simulator *>(call->stream);
  llvm::Error error = simulator.run(program, arguments);
  if (!error)
    return;
  simulator.message.clear();
  for (char c : toString(std::move(error)))
    simulator.message.append(c == '%' ? 2 : 1, c);
  call->message = simulator.message.c_str();
  call->status = static_cast<int32_t>(Status::DeviceError);
}
