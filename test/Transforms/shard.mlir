// RUN: split-file %s %t
// RUN: mdh-opt %t/layers.mlir --mdh-shard=dim=y | FileCheck %s --check-prefix=SHARD
// RUN: mdh-opt %t/layers.mlir --mdh-shard='dim=k parts=3' | FileCheck %s --check-prefix=REDUCE

// RUN: mdhc run %t/layers.mlir --target reference > %t/expected
// RUN: mdh-opt %t/layers.mlir --mdh-shard=dim=y | mdhc run - | diff - %t/expected
// RUN: mdh-opt %t/layers.mlir --mdh-shard='dim=k parts=3' | mdhc run - | diff - %t/expected
// RUN: mdh-opt %t/layers.mlir --mdh-shard='op=1 dim=r' | mdhc run - | diff - %t/expected

// RUN: not mdh-opt %t/layers.mlir --mdh-shard=dim=s 2>&1 | FileCheck %s --check-prefix=NESTED
// RUN: not mdh-opt %t/layers.mlir --mdh-shard='dim=k parts=7' 2>&1 | FileCheck %s --check-prefix=MANY
// RUN: not mdh-opt %t/layers.mlir --mdh-shard=dim=z 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not mdh-opt %S/../../examples/prefix_sum.mlir --mdh-shard=dim=i 2>&1 | FileCheck %s --check-prefix=DYNAMIC

// Each part reads its rows, and the halos of both windows.
// SHARD:      func.func private @part0(%{{.*}}: tensor<12x6xi32>, %{{.*}}: tensor<10xi32>)
// SHARD-NEXT:   mdh.hom [y = 11 concat, k = 6 concat, r = 3 reduce add]
// SHARD:        mdh.hom [y = 10 concat, k = 6 reduce add, s = 2 reduce max]
// SHARD:      func.func private @part1(%{{.*}}: tensor<11x6xi32>, %{{.*}}: tensor<10xi32>)
// SHARD:      func.func private @rest
// SHARD-NEXT:   tensor.concat
// SHARD:      func.func @layers
// SHARD:        tensor.extract_slice %{{.*}}[9, 0] [11, 6]

// The initial value joins once, in the rest.
// REDUCE-COUNT-3: func.func private @part{{.}}(%{{.*}}: tensor<20x2xi32>) -> tensor<1x20xi32>
// REDUCE-NOT:     init(
// REDUCE:         func.func private @rest
// REDUCE:           mdh.hom [y = 20 concat, k = 3 reduce add, s = 1 concat]
// REDUCE:           init(

// NESTED:  error: cannot cut 's': it must be complete before 'k' combines
// MANY:    error: cannot cut 'k': there must be at least 2 parts, and at most as many as its extent, 6
// NAME:    error: the op has no dimension 'z'
// DYNAMIC: error: cannot cut 'i': the op has no points, a run-time extent, or buffers

//--- layers.mlir
func.func @layers(%x: tensor<20x6xi32>, %start: tensor<20xi32>) -> tensor<20xi32> {
  %blurred = mdh.hom [y = 20 concat, k = 6 concat, r = 3 reduce add]
      ins(%x[y + r - 1, k] else 7 : tensor<20x6xi32>) {
  ^bb0(%element: i32):
    mdh.yield %element : i32
  } -> [y, k] : tensor<20x6xi32>
  %pooled = mdh.hom [y = 20 concat, k = 6 reduce add, s = 2 reduce max]
      ins(%blurred[y + s, k] else 0 : tensor<20x6xi32>) {
  ^bb0(%element: i32):
    mdh.yield %element : i32
  } init(%start[y] : tensor<20xi32>) -> [y] : tensor<20xi32>
  return %pooled : tensor<20xi32>
}
