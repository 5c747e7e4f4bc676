"""File input and output: `readers` and `writers` have one module per format family. Nothing here imports JAX."""
