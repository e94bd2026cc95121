//===- TISOps.td - The tensor instruction set --------------*- tablegen -*-===//

#ifndef MDHC_DIALECT_TIS_IR_TISOPS_TD
#define MDHC_DIALECT_TIS_IR_TISOPS_TD

include "mdhc/Dialect/TAM/IR/TileAccess.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"

def TIS_Dialect : Dialect {
  let name = "tis";
  let cppNamespace = "::mdhc::tis";
  let summary = "One instruction set for all tensor machines";
  let description = [{
    A sequencer runs the scalar operations, which are those of `scf` and `arith`
    on integers, and hands each instruction to one of three queues: `load`,
    `compute` or `store`. A queue starts its instructions in order. Nothing but
    tokens orders those of different queues.

    A program is abstract until `tis-bind` has given each buffer an address and
    cut each tensor instruction to the machine's shape. The dialect may change
    between releases.
  }];
}

def TIS_Queue : I32EnumAttr<"Queue", "a queue of instructions", [
    I32EnumAttrCase<"Load", 0, "load">, I32EnumAttrCase<"Compute", 1, "compute">,
    I32EnumAttrCase<"Store", 2, "store">]> {
  let cppNamespace = "::mdhc::tis";
}

class TIS_Op<string mnemonic, list<Trait> traits = []>
    : Op<TIS_Dialect, mnemonic, traits>;

def TIS_LaunchOp : TIS_Op<"launch", [
    NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "Runs a program, and waits until its queues are empty";
  let description = [{
    The program may use integers, and flat memrefs in main memory, from around
    it. Buffers and tokens do not outlast it.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
}

def TIS_BufferOp : TIS_Op<"buffer", [HasParent<"LaunchOp">]> {
  let summary = "Sets aside slots in a scratchpad";
  let description = [{
    ```mlir
    %slots = tis.buffer at 8192 : memref<2x4096xi8, "inputs">
    ```

    The memory space names the scratchpad, and the address is in bytes.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$address);
  let results = (outs Res<MemRefRankOf<[I8, I16, I32, I64], [2]>, "",
                          [MemAlloc]>:$slots);
  let assemblyFormat = "(`at` $address^)? attr-dict `:` type($slots)";
  let hasVerifier = 1;
}

def TIS_NextOp : TIS_Op<"next"> {
  let summary = "Takes a buffer's slots in turn";
  let description = [{
    ```mlir
    %slot = tis.next %slots : memref<2x4096xi8, "inputs"> -> memref<4096xi8, "inputs">
    ```

    It is a scalar operation, and does not wait for the slot to be free.
  }];
  let arguments = (ins MemRefRankOf<[I8, I16, I32, I64], [2]>:$slots);
  let results = (outs FlatIntegers:$slot);
  let assemblyFormat = "$slots attr-dict `:` type($slots) `->` type($slot)";
  let hasVerifier = 1;
}

class TIS_TokenOp<string mnemonic> : TIS_Op<mnemonic> {
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$channel,
                       TIS_Queue:$queue);
  let assemblyFormat = "$channel `on` $queue attr-dict";
}

def TIS_SignalOp : TIS_TokenOp<"signal"> {
  let summary = "Sends a token once the queue's earlier instructions are complete";
  let description = [{
    ```mlir
    tis.signal 3 on load
    ```

    A channel is a number, and keeps its tokens in order. The queue goes on at
    once.
  }];
}

def TIS_WaitOp : TIS_TokenOp<"wait"> {
  let summary = "Holds up a queue until it can take a token";
  let description = [{
    ```mlir
    tis.wait 3 on compute
    ```

    The sequencer must already have issued the `tis.signal` that sends it.
  }];
}

def TIS_LoadOp : TileAccessOp<TIS_Dialect, "load",
    (ins OptionalAttr<Builtin_IntegerSetAttr>:$guard,
         OptionalAttr<APIntAttr>:$padding),
    "", "(`if` $guard^ `else` $padding)?"> {
  let summary = "Copies a tile from main memory into a slot";
  let description = [{
    ```mlir
    tis.load (%rows, %columns)[%origin] from %a : memref<65536xi8>
        to %slot : memref<4096xi16, "inputs"> at [#from, #to]
    ```

    Copies one element for each point of the box, extended by its sign. Each of
    `maps` gives an element for a point and `symbols`. Where `guard` fails,
    `padding` is written. It runs on the queue `load`.
  }];
}

def TIS_StoreOp : TileAccessOp<TIS_Dialect, "store", (ins), "", ""> {
  let summary = "Copies a tile from a slot to main memory";
  let description = [{
    It is written like `tis.load`, truncates the elements, and runs on the queue
    `store`.
  }];
}

def TIS_TensorOp : TileAccessOp<TIS_Dialect, "tensor", ContractionArguments,
                                "$instruction", ContractionFormat> {
  let summary = "Adds the products of two tiles to a third";
  let description = [{
    It is written like `tam.contract`, and runs on the queue `compute`. The
    machine's instruction is repeated for each piece that the cuts leave, and
    takes as long for a partial one.
  }];
}

def TIS_VectorOp : TileAccessOp<TIS_Dialect, "vector", (ins), "", "$region",
                                [SingleBlock]> {
  let summary = "Computes a tile element by element";
  let description = [{
    It is written like `tam.map`, and runs on the queue `compute` once earlier
    tensor instructions are complete. Each operation of the region takes a cycle
    for each vector of elements.
  }];
  let regions = (region SizedRegion<1>:$region);
}

def TIS_YieldOp : TIS_Op<"yield", [Pure, Terminator, HasParent<"VectorOp">]> {
  let summary = "Ends the region of a vector instruction";
  let arguments = (ins AnySignlessInteger:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // MDHC_DIALECT_TIS_IR_TISOPS_TD
