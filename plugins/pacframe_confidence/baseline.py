"""The value of whatever wrote a log."""

from typing import ClassVar

from attrs import frozen

from pacframe import Assumption, Bound, Episodes, Evaluation, Need, State, View
from pacframe_confidence.betting import add_moments, mean_intervals, no_moments
from pacframe_confidence.returns import return_bounds


@frozen
class Baseline:
    """Bounds the logging policy's value from above, so that a policy can be proven to beat it."""

    needs: ClassVar = {Need.LOG, Need.HISTORIES}

    def advance(self, view: View, state: State, played: Episodes | None) -> Evaluation:
        moments = no_moments(1)
        for part in filter(None, (view.data.episodes, view.data.held_out)):
            add_moments(moments[0], return_bounds(part, view.spec, view.objective)[1])
        limits = view.spec.value_range(view.objective)
        upper = mean_intervals(moments, moments, limits, view.delta, view.delta)[0, 1]
        assumes = view.data.assumes & {Assumption.COMPLETE_LOG, Assumption.TIME_LIMIT}
        return Evaluation(baseline=Bound(float(upper), assumes))
