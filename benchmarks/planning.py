"""`pacframe.plan` against QuantEcon, Storm and mdpsolver, on the same arrays."""

import time
import warnings
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

import pacframe
from benchmarks import planning_models as models
from benchmarks import planning_peers as peers
from benchmarks.common import cpu_seconds, table, verdict

EPSILON = 1e-4
PEERS = {"QuantEcon": "quantecon", "Storm": "stormpy", "mdpsolver": "mdpsolver"}
SOLVERS = {"QuantEcon": peers.quantecon, "Storm": peers.storm, "mdpsolver": peers.mdpsolver}
_LONG = 0.5  # a peer that takes this many seconds is timed only once


def ours(arrays, objective):
    """The plan, its time, and the time with `from_arrays`."""
    model = pacframe.Model.from_arrays(*arrays)

    def solve(known=model):
        return pacframe.plan(known, epsilon=EPSILON, **objective)

    repeats = 1 if len(model.states) > 200_000 else 5
    return (
        solve(),
        cpu_seconds(solve, repeats),
        cpu_seconds(lambda: solve(pacframe.Model.from_arrays(*arrays)), 1),
    )


def theirs(name, arrays, objective, plan):
    """A peer's time, or None if it is not installed. Its values must agree with ours."""
    if not find_spec(PEERS[name]):
        return None
    job, times = SOLVERS[name](*arrays, EPSILON, **objective), []
    while len(times) < (1 if name == "mdpsolver" else 4) and sum(times) < _LONG:
        began = time.process_time()
        values = job()
        times.append(time.process_time() - began)
    # Storm's default stopping rule is relative, and proves nothing.
    np.testing.assert_allclose(values, plan.values, atol=2 * EPSILON, rtol=1e-2 if name == "Storm" else 0)
    return min(times)


def row(job, arrays, objective, names, target=None):
    plan, alone, whole = ours(arrays, objective)
    times = {name: theirs(name, arrays, objective, plan) for name in names}
    listed = "; ".join(
        f"{name} {seconds:.3g}" if seconds else f"{name} not run" for name, seconds in times.items()
    )
    best = min(filter(None, times.values()), default=None)
    cells = [job, f"{alone:.3g}", f"{whole:.3g}", listed or "not run", f"{best / alone:.1f}×" if best else ""]
    return [*cells, f"{target}×", verdict(best / alone >= target) if best else "no peer"] if target else cells


def target_rows():
    job = "random sparse, S = 100,000, A = 4, γ = 0.99"
    yield row(job, models.random_sparse(100_000), {"discount": 0.99}, ["QuantEcon", "mdpsolver"], 2)
    grid, objective = models.grid(300), {"discount": 0.999}
    yield row(
        "300×300 grid, γ = 0.999, shuffled", models.shuffled(grid), objective, ["QuantEcon", "Storm"], 5
    )
    yield row("the same, by rows, goal last", grid, objective, ["Storm"], 1)
    yield row(
        "the same, by rows, goal first",
        models.renumbered(grid, np.arange(90_000)[::-1]),
        objective,
        ["Storm"],
        1,
    )
    yield row(
        "dense, S = 1,000, A = 10, γ = 0.99",
        models.random_dense(1000, 10),
        {"discount": 0.99},
        ["QuantEcon"],
        1,
    )
    job = "random sparse, S = 1,000, A = 4, H = 10,000"
    yield row(job, models.random_sparse(1000), {"horizon": 10_000}, ["QuantEcon", "Storm"], 2)


def other_rows():
    near_one, quantecon = {"discount": 0.9999}, ["QuantEcon"]
    yield row("RiverSwim, S = 6, γ = 0.99", models.river(6), {"discount": 0.99}, quantecon)
    yield row("RiverSwim, S = 6, H = 100,000", models.river(6), {"horizon": 100_000}, ["Storm"])
    yield row(
        "random sparse, S = 1,000,000, γ = 0.99", models.random_sparse(10**6), {"discount": 0.99}, quantecon
    )
    yield row(
        "random sparse, S = 10,000, A = 50, γ = 0.9999", models.random_sparse(10_000, 50), near_one, quantecon
    )
    yield row("period 3, S = 3,000, γ = 0.9999", models.random_sparse(3000, period=3), near_one, quantecon)
    yield row(
        "period 3, S = 999, H = 10,000",
        models.random_sparse(999, period=3),
        {"horizon": 10_000},
        ["Storm", *quantecon],
    )
    yield row(
        "RiverSwim, S = 3,000, γ = 0.9999, shuffled", models.shuffled(models.river(3000)), near_one, quantecon
    )
    yield row(
        "100×100 grid, random rewards, γ = 0.999", models.grid(100, "random"), {"discount": 0.999}, quantecon
    )
    yield row("absorbing, S = 1,000, H = 10,000", models.absorbing(1000), {"horizon": 10_000}, ["Storm"])
    yield row("50×50 grid, step costs, H = 100,000", models.grid(50, "cost"), {"horizon": 100_000}, ["Storm"])
    yield row(
        "1000×1000 grid, γ = 0.999, shuffled", models.shuffled(models.grid(1000)), {"discount": 0.999}, []
    )


def main():
    header = ["job", "pacframe", "with `from_arrays`", "peers", "best peer / pacframe"]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        targets, others = list(target_rows()), list(other_rows())
    return f"""## Planning

CPU seconds on one core to ε = {EPSILON:g}, without compilation. Peers are timed without building their
models, and their values are checked against pacframe's. QuantEcon runs modified policy iteration with
`max_iter` raised, or backward induction. Storm runs its default solver, and is asked for no policy and no
proven bound. `from_arrays` checks and copies the arrays.

{table([*header, "target", "verdict"], targets)}

Other shapes and sizes:

{table(header, others)}
"""


if __name__ == "__main__":
    print(main())
