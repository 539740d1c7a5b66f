"""Wang et al.'s claim about long horizons, and `compare` against playing each policy."""

import itertools
import math
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import gymnasium
import numpy as np
from attrs import evolve
from matplotlib.figure import Figure

import pacframe
from benchmarks.common import IMAGES, cpu_seconds, table, verdict
from pacframe.comparison import comparison_run
from pacframe.running.driver import drive

HORIZONS = 10, 100, 1000, 10_000
SEEDS = range(3)
STATIONARY = list(itertools.product(range(2), repeat=4))
SCALED = {"evaluator.repetitions": 12, "evaluator.copies": 100}
LAKE = {"horizon": 100, "epsilon": 0.05, "delta": 0.05}


def frozen_lake():
    """Gymnasium's table, for the compiled simulator and for exact values."""
    moves = gymnasium.make("FrozenLake-v1").unwrapped.P
    rows = [
        pacframe.Transition(state, action, seen, float(reward), chance, None if ended else seen)
        for state in moves
        for action in moves[state]
        for chance, seen, reward, ended in moves[state][action]
    ]
    model = pacframe.Model.from_transitions(rows, [(0, 0, 1.0)], states=moves, observations=moves)
    return evolve(model, return_range=(0, 1))


def lake_policies(count):
    """The optimal policy, each time with a quarter of its states redrawn."""
    random = np.random.default_rng(0)
    tables = np.tile(pacframe.plan(frozen_lake(), discount=0.99).policy.table[0], (count, 1))
    redrawn = random.random((count, 16)).argsort(axis=1)[:, :4]
    np.put_along_axis(tables, redrawn, random.integers(4, size=redrawn.shape), axis=1)
    return tables


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_fresh_process(job):
    # A spawned process would inherit this one's peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(job).result()


def algorithm_3():
    P = [[[0.9, 0.1], [0.02, 0.98]], [[0.7, 0.3], [0.1, 0.9]]]
    model = evolve(pacframe.Model.from_arrays(P, [[0.0, 0.0], [0.1, 1.0]]), return_range=(0, 1))
    result = pacframe.learn(model, recipe="horizon-free", horizon=2, epsilon=0.5, delta=0.1)
    loss = pacframe.plan(model, horizon=2).values[0] - pacframe.value(result.policy, model, horizon=2)
    return result.certificate, loss, peak_megabytes()


def many_policies():
    ranking = pacframe.compare(lake_policies(100_000), frozen_lake(), horizon=100, epsilon=0.15)
    return ranking.status, peak_megabytes()


def sticky_chain_episodes():
    def median(run):
        # The longest horizon costs ten times the steps of all the others.
        return [
            statistics.median(run(H, seed) for seed in SEEDS[: 1 if H > 1000 else None]) for H in HORIZONS
        ]

    def compared(**keywords):
        return lambda H, seed: (
            pacframe.compare(STATIONARY, "sticky-chain", horizon=H, seed=seed, **keywords).episodes
        )

    def learned(H, seed):
        return pacframe.learn(
            "sticky-chain", horizon=H, delta=0.1, seed=seed, recipe="markov"
        ).certificate.episodes

    return {
        "sim-all": median(compared(evaluator="sim-all", epsilon=0.4, options=SCALED)),
        "tape": median(compared(delta=0.1)),
        "markov": median(learned),
    }


def plot(episodes):
    labels = {
        "sim-all": "sim-all, 16 policies (scaled constants: τ = 12, F = 100)",
        "tape": "tape, 16 policies to ±0.05",
        "markov": "the markov recipe, certified to 0.05",
    }
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, counts in episodes.items():
        axes.loglog(HORIZONS, counts, marker="o", label=labels[name])
    axes.loglog(
        HORIZONS,
        [episodes["tape"][0] * H / HORIZONS[0] for H in HORIZONS],
        ":",
        color="grey",
        label="linear in H",
    )
    axes.set(xlabel="horizon H", ylabel="real episodes", title="sticky-chain", ylim=(1e3, 1e7))
    axes.legend(loc="upper left", fontsize="small")
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "horizons.png", dpi=110)


