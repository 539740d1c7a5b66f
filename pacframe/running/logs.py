"""Puts a log into a form that depends on its content alone, not on its order."""

from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import UNKNOWN
from pacframe.episodes import Episodes
from pacframe.errors import DeclarationError, InputError
from pacframe.files.cells import value_in
from pacframe.kernels import content_keys
from pacframe.labels import Labels
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe.running.endings import Reading, read_endings
from pacframe.running.seeds import derive_seed
from pacframe.task import Objective

HELD_OUT_SHARE = 0.25


def prepare_log(log: Episodes, actions: Labels | None, truncated: bool, objective: Objective) -> Reading:
    """The log with its labels sorted, and cut at the horizon."""
    if not log.steps:
        raise InputError("The log has no steps.")
    check_limit(log.steps, MAX_HISTORY_STEPS, "steps in a log")
    if actions is None:
        action_labels = _sorted(log.actions)
    else:
        action_labels = _typed_like(actions, log.actions)
        log = evolve(log, actions=_typed_like(log.actions, action_labels))
        for label in log.actions:
            if action_labels.code(label) == UNKNOWN:
                raise DeclarationError(f"The log plays {label!r}, which is not among the declared actions.")
    log = log.recoded(action_labels, _sorted(log.observations))
    return read_endings(log, truncated, objective.horizon)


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
