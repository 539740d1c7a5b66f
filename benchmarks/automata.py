"""Ronca and De Giacomo's algorithms: what they recover, Appendix C's claim, and AdaCT's time and memory."""

import math
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

import pacframe
from benchmarks.common import IMAGES, ROOT, cpu_seconds, table, verdict
from pacframe.sources import open_environment
from pacframe_automata.learners import adact_model
from pacframe_automata.tables import stop_probability
from pacframe_automata.transducer import isomorphism, minimal_transducer

DISCOUNT, SEEDS = 0.95, range(3)
NEAR = 0.01 / (1 - DISCOUNT)
PLOT_STEPS = 16_000_000
RECOVERIES = [
    ("rdp-2", "enemy-grid", {"m": 4}, 4e6),
    ("rdp-2", "enemy-grid", {"m": 16}, 16e6),
    ("rdp-2", "rotating-bandit", {}, 2e6),
    ("rdp-2", "rotating-bandit", {"reset": True}, 8e6),
    ("rdp-2", "cheat-bandit", {}, 2e6),
    ("rdp-2", "malfunction-bandit", {"k": 3}, 8e6),
    ("rdp-2", "malfunction-bandit", {"k": 5}, 8e6),
    ("rdp-1", "enemy-grid", {"m": 2}, 6e6),
    ("rdp-1", "rotating-bandit", {}, 12e6),
]


def loss(policy, model):
    best = model.start_value(pacframe.plan(model, discount=DISCOUNT).values)
    return best - pacframe.value(policy, model, discount=DISCOUNT)


def rounds(true, recipe, steps, seed, **keywords):
    """The algorithm's own stream. No evaluator runs, since only its policies are measured."""
    bound = len(true.states) if recipe == "rdp-2" else None
    return pacframe.iterate(
        true,
        recipe=recipe,
        max_states=bound,
        max_steps=steps,
        discount=DISCOUNT,
        seed=seed,
        evaluator=(),
        **keywords,
    )


def recovery_rows():
    for recipe, name, options, steps in RECOVERIES:
        true = minimal_transducer(pacframe.open_model(name, options))
        growth = {"explorer.growth": 8} if recipe == "rdp-2" else {}  # only the last round is measured
        results = [list(rounds(true, recipe, steps, seed, options=growth))[-1] for seed in SEEDS]
        same = sum(isomorphism(result.model, true) is not None for result in results)
        optimal = sum(loss(result.candidate, true) < 1e-4 for result in results)
        label = ", ".join([name, *(f"{key} = {value}" for key, value in options.items())])
        met = optimal == len(SEEDS) and (recipe == "rdp-1" or same == len(SEEDS))
        yield (
            f"`{recipe}`",
            label,
            f"{steps / 1e6:g}M",
            f"{same} of {len(SEEDS)}",
            f"{optimal} of {len(SEEDS)}",
            verdict(met),
        )


def steps_to_near_optimal(learner, m, seed):
    true = pacframe.open_model("enemy-grid", {"m": m})
    for result in rounds(true, "rdp-2", PLOT_STEPS, seed, learner=learner):
        if loss(result.candidate, true) <= NEAR:
            return result.certificate.steps
    return math.inf


def appendix_c():
    curves = {"adact": {}, "history-clustering": {}}
    for learner, curve in curves.items():
        for m in (2, 3, 4, 5, 6, 8, 12, 16):
            curve[m] = statistics.median(steps_to_near_optimal(learner, m, seed) for seed in SEEDS)
            if curve[m] == math.inf:
                break
    return curves


def plot(curves):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for learner, curve in curves.items():
        reached = {m: steps for m, steps in curve.items() if steps < math.inf}
        [line] = axes.semilogy(list(reached), list(reached.values()), "o-", label=learner)
        for m in curve.keys() - reached.keys():
            axes.semilogy(
                m, PLOT_STEPS, "^", color=line.get_color(), label=f"{learner}: not within the budget"
            )
    axes.set(xlabel="columns of the enemy grid, m", ylabel="steps to a near-optimal policy")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "appendix-c.png", dpi=130)


def growth_rates(curves):
    """AdaCT's exponent of m, and clustering's factor for each further column, by least squares."""
    adact, clustering = (
        {m: math.log(steps) for m, steps in curve.items() if steps < math.inf} for curve in curves.values()
    )
    exponent = statistics.linear_regression([math.log(m) for m in adact], list(adact.values())).slope
    return exponent, math.exp(statistics.linear_regression(list(clustering), list(clustering.values())).slope)


