"""What lets `tape` and `sim-all` run where the observation is not the state: a memory, learned or given."""

from typing import Any, ClassVar

from attrs import field, frozen, validators

from pacframe import Automaton, Counts, Episodes, InputError, Labels, Model, Need, Phase, Request, State, View

_LONGEST_EPISODE = 100


@frozen
class WarmUp:
    """Plays uniformly at first, and again only if the memory is refuted, so that it stays frozen."""

    needs: ClassVar = {Need.LIVE}

    steps: int = field(default=50_000, validator=validators.ge(1))  # doubled at each refutation
    attempts: int = field(default=6, validator=validators.ge(1))

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Phase:
        if played is not None:
            state["due"] -= played.steps
        elif view.previous is None or view.previous.refutation:
            attempt = state["attempt"] = state.get("attempt", 0) + 1
            if attempt > self.attempts:
                return Phase(last=True)
            state["due"] = self.steps << (attempt - 1)
        if state["due"] <= 0:
            return Phase()
        # Short episodes teach the most, but a later attempt has to reach what the earlier ones did not.
        length = min(view.episode_length, _LONGEST_EPISODE << (state["attempt"] - 1))
        return Request(episodes=-(-state["due"] // length), length=length)


@frozen(eq=False)
class GivenMemory:
    """Takes the memory as given: an `Automaton`, or the model or policy of an earlier run."""

    needs: ClassVar = {Need.HISTORIES}
    sample_options: ClassVar = {"automaton": Automaton.markov(Labels(range(2)), Labels(range(2)))}

    automaton: Any

    def preflight(self, view: View) -> None:
        self._memory()

    def learn(self, view: View) -> Model:
        episodes = view.data.episodes
        return Model.from_counts(
            Counts.of(episodes, self._memory().recoded(episodes.actions, episodes.observations))
        )

    def _memory(self) -> Automaton:
        memory = getattr(self.automaton, "automaton", self.automaton)
        if not isinstance(memory, Automaton):
            raise InputError(f"given-memory takes an Automaton, a Model or a Policy, not {self.automaton!r}.")
        return memory
