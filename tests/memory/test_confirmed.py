import numpy as np
import pytest
from attrs import evolve

import pacframe
from pacframe import Model, Transition


@pytest.mark.parametrize("objective", [{"horizon": 8}, {"discount": 0.8}])
def test_the_enemy_grid_is_certified_with_its_distinguishability(objective):
    found = pacframe.learn(
        "enemy-grid", distinguishability=0.2, epsilon=0.3, options={"m": 2}, **objective
    ).certificate
    assert found.status == "certified"
    assert found.lower <= 0.7 * objective.get("horizon", 5) <= found.upper
    assert any("distinguishability, 0.2" in fact for fact in found.assumptions)


def test_without_it_the_enemy_grid_only_converges():
    found = pacframe.learn("enemy-grid", horizon=8, epsilon=0.3).certificate
    assert (found.status, found.upper) == ("converged", 8)
    assert found.lower <= 5.6 <= found.conditional_upper


def test_a_wrong_automaton_cannot_lower_the_proven_bound():
    """A memoryless learner pools the first step with the others; the proof does not rest on it."""
    model = pacframe.open_model("first-step-bandit")
    best = model.start_value(pacframe.plan(model, horizon=5).values)

    class Forgetful:
        def learn(self, view):
            return Model.from_automaton(lambda *_: 0, view.data.episodes)

    run = pacframe.iterate(
        model, horizon=5, epsilon=0.3, distinguishability=0.2, learner=Forgetful, max_steps=300_000
    )
    assert min(result.certificate.upper for result in run) >= best


def test_rewards_that_lead_to_different_hidden_states_are_not_pooled():
    rows = []
    for action in (0, 1):
        rows += [
            Transition("start", action, "same", 0.6, 0.5, "paid"),
            Transition("start", action, "same", 0.125, 0.5, "owed"),
            Transition("paid", action, "end", 0.0, 1.0, None),
            Transition("owed", action, "end", 0.875, 1.0, None),
        ]
    model = evolve(Model.from_transitions(rows, [("start", "start", 1.0)]), return_range=(0, 1))
    uppers = [each.certificate.upper for each in pacframe.iterate(model, horizon=4, distinguishability=0.4)]
    assert 0.8 <= min(uppers) < 0.85


def test_edges_too_late_to_confirm_end_the_run_as_converged():
    found = pacframe.learn("enemy-grid", horizon=3, epsilon=0.1, distinguishability=0.2).certificate
    assert found.status == "converged"
    assert found.upper >= 2.1
    assert "could not be confirmed" in " ".join(found.notes)


def test_masks_make_distinguishability_unusable_and_the_note_says_so():
    rows = [
        Transition(0, 0, 1, 0.0, 1.0, 1),
        Transition(1, 1, 0, 1.0, 0.5, 0),
        Transition(1, 1, 0, 0.0, 0.5, 0),
    ]
    model = Model.from_transitions(rows, [(0, 0, 1.0)])
    found = pacframe.learn(model, horizon=4, epsilon=0.3, markov=False, distinguishability=0.2).certificate
    assert (found.status, found.upper) == ("converged", 4)
    assert np.any(["without masks" in note for note in found.notes])
