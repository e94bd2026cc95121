# A model of DianNao (Chen et al., ASPLOS 2014): 16 neurons of 16 synapses, on
# 16-bit values. Its sums have 32 bits here, so that they are exact. Latencies,
# energies and areas are estimates.
version: 1
name: diannao
backend: tensor
clock: 980 MHz
vector_lanes: 16
joules_per_operation: 2e-13
unit_area_um2: 3300
unit_watts: 5e-4
memories:
  - {name: inputs, kind: scratchpad, capacity: 2 KiB, joules_per_byte: 1e-12, area_um2_per_byte: 200, watts_per_byte: 2e-7}
  - {name: weights, kind: scratchpad, capacity: 32 KiB, joules_per_byte: 1.5e-12, area_um2_per_byte: 35, watts_per_byte: 2e-7}
  - {name: accumulators, kind: scratchpad, capacity: 2 KiB, joules_per_byte: 1e-12, area_um2_per_byte: 200, watts_per_byte: 2e-7}
  - {name: memory, kind: main, capacity: 4 GiB, bytes_per_cycle: 256, latency_cycles: 50, joules_per_byte: 1e-10}
instructions:
  - name: gemm
    function: mul
    combiner: add
    latency_cycles: 8
    joules_per_point: 1e-12
    dims: [{name: i, extent: 1}, {name: j, extent: 16}, {name: k, extent: 16}]
    operands:
      - {name: a, type: i16, dims: "i, k", memory: inputs}
      - {name: b, type: i16, dims: "k, j", memory: weights}
      - {name: acc, type: i32, dims: "i, j", memory: accumulators}
