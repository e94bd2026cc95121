# What MAESTRO assumes without a hardware file, and its constants for 8-bit
# elements. A hardware file changes the counts, capacities and bandwidths.
version: 1
name: maestro
backend: array
clock: 1 GHz
element_bytes: 1
filling: maestro
joules_per_operation: 2.3e-13
unit_area_um2: 283
unit_watts: 1.2223e-3
levels:
  - name: pe
    count: 7
    bytes_per_cycle: 2147483647
    latency_cycles: 0
    # An arbiter that grows with the square of the units, and a bus.
    area_um2: "-9377.060303, 2207.2930022, 509.6065078"
    area_um2_per_bandwidth: "2941.331851, 1492.5006956"
    watts: "-8.06174e-06, 1.897676e-06, 4.38124e-07"
    watts_per_bandwidth: "2.3116e-05, 1.17296e-05"
memories:
  # An access takes 1.68 and 18.61 times the energy of a multiply-add.
  - {name: l1, kind: scratchpad, per: pe, capacity: 2147483647 B, joules_per_byte: 3.864e-13, area_um2_per_byte: 0.104, watts_per_byte: 3.45e-6}
  - {name: l2, kind: scratchpad, capacity: 2147483647 B, joules_per_byte: 4.2803e-12, area_um2_per_byte: 0.104, watts_per_byte: 3.45e-6}
  - {name: memory, kind: main, capacity: 1 TiB, bytes_per_cycle: 70000}
