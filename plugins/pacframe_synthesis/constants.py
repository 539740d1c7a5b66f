"""Algorithm 3's constants, and what they cost."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from attrs import frozen

from pacframe import InputError, Model, Task, View
from pacframe_synthesis.net import Net


def log_all_policies(states: int, actions: int, steps: int) -> float:
    return states * steps * math.log(actions)


def paper_net(states: int, actions: int, horizon: int, epsilon: float, endings: bool = True) -> Net:
    """Algorithm 3, line 2: the grid is ε/(32·H·S), so that the net has an ε/4-optimal member."""
    return Net(states, actions, math.ceil(round(32 * horizon * states / epsilon, 6)), endings)


@frozen
class Constants:
    pairs: int
    horizon: int
    fail_share: float  # δ_sim
    repetitions: int  # τ
    copies: int  # F

    @classmethod
    def of(cls, pairs: int, horizon: int, epsilon: float, delta: float, log_policies: float) -> Constants:
        """Algorithm 1, line 2, and Algorithm 3, line 3."""
        if not 1e-12 <= epsilon < 1:
            raise InputError(
                f"Wang et al.'s constants need an epsilon from 1e-12 to below 1, not {epsilon:g}."
            )
        fail_share = epsilon / 8
        repetitions = 16 * pairs / fail_share * math.log(4 * pairs / fail_share)
        copies = max(
            64 * (log_policies + math.log(4 / delta)) / epsilon**2,
            192 * (log_policies + math.log(2 / delta)) / epsilon,
        )
        return cls(pairs, horizon, fail_share, math.ceil(repetitions), math.ceil(copies))

    def rollouts(self, log_policies: float) -> int:
        """Lemmas 5.4 and 5.6: each Rollout multiplies some pair's μ ≤ H, or raises it from 0."""
        factor = max(2.0, self.repetitions * self.fail_share / (4 * self.pairs))
        most = self.pairs * (1 + math.floor(math.log(self.horizon, factor)))
        return most if log_policies >= math.log(most) else round(math.exp(log_policies))

    def episodes(self, log_policies: float) -> int:
        """Lemma 5.7: the k-th Rollout plays each of k policies τ times, in each of F copies."""
        rollouts = self.rollouts(log_policies)
        return self.copies * self.repetitions * rollouts * (rollouts + 1) // 2


def cost_report(task: Task, model: Model | None, sizes: Mapping[str, int]) -> dict[str, Any]:
    """For `pacframe budget`."""
    known = ({} if model is None else dict(zip(("states", "actions"), model.shape, strict=True))) | dict(
        sizes
    )
    horizon = task.objective.horizon
    if horizon is None or not known.keys() >= {"states", "actions"}:
        raise InputError("The cost of horizon-free needs --horizon, and a model or --states and --actions.")
    states, actions = known["states"], known["actions"]

    def constants(log_policies: float) -> Constants:
        return Constants.of(states * actions, horizon, task.epsilon, task.delta, log_policies)

    repetitions = constants(0.0).repetitions
    net, log_all = (
        paper_net(states, actions, horizon, task.epsilon),
        log_all_policies(states, actions, horizon),
    )
    log_used = min(net.log_size, log_all)
    used = constants(log_used)
    return {
        "repetitions": repetitions,
        "log_policies": net.log_bound,
        "copies": constants(net.log_bound).copies,
        "policy_class": "epsilon-net" if log_used < log_all else "all",
        "log_policies_used": log_used,
        "copies_used": used.copies,
        "rollouts": used.rollouts(log_used),
        "least_episodes": float(used.copies * repetitions),
        "episodes": float(used.episodes(log_used)),
        "log10_steps": math.log10(used.episodes(log_used) * horizon),
    }


def figure(log_number: float) -> str:
    """A number that may be too large for a float, from its logarithm."""
    if log_number < math.log(1e9):
        return f"{round(math.exp(log_number)):,}"
    exponent, fraction = divmod(log_number / math.log(10), 1)
    return f"{10**fraction:.1f}e{int(exponent)}"


def suggestion(view: View) -> str:
    if view.task.goal != "optimum":
        return "Use the recipe auto instead (--recipe auto)."
    recipe = "markov" if view.spec.markov else "memory"
    return f"Use the recipe {recipe} instead (--recipe {recipe})."
