"""The learners `adact` and `window`."""

from typing import Any, ClassVar

from attrs import evolve, field, frozen, validators

from pacframe import Episodes, Model, Need, View
from pacframe_automata.adact import adact
from pacframe_automata.memory import memory_of
from pacframe_automata.strings import Traces


def adact_model(episodes: Episodes, n: int, delta: float) -> Model:
    """Algorithm 1, lines 11 to 13; Algorithm 2, lines 6 to 8."""
    traces = Traces.of(episodes)  # line 11
    graph = adact(n, delta, traces.strings)  # line 12
    model = Model.from_automaton(memory_of(graph, traces, episodes), episodes)  # line 13, rows normalised
    note = f"AdaCT told more states apart than its bound of {n:,} allows, so the memory is too small."
    return evolve(model, notes=(note,) if graph.capped else ())


@frozen
class AdaCT:
    """Splits states by a worst-case test on prefix frequencies, as in Ronca and De Giacomo's algorithms."""

    needs: ClassVar = {Need.HISTORIES, Need.UNIFORM_EXPLORATION, Need.STATE_BOUND}

    # Of δ, for the test. It sets how readily states split, and no bound rests on it.
    delta_share: float = field(default=1.0, validator=[validators.gt(0), validators.le(1)])

    def learn(self, view: View) -> Model:
        episodes, earlier = view.data.episodes, view.previous and view.previous.model
        # The budget can end an iteration of Algorithm 1 with less data than the one before had.
        if (
            earlier
            and earlier.visits is not None
            and earlier.visits.sum() > episodes.steps
            and view.phase.last
        ):
            return earlier
        n = view.phase.state_bound or view.spec.max_states or (len(earlier.states) if earlier else 1)
        return adact_model(episodes, n, self.delta_share * view.delta)


@frozen
class Window:
    """The last k observations are the state."""

    needs: ClassVar = {Need.HISTORIES}

    k: int = field(default=2, validator=validators.ge(1))

    def learn(self, view: View) -> Model:
        def slide(window: tuple[Any, ...], _action: Any, observation: Any, _reward: float) -> tuple[Any, ...]:
            return (*window, observation)[-self.k :]

        return Model.from_automaton(slide, view.data.episodes, initial=())
