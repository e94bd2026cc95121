// RUN: mdhc compile %s --target diannao --emit tam | FileCheck %s --check-prefix=TAM
// RUN: mdhc compile %s --target diannao --emit tis | FileCheck %s --check-prefix=TIS
// RUN: mdhc compile %s --target diannao --emit bound-tis | FileCheck %s --check-prefix=BOUND
// RUN: mdhc run %s --target diannao --check

// Each stage is a whole program.
// RUN: mdhc run %s --target diannao > %t.expected
// RUN: mdhc compile %s --target diannao --emit tam | mdhc run - --target diannao | diff - %t.expected
// RUN: mdhc compile %s --target diannao --emit tis | mdhc run - --target diannao | diff - %t.expected

// Binding cuts an instruction that has no loops of its own.
// RUN: mdhc compile %s --target diannao --emit tis | sed 's/cuts .*/cuts [] by []/' > %t.uncut
// RUN: mdh-opt %t.uncut --tis-bind=target=diannao | FileCheck %s --check-prefix=CUT
// RUN: mdhc run %t.uncut --target diannao | diff - %t.expected
// RUN: not mdh-opt %t.uncut --tis-bind=target=vta 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: not mdhc run %t.uncut 2>&1 | FileCheck %s --check-prefix=CPU

// TAM:      tam.offload {
// TAM:        scf.for
// TAM:          tam.tile depth 2 {
// TAM-NEXT:     ^bb0(%[[ACC:.*]]: memref<128xi32, "accumulators">):
// TAM:            tam.map {{.*}} to %[[ACC]]
// TAM:            scf.for
// TAM:              tam.copy{{.*}} memref<1600xi8>, memref<64xi16, "inputs">
// TAM:              tam.copy{{.*}} memref<1280xi8>, memref<512xi16, "weights">
// TAM:              tam.contract "gemm" {{.*}} roles [-1, 1, 2] cuts [1, 0] by [16, 1]
// TAM:            tam.copy{{.*}} from %[[ACC]]

// TIS:      tis.launch {
// TIS-DAG:    %[[SUMS:.*]] = tis.buffer : memref<2x128xi32, "accumulators">
// TIS-DAG:    %[[AS:.*]] = tis.buffer : memref<3x64xi16, "inputs">
// TIS:        scf.for
// TIS:          %[[ACC:.*]] = tis.next %[[SUMS]]
// TIS-NEXT:     tis.wait [[#ACC_FREE:]] on compute
// TIS-NEXT:     tis.vector
// TIS:          scf.for
// TIS:            %[[A:.*]] = tis.next %[[AS]]
// TIS:            tis.wait [[#A_FREE:]] on load
// TIS-NEXT:       tis.load {{.*}} to %[[A]]
// TIS-NEXT:       tis.signal [[#A_FREE+1]] on load
// TIS:            tis.wait [[#A_FREE+1]] on compute
// TIS:            tis.tensor "gemm" {{.*}} from %[[A]], {{.*}} to %[[ACC]]
// TIS:            tis.signal [[#A_FREE]] on compute
// TIS:          tis.signal [[#ACC_FREE+1]] on compute
// TIS:          tis.wait [[#ACC_FREE+1]] on store
// TIS-NEXT:     tis.store {{.*}} from %[[ACC]]
// TIS-NEXT:     tis.signal [[#ACC_FREE]] on store

// BOUND-COUNT-3: tis.buffer at 0
// CUT:   roles [-1, 1, 2] cuts [0, 1, 2] by [1, 16, 16]
// OTHER: error: instruction 'gemm' of machine 'vta' needs 'a' as i8 in 'inputs'
// CPU:   error: this program was decomposed for the back end "tensor"
func.func @product(%a: tensor<40x40xi8>, %b: tensor<40x32xi8>) -> tensor<40x32xi32> {
  %c = mdh.hom [i = 40 concat, j = 32 concat, k = 40 reduce add]
      ins(%a[i, k] : tensor<40x40xi8>, %b[k, j] : tensor<40x32xi8>) {
  ^bb0(%x: i8, %y: i8):
    %wx = arith.extsi %x : i8 to i32
    %wy = arith.extsi %y : i8 to i32
    %p = arith.muli %wx, %wy : i32
    mdh.yield %p : i32
  } -> [i, j] : tensor<40x32xi32> {mapping.plan = #mapping.plan<
      temporal(i, 4), stage(acc, accumulators, depth 2), temporal(k, 16),
      stage(a, inputs, depth 3), stage(b, weights), temporal(j, 16), temporal(i, 1),
      tensorize(gemm)>}
  return %c : tensor<40x32xi32>
}
