"""Checks every batch of episodes against the declared ranges."""

import numpy as np
from attrs import evolve

from pacframe.episodes import Ending, Episodes
from pacframe.errors import DeclarationError, InputError
from pacframe.spec import Spec
from pacframe.task import Objective

# Of a float32: its −0.6 is below −0.6, and H of its 1/H may sum to more than 1.
_ROUNDING = 2.0**-23


def rounded_into_range(played: Episodes, spec: Spec) -> Episodes:
    """A reward that is outside the declared range only by rounding becomes that end of it."""
    reward, (low, high) = played.reward, spec.step_range
    if not played.steps or (low <= reward.min() and reward.max() <= high):
        return played
    clipped = reward.clip(low, high)
    return evolve(played, reward=np.where(np.isclose(reward, clipped, _ROUNDING, 0), clipped, reward))


def check_episodes(played: Episodes, spec: Spec, objective: Objective) -> None:
    if not played.steps:
        return
    low, high = spec.step_range
    least, most = played.reward.min(), played.reward.max()
    if not np.isfinite([least, most]).all():
        raise InputError(
            f"{_describe(played, int(np.isfinite(played.reward).argmin()))}, not a finite number."
        )
    if least < low or most > high:
        declared = " and ".join(name for name in ("reward_range", "return_range") if getattr(spec, name))
        if least < low and not spec.reward_range:
            declared += ", which from 0 up forbids negative rewards"
        worst = played.reward.argmin() if least < low else played.reward.argmax()
        raise DeclarationError(
            f"{_describe(played, int(worst))}, outside the range [{low:.9g}, {high:.9g}] that follows "
            f"from the declared {declared}."
        )
    if spec.reward_values is not None:
        allowed = np.zeros(played.steps, np.bool_)
        for value in spec.reward_values:
            allowed |= played.reward == value
        if not allowed.all():
            raise DeclarationError(
                f"{_describe(played, int(allowed.argmin()))}, not one of {spec.reward_values}."
            )
    if spec.pays_at_end:
        at_ends = played.reward[played.terminal_steps]
        if np.count_nonzero(played.reward) > np.count_nonzero(at_ends):
            raise DeclarationError("A step that did not end its episode had a reward, against pays_at_end.")
    if spec.return_range is not None:
        _check_returns(played, spec.return_range, low >= 0, objective)


def _check_returns(
    played: Episodes, declared: tuple[float, float], rising: bool, objective: Objective
) -> None:
    low, high = declared
    returns, slack = played.returns(), _ROUNDING * max(abs(low), abs(high))
    whole = (played.ending == Ending.TERMINATED) | (played.lengths == objective.horizon)
    outside = np.flatnonzero(
        (whole & (returns < low - slack)) | ((whole | rising) & (returns > high + slack))
    )
    if outside.size:
        raise DeclarationError(
            f"An episode of {played.lengths[outside[0]]:,} steps returned {returns[outside[0]]:.9g}, outside "
            f"the declared return_range [{low:.9g}, {high:.9g}]."
        )


def _describe(played: Episodes, step: int) -> str:
    return (
        f"The action {played.actions[played.action[step]]!r} after the observation "
        f"{played.observations[played.before[step]]!r} had the reward {played.reward[step]:.9g}"
    )
