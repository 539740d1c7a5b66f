"""Plays recorded episodes again, to find an environment whose draws would be counted twice."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve, frozen

from pacframe.episodes import STEP_FIELDS, Ending, Episodes
from pacframe.errors import InputError
from pacframe.labels import freeze
from pacframe.protocols import Environment
from pacframe.running.blocks import Order
from pacframe.running.player import failures_named

REPLAYED_STEPS = 100
SEEDING_ADVICE = (
    "Draw all its randomness from reset's seed (in Gymnasium, super().reset(seed=seed) and self.np_random)"
)
# Long episodes need several to tell a restarted stream from chance; the cap keeps repeats cheap.
_LEAST_EPISODES, _MOST_STEPS = 4, 1000
_MOST_CALLS = 5000
_SURE, _SUSPECT = 1e-3, 1e-2


def first_steps(played: Episodes, steps: int) -> Episodes:
    if played.steps <= steps:
        return played
    begun = played.between(0, int(np.searchsorted(played.offsets, steps)))
    ending = np.where(begun.offsets[1:] > steps, Ending.BUDGET, begun.ending)
    columns = {name: getattr(begun, name)[:steps] for name in STEP_FIELDS}
    return evolve(begun, offsets=begun.offsets.clip(max=steps), ending=ending, **columns)


@frozen(eq=False)
class Recording:
    """A few consecutive episodes, and the seed of each one's reset."""

    seeds: list[int | None]
    episodes: Episodes

    def extended(self, played: Episodes, order: Order | None) -> Recording:
        """`played` begins `order`. Without the order, its seeds are unknown."""
        steps = self.episodes.steps
        wanted = max(
            _LEAST_EPISODES - len(self.seeds), int(np.searchsorted(played.offsets, REPLAYED_STEPS - steps))
        )
        if wanted <= 0 or steps >= _MOST_STEPS:
            return self
        first = evolve(first_steps(played.between(0, wanted), _MOST_STEPS - steps), masks=None)
        seeds = [order.reset_seed(order.start + index) if order else None for index in range(len(first))]
        return Recording([*self.seeds, *seeds], Episodes.concatenate([self.episodes, first]))

    def replay(self, environment: Environment) -> Iterator[tuple[bool, int]]:
        """For each episode, whether its seed and actions brought it back, and how many calls that took."""
        for index, seed in enumerate(self.seeds):
            with failures_named():
                outcome = _replay(environment, seed, self.episodes.between(index, index + 1))
            yield outcome

    def comes_back(self, environment: Environment) -> bool:
        return all(alike for alike, _ in self.replay(environment))


def _replay(environment: Environment, seed: int | None, episode: Episodes) -> tuple[bool, int]:
    """Stops at the first difference, after which the recorded actions might be illegal."""
    codes, actions = episode.observations.codes, environment.spec.actions
    if codes.get(freeze(environment.reset(seed))) != episode.first[0]:
        return False, 1
    ends_at = episode.steps if episode.terminated[0] else None
    steps = zip(episode.action.tolist(), episode.observation.tolist(), episode.reward.tolist(), strict=True)
    for number, (action, seen, paid) in enumerate(steps, 1):
        observation, reward, ended = environment.step(actions[action])
        if (codes.get(freeze(observation)), float(reward), bool(ended)) != (seen, paid, number == ends_at):
            return False, 1 + number
    return True, 1 + episode.steps


def refuse_restarted_stream(environment: Environment, opening: Recording) -> None:
    """Before a resumed run's first play; `opening` is how the run began.

    An environment that obeys its seed brings the opening back every time, and a truly random one seldom does.
    One that seeds itself when it is made brings it back the first time only.
    """
    if not opening.comes_back(environment):
        return
    matches, plays, calls, chance = np.ones(len(opening.seeds)), 1, 0, 1.0
    while calls < _MOST_CALLS and chance > _SURE:
        alike, spent = zip(*opening.replay(environment), strict=True)
        matches, plays, calls = matches + alike, plays + 1, calls + sum(spent)
        if (matches == plays).all():
            return
        # Were the plays independent, the chance that the first would be among each episode's matches.
        chance = float(np.prod(matches / plays))
    if chance <= _SUSPECT:
        raise InputError(
            f"Cannot resume: {environment.spec.name} ignores its seed and repeats the draws with which this "
            f"run began, so they would be counted twice. {SEEDING_ADVICE}, or give its own generator no "
            "fixed seed."
        )
