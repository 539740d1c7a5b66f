"""Puts a log into a form that depends on its content alone, not on its order."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import UNKNOWN, offsets_of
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


def prepare_log(
    log: Episodes, actions: Iterable[Any] | None, truncated: bool, objective: Objective
) -> Episodes:
    """The log with its labels sorted, and cut at the horizon."""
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
    if truncated:
        log = evolve(log, ending=np.where(log.ending == Ending.UNSTATED, Ending.HORIZON, log.ending))
    elif (
        len(log) > 1 and (log.ending == Ending.UNSTATED).all() and 1 < log.lengths.min() == log.lengths.max()
    ):
        logging.getLogger("pacframe").warning(
            "Every episode has %d steps, and the log does not say why they ended, so they are read as "
            "terminated. If they were cut off, give --truncated.",
            log.lengths[0],
        )
    if objective.horizon is not None and log.lengths.max() > objective.horizon:
        # Later steps are outside the task, and outside what a declared return_range speaks of.
        kept = log.step_numbers < objective.horizon
        log = evolve(
            log,
            offsets=offsets_of(log.lengths.clip(max=objective.horizon)),
            ending=np.where(log.lengths > objective.horizon, Ending.HORIZON, log.ending),
            **{name: getattr(log, name)[kept] for name in STEP_FIELDS},
        )
    return log


def log_assumptions(log: Episodes, objective: Objective) -> frozenset[str]:
    """What must be true of the logging for the log's steps to be fair draws from the environment."""
    assumed = {Assumption.COMPLETE_LOG, Assumption.UNCONFOUNDED}
    if (log.ending == Ending.UNSTATED).any():
        assumed.add(Assumption.LAST_ROWS)
    # A cut at the horizon is fixed in advance. An earlier one may have been made for what came next.
    cut_early = ~log.terminated & (log.lengths > 0) & (log.lengths != objective.horizon)
    if (log.observation[log.offsets[1:][cut_early] - 1] == UNKNOWN).any():
        assumed.add(Assumption.BLIND_CUTS)
    return frozenset(assumed)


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
