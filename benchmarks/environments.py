"""The simulator's step rate, and what `learn` adds to a Gymnasium environment's own time."""

import itertools
import time

import gymnasium
import numpy as np

import pacframe
from benchmarks.common import cpu_seconds, table, verdict
from pacframe_envs.simulator import Simulator

DOMAINS = [("river-swim", {}), ("enemy-grid", {}), ("random-mdp", {"states": 1000})]
# Each with its horizon, the steps to play, and what is declared.
GYMNASIUM = [
    ("FrozenLake-v1", 100, 600_000, {"return_range": (0, 1)}),
    ("FrozenLake-v1", 100, 2_500_000, {"return_range": (0, 1)}),
    ("Taxi-v4", 200, 300_000, {}),
    ("CliffWalking-v1", 100, 400_000, {}),
    ("Blackjack-v1", 10, 60_000, {"reward_range": (-1, 1)}),
]


def bare_seconds(identifier, steps, episodes):
    """The user's own loop, on `gymnasium.make`, with as many steps and as many resets."""
    env = gymnasium.make(identifier)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)
    began, resets = time.process_time(), 0
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
            resets += 1
    looped = time.process_time() - began
    reset = cpu_seconds(lambda: [env.reset() for _ in range(1000)], repeats=1) / 1000
    return looped + (episodes - resets) * reset


def simulator_rows():
    steps = 200_000
    peer = steps / min(bare_seconds("FrozenLake-v1", steps, episodes=steps // 100) for _ in range(2))
    for name, options in DOMAINS:
        objective = pacframe.Objective(horizon=100)
        model = pacframe.open_model(name, options, objective)
        policy = pacframe.plan(model, horizon=100).policy
        simulator, request = Simulator(model), pacframe.Request(policy, episodes=20_000, length=100)
        rate = simulator.play(request, 0).steps / cpu_seconds(lambda: simulator.play(request, 0))  # noqa: B023
        measured = f"{rate / 1e6:.0f}M steps/s, {rate / peer:.0f}× ({peer / 1e6:.2f}M)"
        yield (
            f"simulate {name}, {len(model.states):,} states",
            "100× FrozenLake",
            measured,
            verdict(rate >= 100 * peer),
        )


def learn_rows():
    for markov, (identifier, horizon, steps, declared) in itertools.product((True, False), GYMNASIUM):
        keywords = {"horizon": horizon, "epsilon": 0.01, "markov": markov, **declared}
        pacframe.learn(f"gym:{identifier}", max_steps=5000, **keywords)
        began = time.process_time()
        played = pacframe.learn(f"gym:{identifier}", max_steps=steps, **keywords).certificate
        ratio = (time.process_time() - began) / bare_seconds(identifier, played.steps, played.episodes)
        job = f"`learn{' --markov' * markov}` on {identifier}, {played.steps:,} steps"
        yield job, "at most 1.3× its bare loop", f"{ratio:.2f}×", verdict(ratio <= 1.3)


def main():
    rows = [*simulator_rows(), *learn_rows()]
    return f"""## Environments

The simulator plays each domain's optimal policy for 100 steps an episode and records every step. The bare
loop steps what `gymnasium.make` returns, with random actions drawn beforehand, and is charged for as many
steps and resets as `learn` made. `learn` is timed whole, with compiled kernels. Without `--markov` it
also searches the episodes for hidden memory, each time that they double. Times are CPU seconds.

{table(["job", "target", "measured", "verdict"], rows)}
"""


if __name__ == "__main__":
    print(main())
