// RUN: mdh-opt %s --split-input-file --verify-diagnostics

func.func @no_memory(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{in a named memory}}
    %bad = tis.buffer : memref<2x16xi8>
  }
  return
}

// -----

func.func @other_row(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{must give one row of its buffer}}
    %bad = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<32xi8, "inputs">
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @load_from_slot(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{can read only main memory}}
    tis.load (%n)[] from %slot : memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @store_to_slot(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{can write only main memory}}
    tis.store (%n)[] from %slot : memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @no_source(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs one source}}
    tis.load (%n)[] to %slot : memref<16xi8, "inputs"> at [#i]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @few_maps(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs 2 maps}}
    tis.load (%n)[] from %main : memref<64xi8> to %slot : memref<16xi8, "inputs"> at [#i]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @other_rank(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs maps from 2 dimensions and 0 symbols}}
    tis.load (%n, %n)[] from %main : memref<64xi8> to %slot : memref<16xi8, "inputs"> at [#i, #i]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @other_guard(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs a guard that takes what its maps do}}
    tis.load (%n)[] from %main : memref<64xi8> to %slot : memref<16xi8, "inputs"> at [#i, #i] if affine_set<(i, j) : (i >= 0)> else 0 : i8
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @one_factor(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs two sources}}
    tis.tensor "gemm" (%n)[] from %slot : memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i] roles [0, -1, -1] cuts [] by []
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @shared_role(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{needs three roles}}
    tis.tensor "gemm" (%n)[] from %slot, %slot : memref<16xi8, "inputs">, memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i, #i] roles [0, 0, -1] cuts [] by []
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @no_step(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+1 {{a positive step for each cut}}
    tis.tensor "gemm" (%n)[] from %slot, %slot : memref<16xi8, "inputs">, memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i, #i] roles [0, -1, -1] cuts [0] by [0]
  }
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @division(%main: memref<64xi8>, %n: index) {
  tis.launch {
    %slots = tis.buffer : memref<2x16xi8, "inputs">
    %slot = tis.next %slots : memref<2x16xi8, "inputs"> -> memref<16xi8, "inputs">
    // expected-error@+3 {{is not something that a vector unit does}}
    tis.vector (%n)[] from %slot : memref<16xi8, "inputs"> to %slot : memref<16xi8, "inputs"> at [#i, #i] {
    ^bb0(%x: i8):
      %y = arith.divsi %x, %x : i8
      tis.yield %y : i8
    }
  }
  return
}

// -----

func.func @outside() {
  // expected-error@+1 {{must be inside a 'tam.offload'}}
  tam.tile depth 2 {
  ^bb0(%tile: memref<16xi8, "inputs">):
  }
  return
}
