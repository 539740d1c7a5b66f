"""A Chinese restaurant process, which predicts outcomes without knowing how many there are."""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from pacframe.arrays import Floats, Ints, segment_sums

_NOVELTY = 0.5  # any positive value is valid


def log_restaurant(counts: Floats, offsets: Ints) -> Floats:
    """For each segment of outcome counts, the log-probability that the restaurant gives their sequence."""
    seating = segment_sums(gammaln(counts) + math.log(_NOVELTY), offsets)
    return np.asarray(seating + gammaln(_NOVELTY) - gammaln(_NOVELTY + segment_sums(counts, offsets)))


def log_best_fit(repeats: Floats, offsets: Ints) -> Floats:
    """For each segment, the largest that Σ repeats · ln p can be."""
    totals = segment_sums(repeats, offsets)
    return np.asarray(segment_sums(xlogy(repeats, repeats), offsets) - xlogy(totals, totals))


def radii(counts: Floats, offsets: Ints, delta: float) -> Floats:
    """Lemma 3's β. An outcome's first occurrence was predicted only as "new", so it is not counted."""
    return log_best_fit(counts - 1, offsets) - log_restaurant(counts, offsets) - math.log(delta)
