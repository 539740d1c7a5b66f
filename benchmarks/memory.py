"""Steps to a good policy where the observation hides the state."""

import math
import time
from statistics import median

import gymnasium

import pacframe
from benchmarks import lstar
from benchmarks.automata import aalpy_seconds, grid_log, peak_megabytes
from benchmarks.common import MODELS, ROOT, cpu_seconds, table, verdict
from pacframe_envs.simulator import Simulator

SEEDS = range(5)
GRID = {"discount": 0.95}
ALERGIA = f"{ROOT}/docs/examples/alergia/src/pacframe_alergia/learner.py:AlergiaLearner"
LSTAR_STEPS = 1_000_000
RANDOM_RDPS, RANDOM_STEPS = range(1000, 1050), 32_000_000


class Problem:
    def __init__(self, source, options, objective, allowed):
        self.model, self.objective, self.allowed = pacframe.open_model(source, options), objective, allowed
        self.optimum = self.model.start_value(pacframe.plan(self.model, **objective).values)

    def solved_by(self, policy):
        return self.optimum - pacframe.value(policy, self.model, **self.objective) <= self.allowed

    def live(self, steps, seed):
        return pacframe.learn(self.model, max_steps=steps, seed=seed, **self.objective).policy

    def logged(self, steps, seed, **keywords):
        """From the paper's exploration: uniform, with the stop probability 1/(10n + 1)."""
        model = self.model
        uniform = pacframe.Policy.constant(model.actions, model.observations)
        request = pacframe.Request(uniform, steps, 100_000, 0.0, 1 / (10 * len(model.states) + 1), steps)
        return pacframe.fit(Simulator(model).play(request, seed), **self.objective, **keywords).policy

    def passes(self, method, steps):
        return sum(self.solved_by(method(steps, seed)) for seed in SEEDS)

    def by_lstar(self):
        for rounds in (2, 4, 8, 16, 32, 64):
            learned, steps = lstar.learn(self.model, rounds, seed=0)
            if self.solved_by(pacframe.plan(learned, **self.objective).policy):
                return f"L*: {steps:,}"
            if steps > LSTAR_STEPS / 3:
                break
        return f"L*: over {steps:,}"

    def by_alergia(self, target):
        for steps in (target, 2 * target, 4 * target):
            if self.solved_by(self.logged(steps, 0, learner=ALERGIA, options={"learner.depth": 300})):
                return f"Alergia: {steps:,}"
        return f"Alergia: over {steps:,}"


