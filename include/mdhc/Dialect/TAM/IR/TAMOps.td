//===- TAMOps.td - The tensor abstract machine -------------*- tablegen -*-===//

#ifndef MDHC_DIALECT_TAM_IR_TAMOPS_TD
#define MDHC_DIALECT_TAM_IR_TAMOPS_TD

include "mdhc/Dialect/TAM/IR/TileAccess.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TAM_Dialect : Dialect {
  let name = "tam";
  let cppNamespace = "::mdhc::tam";
  let summary = "The few ops that scf, memref, vector and arith lack";
  let description = [{
    Decomposition produces this form for every machine, and a back end only
    translates it. It may change between releases.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

class TAM_Op<string mnemonic, list<Trait> traits = []>
    : Op<TAM_Dialect, mnemonic, traits>;

def TAM_ParallelOp : TAM_Op<"parallel", [
    AutomaticAllocationScope, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Deals tiles to the units of a level";
  let description = [{
    ```mlir
    tam.parallel %tile < %count on %unit < 4 "core" {
      ...
    }
    ```

    Runs the body once for each `%tile` in `[0, %count)`, in no given order, and
    ends when all have run. `%unit` is below the number of units, and no two
    bodies that run at the same time see the same one, so it can select private
    memory. A `memref.alloca` in the body is private too.

    On a device, each unit is `width` threads, and the outermost such op is a
    kernel. Tile `t` goes to unit `t % units`. All the threads of a unit run the
    body, each with its own `memref.alloca`s unless those name a memory, and
    share out the parallel ops and copies in it. Their stores to a buffer that
    the kernel never reads are in no given order.

    ```mlir
    tam.parallel %tile < %count on %unit < 4 "warp" width 32 {
      ...
    }
    ```
  }];
  let arguments = (ins Index:$count, ConfinedAttr<I64Attr, [IntPositive]>:$units,
                       StrAttr:$level,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$width);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    // Creates the body with its arguments and terminator.
    OpBuilder<(ins "::mlir::Value":$count, "int64_t":$units,
                   "::llvm::StringRef":$level)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Value getTile() { return getBody()->getArgument(0); }
    ::mlir::Value getUnit() { return getBody()->getArgument(1); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def TAM_CopyOp : TAM_Op<"copy", [AttrSizedOperandSegments]> {
  let summary = "Copies a tile between flat buffers";
  let description = [{
    ```mlir
    tam.copy (%rows, %columns)[%origin]
        from %b[affine_map<(k, j)[o] -> (o + k * 1024 + j)>]
        to %panel[affine_map<(k, j)[o] -> (j floordiv 8 * 512 + k * 8 + j mod 8)>]
        in "l2" : memref<?xf32>, memref<4096xf32>
    ```

    Copies one element for each point of the box `sizes`. Both maps and `guard`
    take that point and `symbols`, and may multiply by a symbol. Where `guard`
    fails, `padding` is written and nothing is read. `units` units share the
    work. The buffers do not overlap. What an `async` copy writes must be left
    alone until a `tam.await` has waited for it. In a `tam.offload`, a copy may
    extend integers by their sign, or truncate them.
  }];
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [1]>, "", [MemRead]>:$source,
                       Arg<MemRefRankOf<[AnyType], [1]>, "", [MemWrite]>:$target,
                       Variadic<Index>:$sizes, Variadic<Index>:$symbols,
                       AffineMapAttr:$source_map, AffineMapAttr:$target_map,
                       OptionalAttr<Builtin_IntegerSetAttr>:$guard,
                       OptionalAttr<TypedAttrInterface>:$padding,
                       StrAttr:$memory,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>,
                                         "1">:$units,
                       UnitAttr:$async);
  let assemblyFormat = [{
    (`async` $async^)? `(` $sizes `)` `` `[` $symbols `]` `from` $source `[` $source_map `]`
    (`if` $guard^ `else` $padding)? `to` $target `[` $target_map `]`
    `in` $memory (`units` $units^)? attr-dict `:` type($source) `,` type($target)
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def TAM_CommitOp : TAM_Op<"commit", [MemoryEffects<[MemWrite]>]> {
  let summary = "Ends a group of asynchronous copies";
  let description = [{
    The group has the copies that were started since the last `tam.commit`, and
    may be empty.
  }];
  let assemblyFormat = "attr-dict";
}

def TAM_AwaitOp : TAM_Op<"await"> {
  let summary = "Waits for groups of asynchronous copies";
  let description = [{
    ```mlir
    tam.await %tiles except 1 : memref<4096xf16, "shared">
    ```

    Waits for all but the last `except` groups, which write to `buffers`.
  }];
  let arguments = (ins Arg<Variadic<AnyMemRef>, "", [MemRead, MemWrite]>:$buffers,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$except);
  let assemblyFormat = "$buffers `except` $except attr-dict `:` type($buffers)";
}

def TAM_MergeOp : TAM_Op<"merge", [
    RecursiveMemoryEffects, SingleBlock, AllTypesMatch<["identity", "results"]>]> {
  let summary = "Combines partial results with all the threads of a unit";
  let description = [{
    ```mlir
    %total = tam.merge %count from %zero : f32 {
    ^bb0(%index: index):
      %partial = memref.load %partials[%index] : memref<256xf32, "shared">
      tam.yield %partial : f32
    } by {
    ^bb0(%left: f32, %right: f32):
      %sum = arith.addf %left, %right : f32
      tam.yield %sum : f32
    }
    ```

    Combines the tuples that the first region gives for `[0, %count)`, keeping
    their order unless it is `commutative`. Every thread gets the total.

    A third region, after `prefixes`, makes it a scan, which has no use for the
    total. It takes each index with the total of those before it, once the first
    region has run for that index for the last time.
  }];
  let arguments = (ins Index:$count, Variadic<AnyType>:$identity,
                       UnitAttr:$commutative);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$element, SizedRegion<1>:$combiner,
                        MaxSizedRegion<1>:$prefixes);
  let assemblyFormat = [{
    (`commutative` $commutative^)? $count `from` $identity attr-dict
    `:` type($identity) $element `by` $combiner (`prefixes` $prefixes^)?
  }];
  let hasRegionVerifier = 1;
}

def TAM_CombineOp : TAM_Op<"combine", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Combines a tuple across lanes";
  let description = [{
    ```mlir
    %sum = tam.combine %partial : vector<8xf32> -> f32 {
    ^bb0(%left: f32, %right: f32):
      %s = arith.addf %left, %right : f32
      tam.yield %s : f32
    }
    ```

    The region is an associative function of `(left..., right...)`. Only
    adjacent ranges of lanes meet, so it need not be commutative. The results
    are the scalar totals or, with `scan`, vectors of inclusive prefixes.
  }];
  let arguments = (ins Variadic<FixedVectorOfRank<[1]>>:$values, UnitAttr:$scan);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`scan` $scan^)? $values attr-dict `:` type($values) `->` type($results)
    $region
  }];
  let hasRegionVerifier = 1;
}

def TAM_YieldOp : TAM_Op<"yield", [Pure, Terminator,
                                   ParentOneOf<["ParallelOp", "CombineOp", "MergeOp",
                                                "OffloadOp", "TileOp", "MapOp"]>]> {
  let summary = "Ends the region of a tam op";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* It yields nothing. */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def TAM_CheckOp : TAM_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Reports a run-time error unless a condition holds";
  let description = [{
    ```mlir
    tam.check %inside, "index {} is out of range" (%row)
    ```

    If the condition is false, the program will end with this message, the
    op's location and a failing status; `value` replaces `{}`. Outside
    `tam.parallel` it ends at once. Units cannot leave a parallel loop early,
    so inside one the code that follows must be safe either way.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Optional<Index>:$value);
  let assemblyFormat = "$condition `,` $message (` ` `(` $value^ `)`)? attr-dict";
  let hasCanonicalizeMethod = 1;
}

def TAM_BarrierOp : TAM_Op<"barrier"> {
  let summary = "Waits for all the threads of a unit";
  let description = [{
    ```mlir
    tam.barrier "block"
    ```

    Their writes before it are visible to all of them after it. The nearest
    enclosing `tam.parallel` must be of that level.
  }];
  let arguments = (ins StrAttr:$level);
  let assemblyFormat = "$level attr-dict";
  let hasVerifier = 1;
}

def TAM_ThreadOp : TAM_Op<"thread", [Pure]> {
  let summary = "Numbers the threads that run an instruction together";
  let description = [{
    ```mlir
    %thread = tam.thread of 32
    ```

    The one value that differs between the threads of a unit, whose width must
    be that number. What depends on it may only be stored in private memory.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$bound);
  let results = (outs Index:$result);
  let assemblyFormat = "`of` $bound attr-dict";
}

def TAM_LoadMatricesOp : TAM_Op<"load_matrices"> {
  let summary = "Loads fragments from a scratchpad with a whole warp";
  let description = [{
    ```mlir
    %a = tam.load_matrices %tile[%row] : memref<4096xf16, "shared">, vector<8xf16>
    ```

    Loads 1, 2 or 4 matrices of 8 rows, each row 16 aligned bytes. Thread
    `8 * m + r` says where row `r` of matrix `m` starts. Thread `4 * r + c` gets
    the `c`th 4 bytes of row `r` of each matrix or, with `transposed`, of its
    transpose, for which elements must have 2 bytes.
  }];
  let arguments = (ins Arg<MemRefRankOf<[AnyType], [1]>, "", [MemRead]>:$source,
                       Index:$row, UnitAttr:$transposed);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $source `[` $row `]` attr-dict
    `:` type($source) `,` type($result)
  }];
  let extraClassDeclaration = [{
    static constexpr int64_t kRows = 8;
  }];
  let hasVerifier = 1;
}

def TAM_InstructionOp : TAM_Op<"instruction", [Pure,
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Updates an accumulator tile with one tensor instruction";
  let description = [{
    ```mlir
    %d = tam.instruction "mma_16x8x16"(%a, %b) into %c
        : (vector<8xf16>, vector<4xf16>) -> vector<4xf32>
    ```

    Each thread gives its own fragments, laid out as the machine says. A back end whose machine lacks the instruction refuses it.
  }];
  let arguments = (ins StrAttr:$instruction,
                       Variadic<AnyFixedVectorOfNonZeroRank>:$inputs,
                       AnyFixedVectorOfNonZeroRank:$accumulator);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = [{
    $instruction `(` $inputs `)` `into` $accumulator attr-dict
    `:` `(` type($inputs) `)` `->` type($result)
  }];
}

def TAM_OffloadOp : TAM_Op<"offload", [
    NoRegionArguments, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs on a tensor machine";
  let description = [{
    Its tiles are in that machine's buffers, and all other memrefs in main
    memory. It means what it would if each op waited for the one before.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
}

def TAM_TileOp : TAM_Op<"tile", [
    RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Gives its region room for a tile";
  let description = [{
    ```mlir
    tam.tile depth 2 {
    ^bb0(%tile: memref<4096xi8, "inputs">):
      ...
    }
    ```

    The tile's contents do not outlast the region. Up to `depth` runs of it may
    be under way at once, each with a tile of its own.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>:$depth);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`depth` $depth $region attr-dict";
  let extraClassDeclaration = [{
    ::mlir::Value getTile() { return getBody()->getArgument(0); }
  }];
  let hasRegionVerifier = 1;
}

def TAM_ContractOp : TileAccessOp<TAM_Dialect, "contract", ContractionArguments,
                                  "$instruction", ContractionFormat> {
  let summary = "Adds the products of two tiles to a third";
  let description = [{
    ```mlir
    tam.contract "gemm" (%rows, %columns, %depth)[]
        from %a, %b : memref<4096xi8, "inputs">, memref<4096xi8, "weights">
        to %acc : memref<4096xi32, "accumulators"> at [#a, #b, #acc]
        roles [0, 1, 2] cuts [2, 1, 0] by [16, 16, 1]
    ```

    Covers the box `sizes`. Each of `maps` gives an operand's element for a point
    and `symbols`. The cuts are the mapping's loops, outermost first: a dimension
    and a step each. `roles` says which dimensions the instruction takes as its
    rows, columns and depth, or has -1.
  }];
}

def TAM_MapOp : TileAccessOp<TAM_Dialect, "map", (ins), "", "$region",
                             [SingleBlock]> {
  let summary = "Computes a tile element by element";
  let description = [{
    ```mlir
    tam.map (%rows, %columns)[] from %acc : memref<4096xi32, "accumulators">
        to %acc : memref<4096xi32, "accumulators"> at [#acc, #acc] {
    ^bb0(%sum: i32):
      %positive = arith.maxsi %sum, %zero : i32
      tam.yield %positive : i32
    }
    ```

    The region holds integer arithmetic that cannot fail. What it yields is
    extended by its sign to fill an element of the target.
  }];
  let regions = (region SizedRegion<1>:$region);
}

#endif // MDHC_DIALECT_TAM_IR_TAMOPS_TD
