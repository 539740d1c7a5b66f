"""An environment's clauses. They play it for real, so give the kit a simulator or a spare device."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import SkipTest

import numpy as np
from attrs import evolve

from pacframe.api import learn
from pacframe.digests import digest
from pacframe.episodes import Episodes
from pacframe.errors import DeclarationError
from pacframe.labels import Labels
from pacframe.policy import Policy
from pacframe.protocols import BatchEnvironment, Request
from pacframe.sources import open_environment
from pacframe.task import Objective
from pacframe.testing import resets, stand_ins
from pacframe.testing.clauses import Clause, ConformanceError, Subject, require, trying

_HORIZON, _EPISODES, _MARKOV_STEPS = 20, 100, 30_000


@contextmanager
def _opened(subject: Subject) -> Iterator[Any]:
    """The environment; opened outside the clause, since a wrong name or option is the caller's mistake."""
    source, options = subject.choice, subject.options
    if inspect.isroutine(source):
        source, options = source(**options), {}
    environment = open_environment(source, options, Objective(_HORIZON))
    with trying(
        "random play", "runs", "reset must return an observation, and step (observation, reward, done)."
    ):
        try:
            yield environment
        except DeclarationError as error:
            cause = "the spec promises more than is true. Widen it, or declare less."
            raise ConformanceError("declarations", str(error), cause) from error


def _length(environment: Any) -> int:
    return min(_HORIZON, environment.spec.time_limit or _HORIZON)


def _play(environment: Any, seed: int) -> list[Episodes]:
    """Random episodes, played and checked as in any run."""
    explorer = stand_ins.Recorder(_EPISODES)
    slots: dict[str, Any] = {**stand_ins.slots(fixed=False), "explorer": explorer}
    learn(environment, horizon=_length(environment), max_episodes=2 * _EPISODES, seed=seed, **slots)
    return explorer.played


def _runs(subject: Subject) -> None:
    with _opened(subject) as environment:
        if isinstance(environment, BatchEnvironment):
            _shapes(subject)  # before any kernel reads its arrays
        _play(environment, seed=0)


def _shapes(subject: Subject) -> None:
    with _opened(subject) as environment:
        if not isinstance(environment, BatchEnvironment):
            raise SkipTest("pacframe itself turns its steps into episodes.")
        spec = environment.spec
        policy = Policy.constant(spec.actions, spec.observations or Labels(), action=0)
        request = Request(policy, _EPISODES, _length(environment))
        played, cut = environment.play(request, 0), environment.play(evolve(request, max_steps=3), 0)
        sizes = {played.offsets[-1], len(played.action), len(played.observation), len(played.reward)}
        codes = np.concatenate([played.first, played.observation])
        require(
            1 <= len(played) <= _EPISODES
            and len(sizes) == len({len(played), len(played.ending), len(played.offsets) - 1}) == 1
            and (played.actions, played.observations) == (spec.actions, spec.observations)
            and 0 <= codes.min() <= codes.max() < len(played.observations),
            "shapes",
            f"Its answer to a request for {_EPISODES} episodes, {played}, is not well formed.",
            "arrays of unequal length, or codes that do not index the spec's tables.",
        )
        require(
            played.lengths.max() <= _length(environment)
            and cut.steps <= 3
            and (played.overruled.any() or not played.action.any()),
            "shapes",
            "It played other episodes than were asked for.",
            "it ignores the request's policy, length or max_steps.",
        )


def _seeding(subject: Subject) -> None:
    with _opened(subject) as environment:
        if not environment.spec.seeded:
            raise SkipTest("Its spec says that it cannot be seeded.")
        first, _, again = (digest(_play(environment, seed)) for seed in (0, 1, 0))
        require(
            first == again,
            "seeding",
            "The same seed gave other episodes.",
            "a global generator, or something that outlives reset. If no seed can fix it, say seeded=False.",
        )


def _independent_resets(subject: Subject) -> None:
    with _opened(subject) as environment:
        if isinstance(environment, BatchEnvironment):
            raise SkipTest("A simulator has no reset.")
        length = _length(environment)
        resets.check_stream_continues(environment, length)
        resets.check_unseeded_reset_forgets(environment, length)
        if environment.spec.seeded:
            _seeding(subject)  # or a replay that differs would not point to reset
            resets.check_seeded_reset_forgets(environment, length)


def _markov(subject: Subject) -> None:
    with _opened(subject) as environment:
        if not environment.spec.markov:
            raise SkipTest("It does not declare the Markov property.")
        _play(environment, seed=0)
        try:
            learn(environment, horizon=_length(environment), max_steps=_MARKOV_STEPS, delta=0.001)
        except DeclarationError as error:
            cause = "the observation leaves out part of the state. Add it, or say markov=False."
            raise ConformanceError("markov", str(error), cause) from error


CLAUSES = (
    Clause("runs", "Random play gives observations that can be labels, and numbers as rewards.", _runs),
    Clause("shapes", "A simulator plays what the request says, as well-formed episodes.", _shapes),
    Clause("declarations", "Observations, rewards and returns are as its spec declares.", _runs),
    Clause("seeding", "The same seed gives the same episodes, whatever was played before.", _seeding),
    Clause(
        "independent-resets",
        "A reset forgets the last episode, and without a seed continues the random stream.",
        _independent_resets,
    ),
    Clause("markov", "The data show nothing against a declared Markov property.", _markov),
)
