"""The paper's experiments: training its variants, decoding the test sets, and building its five tables."""
