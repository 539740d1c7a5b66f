"""AALpy learns the automaton, and pacframe counts the episodes through it."""

from typing import Any

from aalpy.learning_algs import run_Alergia  # type: ignore[import-untyped]
from attrs import field, frozen, validators

import pacframe
from pacframe.arrays import Floats
from pacframe.automaton import reward_cuts_for

BEGIN = -1  # no code; the input that draws an episode's first observation


@frozen
class AlergiaLearner:
    """IOAlergia: merges histories whose futures pass a Hoeffding test."""

    significance: float = field(default=0.05, validator=[validators.gt(0), validators.le(2)])
    # AALpy's prefix tree is recursive, and holds an object for each step, so it gets only so much.
    depth: int = field(default=50, validator=[validators.ge(1), validators.le(300)])
    episodes: int = field(default=20_000, validator=validators.ge(1))

    def learn(self, view: pacframe.View) -> pacframe.Model:
        data = view.data.episodes
        cuts = reward_cuts_for(data.reward)
        latest = data.between(max(0, len(data) - self.episodes))
        mdp = run_Alergia(self.traces(latest, cuts) or [[None]], "mdp", eps=self.significance)

        def remember(state: Any, action: Any, observation: Any, reward: float) -> Any:
            played = BEGIN if action is None else data.actions.code(action)
            output = data.observations.code(observation), cuts.searchsorted(reward)
            # After a step that Alergia never saw, go on from the first state with that output.
            targets = [target for target, _ in state.transitions[played]] + mdp.states
            return next((target for target in targets if target.output == output), None)

        return pacframe.Model.from_automaton(remember, data, initial=mdp.initial_state)

    def traces(self, data: pacframe.Episodes, cuts: Floats) -> list[list[Any]]:
        """AALpy takes one output, then (input, output) pairs. Ours is (observation, the reward's class)."""
        outputs = zip(data.observation.tolist(), cuts.searchsorted(data.reward).tolist(), strict=True)
        steps, unpaid = list(zip(data.action.tolist(), outputs, strict=True)), int(cuts.searchsorted(0.0))
        return [
            [None, (BEGIN, (first, unpaid)), *steps[start : min(stop, start + self.depth)]]
            for first, start, stop in zip(data.first.tolist(), data.offsets, data.offsets[1:], strict=False)
        ]
