# An array of 16-bit processing elements with one shared buffer. All constants
# are estimates for 65 nm. The energies keep the ratios that Chen et al. give
# for Eyeriss (ISCA 2016): an access to a unit's own 512 B costs about one
# multiply-add, the network 2, a buffer of 128 KiB 6, and main memory 200.
version: 1
name: array
backend: array
clock: 500 MHz
element_bytes: 2
idle_watts: 0.02
joules_per_operation: 1e-12
unit_area_um2: 8000
unit_watts: 5e-4
levels:
  - name: pe
    count: 256
    bytes_per_cycle: 64
    latency_cycles: 2
    joules_per_byte: 1e-12
    area_um2: "0, 1000"
    area_um2_per_bandwidth: "2000, 60"
    watts_per_bandwidth: "1e-4, 2e-6"
memories:
  - {name: l1, kind: scratchpad, per: pe, capacity: 512 B, joules_per_byte: 1.5e-13, joules_per_root_kib: 5e-13, area_um2_per_byte: 30, watts_per_byte: 1e-6}
  - {name: l2, kind: scratchpad, capacity: 256 KiB, joules_per_byte: 7.5e-13, joules_per_root_kib: 2e-13, area_um2_per_byte: 12, watts_per_byte: 1e-7}
  - {name: memory, kind: main, capacity: 4 GiB, bytes_per_cycle: 16, latency_cycles: 50, joules_per_byte: 1e-10}
