"""The two papers together: outcomes are replayed through a frozen automaton."""

import itertools

import numpy as np
import pytest
from attrs import evolve

import pacframe
from pacframe import Assumption, Policy
from pacframe.freezing import refreeze
from pacframe.running.setup import live_run


@pytest.fixture
def rdp():
    """Two arms, which change places at every win."""

    def output(state, arm):
        chance = 0.9 if arm == state else 0.2
        return {("win", 0.25): chance, ("lose", 0.0): 1 - chance}

    return pacframe.Model.from_transducer(0, [0, 1], lambda state, _, seen: state ^ (seen == "win"), output)


def tracking(model):
    return [Policy(model.automaton, [table]) for table in itertools.product(range(2), repeat=2)]


def given_memory(automaton, **options):
    options = {f"evaluator.{name}": value for name, value in options.items()}
    return {
        "learner": "given-memory",
        "options": {"learner.automaton": automaton, "explorer.steps": 500, **options},
    }


@pytest.mark.parametrize(
    ("evaluator", "options"), [("tape", {}), ("sim-all", {"repetitions": 20, "copies": 3000})]
)
def test_a_frozen_memory_gives_conditional_results(rdp, covered, evaluator, options):
    keywords = {
        "horizon": 4,
        "epsilon": 0.1,
        "evaluator": evaluator,
        **given_memory(rdp.automaton, **options),
    }
    ranking = pacframe.compare(tracking(rdp), rdp, **keywords)
    assert ranking.status == "converged"
    assert Assumption.MEMORY_COMPLETE in ranking.condition
    assert covered(ranking.intervals, tracking(rdp), rdp, horizon=4)

    result = pacframe.learn(rdp, **keywords)
    found = result.certificate
    assert (found.lower, found.upper) == (0, 1)
    assert found.conditional_lower <= pacframe.value(result.policy, rdp, horizon=4) <= found.conditional_upper
    assert found.conditional_upper - found.conditional_lower <= 0.1
    assert Assumption.MEMORY_COMPLETE in found.condition


def test_a_learned_memory(rdp, covered):
    ranking = pacframe.compare(
        tracking(rdp), rdp, horizon=8, evaluator="tape", options={"explorer.steps": 5000}
    )
    assert (ranking.status, ranking.recipe) == ("converged", "compare-memory")
    assert covered(ranking.intervals, tracking(rdp), rdp, horizon=8)


def test_histories_that_leave_the_memory_widen_the_intervals(rdp, covered):
    whole = rdp.automaton
    leaky = evolve(
        whole, default=np.full(len(whole.default), pacframe.LOST), edges=whole.edges[whole.edges[:, 0] == 0]
    )
    ranking = pacframe.compare(tracking(rdp), rdp, horizon=4, evaluator="tape", **given_memory(leaky))
    assert ranking.status == "incomplete"
    assert "leave the memory" in " ".join(ranking.notes)
    assert covered(ranking.intervals, tracking(rdp), rdp, horizon=4)


def test_each_freeze_takes_its_own_share_of_delta(rdp):
    view = evolve(live_run(rdp, {"horizon": 4, "evaluator": "tape", **given_memory(rdp)}).view(), learned=rdp)
    state, shares = {}, []
    for policy in tracking(rdp) * 10:
        view = evolve(view, proposed=pacframe.Candidates.of([policy]))
        state["old data"] = True
        assert refreeze(view, state, learned=True)
        assert not refreeze(view, state, learned=True)
        assert "old data" not in state
        shares.append(state["delta"])
    assert 0.99 * view.delta < sum(shares) < view.delta
