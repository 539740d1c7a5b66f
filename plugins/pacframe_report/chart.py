"""A certificate's bounds as a picture: over the rounds of a run, or as bars where there was only one."""

import io
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from pacframe import Certificate
from pacframe.result import Round
from pacframe_report.drawing import inline

_PROVEN, _CONDITIONAL, _GREY = "#1d5fa8", "#c2410c", "#55606c"
_MAX_POINTS = 500


def bounds_chart(certificate: Certificate, rounds: Sequence[Round]) -> Markup | None:
    """None where no bound is finite."""
    found = certificate
    if np.isinf([found.lower, found.upper, found.conditional_lower, found.conditional_upper]).all():
        return None
    with mpl.rc_context():
        mpl.rcdefaults()  # the page looks the same whatever the user's own style
        mpl.rc("svg", fonttype="none", hashsalt="pacframe")
        mpl.rc("font", size=9)
        mpl.rc("axes.spines", top=False, right=False)
        rounds = [point for point in rounds if point.steps]
        over_time = len({point.steps for point in rounds}) > 1
        figure = Figure(figsize=(9.6, 2.5 if over_time else 1.4), layout="constrained")
        if over_time:
            _over_time(figure, rounds, found.epsilon)
        else:
            _bars(figure.subplots(), found)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return inline(svg.getvalue())


def _over_time(figure: Figure, rounds: Sequence[Round], epsilon: float) -> None:
    values, gaps = figure.subplots(1, 2)
    points = np.array(rounds, np.float64)[:: -(1 + len(rounds) // _MAX_POINTS)][::-1]
    points[np.isinf(points)] = np.nan
    column = dict(zip(Round._fields, points.T, strict=True))
    steps, proven = column["steps"], (column["lower"], column["upper"])
    conditional = column["conditional_lower"], column["conditional_upper"]
    series = [("proven", proven, _PROVEN, "-")]
    if not np.array_equal(proven, conditional, equal_nan=True):
        series.insert(0, ("conditional", conditional, _CONDITIONAL, "--"))
    for name, (low, high), colour, dashes in series:
        values.fill_between(steps, low, high, step="post", color=colour, alpha=0.1, linewidth=0)
        # A live run stops on the proven lower bound, whichever upper bound it uses.
        for axes, line, label in ((values, low, name), (values, high, None), (gaps, high - proven[0], None)):
            axes.step(steps, line, dashes, where="post", color=colour, label=label, marker=".", markersize=4)
    gaps.axhline(epsilon, color=_GREY, linestyle=":", label=f"ε = {epsilon:g}")
    gaps.set_yscale("log", nonpositive="mask")
    gaps.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    gaps.yaxis.set_major_formatter("{x:g}")
    gaps.yaxis.set_minor_formatter(NullFormatter())
    for axes, title in ((values, "lower and upper bound"), (gaps, "upper − proven lower")):
        axes.set(xlabel="steps", ylabel=title, xscale="log" if steps[-1] > 30 * steps[0] else "linear")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.legend(frameon=False)


def _bars(axes: Axes, found: Certificate) -> None:
    bars = [("proven", found.lower, found.upper, _PROVEN)]
    if found.condition:
        bars.append(("conditional", found.conditional_lower, found.conditional_upper, _CONDITIONAL))
    for row, (_, low, high, colour) in enumerate(bars):
        axes.plot(
            [low, high], [row, row], "|-", color=colour, linewidth=4, markersize=14, solid_capstyle="butt"
        )
    for value, name, dashes in ((found.estimate, "estimate", "-"), (found.baseline, "the log's mean", ":")):
        if value is not None:
            axes.axvline(value, color=_GREY, linestyle=dashes, linewidth=1, label=name)
            axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set_yticks(range(len(bars)), [name for name, *_ in bars])
    axes.set(xlabel="value", ylim=(len(bars) - 0.4, -0.6))
