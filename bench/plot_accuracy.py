"""Draws the figures of docs/accuracy.md from the table that `./dev bench accuracy` leaves."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parent.parent
SHOWN = {
    "h100-node": "all_reduce on 1 x 8",
    "b200-node": "all_gather on 1 x 8",
    "sophia-a100-2n": "all_reduce on 2 x 8",
    "p5-2n": "all_reduce on 2 x 8",
    "alps-gh200": "all_reduce on 16 x 4",
    "gb300-racks": "alltoall on 32 x 4",
}


@dataclass(frozen=True)
class Point:
    """Bus bandwidths in GB/s at one size."""

    data_set: str
    series: str
    size: int
    measured: float
    fitted: float
    held_out: float
    low: float
    high: float


def read_points() -> list[Point]:
    with (ROOT / "build/accuracy.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    return [Point(row[0], row[1], int(row[2]), *map(float, row[3:])) for row in rows]


def draw_curves(points: list[Point]) -> None:
    figure, panels = plt.subplots(2, 3, figsize=(12, 6.5), layout="constrained")
    for panel, (data_set, series) in zip(panels.flat, SHOWN.items(), strict=True):
        own = [p for p in points if p.data_set == data_set and p.series.startswith(series)]
        sizes = [p.size for p in own]
        low, high = [p.low for p in own], [p.high for p in own]
        panel.fill_between(sizes, low, high, alpha=0.2, label="range, held out")
        panel.plot(sizes, [p.held_out for p in own], label="held out")
        panel.plot(sizes, [p.fitted for p in own], "--", label="fitted")
        panel.plot(sizes, [p.measured for p in own], "k.", label="measured")
        panel.set_xscale("log", base=2)
        panel.set_title(f"{data_set}: {series}", fontsize=10)
    panels.flat[0].legend()
    figure.supxlabel("size, bytes")
    figure.supylabel("bus bandwidth, GB/s")
    figure.savefig(ROOT / "docs/images/curves.png", dpi=80)


def draw_residuals(points: list[Point]) -> None:
    rows: dict[str, int] = defaultdict(int)
    for point in points:
        rows[point.data_set] += 1
    # One set of thousands of rows would hide the others.
    kept = [p for i, p in enumerate(points) if i % (1 + rows[p.data_set] // 300) == 0]
    by_octave: dict[int, list[float]] = defaultdict(list)
    for point in kept:
        by_octave[point.size.bit_length() - 1].append(point.measured / point.held_out)
    octaves = sorted(octave for octave, ratios in by_octave.items() if len(ratios) >= 10)
    deciles = [quantiles(by_octave[octave], n=10) for octave in octaves]
    sizes = [2**octave for octave in octaves]

    figure, panel = plt.subplots(figsize=(12, 4), layout="constrained")
    ratios = [p.measured / p.held_out for p in kept]
    panel.plot([p.size for p in kept], ratios, "k.", alpha=0.15, markersize=4)
    low, high = [d[0] for d in deciles], [d[-1] for d in deciles]
    panel.fill_between(sizes, low, high, alpha=0.25, label="10th to 90th percentile")
    panel.plot(sizes, [d[4] for d in deciles], label="median")
    panel.set_xscale("log", base=2)
    panel.set(ylim=(0, 2.5), xlabel="size, bytes", ylabel="predicted / measured time, held out")
    panel.grid(axis="y")
    panel.legend()
    figure.savefig(ROOT / "docs/images/residuals.png", dpi=80)


if __name__ == "__main__":
    all_points = read_points()
    draw_curves(all_points)
    draw_residuals(all_points)
