"""Episodes to a certified stop."""

import time
from statistics import median

import pacframe
from benchmarks.common import table, verdict

SEEDS = range(5)
LAKE = {"markov": True, "return_range": (0, 1)}
# Environment, horizon, declared facts, the optimum, BPI-UCRL's episodes, and the target.
ROWS = [
    ("river-swim", 20, {}, 0.1699, 18_100, 6_000),
    ("river-swim", 200, {}, 0.402, 2_300, 1_150),
    ("double-chain", 20, {}, 0.0876, 135_000, 13_000),
    ("gym:FrozenLake-v1", 100, LAKE, 0.7442, 2_200_000, 100_000),
]


def runs(environment, horizon, status="certified", optimum=None, **facts):
    """The median episodes and CPU seconds."""
    episodes, seconds = [], []
    for seed in SEEDS:
        began = time.process_time()
        found = pacframe.learn(
            environment, horizon=horizon, epsilon=0.05, delta=0.1, seed=seed, **facts
        ).certificate
        seconds.append(time.process_time() - began)
        episodes.append(found.episodes)
        assert found.status == status, found
        assert optimum is None or found.lower <= optimum <= found.conditional_upper, found
    return median(episodes), median(seconds)


def main():
    rows = []
    for environment, horizon, facts, optimum, peer, target in ROWS:
        episodes, seconds = runs(environment, horizon, optimum=optimum, **facts)
        measured = f"{episodes:,}", f"{peer / episodes:.1f}×", f"{seconds:.2f}"
        rows.append(
            (
                f"{environment}, H = {horizon}",
                f"{peer:,}",
                f"{target:,}",
                *measured,
                verdict(episodes <= target),
            )
        )
    undeclared, _ = runs("gym:FrozenLake-v1", 100, "converged", 0.7442, return_range=(0, 1))
    sticky = {horizon: runs("sticky-chain", horizon)[0] for horizon in (10, 100, 1000, 10_000)}
    spread = max(sticky.values()) / min(sticky.values())
    counts = ", ".join(f"{count:,}" for count in sticky.values())
    ratios = [
        (
            "sticky-chain, H = 10, 100, 1,000, 10,000: largest over smallest",
            "1.5×",
            f"{spread:.2f}× ({counts})",
            verdict(spread <= 1.5),
        ),
        (
            "FrozenLake to `converged` with only its range declared, over `--markov`",
            "3×",
            f"{undeclared / episodes:.2f}× ({undeclared:,})",
            verdict(undeclared <= 3 * episodes),
        ),
    ]
    return f"""## Episodes to a certified stop

The `markov` recipe with ε = 0.05 and δ = 0.1; the median of {len(SEEDS)} seeds, counting every real
episode. Built-in domains declare their states, reward values and ranges, and FrozenLake its `return_range`.
BPI-UCRL is not on a package index and was **not run** here: its figures come from its authors' code, which
is given the states and the rewards.

{table(("task", "BPI-UCRL", "target", "episodes", "fewer by", "CPU s", ""), rows)}

{table(("ratio of episodes", "target", "measured", ""), ratios)}
"""
