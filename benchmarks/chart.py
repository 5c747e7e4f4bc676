"""Plot the throughputs that decode.py and train.py wrote with --output.

python benchmarks/chart.py decode.json [train.json] docs/images/speed.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

PROJECT_COLOR = "#1f6fb2"
PEER_COLOR = "#a6a6a6"


def compute_throughput(row):
    median_seconds, *_ = row["Seconds a document"]
    return 1 / median_seconds


def format_bar_label(row):
    f1_suffix = f"   F1 {row['Present F1@M']:.3f}" if "Present F1@M" in row else ""
    return f"{compute_throughput(row):.3g}{f1_suffix}"


def plot_throughputs(axes, title, rows):
    rows = sorted(rows, key=compute_throughput)
    names = [row["System"] for row in rows]
    throughputs = [compute_throughput(row) for row in rows]
    bars = axes.barh(
        names, throughputs, color=[PROJECT_COLOR if name.startswith("Ours") else PEER_COLOR for name in names]
    )
    axes.bar_label(bars, [format_bar_label(row) for row in rows], padding=3)
    axes.set(title=f"{title}, documents a second", xlim=(0, 1.4 * max(throughputs)))
    axes.spines[["top", "right"]].set_visible(False)


def main():
    *report_paths, image_path = sys.argv[1:]
    rows_by_title = {
        title: json.loads(Path(path).read_text())["rows"]
        for title, path in zip(("Decoding", "Training"), report_paths, strict=False)
    }
    figure = Figure(figsize=(8, 2.6 * len(rows_by_title)), layout="constrained")
    row_counts = [len(rows) for rows in rows_by_title.values()]
    subplots = figure.subplots(len(rows_by_title), height_ratios=row_counts, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(subplots, rows_by_title.items(), strict=True):
        plot_throughputs(axes, title, rows)
    figure.savefig(image_path, dpi=110)


if __name__ == "__main__":
    main()
