"""An evaluator: proves an interval around each candidate's value."""

import math
from typing import ClassVar

import numpy as np
from attrs import field, frozen, validators

import pacframe


@frozen
class Example:
    """Hoeffding's inequality on fresh episodes of each candidate."""

    # Each field is an option: --set evaluator.episodes=1000. This one doubles in every round.
    episodes: int = field(default=50, validator=validators.ge(1))

    # It gives no bound on the optimum, so alone it would never stop.
    needs: ClassVar = {pacframe.Need.LIVE, pacframe.Need.RANGES, pacframe.Need.BUDGET}

    def advance(
        self, view: pacframe.View, state: pacframe.State, played: pacframe.Episodes | None
    ) -> pacframe.Request | pacframe.Evaluation:
        floor, cap = view.spec.value_range(view.objective)
        wanted = self.episodes * 2**view.round
        if played is None:  # a new round, with new candidates
            size = sum(map(len, view.candidates.batches()))
            state.update(counts=np.zeros(size, np.int64), totals=np.zeros((size, 2)))
        else:
            state["counts"][state["playing"]] += len(played)
            state["totals"][state["playing"]] += total_returns(view, played)
        counts, spent = state["counts"], played is not None and not len(played)
        if counts.min() < wanted and not spent:
            state["playing"] = index = int(counts.argmin())
            return pacframe.Request(view.candidates[index], wanted - int(counts[index]))

        # An episode that was never played counts as the worst case, so the sample's size is fixed in advance.
        means = (state["totals"] + np.outer(wanted - counts, [floor, cap])) / wanted
        # δ is for the whole run: these shares of it sum to 1 over rounds, candidates and both ends.
        delta = view.delta / ((view.round + 1) * (view.round + 2) * len(counts) * 2)
        radius = (cap - floor) * math.sqrt(math.log(1 / delta) / (2 * wanted))
        return pacframe.Evaluation(means + np.array([-radius, radius]))


def total_returns(view: pacframe.View, played: pacframe.Episodes) -> tuple[float, float]:
    """The least and the most that these episodes would have earned in all, had none been cut short."""
    objective = view.objective
    floor, cap = view.spec.value_range(objective)
    low, high = view.spec.to_go_range(objective)
    whole = played.terminated | (played.lengths == objective.horizon)
    earned, rest = played.returns(objective.gamma), ~whole * objective.gamma**played.lengths
    # Where a masked action was replaced, the episode says nothing about the policy.
    least = np.where(played.overruled, floor, earned + rest * min(low, 0)).clip(floor, cap)
    most = np.where(played.overruled, cap, earned + rest * max(high, 0)).clip(floor, cap)
    return float(least.sum()), float(most.sum())