def gymnasium_rate(steps=30_000):
    env, actions = gymnasium.make("FrozenLake-v1"), np.random.default_rng(0).integers(4, size=steps).tolist()

    def play():
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return steps / cpu_seconds(play)


def compare_rows():
    model, tables = frozen_lake(), lake_policies(1000)
    real = pacframe.compare(tables, "gym:FrozenLake-v1", markov=True, return_range=(0, 1), **LAKE)
    values = np.array(
        [pacframe.value(pacframe.Policy.from_table(each), model, horizon=100) for each in tables]
    )
    inside = int(((real.intervals[:, 0] <= values) & (values <= real.intervals[:, 1])).sum())
    fixed = len(tables) * math.ceil(math.log(2 * len(tables) / 0.05) / (2 * 0.05**2))
    adaptive = pacframe.compare(tables, model, evaluator="monte-carlo", **LAKE).episodes
    raced = pacframe.compare(tables, model, best_only=True, **LAKE).episodes

    began, run = time.process_time(), comparison_run(tables, model, False, LAKE)
    *_, _ = drive(run)
    seconds, readers = time.process_time() - began, run.states[run.lineup.evaluators[0]]["readers"]
    rate, bare = (readers["entries_read"] - readers["lows"][:, 0].sum()) / seconds, gymnasium_rate()
    status, megabytes = in_fresh_process(many_policies)
    for name, episodes in (("Hoeffding's fixed count", fixed), ("`monte-carlo`", adaptive)):
        ratio = episodes / real.episodes
        measured = f"{real.episodes:,} against {episodes:,}: {ratio:.0f}×"
        yield f"1,000 policies: real episodes against {name}", "25× fewer", measured, verdict(ratio >= 25)
    yield "intervals that hold the exact value", "all", f"{inside:,}", verdict(inside == len(tables))
    yield "real episodes for the best one only", "", f"{raced:,}", ""
    measured = f"{rate / 1e6:.0f}M against {bare / 1e6:.2f}M: {rate / bare:.0f}×"
    yield "synthetic steps a second, whole run", "100× Gymnasium", measured, verdict(rate >= 100 * bare)
    yield (
        "100,000 policies to ±0.15",
        "1 GB",
        f"{megabytes:.0f} MB",
        verdict(status == "certified" and megabytes < 1000),
    )


def main():
    found, loss, megabytes = in_fresh_process(algorithm_3)
    rows = [
        (
            "Algorithm 3, its own constants: S = A = H = 2, ε = 0.5, δ = 0.1",
            "ε-optimal, under 1 GB",
            f"{found.status}, loss {loss:.3f}, {found.episodes:,} episodes, {megabytes:.0f} MB",
            verdict(found.status == "certified" and loss <= 0.5 and megabytes < 1000),
        )
    ]
    episodes = sticky_chain_episodes()
    plot(episodes)
    for name, most in (("sim-all", None), ("tape", 1.5), ("markov", 2)):
        counts, label = episodes[name], f"`{name}`" + " (scaled constants)" * (name == "sim-all")
        ratio = max(counts) / min(counts)
        measured = ", ".join(f"{count:,.0f}" for count in counts) + f": {ratio:.2f}×"
        judged = (f"at most {most}×", measured, verdict(ratio <= most)) if most else ("", measured, "")
        rows.append((f"sticky-chain, largest over smallest count, {label}", *judged))
    return f"""## Long horizons and `compare`

Real episodes on sticky-chain at H = 10, 100, 1,000 and 10,000, with ε = 0.05 and δ = 0.1: the median of
three seeds, and one seed at the longest. `tape` and `sim-all` judge the 16 stationary policies. `sim-all` has
scaled constants (τ = 12, F = 100, ε = 0.4), so its counts show a shape and certify nothing.

![Real episodes against the horizon](images/horizons.png)

The FrozenLake policies are the optimal one with a quarter of its states redrawn, judged to ±0.05 with
δ = 0.05 at H = 100. `tape`'s count is from Gymnasium itself. The other rows use its table in the compiled
simulator.

{table(["job", "target", "measured", "verdict"], [*rows, *compare_rows()])}"""


if __name__ == "__main__":
    print(main())
