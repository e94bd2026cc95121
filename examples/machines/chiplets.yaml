# Sixteen chiplets of 64 units, each with a buffer of its own. The links between
# chiplets carry every element apart. All constants are estimates.
version: 1
name: chiplets
backend: array
clock: 1 GHz
element_bytes: 1
joules_per_operation: 2e-13
unit_area_um2: 600
levels:
  - {name: chiplet, count: 16, bytes_per_cycle: 128, latency_cycles: 20, joules_per_byte: 8e-12, multicast: false, reduction: false, forwarding: false}
  - {name: pe, count: 64, bytes_per_cycle: 64, joules_per_byte: 2e-13}
memories:
  - {name: l1, kind: scratchpad, per: pe, capacity: 256 B, joules_per_byte: 1e-13, area_um2_per_byte: 6}
  - {name: l2, kind: scratchpad, per: chiplet, capacity: 64 KiB, joules_per_byte: 1e-12, area_um2_per_byte: 2}
  - {name: l3, kind: scratchpad, capacity: 2 MiB, joules_per_byte: 5e-12, area_um2_per_byte: 2}
  - {name: memory, kind: main, capacity: 8 GiB, bytes_per_cycle: 32, latency_cycles: 100, joules_per_byte: 8e-11}
