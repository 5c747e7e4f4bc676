"""Benchmarks of the solver, training, decoding and extraction. The inputs are synthetic, so nothing is downloaded."""
