"""A bound on a mean that holds at all times, from the sample's moments (docs/guarantees.md, Lemma 1).

A gambler who stakes λ on "the mean is below μ" has the wealth ∏ (1 + λ(μ − x)). At the true mean that is a
martingale, so by Ville's inequality a weighted mixture of stakes stays under 1/δ. Any stake may be chosen
after seeing the data, at the price of its weight.
"""

import math

import numpy as np

from pacframe.arrays import Floats
from pacframe.jit import kernel

# Stakes are 2^(j/2) over the range's width. Their weights telescope to a sum below 1.
_LOWEST, _SPREAD = -60, 12
_EXPONENTS = np.arange(_LOWEST, 121)
_STAKES = 2.0 ** (_EXPONENTS / 2)
_PRICES = np.log(2 * (np.abs(_EXPONENTS) + _SPREAD) * (np.abs(_EXPONENTS) + _SPREAD + 1) / _SPREAD)
_HALF_LOG_2 = math.log(2) / 2
_TYPICAL_PRICE = 4.0  # guides the choice of a stake, and is no part of any bound


@kernel
def upper_mean(
    count: float,
    mean: float,
    variance: float,
    largest: float,
    top: float,
    width: float,
    surprise: float,
    slack: float,
) -> float:
    """An upper bound on the mean of draws that are at most `top`, wrong with probability e^−surprise.

    `largest` is the sample's maximum, and `width` is any scale fixed before the data. With `slack` above 0,
    bounds that share one δ may fall short, by at most `slack` all together (Lemma 2).
    """
    if count < 2 or top <= mean or width <= 0:
        return top
    # The stake that would be best in hindsight, and then its two neighbours on the grid.
    rate = (surprise + _TYPICAL_PRICE) / (count - 1)
    ideal = 1 / max(top - mean, 1.5 * (largest - mean), math.sqrt(variance / (2 * rate)))
    below = math.floor((math.log(ideal * width) + rate) / _HALF_LOG_2) - _LOWEST
    below = int(min(max(below, 0), len(_STAKES) - 2))
    relief = math.log(2 * count * slack / width) if slack > 0 else -math.inf
    best = top
    for index in range(below, below + 2):
        stake = _STAKES[index] / width
        needed = max(0.0, surprise + _PRICES[index] - max(0.0, relief + (index + _LOWEST) * _HALF_LOG_2))
        shrunk = stake / (1 + needed / (count - 1))
        reach = shrunk * (largest - mean)
        if reach < 1:
            # ln(1 + z) ≥ z − curvature · z² for z ≥ −reach.
            curvature = 0.5 + reach / (3 * (1 - reach))
            growth = (needed + count * curvature * shrunk * shrunk * variance) / (count - 1)
            excess = (
                growth / (1 - growth / 2) if growth < 0.25 else math.expm1(growth)
            )  # at least e^growth − 1
            best = min(best, max(mean + excess / stake, top - 1 / stake))
    return best


@kernel
def spread(moments: Floats, row: int) -> float:
    """The variance of a row's values, rounded up. A row is (count, sum, sum of squares, least, greatest)."""
    count, reach = moments[row, 0], moments[row, 4] - moments[row, 3]
    mean, square = moments[row, 1] / count, moments[row, 2] / count
    # Subtracting two large numbers loses digits; Popoviciu's inequality does not.
    return float(min(max(square - mean * mean, 0.0) + 1e-10 * square, reach * reach / 4))


@kernel
def mean_bounds(moments: Floats, sign: float, limits: Floats, width: float, surprise: float) -> Floats:
    """For each row of moments, an upper (`sign` 1) or lower (−1) bound on its mean, at worst its limit."""
    bounds = limits.copy()
    for row in range(len(moments)):
        if moments[row, 0] > 0:
            mean = min(max(moments[row, 1] / moments[row, 0], moments[row, 3]), moments[row, 4])
            largest = moments[row, 4] if sign > 0 else -moments[row, 3]
            variance, top = spread(moments, row), sign * limits[row]
            bounds[row] = sign * upper_mean(
                moments[row, 0], sign * mean, variance, largest, top, width, surprise, 0.0
            )
    return bounds


def no_moments(rows: int) -> Floats:
    return np.tile([0.0, 0.0, 0.0, np.inf, -np.inf], (rows, 1))


def add_moments(row: Floats, values: Floats) -> None:
    if len(values):
        row[:3] += len(values), values.sum(), np.square(values).sum()
        row[3:] = min(row[3], values.min()), max(row[4], values.max())


def mean_intervals(
    low_moments: Floats,
    high_moments: Floats,
    limits: tuple[float, float],
    low_delta: float,
    high_delta: float,
) -> Floats:
    """(rows, 2) intervals within `limits`; each end of each row is wrong with its own δ.

    The two sets of moments are of scores never above, and never below, the draws whose mean is wanted.
    """
    floor, cap = limits
    if not math.isfinite(cap - floor):
        return np.tile([floor, cap], (len(low_moments), 1))
    ends = (low_moments, -1.0, floor, low_delta), (high_moments, 1.0, cap, high_delta)
    return np.column_stack([
        mean_bounds(moments, sign, np.full(len(moments), float(limit)), float(cap - floor), -math.log(delta))
        for moments, sign, limit, delta in ends
    ])  # fmt: skip


def share_of(index: int) -> float:
    """The share of δ for the index-th (from 1) of an endless sequence. It telescopes to 1."""
    return 1 / math.log2(index + 1) - 1 / math.log2(index + 2)
