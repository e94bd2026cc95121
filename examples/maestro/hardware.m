num_pes: 64
l1_size_cstr: 128
l2_size_cstr: 16384
noc_bw_cstr: 64
offchip_bw_cstr: 32
