"""From a document to an encoder's input: windows of tokens, and the span head's table for each. No JAX is needed."""
