import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from pacframe_confidence import betting, restaurant, set_backup


def wealth(values, mean, stake):
    return np.log1p(stake * (mean - values)).sum()


@pytest.mark.quick
@given(st.integers(0, 10_000), st.integers(2, 3000), st.sampled_from([0.02, 0.3, 5.0]))
def test_some_stake_has_earned_the_threshold_at_the_bound(seed, count, shape):
    """Lemma 1, against the wealth computed draw by draw."""
    values, surprise = np.random.default_rng(seed).beta(shape, 1.0, count), 4.0
    bound = betting.upper_mean(
        float(count), values.mean(), values.var(), values.max(), 1.0, 1.0, surprise, 0.0
    )
    assert values.mean() <= bound <= 1
    if bound < 1:
        safe = betting._STAKES * (1 - bound) <= 1 + 1e-12
        with np.errstate(all="ignore"):
            earned = np.array([wealth(values, bound, stake) for stake in betting._STAKES[safe]])
        assert np.nanmax(earned - betting._PRICES[safe]) >= surprise - 1e-9


def test_weights_and_shares_sum_to_at_most_one():
    assert np.exp(-betting._PRICES).sum() < 1
    assert 0.9 < sum(map(betting.share_of, range(1, 100_000))) < 1


@pytest.mark.parametrize("chance", [0.01, 0.5, 0.97])
def test_the_bound_holds_at_all_times_and_is_not_much_wider_than_a_normal_one(chance):
    delta, counts, misses = 0.2, np.arange(1.0, 2001), 0
    for seed in range(200):
        draws = (np.random.default_rng(seed).random(len(counts)) < chance).astype(float)
        sums = draws.cumsum()
        moments = np.column_stack(
            [counts, sums, sums, np.minimum.accumulate(draws), np.maximum.accumulate(draws)]
        )
        low, high = betting.mean_intervals(moments, moments, (0, 1), delta / 2, delta / 2).T
        misses += bool((low > chance).any() or (high < chance).any())
    assert misses <= delta * 200
    assert high[-1] - low[-1] < 9 * math.sqrt(chance * (1 - chance) / len(counts)) + 20 / len(counts)


def test_large_rewards_with_little_spread_keep_their_variance():
    moments = betting.no_moments(1)
    values = 1e9 + np.random.default_rng(0).random(1000)
    betting.add_moments(moments[0], values)
    assert values.var() <= betting.spread(moments, 0) <= 0.25


@given(st.integers(1, 500), st.integers(1, 500), st.floats(0.5, 30))
def test_the_largest_mean_is_at_least_the_exact_one_over_the_set(losses, wins, radius):
    """Lemma 4, against the root of the Bernoulli divergence."""
    share = wins / (losses + wins)

    def excess(chance):
        return losses * math.log((1 - share) / (1 - chance)) + wins * math.log(share / chance) - radius

    exact = brentq(excess, share, 1 - 1e-15)
    found = set_backup.largest_mean(np.array([0.0, 1.0]), np.array([losses, wins], float), 0, 2, 1.0, radius)
    assert exact - 1e-9 <= found <= share + 1.5 * (exact - share) + 1e-9


def test_the_restaurant_gives_all_patterns_a_total_probability_of_one():
    # The 15 ways to sort four draws into kinds, by the kinds' sizes.
    patterns = {(4,): 1, (3, 1): 4, (2, 2): 3, (2, 1, 1): 6, (1, 1, 1, 1): 1}
    total = sum(
        ways * math.exp(restaurant.log_restaurant(np.array(sizes, float), np.array([0, len(sizes)]))[0])
        for sizes, ways in patterns.items()
    )
    assert total == pytest.approx(1)
