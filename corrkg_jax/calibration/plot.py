"""Plots F1 against the threshold. For vote thresholds, this is the paper's Figure 4."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from corrkg_jax.calibration.fitting import ThresholdSweep

_KIND_LABELS = ("Present", "Absent")
_CUTOFF_LABELS = ("5", "M")


def plot_sweep(path: Path, sweep: ThresholdSweep) -> None:
    """Write an image to `path` with one panel for each kind of phrase and each cutoff."""
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    for (kind, cutoff), axes in np.ndenumerate(figure.subplots(len(_KIND_LABELS), len(_CUTOFF_LABELS))):
        axes.plot(sweep.thresholds, sweep.f1[:, kind, cutoff], ".-", label="selected phrases")
        axes.axhline(
            sweep.unselected_f1[kind, cutoff], color="tab:orange", linestyle="--", label="all proposed phrases"
        )
        axes.axvline(sweep.chosen_thresholds[kind], color="grey", linestyle=":", label="chosen threshold")
        axes.set(title=f"{_KIND_LABELS[kind]} F1@{_CUTOFF_LABELS[cutoff]}", xlabel=sweep.axis_label)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
