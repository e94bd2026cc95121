//===- TileAccess.td - Ops on boxes of flat buffers --------*- tablegen -*-===//

#ifndef MDHC_DIALECT_TAM_IR_TILEACCESS_TD
#define MDHC_DIALECT_TAM_IR_TILEACCESS_TD

include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def FlatIntegers : MemRefRankOf<[I8, I16, I32, I64], [1]>;

// Does something at each point of the box `sizes`. `maps` has one map for each
// source and then one for the target, from that point and `symbols` to an
// element.
class TileAccessOp<Dialect dialect, string mnemonic, dag ownArguments,
                   string before, string after, list<Trait> traits = []>
    : Op<dialect, mnemonic, !listconcat([AttrSizedOperandSegments], traits)> {
  let arguments = !con((ins Arg<Variadic<FlatIntegers>, "", [MemRead]>:$sources,
                            Arg<FlatIntegers, "", [MemRead, MemWrite]>:$target,
                            Variadic<Index>:$sizes, Variadic<Index>:$symbols,
                            AffineMapArrayAttr:$maps),
                       ownArguments);
  let assemblyFormat = before # [{
    ` ` `(` $sizes `)` `` `[` $symbols `]` (`from` $sources^ `:` type($sources))?
    `to` $target `:` type($target) `at` $maps
  }] # after # " attr-dict";
  let hasVerifier = 1;
}

// `cut_dims` and `cut_steps` are loops, outermost first. `roles` has, for each
// dimension of the instruction, the one that plays it, or -1.
defvar ContractionArguments = (ins StrAttr:$instruction,
                                   DenseI64ArrayAttr:$roles,
                                   DenseI64ArrayAttr:$cut_dims,
                                   DenseI64ArrayAttr:$cut_steps);
defvar ContractionFormat = "`roles` $roles `cuts` $cut_dims `by` $cut_steps";

#endif // MDHC_DIALECT_TAM_IR_TILEACCESS_TD
