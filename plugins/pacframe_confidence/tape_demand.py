"""Chooses the real episodes that refill the tapes. No bound depends on this choice, or on its constants."""

import math
from functools import cache

import numpy as np
from attrs import evolve

import pacframe
from pacframe import Model, Objective, Policy, Request, View
from pacframe.arrays import Floats, Ints
from pacframe_confidence.tape_kernels import DRY
from pacframe_confidence.tape_readers import Readers, target_width

_LEAST_EPISODES = 4
_SAMPLED_READERS = 1024
_URGENCY = 8.0
# A plan serves a few tapes at a time, so with many, or a large model, the readers themselves do better.
_MOST_PLANNED_TAPES = 400
_MOST_PLANNING_WORK = 2_000_000


def refill(view: View, readers: Readers, lengths: Ints, may_plan: bool) -> tuple[Request, int | None]:
    """A planned tour of the shortest tapes, or else the policy that is furthest behind, with its index."""
    seats = readers.starved
    if len(seats) > _SAMPLED_READERS:
        seats = seats[
            np.argpartition(readers.counts[readers.seated[seats]], _SAMPLED_READERS)[:_SAMPLED_READERS]
        ]
    starved, dry = readers.seated[seats], readers.places[seats, DRY]
    counts, goals, played = readers.counts[starved], readers.goals[starved], view.data.episodes_played
    # Small batches waste few episodes, but each one wakes every reader.
    growth = min(
        0.05, max(0.2 / min(len(readers.goals), len(lengths)), 0.00006 * math.sqrt(len(readers.seated)))
    )
    # What is wasted early on is needed later anyway.
    distance = np.diff(readers.intervals[starved]).mean() / target_width(view)
    growth = min(0.1, growth * max(distance, 1.0) ** 1.5)
    untried = lengths[dry] == 0  # no model knows the way through these
    if may_plan and len(seats) > 1 and not untried.any() and np.count_nonzero(lengths) <= _MOST_PLANNED_TAPES:
        demand = (readers.cursors[seats, : len(lengths)] * (goals / (counts + 1))[:, np.newaxis]).max(axis=0)
        demand[dry] = np.maximum(demand[dry], lengths[dry] + 1)
        if tour := _tour(view, readers.length, lengths, demand):
            return Request(tour, max(_LEAST_EPISODES, int(growth * played))), None
    last = int(np.lexsort((counts, ~untried))[0])
    episodes = max(
        _LEAST_EPISODES, 0.03 * counts[last], min(0.6 * growth * played, goals[last] - counts[last])
    )
    return Request(view.candidates[int(starved[last])], int(episodes)), int(starved[last])


def _tour(view: View, length: int, lengths: Ints, demand: Floats) -> Policy | None:
    """Multiplicative weights: a step earns more, the further its tape is from its demand."""
    counts = view.data.counts
    filled = (lengths[1:] + 1) / (demand[1:] + 1)
    prices = np.where(filled < 1, np.exp(-_URGENCY * filled) / (demand[1:] + 1), 0.0)
    if not prices.any() or len(counts.keys) * length > _MOST_PLANNING_WORK:
        return None
    model = Model.from_counts(counts)
    priced = evolve(model, dynamics=evolve(model.outcomes, reward=prices[model.outcomes.rows] / prices.max()))
    return _planner().plan(priced, Objective(length), 1e-3).policy


@cache
def _planner() -> pacframe.Planner:
    planner: pacframe.Planner = pacframe.make("planner", "auto")
    return planner
