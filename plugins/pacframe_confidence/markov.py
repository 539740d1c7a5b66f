"""The learner for when the last observation is the state."""

from typing import ClassVar

from attrs import frozen

from pacframe import Model, View


@frozen
class MarkovLearner:
    """Takes the last observation as the state, and needs only counts."""

    needs: ClassVar = frozenset[str]()

    def learn(self, view: View) -> Model:
        return Model.from_counts(view.data.counts)
