"""English-specific resources: word lists, the dictionary, part-of-speech tagging and language detection."""
