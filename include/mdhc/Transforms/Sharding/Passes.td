//===- Passes.td - Dividing a program among workers --------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ShardPass : Pass<"mdh-shard", "::mlir::ModuleOp"> {
  let summary = "Divide a function into parts that share no memory";
  let description = [{
    Cuts one dimension of one op into even ranges. Each range becomes a function
    that computes just what it needs, halos included, from slices of the
    arguments. One more function joins their results and does the rest. The
    original function is left calling them all.

    A `concat` dimension is sharded. A `reduce` dimension, or one along which a
    scatter collides, gives partial results, which are combined in order before
    `init` and `finish` apply.

    Expects one function of ops on tensors, without mappings. The op has constant
    extents, and stands in no loop or branch.
  }];
  let options = [
    Option<"op", "op", "unsigned", "0",
           "The op's position in the function, from 1; by default the last">,
    Option<"dim", "dim", "std::string", "\"\"", "The name of its dimension">,
    Option<"parts", "parts", "unsigned", "2", "The number of parts">
  ];
  let dependentDialects = ["::mlir::func::FuncDialect",
                           "::mdhc::mdh::MDHDialect"];
}
