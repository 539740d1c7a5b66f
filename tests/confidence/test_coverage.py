import pytest

import audit
from pacframe_confidence import betting, optimism

RUNS = 200


def miss_rate(runs):
    outcomes = [audit.audit("markov", "random mdp", seed % 2, seed, steps=3000) for seed in range(runs)]
    return sum(outcome.missed for outcome in outcomes) / runs


def test_certificates_hold_on_random_mdps_with_both_objectives():
    assert miss_rate(RUNS) <= audit.DELTA


def test_the_same_test_fails_when_the_radius_is_shrunk(monkeypatch):
    """A twentieth of the radius, in the bound on the optimum and in the one from fresh episodes."""
    honest_bounds, honest_back_up = betting.mean_bounds, optimism._back_up

    def overconfident_bounds(moments, *arguments):
        return honest_bounds(moments * [400, 400, 400, 1, 1], *arguments)

    def overconfident_back_up(rows, *arguments):
        offsets, successor, moments, legal = rows
        return honest_back_up((offsets, successor, moments * [400, 400, 400, 1, 1], legal), *arguments)

    def missed(seed):
        try:
            return audit.audit("markov", "random mdp", seed % 2, seed, steps=3000).missed
        except audit.pacframe.DeclarationError:  # crossed bounds
            return True

    monkeypatch.setattr(betting, "mean_bounds", overconfident_bounds)
    monkeypatch.setattr(optimism, "_back_up", overconfident_back_up)
    assert sum(map(missed, range(40))) > audit.DELTA * 40


@pytest.mark.parametrize(("method", "process"), list(audit.cases()))
def test_a_slice_of_the_audit(method, process):
    outcomes = [audit.audit(method, process, discounted, seed=0, steps=5000) for discounted in (False, True)]
    assert not any(outcome.missed for outcome in outcomes)
    if method in ("memory", "rdp-1", "rdp-2", "fit memory") and process != "combination lock":
        # Nothing bounds the optimum there but the range, which these processes are far from.
        assert process in ("rare large reward", "random mdp") or all(
            each.status != "certified" for each in outcomes
        )
