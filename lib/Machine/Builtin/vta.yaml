# A model of the Versatile Tensor Accelerator in its default shape (Moreau et
# al., IEEE Micro 2019), behind a port of 64 bits. Latencies, energies and areas
# are estimates.
version: 1
name: vta
backend: tensor
clock: 100 MHz
vector_lanes: 16
joules_per_operation: 1e-13
unit_area_um2: 600
unit_watts: 5e-5
memories:
  - {name: inputs, kind: scratchpad, capacity: 32 KiB, joules_per_byte: 1e-12, area_um2_per_byte: 2, watts_per_byte: 2e-7}
  - {name: weights, kind: scratchpad, capacity: 256 KiB, joules_per_byte: 2.5e-12, area_um2_per_byte: 2, watts_per_byte: 2e-7}
  - {name: accumulators, kind: scratchpad, capacity: 128 KiB, joules_per_byte: 2e-12, area_um2_per_byte: 2, watts_per_byte: 2e-7}
  - {name: memory, kind: main, capacity: 512 MiB, bytes_per_cycle: 8, latency_cycles: 30, joules_per_byte: 1e-10}
instructions:
  - name: gemm
    function: mul
    combiner: add
    latency_cycles: 8
    joules_per_point: 3e-13
    dims: [{name: i, extent: 1}, {name: j, extent: 16}, {name: k, extent: 16}]
    operands:
      - {name: a, type: i8, dims: "i, k", memory: inputs}
      - {name: b, type: i8, dims: "k, j", memory: weights}
      - {name: acc, type: i32, dims: "i, j", memory: accumulators}
