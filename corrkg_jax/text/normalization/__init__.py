"""Conversion of pasted, scraped and typeset text to plain text, with offsets that map back to the input."""
