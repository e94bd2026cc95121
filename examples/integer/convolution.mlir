// A quantised 3x3 convolution. Its finish adds a bias, rescales and clips.
//
//   mdhc run examples/integer/convolution.mlir --target vta --check

func.func @convolution(%image: tensor<28x28x32xi8>, %filters: tensor<3x3x32x48xi8>,
                       %bias: tensor<48xi32>) -> tensor<28x28x48xi8> {
  %zero = arith.constant 0 : i32
  %scale = arith.constant 10 : i32
  %most = arith.constant 127 : i32
  %out = mdh.hom [y = 28 concat, x = 28 concat, f = 48 concat,
                  r = 3 reduce add, s = 3 reduce add, c = 32 reduce add]
      ins(image = %image[y + r - 1, x + s - 1, c] else 0 : tensor<28x28x32xi8>,
          filters = %filters[r, s, c, f] : tensor<3x3x32x48xi8>) {
  ^bb0(%pixel: i8, %weight: i8):
    %wp = arith.extsi %pixel : i8 to i32
    %ww = arith.extsi %weight : i8 to i32
    %product = arith.muli %wp, %ww : i32
    mdh.yield %product : i32
  } finish ins(%bias[f] : tensor<48xi32>) {
  ^bb0(%sum: i32, %shift: i32):
    %biased = arith.addi %sum, %shift : i32
    %scaled = arith.shrsi %biased, %scale : i32
    %positive = arith.maxsi %scaled, %zero : i32
    %clipped = arith.minsi %positive, %most : i32
    %narrow = arith.trunci %clipped : i32 to i8
    mdh.yield %narrow : i8
  } -> [y, x, f] : tensor<28x28x48xi8>
  return %out : tensor<28x28x48xi8>
}
