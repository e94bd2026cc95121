//===- Passes.td - From tam to a tensor machine ------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ConvertTAMToTISPass : Pass<"convert-tam-to-tis"> {
  let summary = "Spreads offloaded work over queues, and orders it with tokens";
  let description = [{
    Each `tam.tile` becomes a buffer with a slot for each of its depth. A token
    passes the slot from each queue that uses it to the next, and from the last
    back to the first. The pass knows no machine.
  }];
  let dependentDialects = ["::mdhc::tis::TISDialect"];
}

def BindTISPass : Pass<"tis-bind"> {
  let summary = "Fits tensor programs to a machine's buffers and instructions";
  let description = [{
    Gives an address to each buffer that has none, and fails if a scratchpad
    overflows. Checks each `tis.tensor` against the machine's instruction, and
    cuts it further until the pieces have that shape.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"vta\"", "A tensor machine">
  ];
}
