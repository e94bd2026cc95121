//===- Passes.td - Joining neighbouring ops ----------------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def FusePass : Pass<"mdh-fuse"> {
  let summary = "Join neighbouring mdh.hom ops into fewer";
  let description = [{
    Folds copies into views and output maps, element-wise producers into scalar
    functions, element-wise consumers into `finish`, and reductions of one input
    into one op. Reshapes between them are seen through. It also merges equal
    ops, drops unused results, computes small constants, and moves work that
    many points share into an op of its own.

    A change is made if it saves time on the machine, counting the work that it
    repeats. The checks of run-time extents that it would lose become
    `cf.assert` ops. An op with a mapping stays as it is, and so do the
    producers that the mapping fuses.

    Expects ops on tensors, as `convert-linalg-to-mdh` leaves them.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"",
           "The machine to fuse for">,
    Option<"threads", "threads", "int64_t", "0",
           "The number of threads, or 0 for all of the machine's">,
    Option<"strictMath", "strict-math", "bool", "false",
           "Do not fold scales into constant weights, which rounds differently">,
    Option<"mappings", "mappings", "std::string", "\"\"",
           "A file of mappings; nothing is fused unless each still finds an op">
  ];
  let dependentDialects = ["::mdhc::mapping::MappingDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::math::MathDialect"];
}

def SplitFinishPass : Pass<"mdh-split-finish"> {
  let summary = "Leave to the host what a tensor machine cannot finish";
  let description = [{
    Where the target's tensor unit could compute an op's sums, but its vector
    unit not the op's `finish`, that becomes an op of its own. An op with a
    mapping stays as it is.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"",
           "The machine to split for">
  ];
}
