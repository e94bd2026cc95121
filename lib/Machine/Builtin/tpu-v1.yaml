# A model of Google's first Tensor Processing Unit (Jouppi et al., ISCA 2017).
# Weights come from DDR3 at 34 GB/s, through a queue of four tiles, and take 256
# cycles to enter the array. Other arrays cross PCIe at 14 GB/s. Latencies,
# energies and areas are estimates.
version: 1
name: tpu-v1
backend: tensor
clock: 700 MHz
vector_lanes: 256
joules_per_operation: 1e-13
unit_area_um2: 1200
unit_watts: 3e-4
memories:
  - {name: inputs, kind: scratchpad, capacity: 24 MiB, bytes_per_cycle: 20, joules_per_byte: 5e-12, area_um2_per_byte: 3.8, watts_per_byte: 2e-7}
  - {name: weights, kind: scratchpad, capacity: 256 KiB, joules_per_byte: 1e-12, area_um2_per_byte: 3.8, watts_per_byte: 2e-7}
  - {name: accumulators, kind: scratchpad, capacity: 4 MiB, bytes_per_cycle: 20, joules_per_byte: 3e-12, area_um2_per_byte: 4.7, watts_per_byte: 2e-7}
  - {name: memory, kind: main, capacity: 8 GiB, bytes_per_cycle: 48, latency_cycles: 200, joules_per_byte: 1e-10}
instructions:
  - name: gemm
    function: mul
    combiner: add
    latency_cycles: 512
    joules_per_point: 3e-13
    dims: [{name: i, extent: 1}, {name: j, extent: 256}, {name: k, extent: 256}]
    operands:
      - {name: a, type: i8, dims: "i, k", memory: inputs}
      - {name: b, type: i8, dims: "k, j", memory: weights, load_cycles: 256}
      - {name: acc, type: i32, dims: "i, j", memory: accumulators}
