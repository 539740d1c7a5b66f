"""Puts a log into a form that depends on its content alone, not on its order."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from pacframe.arrays import UNKNOWN, Bools, Ints, offsets_of
from pacframe.automaton import reward_cuts_for
from pacframe.episodes import STEP_FIELDS, Ending, Episodes
from pacframe.errors import DeclarationError, InputError
from pacframe.files.cells import value_in
from pacframe.kernels import content_keys
from pacframe.labels import Labels
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe.running.seeds import derive_seed
from pacframe.task import Objective
from pacframe.vocabulary import Assumption

HELD_OUT_SHARE = 0.25
_PILE_UP = 10  # this many episodes of the greatest length suggest a time limit


class Prepared(NamedTuple):
    log: Episodes  # with its labels sorted, and cut at the horizon
    assumes: frozenset[str]  # what must be true of the logging for its steps to be fair draws
    notes: tuple[str, ...]


def prepare_log(
    log: Episodes, actions: Iterable[Any] | None, truncated: bool, objective: Objective
) -> Prepared:
    if not log.steps:
        raise InputError("The log has no steps.")
    check_limit(log.steps, MAX_HISTORY_STEPS, "steps in a log")
    if actions is None:
        action_labels = _sorted(log.actions)
    else:
        action_labels = _typed_like(Labels(actions), log.actions)
        log = evolve(log, actions=_typed_like(log.actions, action_labels))
        for label in log.actions:
            if action_labels.code(label) == UNKNOWN:
                raise DeclarationError(f"The log plays {label!r}, which is not among the declared actions.")
    log = log.recoded(action_labels, _sorted(log.observations))
    assumes, notes = {Assumption.COMPLETE_LOG, Assumption.UNCONFOUNDED}, []
    horizon, longest, cut_off = objective.horizon, log.lengths.max(), log.ending == Ending.UNSTATED
    if horizon is not None and longest > horizon:
        steps, log = log.steps, _up_to(log, horizon)
        notes.append(f"Steps past the horizon were left out: {steps - log.steps:,} of the log's {steps:,}.")
        cut_off &= truncated
    elif not truncated:
        cut_off = _timed_out(log, cut_off & (log.lengths == longest), longest == horizon)
        if cut_off.any():
            assumes.add(Assumption.TIME_LIMIT)
            notes.append(
                f"The log does not say why episodes ended. {cut_off.sum():,} that reach {longest:,} steps "
                "are read as cut off by a time limit. To settle it, add a terminated column or --truncated."
            )
    log = evolve(log, ending=np.where(cut_off, Ending.HORIZON, log.ending))
    if (log.ending == Ending.UNSTATED).any():
        assumes.add(Assumption.OTHER_LAST_ROWS if Assumption.TIME_LIMIT in assumes else Assumption.LAST_ROWS)
    # A cut at the horizon is fixed in advance. An earlier one may have been made for what came next.
    cut_early = ~log.terminated & (log.lengths > 0) & (log.lengths != horizon)
    if (log.observation[log.offsets[1:][cut_early] - 1] == UNKNOWN).any():
        assumes.add(Assumption.BLIND_CUTS)
    return Prepared(log, frozenset(assumes), tuple(notes))


def _up_to(log: Episodes, horizon: int) -> Episodes:
    """Later steps are outside the task, and outside what a declared return_range speaks of."""
    kept = log.step_numbers < horizon
    return evolve(
        log,
        offsets=offsets_of(log.lengths.clip(max=horizon)),
        ending=np.where(log.lengths > horizon, Ending.HORIZON, log.ending),
        **{name: getattr(log, name)[kept] for name in STEP_FIELDS},
    )


def _timed_out(log: Episodes, longest: Bools, at_horizon: bool) -> Bools:
    """Those of the `longest` episodes whose last step is of a kind that mostly goes on in the other rows.

    Read as terminated, a time limit would be learned as a counter, or as a chance of ending at every step.
    """
    found = np.zeros(len(log), np.bool_)
    if longest.sum() < (1 if at_horizon else min(_PILE_UP, len(log))):
        return found
    cuts, lasts = reward_cuts_for(log.reward), log.offsets[1:] - 1
    kinds = (log.before * np.int64(len(log.actions)) + log.action) * (len(cuts) + 1)
    for cut in cuts:
        kinds += log.reward > cut
    wanted, which = np.unique(kinds[lasts[longest]], return_inverse=True)

    def tally(steps: Ints) -> Ints:
        steps.sort()
        return np.searchsorted(steps, wanted, side="right") - np.searchsorted(steps, wanted)

    ending, last = (
        tally(kinds[lasts[(log.lengths > 0) & rows]]) for rows in (log.terminated & ~longest, True)
    )
    found[longest] = (tally(kinds) - last > ending)[which]
    return found


def split_log(log: Episodes, seed: int, hold_out: bool) -> tuple[Episodes, Episodes | None]:
    """A seeded shuffle after a canonical sort, so the split is blind to content and to the file's order."""
    keys = content_keys(
        log.offsets, log.first, log.ending, log.action, log.observation, log.reward.view(np.int64)
    )
    order = np.argsort(keys)[np.random.default_rng(derive_seed(seed, "split")).permutation(len(log))]
    held = int(len(log) * HELD_OUT_SHARE) if hold_out else 0
    return log.take(order[held:]), log.take(order[:held]) if hold_out else None


def _sorted(labels: Labels) -> Labels:
    def key(label: Any) -> tuple[bool, Any]:
        return (False, label) if isinstance(label, int | float) else (True, repr(label))

    return Labels(sorted(labels, key=key))


def _typed_like(own: Labels, others: Labels) -> Labels:
    """CSV and the command line have only text, so "1" means 1 where the others have 1, or no text at all."""
    spelled = {str(label): label for label in others.codes}
    has_text = any(isinstance(label, str) for label in others.codes)

    def typed(text: str) -> Any:
        value = text if text in others.codes else spelled.get(text, value_in(text))
        return value if value not in own.codes and (value in others.codes or not has_text) else text

    return Labels(typed(label) if isinstance(label, str) else label for label in own)
