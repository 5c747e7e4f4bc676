"""Tools built on the library: benchmarks, the paper's experiments and the explanation page."""
