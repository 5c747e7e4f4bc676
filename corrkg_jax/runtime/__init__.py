"""Hardware-dependent code: matrix multiplication, dtype choice, compilation, memory allocation and sharding."""
