"""Workers on a slow simulator, and what the driver and the player add to a fast one."""

import random
import tempfile
import time

import gymnasium

import pacframe
from benchmarks.common import cpu_seconds, table, verdict

SLOW_STEPS = 40_000
GYMNASIUM_JOBS = {
    "FrozenLake-v1": {"horizon": 100, "return_range": (0, 1), "max_steps": 400_000},
    "CliffWalking-v1": {"horizon": 50, "max_steps": 400_000},
    "Taxi-v4": {"horizon": 50, "max_steps": 400_000},
    "Blackjack-v1": {"horizon": 10, "reward_range": (-1, 1), "max_steps": 80_000},
}


class Sleepy(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0.001)
        return self.env.step(action)


def sleepy_lake():
    return Sleepy(gymnasium.make("FrozenLake-v1"))


def worker_rows():
    keywords = {"markov": True, "return_range": (0, 1), "horizon": 20, "max_steps": SLOW_STEPS}
    pacframe.learn("gym:FrozenLake-v1", **keywords)
    seconds, found = {}, {}
    for workers in (1, 4):
        began = time.perf_counter()
        found[workers] = pacframe.learn(f"{__file__}:sleepy_lake", workers=workers, **keywords).certificate
        seconds[workers] = time.perf_counter() - began
    ratio, same = seconds[1] / seconds[4], found[1] == found[4]
    measured = f"{ratio:.2f}× ({seconds[1]:.1f} s and {seconds[4]:.1f} s)"
    yield "4 workers against 1, at 1 ms a step", "3× faster", measured, verdict(ratio >= 3)
    yield "their certificates", "the same", "the same" if same else "different", verdict(same)


def bare_loop(name, horizon, steps):
    env = gymnasium.make(name)
    actions = random.Random(0).choices(range(env.action_space.n), k=steps)

    def loop():
        env.reset(seed=0)
        taken = 0
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            taken += 1
            if terminated or truncated or taken == horizon:
                env.reset()
                taken = 0

    return loop


def gymnasium_rows(folder):
    for name, keywords in GYMNASIUM_JOBS.items():
        job = {"markov": True, "epsilon": 0.001, "out": folder, "overwrite": True} | keywords
        pacframe.learn(f"gym:{name}", **job | {"max_steps": 2000})
        loop, times = bare_loop(name, job["horizon"], job["max_steps"]), [time.process_time()]
        for run in (loop, lambda name=name, job=job: pacframe.learn(f"gym:{name}", **job)):
            run()
            times.append(time.process_time())
        ratio = (times[2] - times[1]) / (times[1] - times[0])
        what = f"`learn --out` on {name}, {job['max_steps']:,} steps"
        yield what, "1.3× its bare loop", f"{ratio:.2f}×", verdict(ratio <= 1.3)


class Asking:
    """Asks for one short episode at a time."""

    def __init__(self, policy):
        self.request = pacframe.Request(policy, length=1)

    def advance(self, view, state, played):
        return self.request


def request_row():
    requests, policy = 5000, pacframe.plan("river-swim", horizon=1).policy
    keywords = {"explorer": Asking(policy), "evaluator": "monte-carlo", "max_episodes": requests}
    seconds = cpu_seconds(lambda: pacframe.learn("river-swim", horizon=1, **keywords), repeats=1)
    return "a request for one step, played, checked and counted", "", f"{1e6 * seconds / requests:.0f} µs", ""


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [*worker_rows(), *gymnasium_rows(folder), request_row()]
    return f"""## Workers and overhead

The slow simulator is FrozenLake with a sleep in each of its {SLOW_STEPS:,} steps. Its times are by the clock,
and include starting the workers. The other rows are CPU time. A bare loop steps the environment
with actions drawn beforehand; `learn` also plans, certifies and saves.

{table(["job", "target", "measured", "verdict"], rows)}
"""


if __name__ == "__main__":
    print(main())
