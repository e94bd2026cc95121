//===- BindBackend.cpp - Which machines a decomposed program suits --------===//

#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/TAM/Transforms/Passes.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Machine/Accelerator.h"

namespace mdhc::tam {
#define GEN_PASS_DEF_BINDBACKENDPASS
#include "mdhc/Dialect/TAM/Transforms/Passes.h.inc"
} // namespace mdhc::tam

using namespace mlir;
using namespace mdhc;

static constexpr StringLiteral kBackendAttrName = "tam.backend";

static StringRef getKind(const Machine &machine) {
  if (machine.accelerator && !machine.accelerator->isArray())
    return "tensor";
  if (!machine.device)
    return "cpu";
  return machine.backend == Machine::Backend::CUDA ? "cuda" : "opencl";
}

namespace {
struct BindBackendPass : tam::impl::BindBackendPassBase<BindBackendPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Machine> machine = resolveTarget(getContext(), target);
    if (failed(machine))
      return signalPassFailure();
    Operation *module = getOperation();
    auto kind = StringAttr::get(&getContext(), getKind(*machine));
    Attribute bound = module->getAttr(kBackendAttrName);
    if (bound && bound != kind) {
      emitError(module->getLoc())
          << "this program was decomposed for the back end " << bound
          << ", so it cannot be compiled for '" << machine->name
          << "'; start from the output of '--emit mdh', which suits every "
             "target";
      return signalPassFailure();
    }
    module->setAttr(kBackendAttrName, kind);
  }
};
} // namespace
