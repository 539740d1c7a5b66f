"""A sweep's plot: value against steps, a panel for each environment."""

import math
import textwrap
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from scipy.special import stdtrit

from pacframe.sweeping.experiment import NAMED, Cell

Row = dict[str, Any]

MAX_PANELS = 24
_COLUMNS = 3
_PANEL_KEYS = ("horizon", "discount")
_EFFORT_KEYS = ("max_steps", "max_episodes", "max_seconds", "epsilon")  # each moves a point along its curve
_CURVE_KEYS = ("markov", "delta", "max_states", "distinguishability")
_MARKERS = "osD^vPX"
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pacframe",
}
_CAPTION = (
    "Points: the policy's exact value (hollow: its estimate), with a 95% interval over the seeds. "
    "Pale bars: the mean certificate, from lower to conditional upper. Dashed: the optimum."
)


def plot_files(finished: Sequence[tuple[Cell, Row]]) -> dict[str, bytes]:
    """The SVG holds labels as text, so it also shows the scripts that Matplotlib's font lacks."""
    panels: dict[str, dict[str, dict[tuple[Any, ...], list[Row]]]] = {}
    varying = [key for key in _CURVE_KEYS if len({cell.settings.get(key) for cell, _ in finished}) > 1]
    for cell, row in finished:
        panel = [
            cell.labels["environment"],
            *(f"{key} {row[key]}" for key in _PANEL_KEYS if row[key] is not None),
        ]
        curve = [cell.labels[key] for key in NAMED[1:] if key in cell.labels]
        curve += [f"{key}={cell.settings[key]}" for key in varying if key in cell.settings]
        points = panels.setdefault(", ".join(panel), {}).setdefault(", ".join(curve) or row["recipe"], {})
        points.setdefault(tuple(map(cell.settings.get, _EFFORT_KEYS)), []).append(row)
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _figure(panels)
        for kind, metadata in (("png", {}), ("svg", {"Date": None})):
            figure.savefig(buffer := BytesIO(), format=kind, dpi=120, metadata=metadata)
            files[f"plot.{kind}"] = buffer.getvalue()
            figure.set_layout_engine(None)  # laid out once
    return files


def _figure(panels: dict[str, dict[str, dict[tuple[Any, ...], list[Row]]]]) -> Figure:
    shown = list(panels.items())[:MAX_PANELS]
    columns, rows = min(_COLUMNS, len(shown)) or 1, math.ceil(len(shown) / _COLUMNS) or 1
    names = list(dict.fromkeys(name for _, curves in shown for name in curves))
    styles = {name: (f"C{at % 10}", _MARKERS[at % len(_MARKERS)]) for at, name in enumerate(names)}
    width = max(6.4, 4.4 * columns)
    figure = Figure((width, 3.2 * rows + 0.9 + 0.25 * len(names) / columns), layout="constrained")
    for index, (title, curves) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1)
        for at, (name, points) in enumerate(curves.items()):
            # Side by side, so that curves with the same budgets do not hide each other.
            _draw_curve(axes, list(points.values()), 1.08 ** (at - (len(curves) - 1) / 2), *styles[name])
        axes.set(title=_wrapped(title, 44), xlabel="steps", ylabel="value", xscale="log")
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.6, high * 1.6)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    if names:
        handles = [Line2D([], [], color=colour, marker=marker) for colour, marker in styles.values()]
        # A legend hides a label that begins with an underscore.
        labels = [f" {_wrapped(name, 50)}" for name in names]
        figure.legend(handles, labels, loc="outside upper center", ncols=columns + 1, frameon=False)
    more = f" The first {MAX_PANELS} of {len(panels)} panels." * (len(panels) > MAX_PANELS)
    caption = _CAPTION + more if panels else "No cell has finished."
    figure.supxlabel(textwrap.fill(caption, int(15 * width)), fontsize=8)
    return figure


def _wrapped(label: str, width: int) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in label)
    return textwrap.fill(printable, width, max_lines=3, placeholder="…")


def _column(rows: list[Row], name: str) -> Any:
    return np.array([row.get(name) for row in rows], np.float64)


def _draw_curve(axes: Axes, points: list[list[Row]], shift: float, colour: str, marker: str) -> None:
    exact = all(row.get("value") is not None for rows in points for row in rows)
    summary = []
    for rows in points:
        values = _column(rows, "value" if exact else "estimate")
        error = (
            stdtrit(len(rows) - 1, 0.975) * values.std(ddof=1) / len(rows) ** 0.5 if len(rows) > 1 else 0.0
        )
        steps, lower, upper = (_column(rows, name).mean() for name in ("steps", "lower", "conditional_upper"))
        summary.append((shift * max(steps, 1.0), values.mean(), error, lower, upper))
    steps, mean, error, lower, upper = np.array(sorted(summary)).T
    axes.vlines(steps, lower, upper, colour, linewidth=6, alpha=0.2)
    axes.errorbar(
        steps, mean, error, color=colour, marker=marker, mfc=colour if exact else "white", capsize=2
    )
    if (optimum := points[0][0].get("optimum")) is not None:
        axes.axhline(optimum, color="0.4", linestyle="--", linewidth=1, zorder=0)
