"""Candidate phrases, their ranking and their selection. Nothing here imports JAX."""
