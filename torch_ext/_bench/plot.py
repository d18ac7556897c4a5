"""A report as a picture. Needs matplotlib."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from .report import Report
from .timing import Ratio

OURS, STOCK = "#1f6fb4", "#d9822b"


def plot(report: Report, file: Path) -> None:
    rows = report.rows
    swept = len({(row.threads, row.isa) for row in rows}) > 1
    labels = [f"{row.case}" + f", {row.threads} threads, {row.isa}" * swept for row in rows]
    ours = [row.of_limit for row in rows]
    stock = [Ratio.of(row.stock, row.limit).median for row in rows]
    figure = Figure(figsize=(9, 1.6 + 0.19 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.hlines(places, ours, stock, color="lightgray", zorder=1)
    axes.scatter(stock, places, color=STOCK, marker="s", s=22, label="stock ATen")
    axes.scatter(ours, places, color=OURS, s=26, label="torch_ext")
    axes.set_yticks(places, labels, fontsize=8)
    axes.set(
        xscale="log",
        ylim=(len(rows), -1),
        xlabel="time over that of one copy, one read or one matrix product",
    )
    axes.xaxis.set_major_formatter(FormatStrFormatter("%gx"))
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="upper right")
    figure.suptitle(report.header(), fontsize=9)
    figure.savefig(file, dpi=100)
