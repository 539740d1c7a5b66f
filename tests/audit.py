"""Runs recipes on random and adversarial processes, and checks every round's certificate exactly."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from attrs import evolve

import pacframe
from pacframe import Ending, Model, Policy, Request, Spec, Transition
from pacframe_envs.counter import Counter
from pacframe_envs.simulator import Simulator

DELTA = 0.1
ROUNDING = 1e-7
RETURNS_ONLY = "markov, only returns declared"


def markov_model(rows, start=((0, 1.0),)):
    """From (state, action, reward, probability, successor), where the successor None terminates."""
    transitions = [
        Transition(state, action, state if to is None else to, reward, chance, to)
        for state, action, reward, chance, to in rows
    ]
    return Model.from_transitions(transitions, [(state, state, chance) for state, chance in start])


def random_mdp(random):
    """With a random start, and at random termination, negative rewards and unavailable actions."""
    states, actions = int(random.integers(2, 7)), int(random.integers(2, 4))
    ending, lowest, masked = random.choice([0, 0.2]), random.choice([0, -1]), random.choice([0, 0, 0.3])
    rows = [
        (state, action, random.uniform(lowest, 1), chance, None if random.random() < ending else int(to))
        for state, action in itertools.product(range(states), range(actions))
        if action == state % actions or random.random() >= masked
        for chance, to in zip(random.dirichlet(np.ones(3)), random.integers(states, size=3), strict=True)
    ]
    return markov_model(rows, enumerate(random.dirichlet(np.ones(states))))


def rare_large_reward(random):
    chance = random.choice([0.02, 0.003])
    prize = random.choice([-1, 1]) * random.uniform(0.3, 1) / chance
    return markov_model([(0, 0, 0.3, 1.0, 0), (0, 1, 0.35, 1 - chance, 0), (0, 1, prize, chance, 0)])


def near_ties(random):
    rows = []
    for state, action in itertools.product(range(2), range(6)):
        chance = 0.5 + random.uniform(-0.01, 0.01)
        rows += [(state, action, 1.0, chance, 1 - state), (state, action, 0.0, 1 - chance, state)]
    return markov_model(rows)


def long_self_loops(random):
    rows = []
    for state, action in itertools.product(range(3), range(2)):
        leave, paid = random.uniform(0.005, 0.05), float(state == 2) * random.uniform(0.5, 1)
        rows += [(state, action, paid, 1 - leave, state), (state, action, paid, leave, (state + 1) % 3)]
    return markov_model(rows)


def costly_until_the_end(random):
    rows = []
    for state, action in itertools.product(range(3), range(2)):
        ending, cost = random.uniform(0.02, 0.5), -random.uniform(0.2, 1)
        rows += [
            (state, action, cost, 1 - ending, int(random.integers(3))),
            (state, action, cost, ending, None),
        ]
    return markov_model(rows)


def built_in(name, **options):
    return lambda random: pacframe.open_model(name, options)


def random_rdp(random):
    return pacframe.open_model(
        "random-rdp", {"states": int(random.integers(2, 6)), "seed": int(random.integers(1e6))}
    )


def combination_lock(random):
    return pacframe.open_model("combination-lock", {"code": random.integers(2, size=random.integers(3, 7))})


def no_finite_automaton(random):
    return Counter()


MARKOV = [random_mdp, rare_large_reward, near_ties, long_self_loops, costly_until_the_end]
HIDDEN = {
    "random RDP": random_rdp,
    "combination lock": combination_lock,
    "noisy parity": built_in("noisy-parity"),
    "first-step bandit": built_in("first-step-bandit"),
    "enemy grid": built_in("enemy-grid", m=2),
}
PROCESSES = {each.__name__.replace("_", " "): each for each in [*MARKOV, no_finite_automaton]} | HIDDEN


class Noisy:
    """A model played step by step, with its observations undeclared and its rewards made continuous."""

    def __init__(self, model):
        self.model, self.random = model, np.random.default_rng()
        low, high = model.spec.reward_range
        self.spec = Spec(model.actions, markov=model.markov, reward_range=(low - 0.5, high + 0.5))

    def _draw(self, outcomes, row):
        first, end = outcomes.offsets[row : row + 2]
        at = min(
            end - 1, first + np.searchsorted(outcomes.probability[first:end].cumsum(), self.random.random())
        )
        self.state = outcomes.successor[at]
        return self.model.observations[outcomes.observation[at]], outcomes.reward[at]

    def reset(self, seed):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        return self._draw(self.model.start, 0)[0]

    def step(self, action):
        seen, reward = self._draw(
            self.model.outcomes, self.state * len(self.model.actions) + self.model.actions.code(action)
        )
        return seen, reward + self.random.uniform(-0.5, 0.5), self.state < 0

    def mask(self):
        return self.model.available[self.state]


def with_returns_only(model, horizon):
    """Declares the exact range of whole returns, widened to below 0, and nothing of single rewards."""
    outcomes, ends = model.outcomes, []
    for sign in (-1, 1):
        most = np.zeros(len(model.states) + 1)  # the last is for END
        for _ in range(horizon):
            earned = sign * outcomes.reward + most[outcomes.successor]
            most[:-1] = -np.inf
            np.maximum.at(most, outcomes.rows // len(model.actions), earned)
        ends.append(sign * most[model.start.successor].max())
    environment = Simulator(model)
    unranged = {"reward_range": None, "reward_values": None, "pays_at_end": False}
    environment.spec = evolve(environment.spec, return_range=(min(ends[0], -1e-9), ends[1]), **unranged)
    return environment


def uniform_log(model, length, episodes, seed, last_observations=True):
    request = Request(Policy.constant(model.actions, model.observations), episodes, length)
    log = evolve(Simulator(model).play(request, seed), masks=None)
    if not last_observations:
        log.observation[log.offsets[1:][log.ending != Ending.TERMINATED] - 1] = pacframe.UNKNOWN
    return log


def distinguishability(model):
    from pacframe.registry import default_registry

    found = default_registry().hook.pacframe_inspect(model=model, objective=None)["distinguishability"]
    return min(0.5, found)


def _results(method, process, model, keywords, steps, seed):
    if method.startswith("fit"):
        length = keywords.get("horizon", 30)
        log = uniform_log(model, length, steps // length, seed, last_observations=seed % 2)
        facts = {"actions": list(model.actions), "complete_log": True, "unconfounded": True}
        return [
            pacframe.fit(
                log, markov=method == "fit markov", reward_range=model.spec.reward_range, **facts, **keywords
            )
        ]
    extra = {
        "markov": dict,
        RETURNS_ONLY: dict,
        "markov, stepwise": lambda: {"max_steps": steps // 10},
        "memory": lambda: {"markov": False},
        "memory, μ declared": lambda: {
            "distinguishability": distinguishability(model),
            "max_steps": 6 * steps,
        },
        "rdp-1": lambda: {"recipe": "rdp-1"},
        "rdp-2": lambda: {"recipe": "rdp-2", "max_states": len(model.states)},
    }[method]()
    environment = Noisy(model) if method == "markov, stepwise" else process
    if method == RETURNS_ONLY:
        environment = with_returns_only(model, keywords["horizon"])
    return pacframe.iterate(environment, **keywords | {"max_steps": steps} | extra)


class Outcome(NamedTuple):
    missed: bool  # in any round
    status: str
    wrongly_converged: bool


def audit(method, process_name, discounted, seed, steps=100_000):
    random = np.random.default_rng([seed, discounted])
    process = PROCESSES[process_name](random)
    unbounded = isinstance(process, Counter)
    discounted &= method != RETURNS_ONLY  # they would limit nothing under a discount
    objective = (
        {"discount": random.choice([0.5, 0.8])} if discounted else {"horizon": int(random.integers(7, 13))}
    )
    model = process.unrolled(objective.get("horizon", 100)) if unbounded else process
    optimum = model.start_value(pacframe.plan(model, epsilon=1e-8, **objective).values)
    low, high = model.spec.value_range(pacframe.Objective(**objective))
    epsilon = (high - low) * random.choice([0.02, 0.05, 0.1])
    keywords = {"epsilon": epsilon, "delta": DELTA, "seed": seed, **objective}
    missed, values = False, {}
    for result in _results(method, process, model, keywords, steps, seed):
        found, policy = result.certificate, result.policy
        if policy.fingerprint not in values:
            try:
                values[policy.fingerprint] = pacframe.value(policy, model, **objective)
            except pacframe.InputError:  # it plays an unavailable action, so only the range may be claimed
                values[policy.fingerprint] = math.inf if found.lower <= low else -math.inf
        value = values[policy.fingerprint]
        missed |= found.lower > value + ROUNDING or found.upper < optimum - ROUNDING
        missed |= found.status == "certified" and found.upper - found.lower > epsilon
    return Outcome(missed, found.status, found.status == "converged" and value < optimum - epsilon)


def cases():
    """Each (method, process) that is audited."""
    markov = [each.__name__.replace("_", " ") for each in MARKOV]
    yield from itertools.product(["markov", "markov, stepwise", RETURNS_ONLY, "memory", "fit markov"], markov)
    yield from itertools.product(["memory", "memory, μ declared", "rdp-1", "rdp-2", "fit memory"], HIDDEN)
    yield "memory", "no finite automaton"
