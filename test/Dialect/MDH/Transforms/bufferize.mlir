// RUN: mdh-opt %s --mdh-bufferize | FileCheck %s

// CHECK-LABEL: @allocates_results(
// CHECK-SAME: %[[X:.*]]: memref<?xf32>, %[[N:.*]]: index) -> memref<?xf32>
// CHECK: %[[Y:.*]] = memref.alloc(%[[N]])
// CHECK: mdh.hom {{.*}}
// CHECK: into %[[Y]]
// CHECK-SAME: my.note
// CHECK: return %[[Y]]
func.func @allocates_results(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %y = mdh.hom [i = %n concat] ins(%x[i] : tensor<?xf32>) {
  ^bb0(%e: f32):
    mdh.yield %e : f32
  } -> [i] : tensor<?xf32> {my.note}
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @arguments_are_read_only(
// CHECK-SAME: %[[T:.*]]: memref<8xf32>
// CHECK: memref.copy %[[T]], %[[COPY:.*]] :
// CHECK: into %[[COPY]]
func.func @arguments_are_read_only(%t: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
  %y = mdh.hom [i = 4 concat] {
    mdh.yield %v : f32
  } -> [i] into %t : tensor<8xf32>
  return %y : tensor<8xf32>
}

// A destination is updated in place, unless the op also reads it: through a
// view of what another point writes, or through a gather.
// CHECK-LABEL: @destinations
// CHECK: %[[FIRST:.*]] = memref.alloc
// CHECK: into %[[FIRST]]
// CHECK-NOT: memref.alloc
// CHECK: into %[[FIRST]]
// CHECK: memref.copy %[[FIRST]], %[[SECOND:.*]] :
// CHECK: ins(%[[FIRST]][i + 1]
// CHECK: into %[[SECOND]]
// CHECK: memref.copy %[[SECOND]], %[[THIRD:.*]] :
// CHECK: mdh.gather %[[SECOND]]
// CHECK: into %[[THIRD]]
func.func @destinations(%v: f32, %at: index) -> tensor<8xf32> {
  %a = mdh.hom [i = 8 concat] {
    mdh.yield %v : f32
  } -> [i] : tensor<8xf32>
  %b = mdh.hom [i = 4 concat] {
    mdh.yield %v : f32
  } -> [i] into %a : tensor<8xf32>
  %c = mdh.hom [i = 4 concat] ins(%b[i + 1] : tensor<8xf32>) {
  ^bb0(%e: f32):
    mdh.yield %e : f32
  } -> [i] into %b : tensor<8xf32>
  %d = mdh.hom [i = 4 concat] {
    %e = mdh.gather %c[%at] : tensor<8xf32>
    mdh.yield %e : f32
  } -> [i] into %c : tensor<8xf32>
  return %d : tensor<8xf32>
}

// CHECK-LABEL: @slices_become_contiguous
// CHECK: %[[SLICE:.*]] = memref.subview
// CHECK: memref.copy %[[SLICE]], %[[COPY:.*]] : {{.*}} to memref<4xf32>
// CHECK: ins(%[[COPY]][i]
func.func @slices_become_contiguous(%x: tensor<8xf32>) -> tensor<4xf32> {
  %odd = tensor.extract_slice %x[1] [4] [2] : tensor<8xf32> to tensor<4xf32>
  %y = mdh.hom [i = 4 concat] ins(%odd[i] : tensor<4xf32>) {
  ^bb0(%e: f32):
    mdh.yield %e : f32
  } -> [i] : tensor<4xf32>
  return %y : tensor<4xf32>
}
