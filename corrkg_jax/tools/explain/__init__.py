"""The HTML page of `corrkg explain`."""
