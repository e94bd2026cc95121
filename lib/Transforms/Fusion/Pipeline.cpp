//===- Pipeline.cpp - Joining neighbouring ops ----------------------------===//

#include "mdhc/Transforms/Fusion/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

void mdhc::buildFusionPipeline(mlir::OpPassManager &pm,
                               const TransformOptions &options) {
  if (options.keepNames && options.mappingFile.empty())
    return;
  pm.addPass(createSplitFinishPass({options.target}));
  pm.addPass(createFusePass({options.target, options.threads,
                             options.strictMath, options.mappingFile}));
  pm.addPass(mlir::createCanonicalizerPass());
  pm.addPass(mlir::createCSEPass());
}
