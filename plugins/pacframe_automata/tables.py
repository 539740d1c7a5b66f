"""Tables 1 to 4 of Ronca and De Giacomo. Every function returns natural logarithms, so nothing overflows."""

from __future__ import annotations

import math
from math import log

from attrs import frozen

from pacframe import Task

Table = dict[str, float]


def stop_probability(n: int) -> float:
    """Line 2 of Algorithm 1 and line 1 of Algorithm 2. It gives (1 − p)ⁿ ≥ 0.9."""
    return 1 / (10 * n + 1)


@frozen
class Problem:
    """The parameters of equation (1), with the alphabet's size and the accuracy asked for."""

    task: Task  # a horizon H stands for the discount 1 − 1/H
    actions: int
    symbols: int
    n: int
    reward_span: float  # R_max
    log_rho: float
    log_mu: float
    log_eta: float

    @classmethod
    def easiest(cls, task: Task, actions: int, n: int, reward_span: float) -> Problem:
        """No process of this size asks for less."""
        return cls(task, actions, actions, n, reward_span, 0.0, 0.0, 0.0)

    @property
    def log_accuracy(self) -> float:
        """Of (1 − γ)³·ε / R_max; infinite where nothing pays."""
        scaled = log(self.task.epsilon) - 3 * log(self.task.objective.effective_horizon)
        return scaled - log(self.reward_span) if self.reward_span else math.inf

    @property
    def log_rarity(self) -> float:
        """Of |A|·|Σ| / (ρ·η)."""
        return log(self.actions * self.symbols) - self.log_rho - self.log_eta

    def log_delta_0(self, delta: float, bound: int) -> float:
        return log(delta) - log(bound * (bound * self.symbols + self.symbols + 1))


def table_1(problem: Problem, bound: int) -> Table:
    """The quantities of Lemmas 2, 3 and 5, for the bound n̂ on the states."""
    log_go_on = math.log1p(-stop_probability(bound))
    epsilon_1 = problem.log_accuracy - log(3)
    epsilon_2 = log_go_on + epsilon_1 - log(problem.actions * problem.n * problem.symbols)
    delta_0 = problem.log_delta_0(problem.task.delta / 2, bound)
    rarity = problem.log_rarity + log(bound)
    hardness = rarity - 2 * problem.log_mu
    return {
        "ε′": epsilon_1,
        "ε″": epsilon_2,
        "δ₀": delta_0,
        "N′": log(22 * math.e) + hardness - log_go_on
        + log(log(704) + hardness + log(10 * bound + 1) - 2 * delta_0),
        "N″": rarity - log(0.9) - log_go_on - 2 * epsilon_2 + log(log(2 * (problem.symbols + 1)) - delta_0),
    }  # fmt: skip


def table_2(problem: Problem, bound: int, delta: float) -> Table:
    """Proposition 7, AdaCT's own guarantee, with the values that the proof of Lemma 5 gives it."""
    visit, mu = log(0.9) + problem.log_rho, log(0.9) + problem.log_mu
    transition = problem.log_eta + math.log1p(-stop_probability(bound)) - log(problem.actions)
    epsilon_0 = visit + transition - log(bound * problem.symbols)
    delta_0 = problem.log_delta_0(delta, bound)
    scale = log(16) - epsilon_0 - 2 * mu
    return {
        "ε₀": epsilon_0,
        "δ₀": delta_0,
        "N₀": 1 + scale + log(scale + log(32 * 10 * bound) - 2 * delta_0),
        "N₃": -epsilon_0 - 2 * table_1(problem, bound)["ε″"] + log(log(2 * (problem.symbols + 1)) - delta_0),
    }


def _log_estimation(problem: Problem) -> float:
    """What ℓ₃ and N₃′ share. Table 3 prints 11.31 for Table 4's 13.31 = 9·1.1³/0.9."""
    return (
        log(13.31) + problem.log_rarity + 2 * (log(problem.actions * problem.symbols) - problem.log_accuracy)
    )


def table_3(problem: Problem) -> Table:
    """Lemma 17: Algorithm 1 is accurate from iteration ℓ on."""
    hardness, surprise = problem.log_rarity - 2 * problem.log_mu, -log(problem.task.delta)
    table = {
        "ℓ₁": log(24.2 * math.e) + hardness,
        "ℓ₂": log(10.1 + hardness + 2 * log(problem.symbols) + 4 * surprise),
        "ℓ₃": _log_estimation(problem) + 2 * log(problem.n),
        "ℓ₄": log(log(8 * problem.symbols) + 2 * surprise),
    }
    # The lemma's ⁶√(8 ln δ) is not real; its Chernoff bound needs ∛(8 ln(1/δ)).
    return table | {"ℓ": max(log(problem.n), log(8 * surprise) / 3, *table.values())}


def table_4(problem: Problem, bound: int) -> Table:
    """Theorem 3: the episodes that Algorithm 2 needs."""
    delta_0 = problem.log_delta_0(problem.task.delta, bound)
    hardness = problem.log_rarity + log(bound) - 2 * problem.log_mu
    return {
        "δ₀": delta_0,
        "N₀′": log(24.2 * math.e) + hardness + log(8.96 + hardness + log(bound) - 2 * delta_0),
        "N₃′": _log_estimation(problem) + 3 * log(bound) + log(log(2 * (problem.symbols + 1)) - delta_0),
    }


def algorithm_1_steps(problem: Problem) -> float:
    """The sum of line 2's k up to Lemma 17's ℓ. It is a little over 4·ℓ⁵, since k is over 20·ℓ⁴."""
    return log(4) + 5 * table_3(problem)["ℓ"]


def algorithm_2_steps(problem: Problem, bound: int) -> float:
    """Theorem 3's bound counts episodes, and an episode has 10·n̂ steps on average."""
    table = table_4(problem, bound)
    return log(10 * bound) + max(table["N₀′"], table["N₃′"])
