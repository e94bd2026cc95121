//===- Passes.td - Preparing mdh programs for lowering -----*- tablegen -*-===//

#ifndef MDHC_DIALECT_MDH_TRANSFORMS_PASSES_TD
#define MDHC_DIALECT_MDH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def InlineCallsPass : Pass<"mdh-inline-calls", "::mlir::ModuleOp"> {
  let summary = "Inlines every call, or says why it cannot";
  let description = [{
    Leaves the public functions, without calls. Unlike upstream's inliner,
    which skips what it cannot handle, this reports recursion, a callee without
    a body, and a function that would grow past a million ops.
  }];
}

def HintShapesPass : Pass<"mdh-hint-shapes", "::mlir::ModuleOp"> {
  let summary = "Turns the expected shapes of arguments into extent hints";
  let description = [{
    `shapes=0=8x512` expects that shape of argument 0 of each public function.
    Each run-time extent of an `mdh.hom` that follows from such shapes gets its
    value as a `hint`. The code stays correct for every other shape.
  }];
  let options = [
    ListOption<"shapes", "shapes", "std::string",
               "An argument's position and shape, such as 0=8x512">
  ];
}

def BufferizePass : Pass<"mdh-bufferize", "::mlir::ModuleOp"> {
  let summary = "Replaces tensors by buffers";
  let description = [{
    Runs upstream's one-shot bufferization with read-only arguments. Every
    buffer of an `mdh.hom` is contiguous. A destination shares memory with a
    view only if that reads no element that is written, or reads each at the
    point that writes it: as `init` of a reduction, or in an op that combines
    nothing. Functions still return their results, and nothing is deallocated:
    the back end places each buffer.

    Each producer that a mapping fuses is copied to just before its consumer and
    marked `mapping.fused`. The original stays only if something else reads it.
  }];
}

def InsertChecksPass : Pass<"mdh-insert-checks", "::mlir::ModuleOp"> {
  let summary = "Guards what would otherwise be undefined at run time";
  let description = [{
    Expects buffers. Adds a `tam.check` for each negative extent, view, slice,
    cast or access that does not fit its buffer, and integer division by zero.
    Divisions get a divisor that cannot trap; the lowest integer divided by -1
    wraps. The indices of gathers and scatters are left to their lowering.

    Marks functions `tam.checked`, and skips those so marked.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect",
                           "::mlir::vector::VectorDialect",
                           "::mdhc::tam::TAMDialect"];
}

#endif // MDHC_DIALECT_MDH_TRANSFORMS_PASSES_TD
