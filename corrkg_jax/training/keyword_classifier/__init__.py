"""Training of the keyword classifier, which precedes the first step of a run."""
