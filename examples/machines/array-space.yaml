# Variations of array.yaml, for `mdhc explore`.
version: 1
objective: edp
limits: {area_um2: 16e6, watts: 2}
vary:
  pe.count: [64, 128, 192, 256, 384, 512, 768, 1024]
  pe.bytes_per_cycle: [16, 32, 64, 128, 256]
  l1.capacity: [32 B, 64 B, 128 B, 256 B, 512 B, 1 KiB]
  l2.capacity: [64 KiB, 128 KiB, 256 KiB, 384 KiB, 512 KiB, 768 KiB]
