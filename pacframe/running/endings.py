"""Where and why a log's episodes are taken to end, and what that assumes."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from pacframe.arrays import UNKNOWN, Bools, Floats, Ints, offsets_of
from pacframe.automaton import reward_cuts_for
from pacframe.episodes import STEP_FIELDS, Ending, Episodes
from pacframe.vocabulary import Assumption

_PILE_UP = 10  # this many episodes of the greatest length suggest a time limit


class Reading(NamedTuple):
    log: Episodes
    assumes: frozenset[str]  # what must be true of the logging for its steps to be fair draws
    notes: tuple[str, ...]
    refutation: str | None  # evidence against `assumes`


def read_endings(log: Episodes, truncated: bool, horizon: int | None) -> Reading:
    assumes, notes, refutation = {Assumption.COMPLETE_LOG, Assumption.UNCONFOUNDED}, [], None
    if horizon is not None and log.lengths.max() > horizon:
        steps, log = log.steps, _up_to(log, horizon)
        notes.append(f"Steps past the horizon were left out: {steps - log.steps:,} of the log's {steps:,}.")
    ending_chance = 1.0 * (log.ending != Ending.UNSTATED) if truncated else _ending_chances(log, horizon)
    cut_off = ending_chance < 0.5
    if cut_off.any():
        assumes.add(Assumption.TRUNCATED if truncated else Assumption.TIME_LIMIT)
        log = evolve(log, ending=np.where(cut_off, Ending.HORIZON, log.ending))
    unstated = int((log.ending == Ending.UNSTATED).sum())
    if unstated:
        assumes.add(Assumption.OTHER_LAST_ROWS if cut_off.any() else Assumption.LAST_ROWS)
    if Assumption.TIME_LIMIT in assumes:
        notes.append(_time_limit_note(int(cut_off.sum()), log.lengths.max(), unstated))
        if (misread := ending_chance[cut_off].sum()) >= 1:
            refutation = (
                f"Judging by the other rows, about {misread:,.0f} of the episodes that are read as cut off "
                "terminated at their last step, so no bounds rest on that reading."
            )
    # A cut at the horizon is fixed in advance. An earlier one may have been made for what came next.
    cut_early = ~log.terminated & (log.lengths > 0) & (log.lengths != horizon)
    if (log.observation[log.offsets[1:][cut_early] - 1] == UNKNOWN).any():
        assumes.add(Assumption.BLIND_CUTS)
    return Reading(log, frozenset(assumes), tuple(notes), refutation)


def _up_to(log: Episodes, horizon: int) -> Episodes:
    """Later steps are outside the task, and outside what a declared return_range speaks of."""
    kept = log.step_numbers < horizon
    return evolve(
        log,
        offsets=offsets_of(log.lengths.clip(max=horizon)),
        ending=np.where(log.lengths > horizon, Ending.HORIZON, log.ending),
        **{name: getattr(log, name)[kept] for name in STEP_FIELDS},
    )


def _ending_chances(log: Episodes, horizon: int | None) -> Floats:
    """For episodes that may have met a time limit, how often steps like their last end the others; else 1.

    Read as terminated, a time limit would be learned as a counter, or as a chance of ending at every step.
    """
    chances, limit = np.ones(len(log)), log.lengths.max()
    longest: Bools = (log.ending == Ending.UNSTATED) & (log.lengths == limit)
    states_its_cuts = (log.ending == Ending.HORIZON).any()
    if states_its_cuts or longest.sum() < (1 if limit == horizon else min(_PILE_UP, len(log))):
        return chances
    cuts, lasts, played = reward_cuts_for(log.reward), log.offsets[1:] - 1, log.lengths > 0
    kinds = (log.before * np.int64(len(log.actions)) + log.action) * (len(cuts) + 1)
    for cut in cuts:
        kinds += log.reward > cut
    wanted, which = np.unique(kinds[lasts[longest]], return_inverse=True)

    def tally(steps: Ints) -> Ints:
        steps.sort()
        return np.searchsorted(steps, wanted, side="right") - np.searchsorted(steps, wanted)

    ending, last = (tally(kinds[lasts[rows]]) for rows in (played & log.terminated & ~longest, played))
    going_on = tally(kinds) - last
    chances[longest] = 1 - (going_on / (going_on + ending).clip(min=1))[which]
    return chances


def _time_limit_note(cut_off: int, limit: int, terminated: int) -> str:
    others = f", and {terminated:,} others as terminated" if terminated else ""
    return (
        f"The log does not say why episodes ended. {cut_off:,} that reach {limit:,} steps are read as cut "
        f"off by a time limit{others}. To settle it, add a terminated column"
        + ("." if terminated else ", or give --truncated if none terminated.")
    )
