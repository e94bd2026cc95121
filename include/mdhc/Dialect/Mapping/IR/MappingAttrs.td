//===- MappingAttrs.td - The mapping dialect ---------------*- tablegen -*-===//

#ifndef MDHC_DIALECT_MAPPING_IR_MAPPINGATTRS_TD
#define MDHC_DIALECT_MAPPING_IR_MAPPINGATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Mapping_Dialect : Dialect {
  let name = "mapping";
  let cppNamespace = "::mdhc::mapping";
  let summary = "Where and when each part of a homomorphism runs";
  let description = [{
    A plan is a list of directives, attached to an `mdh.hom` as `mapping.plan`.
    It never changes what the op computes, so it may be discarded.

    The verifier checks a plan's form, and that the op has the dimensions and
    operands that it names. Whether the plan is legal also depends on the
    machine, and is checked by the passes that are given one.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

class Mapping_Attr<string name, string attrMnemonic>
    : AttrDef<Mapping_Dialect, name> {
  let mnemonic = attrMnemonic;
  let genVerifyDecl = 1;
}

def Mapping_PlanAttr : Mapping_Attr<"Plan", "plan"> {
  let summary = "A mapping of one op, as directives from the outside in";
  let description = [{
    ```mlir
    #mapping.plan<spatial(j, 128), temporal(i, 6), stage(acc, registers),
                  temporal(k, 1), cluster(lane, 16), spatial(j, 1)>
    ```

    Each directive acts on the tile that those before it leave. Sizes need not
    divide. Dimensions left over become innermost loops, in declared order. A
    plan holds at most 256 directives. A size, or the number of units in a
    cluster, may be `?`, which `mdh-schedule` fills in.
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::Attribute">:$directives);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// Directive `index` as it is written in a plan, for diagnostics.
    std::string getDirectiveText(unsigned index) const;
  }];
}

def Mapping_TemporalAttr : Mapping_Attr<"Temporal", "temporal"> {
  let summary = "Visits tiles one after another";
  let description = [{
    ```mlir
    temporal(i, 6) unroll
    ```

    Cuts dimension `dim` into tiles of `size`, from 1 to 2^48, and visits them
    in order. `unroll` repeats the code for each tile instead of looping.
  }];
  let parameters = (ins "::mlir::StringAttr":$dim, "int64_t":$size,
                        "bool":$unroll);
  let assemblyFormat = [{
    `(` custom<Name>($dim) `,` custom<Size>($size) `)` `` custom<Unroll>($unroll)
  }];
}

def Mapping_SpatialAttr : Mapping_Attr<"Spatial", "spatial"> {
  let summary = "Deals tiles to the units of the current level";
  let description = [{
    ```mlir
    spatial(j, 128)
    spatial([i, j], [64, 64])
    ```

    Cuts each of `dims` by its size and deals the grid of tiles, row-major, in
    several rounds if need be. The two lists are equally long, and no dimension
    is repeated.
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$dims,
                        ArrayRefParameter<"int64_t">:$sizes);
  let assemblyFormat = "`(` custom<Names>($dims) `,` custom<Sizes>($sizes) `)`";
}

def Mapping_ClusterAttr : Mapping_Attr<"Cluster", "cluster"> {
  let summary = "Descends into groups of units";
  let description = [{
    ```mlir
    cluster(lane, 16)
    ```

    The directives after it act on a group of `numUnits` units, from 1 to 2^20,
    of the machine's level `level`.
  }];
  let parameters = (ins "::mlir::StringAttr":$level, "int64_t":$numUnits);
  let assemblyFormat = [{
    `(` custom<Name>($level) `,` custom<Size>($numUnits) `)`
  }];
}

def Mapping_MergeAttr : Mapping_Attr<"Merge", "merge"> {
  let summary = "Treats several dimensions as one";
  let description = [{
    ```mlir
    merge([y, x])
    ```

    Joins two or more distinct dimensions with the same combine operator, so
    that a 7x7 image fills a tile of 48. The result counts row-major, and takes
    the name of the first.
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$dims);
  let assemblyFormat = "`(` custom<Names>($dims) `)`";
}

def Mapping_StageAttr : Mapping_Attr<"Stage", "stage"> {
  let summary = "Keeps an operand's tile in a memory";
  let description = [{
    ```mlir
    stage(b, l2, [j / 64, k, j mod 64], depth 2)
    stage(acc, registers)
    ```

    `operand` names an input, or is `acc` for the combiner's state.

    `layout` gives the indices of the buffer as quasi-affine expressions of the
    positions within the tile; its dimensions are named by `layoutDims`. Without
    one, the buffer keeps the order of the view. `acc` takes no layout.

    A `depth` above 1, up to 16, keeps that many tiles, to pipeline the nearest
    enclosing `temporal`.
  }];
  let parameters = (ins "::mlir::StringAttr":$operand,
                        "::mlir::StringAttr":$memory,
                        ArrayRefParameter<"::mlir::StringAttr">:$layoutDims,
                        OptionalParameter<"::mlir::AffineMap">:$layout,
                        "int64_t":$depth);
  let hasCustomAssemblyFormat = 1;
}

def Mapping_FuseAttr : Mapping_Attr<"Fuse", "fuse"> {
  let summary = "Computes an operand's tile here, from its producer";
  let description = [{
    ```mlir
    fuse(a) {temporal(m, 4), cluster(lane, 8), spatial(n, 1)}
    ```

    `operand`, an input of the body or of `finish`, must be a result of an
    `mdh.hom`, in whose names `producerPlan` is written. The tile serves every
    later reader of that tensor, other fused producers included. Fusions nest at
    most 32 deep.
  }];
  let parameters = (ins "::mlir::StringAttr":$operand,
                        "PlanAttr":$producerPlan);
  let hasCustomAssemblyFormat = 1;
}

def Mapping_TensorizeAttr : Mapping_Attr<"Tensorize", "tensorize"> {
  let summary = "Computes the tile with one machine instruction";
  let description = [{
    ```mlir
    tensorize(mma_16x8x16)
    ```

    The instruction takes the whole tile, so no directive may follow.
  }];
  let parameters = (ins "::mlir::StringAttr":$instruction);
  let assemblyFormat = "`(` custom<Name>($instruction) `)`";
  let genVerifyDecl = 0;
}

#endif // MDHC_DIALECT_MAPPING_IR_MAPPINGATTRS_TD
