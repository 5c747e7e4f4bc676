"""Text processing shared by the generator, its training and the extractors. Nothing here imports JAX."""
