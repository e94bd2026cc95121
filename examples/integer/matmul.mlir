// A product of 8-bit matrices into 32-bit sums.
//
//   mdhc run examples/integer/matmul.mlir --target vta --check

func.func @matmul(%a: tensor<200x300xi8>, %b: tensor<300x250xi8>) -> tensor<200x250xi32> {
  %c = mdh.hom [i = 200 concat, j = 250 concat, k = 300 reduce add]
      ins(%a[i, k] : tensor<200x300xi8>, %b[k, j] : tensor<300x250xi8>) {
  ^bb0(%x: i8, %y: i8):
    %wx = arith.extsi %x : i8 to i32
    %wy = arith.extsi %y : i8 to i32
    %product = arith.muli %wx, %wy : i32
    mdh.yield %product : i32
  } -> [i, j] : tensor<200x250xi32>
  return %c : tensor<200x250xi32>
}
