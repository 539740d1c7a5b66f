"""What each played episode says about a whole return."""

import numpy as np

from pacframe import Ending, Episodes, Objective, Spec
from pacframe.arrays import Floats


def return_bounds(played: Episodes, spec: Spec, objective: Objective) -> tuple[Floats, Floats]:
    """The least and the most that each episode would have returned, had it been played to its end.

    A cut episode is never dropped, since long ones are cut more often. One in which the policy was overruled
    says nothing of the policy.
    """
    earned, lengths = played.returns(objective.gamma), played.lengths
    floor, cap = spec.value_range(objective)
    steps_left = objective.effective_horizon - (lengths if objective.horizon else np.zeros(len(played)))
    weight = np.where((played.ending == Ending.TERMINATED) | (steps_left <= 0), 0.0, objective.gamma**lengths)
    least, most = (
        np.where(weight > 0, tail, 0.0) * weight for tail in spec.to_go_ranges(steps_left.clip(min=1.0))
    )
    least = np.where(played.ending == Ending.UNSTATED, np.minimum(least, 0.0), least)
    most = np.where(played.ending == Ending.UNSTATED, np.maximum(most, 0.0), most)
    return (
        np.where(played.overruled, floor, earned + least).clip(floor, cap),
        np.where(played.overruled, cap, earned + most).clip(floor, cap),
    )
