"""The files of a run: its identity and lock, its checkpoints and its metrics log."""