def step_rows():
    grids = {m: Problem("enemy-grid", {"m": m}, GRID, 0.2) for m in (4, 16)}
    tasks = [
        ("enemy-grid m = 4, live", grids[4], "live", "FlexFringe: 8k", 4_000),
        ("enemy-grid m = 16, live", grids[16], "live", "FlexFringe: 32k", 12_000),
        ("enemy-grid m = 4, log", grids[4], "logged", "FlexFringe: 100k", 25_000),
        ("enemy-grid m = 16, log", grids[16], "logged", "FlexFringe: 500k", 200_000),
    ]
    for name, goal, horizon, peer, target in (
        ("mqtt", "crash", 10, "L*: 300k", 60_000),
        ("tcp", "crash", 10, "L*: 700k", 150_000),
        ("first_grid", "goal", 11, "L*: 250k", 60_000),
    ):
        if (path := MODELS / f"{name}.dot").exists():
            tasks.append(
                (
                    f"{name}.dot",
                    Problem(path, {"goal": goal}, {"horizon": horizon}, 0.02),
                    "live",
                    peer,
                    target,
                )
            )
    for name, problem, mode, peer, target in tasks:
        method = getattr(problem, mode)
        passed, fewest = problem.passes(method, target), target
        while problem.passes(method, fewest // 2) >= 4:
            fewest //= 2
        beside = problem.by_lstar() if mode == "live" else problem.by_alergia(target)
        yield (
            name,
            peer,
            beside,
            f"{target:,}",
            f"{passed} of 5",
            f"{fewest:,}" if passed >= 4 else "",
            verdict(passed >= 4),
        )


def steps_until_solved(problem, **keywords):
    """Where the proposed policy becomes good and then stays so while the data double."""
    since = None
    for result in pacframe.iterate(problem.model, epsilon=1e-3, max_steps=RANDOM_STEPS, **GRID, **keywords):
        since = (since or result.certificate.steps) if problem.solved_by(result.candidate) else None
        if since and result.certificate.steps >= 2 * since:
            break
    return since or math.inf


def random_rows():
    problems = [Problem("random-rdp", {"seed": seed}, GRID, 0.2) for seed in RANDOM_RDPS]
    ours = [steps_until_solved(each) for each in problems]
    theirs = [min(RANDOM_STEPS, steps_until_solved(each, recipe="rdp-2", max_states=10)) for each in problems]
    ratio = median(slow / fast for fast, slow in zip(ours, theirs, strict=True))
    measured = f"{ratio:,.0f}× (medians {median(ours):,.0f} and {median(theirs):,.0f} steps)"
    yield (
        f"{len(problems)} random RDPs of 10 states: AdaCT's steps over ours, at the median",
        "100×",
        measured,
        verdict(ratio >= 100),
    )


def log_rows():
    log, larger = (
        grid_log(1_000_000),
        pacframe.Episodes.concatenate([grid_log(2_500_000, seed) for seed in range(4)]),
    )
    ours, theirs = cpu_seconds(lambda: pacframe.fit(log, **GRID)), aalpy_seconds(log)
    measured = f"{theirs / ours:.0f}× ({ours:.2f} s against {theirs:.1f} s)"
    yield (
        "`fit` on 1M enemy-grid steps, against `run_Alergia_GSM`",
        "20×",
        measured,
        verdict(theirs >= 20 * ours),
    )
    peak = peak_megabytes(
        "from benchmarks.automata import grid_log; pacframe.fit(grid_log(1_000_000), discount=0.95)"
    )
    yield "its peak memory", "400 MB", f"{peak:.0f} MB", verdict(peak <= 400)
    growth = cpu_seconds(lambda: pacframe.fit(larger, **GRID), repeats=1) / ours
    yield "its time on ten times the steps", "about 10×", f"{growth:.1f}×", verdict(growth <= 13)


def gymnasium_rows():
    for name, horizon, facts, best in (
        ("popgym:popgym-RepeatFirstEasy-v0", 51, {"reward_range": (-1 / 51, 1 / 51)}, "1"),
        ("minigrid:MiniGrid-Empty-5x5-v0", 30, {"return_range": (0, 1)}, "0.955"),
    ):
        began = time.process_time()
        result = pacframe.learn(f"gym:{name}", horizon=horizon, max_steps=30_000, **facts)
        seconds = time.process_time() - began
        yield (
            name.partition(":")[2],
            best,
            f"{played_value(name, result.policy, horizon):.3f}",
            len(result.model.states),
            f"{seconds:.0f}",
        )


def played_value(name, policy, horizon, episodes=200):
    environment, agent, total = gymnasium.make(name), policy.agent(), 0.0
    for episode in range(episodes):
        action = agent.reset(environment.reset(seed=episode)[0])
        for _ in range(horizon):
            observation, reward, terminated, _, _ = environment.step(action)
            total += reward
            if terminated:
                break
            action = agent.step(observation, reward)
    return total / episodes


def main():
    return f"""## Steps to a good policy with hidden memory

The defaults, the same for every row, with `max_steps` at the target. A seed passes if its policy's exact
value is within 0.02 of optimal (on the enemy grid, 0.01 a step at γ = 0.95), and 4 of 5 must. "Passes down
to" halves the steps for as long as that holds. The best peers' figures were **not run** here. AALpy was, on
one seed: stochastic L* with its rounds doubled until it passes, and on logs IOAlergia through the example
plugin. L* learns the whole model and knows no goal.

{table(("task", "best peer", "AALpy, this run", "target", "passed", "passes down to", ""), step_rows())}

No random RDP below was used in designing the learner. AdaCT runs as `rdp-2` with the true number of states,
and counts as {RANDOM_STEPS:,} steps where it needs more.

{table(("job", "target", "measured", ""), [*random_rows(), *log_rows()])}

Through the Gymnasium adapter, after 30,000 steps; the value is the mean of 200 further episodes.

{table(("environment", "optimum", "value reached", "states", "CPU s"), gymnasium_rows())}
"""
