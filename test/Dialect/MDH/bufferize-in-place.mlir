// An op may write into the array that it reads, where no mapping can tell.

// RUN: mdh-opt %s --mdh-bufferize | FileCheck %s
// RUN: mdhc run %s --function rows --schedule random:1 --check
// RUN: mdhc run %s --function shifted --schedule random:1 --check
// RUN: mdhc run %s --function two_empty | FileCheck %s --check-prefix=SUMS

// Each row takes in those above it. Only the argument is copied.
// CHECK-LABEL: func @rows
// CHECK:       memref.copy
// CHECK:       scf.for
// CHECK-NOT:   memref.copy
// CHECK:       return
func.func @rows(%a: tensor<9x40xf32>) -> tensor<9x40xf32> {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %last = scf.for %i = %c1 to %c9 step %c1 iter_args(%b = %a) -> tensor<9x40xf32> {
    %next = mdh.hom [j = 40 concat, k = %i reduce add] ins(%b[k, j] : tensor<9x40xf32>) {
    ^bb0(%above: f32):
      mdh.yield %above : f32
    } init(%b[%i, j] : tensor<9x40xf32>) -> [%i, j] into %b : tensor<9x40xf32>
    scf.yield %next : tensor<9x40xf32>
  }
  return %last : tensor<9x40xf32>
}

// A neighbour is read after it may have been written.
// CHECK-LABEL: func @shifted
// CHECK:       scf.for
// CHECK:       memref.copy
// CHECK:       mdh.hom
func.func @shifted(%a: tensor<40xf32>) -> tensor<40xf32> {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %last = scf.for %i = %c1 to %c9 step %c1 iter_args(%b = %a) -> tensor<40xf32> {
    %next = mdh.hom [j = 39 concat] ins(%b[j] : tensor<40xf32>) {
    ^bb0(%left: f32):
      mdh.yield %left : f32
    } -> [j + 1] into %b : tensor<40xf32>
    scf.yield %next : tensor<40xf32>
  }
  return %last : tensor<40xf32>
}

// SUMS: result 0: tensor<3xi64> = [0, 1, 2]
// SUMS: result 1: tensor<3xi64> = [0, 2, 4]
func.func @two_empty() -> (tensor<3xindex>, tensor<3xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %empty = tensor.empty() : tensor<3xindex>
  %both:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %empty, %y = %empty)
      -> (tensor<3xindex>, tensor<3xindex>) {
    %twice = arith.addi %i, %i : index
    %next_x = tensor.insert %i into %x[%i] : tensor<3xindex>
    %next_y = tensor.insert %twice into %y[%i] : tensor<3xindex>
    scf.yield %next_x, %next_y : tensor<3xindex>, tensor<3xindex>
  }
  return %both#0, %both#1 : tensor<3xindex>, tensor<3xindex>
}
