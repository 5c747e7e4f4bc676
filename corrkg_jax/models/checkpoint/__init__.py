"""Reads and writes model directories in the formats of transformers and PEFT. It needs no JAX."""