def grid_log(steps, seed=0):
    grid = pacframe.open_model("enemy-grid", {"m": 4})
    simulator = open_environment(grid, {}, pacframe.Objective(discount=DISCOUNT))
    uniform = pacframe.Policy.constant(grid.actions, grid.observations)
    request = pacframe.Request(uniform, steps // 40, 10_000, 0.0, stop_probability(8), steps)
    return simulator.play(request, seed)


def aalpy_seconds(log):
    from aalpy.learning_algs import run_Alergia_GSM

    steps = list(zip(log.action.tolist(), log.observation.tolist(), strict=True))
    traces = [["start", *steps[begin:end]] for begin, end in zip(log.offsets, log.offsets[1:], strict=False)]
    began = time.process_time()
    run_Alergia_GSM(traces, "mdp")
    return time.process_time() - began


def peak_megabytes(statement):
    """Of a fresh process, interpreter and libraries included. A child inherits ru_maxrss, but not VmHWM."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    code = f"import pacframe; {statement}; {report}"
    ran = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    return int(ran.stdout) * 1024 / 1e6


def peak_on_a_log():
    log = pacframe.Episodes.concatenate([grid_log(2_500_000, seed) for seed in range(4)])
    columns = {
        name: getattr(log, name) for name in ("offsets", "first", "action", "observation", "reward", "ending")
    }
    labels = range(len(log.observations))
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **columns)
        return peak_megabytes(
            "import numpy; from pacframe_automata.learners import adact_model; "
            f"log = pacframe.Episodes(range(2), {labels}, **numpy.load({file.name!r})); "
            "adact_model(log, 8, 0.05)"
        )


def speed_rows():
    log = grid_log(1_000_000)
    ours, theirs = cpu_seconds(lambda: adact_model(log, 8, 0.05)), aalpy_seconds(log)
    measured = f"{theirs / ours:,.0f}× ({ours:.3f} s against {theirs:.1f} s)"
    yield (
        "AdaCT on a log of 1M steps, against `run_Alergia_GSM`",
        "100×",
        measured,
        verdict(theirs >= 100 * ours),
    )
    run = "pacframe.learn('enemy-grid', recipe='rdp-2', max_states=8, max_steps=10.6e6, discount=0.95)"
    peak, on_log = peak_megabytes(run), peak_on_a_log()
    yield "peak memory of AdaCT on a log of 10M steps", "500 MB", f"{on_log:.0f} MB", verdict(on_log <= 500)
    yield "peak memory of `rdp-2` learning from 10M steps", "500 MB", f"{peak:.0f} MB", verdict(peak <= 500)


def main():
    speed, recoveries, curves = list(speed_rows()), list(recovery_rows()), appendix_c()
    plot(curves)
    exponent, factor = growth_rates(curves)
    columns = sorted(curves["adact"])

    def cell(steps):
        return (
            "not run"
            if steps is None
            else f"over {PLOT_STEPS / 1e6:g}M"
            if steps == math.inf
            else f"{steps / 1e3:,.0f}k"
        )

    growth = [[f"`{name}`", *(cell(curve.get(m)) for m in columns)] for name, curve in curves.items()]
    return f"""## Ronca and De Giacomo's algorithms

Discount {DISCOUNT}, δ = 0.05, and `max_states` equal to the true n. The target is an optimal policy on every
seed and, for `rdp-2`, an automaton isomorphic to the minimal one. The malfunction bandit with k = 5 has
μ = 0.01, for which AdaCT's threshold needs over a million episodes.

{table(["recipe", "domain", "steps", "isomorphic", "optimal policy", "verdict"], recoveries)}

Appendix C: steps until the policy is first within 0.01 a step of optimal on the enemy grid, as the median
of {len(SEEDS)} seeds. Both learners see the same episodes of Algorithm 2. The steps grow as m^{exponent:.1f}
for AdaCT, and {factor:.1f}-fold with each column for history clustering.

![Steps to a near-optimal policy against m](images/appendix-c.png)

{table(["learner", *(f"m = {m}" for m in columns)], growth)}

The log is of the enemy grid with m = 4 under Algorithm 2's exploration. Both learners get it in memory, in
their own format, and return a model.

{table(["job", "target", "measured", "verdict"], speed)}
"""


if __name__ == "__main__":
    print(main())
