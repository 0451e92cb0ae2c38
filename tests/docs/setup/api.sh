gemmdb tune 8,8,8,1,f32 --budget 0.1s --db gemm.db
