"""Intervals for a known target width (docs/guarantees.md, "A bet tuned to the target")."""

import math

import numpy as np

from pacframe.arrays import Floats
from pacframe.jit import kernel
from pacframe.spec import Range
from pacframe_confidence.betting import mean_intervals

# The tuned bet is the tighter for returns near the ends of their range, and the mixture for all others.
_TUNED_SHARE = 0.75
_BISECTIONS = 30


@kernel
def _tuned_upper(counts: Floats, sums: Floats, gap: float, surprise: float) -> Floats:
    """For draws in [0, 1]: rejects each mean m that has lost e^surprise to the coin of bias m − gap."""
    bounds = np.ones(len(counts))
    for row in range(len(counts)):
        kept, wins = gap, min(max(sums[row], 0.0), counts[row])
        for _ in range(_BISECTIONS):  # the wealth rises with m
            mean = (kept + bounds[row]) / 2
            if (
                wins * math.log1p(-gap / mean) + (counts[row] - wins) * math.log1p(gap / (1 - mean))
                >= surprise
            ):
                bounds[row] = mean
            else:
                kept = mean
    return bounds


def tuned_intervals(lows: Floats, highs: Floats, limits: Range, radius: float, delta: float) -> Floats:
    """(rows, 2) intervals that hold at all times; each row is wrong with probability `delta`.

    `radius` is the half-width at which they are tightest, and must be fixed before the data.
    """
    floor, cap = limits
    mixture_delta = delta * (1 - _TUNED_SHARE) / 2
    intervals = mean_intervals(lows, highs, limits, mixture_delta, mixture_delta)
    width, counts = cap - floor, lows[:, 0].copy()
    if radius < width:
        bet = radius / width, -math.log(delta * _TUNED_SHARE / 2)
        below = _tuned_upper(counts, (counts * cap - lows[:, 1]) / width, *bet)
        above = _tuned_upper(counts, (highs[:, 1] - counts * floor) / width, *bet)
        intervals[:, 0] = np.maximum(intervals[:, 0], cap - below * width)
        intervals[:, 1] = np.minimum(intervals[:, 1], floor + above * width)
    return intervals
