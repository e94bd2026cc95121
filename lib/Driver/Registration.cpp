//===- Registration.cpp - Adding mdhc to an MLIR tool ---------------------===//

#include "mdhc/Driver/Registration.h"

#include "mdhc/Conversion/GPUToHost/Passes.h"
#include "mdhc/Conversion/GPUToNVVM/Passes.h"
#include "mdhc/Conversion/GPUToSPIRV/Passes.h"
#include "mdhc/Conversion/LinalgToMDH/Passes.h"
#include "mdhc/Conversion/MDHToLinalg/Passes.h"
#include "mdhc/Conversion/MDHToLoops/Passes.h"
#include "mdhc/Conversion/MDHToTAM/Passes.h"
#include "mdhc/Conversion/MathToArith/Passes.h"
#include "mdhc/Conversion/TAMToGPU/Passes.h"
#include "mdhc/Conversion/TAMToOpenMP/Passes.h"
#include "mdhc/Conversion/TAMToTIS/Passes.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Dialect/MDH/Transforms/Passes.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Dialect/Mapping/TransformOps/MappingTransformOps.h"
#include "mdhc/Dialect/TAM/IR/TAM.h"
#include "mdhc/Dialect/TAM/Transforms/Passes.h"
#include "mdhc/Dialect/TIS/IR/TIS.h"
#include "mdhc/Driver/Pipelines.h"
#include "mdhc/Transforms/Contractions/Passes.h"
#include "mdhc/Transforms/Fusion/Passes.h"
#include "mdhc/Transforms/Layout/Passes.h"
#include "mdhc/Transforms/Passes.h"
#include "mdhc/Transforms/Sharding/Passes.h"
#include "mlir/IR/DialectRegistry.h"

void mdhc::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<mdh::MDHDialect, mapping::MappingDialect, tam::TAMDialect,
                  tis::TISDialect>();
  mapping::registerTransformDialectExtension(registry);
}

void mdhc::registerPasses() {
  registerMDHToLoopsPasses();
  registerLinalgToMDHPasses();
  registerMathToArithPasses();
  registerMDHToLinalgPasses();
  registerFusionPasses();
  registerLayoutPasses();
  registerContractionsPasses();
  registerShardingPasses();
  registerTransformsPasses();
  registerMDHToTAMPasses();
  tam::registerTAMPasses();
  registerTAMToGPUPasses();
  registerTAMToOpenMPPasses();
  registerTAMToTISPasses();
  registerGPUToNVVMPasses();
  registerGPUToSPIRVPasses();
  registerGPUToHostPasses();
  mdh::registerMDHPasses();
  registerPipelines();
}

#if LLVM_ADDRESS_SANITIZER_BUILD
// Here, because every tool links this file. libMLIR and libLLVM are not
// instrumented, and would use memory that our copies of their inline functions
// have poisoned.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:"
         "allocator_may_return_null=1";
}
#endif
