"""The benchmark's tasks, cases and options."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from corrkg_jax.settings import Settings

ModelSize = Literal["base", "large", "tiny"]
CASES_BY_TASK = {
    "transport": ("distance", "gradient", "converged"),
    "train": ("with transport", "likelihood only", "with span head"),
    "decode": ("default", "fast", "paper"),
    "extract": ("tfidf", "textrank", "closed-kl", "variational-kl"),
    "host": ("default", "fast", "paper"),
}


class BenchmarkSettings(Settings):
    size: ModelSize = "base"
    """The model's dimensions: bart-base's, bart-large's, or tiny ones for a smoke test."""
    dtype: Literal["float32", "bfloat16"] | None = None
    """By default, the dtype that the other commands would choose."""
    count: PositiveInt | None = None
    """The number of problems or documents in one run. The default depends on the device."""
    workers: NonNegativeInt | None = None
    """The number of worker processes for `decode` and `host`. The default for `host` is that for an accelerator."""
    repeats: PositiveInt = 3
    """The minimum number of timed runs after the first run."""
    trace: Path | None = None
    """A directory for a profiler trace of one additional run of each case."""
