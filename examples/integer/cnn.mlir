// A small quantised network: two convolutions, a pooling and a dense layer.
//
//   mdhc run examples/integer/cnn.mlir --target vta --check

func.func @cnn(%image: tensor<32x32x3xi8>, %w1: tensor<3x3x3x32xi8>, %b1: tensor<32xi32>,
               %w2: tensor<3x3x32x64xi8>, %b2: tensor<64xi32>,
               %w3: tensor<16x16x64x10xi8>) -> tensor<10xi32> {
  %zero = arith.constant 0 : i32
  %scale = arith.constant 10 : i32
  %most = arith.constant 127 : i32
  %one = mdh.hom [y = 32 concat, x = 32 concat, f = 32 concat,
                  r = 3 reduce add, s = 3 reduce add, c = 3 reduce add]
      ins(image = %image[y + r - 1, x + s - 1, c] else 0 : tensor<32x32x3xi8>,
          filters = %w1[r, s, c, f] : tensor<3x3x3x32xi8>) {
  ^bb0(%pixel: i8, %weight: i8):
    %wp = arith.extsi %pixel : i8 to i32
    %ww = arith.extsi %weight : i8 to i32
    %product = arith.muli %wp, %ww : i32
    mdh.yield %product : i32
  } finish ins(%b1[f] : tensor<32xi32>) {
  ^bb0(%sum: i32, %shift: i32):
    %biased = arith.addi %sum, %shift : i32
    %scaled = arith.shrsi %biased, %scale : i32
    %positive = arith.maxsi %scaled, %zero : i32
    %clipped = arith.minsi %positive, %most : i32
    %narrow = arith.trunci %clipped : i32 to i8
    mdh.yield %narrow : i8
  } -> [y, x, f] : tensor<32x32x32xi8>
  %pooled = mdh.hom [y = 16 concat, x = 16 concat, c = 32 concat,
                     r = 2 reduce max, s = 2 reduce max]
      ins(%one[2 * y + r, 2 * x + s, c] : tensor<32x32x32xi8>) {
  ^bb0(%pixel: i8):
    mdh.yield %pixel : i8
  } -> [y, x, c] : tensor<16x16x32xi8>
  %two = mdh.hom [y = 16 concat, x = 16 concat, f = 64 concat,
                  r = 3 reduce add, s = 3 reduce add, c = 32 reduce add]
      ins(image = %pooled[y + r - 1, x + s - 1, c] else 0 : tensor<16x16x32xi8>,
          filters = %w2[r, s, c, f] : tensor<3x3x32x64xi8>) {
  ^bb0(%pixel: i8, %weight: i8):
    %wp = arith.extsi %pixel : i8 to i32
    %ww = arith.extsi %weight : i8 to i32
    %product = arith.muli %wp, %ww : i32
    mdh.yield %product : i32
  } finish ins(%b2[f] : tensor<64xi32>) {
  ^bb0(%sum: i32, %shift: i32):
    %biased = arith.addi %sum, %shift : i32
    %scaled = arith.shrsi %biased, %scale : i32
    %positive = arith.maxsi %scaled, %zero : i32
    %clipped = arith.minsi %positive, %most : i32
    %narrow = arith.trunci %clipped : i32 to i8
    mdh.yield %narrow : i8
  } -> [y, x, f] : tensor<16x16x64xi8>
  %scores = mdh.hom [f = 10 concat, y = 16 reduce add, x = 16 reduce add, c = 64 reduce add]
      ins(%two[y, x, c] : tensor<16x16x64xi8>, %w3[y, x, c, f] : tensor<16x16x64x10xi8>) {
  ^bb0(%pixel: i8, %weight: i8):
    %wp = arith.extsi %pixel : i8 to i32
    %ww = arith.extsi %weight : i8 to i32
    %product = arith.muli %wp, %ww : i32
    mdh.yield %product : i32
  } -> [f] : tensor<10xi32>
  return %scores : tensor<10xi32>
}
