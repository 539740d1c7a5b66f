"""Any pair of components runs, with true bounds, or is refused with a reason before any sampling."""

from itertools import islice, product

import pytest

import pacframe
from pacframe.components import locate
from pacframe.registry import default_registry
from pacframe.testing.problems import exact_values, ladder, parity

HORIZON = 3
PAIRS = [("learner", "planner"), ("policy_class", "evaluator")]


def run_or_refuse(model, slots):
    """Returns the refusal, if there is one."""
    options = {
        f"{name}.{option}": value
        for kind, name in slots.items()
        for option, value in getattr(locate(kind, name), "sample_options", {}).items()
    }
    task = {"horizon": HORIZON, "max_steps": 20_000, "epsilon": 0.3, "delta": 0.001, "max_states": 3}
    try:
        rounds = pacframe.iterate(model, options=options, **task, **slots)
    except pacframe.InputError as error:
        return str(error)
    *_, result = islice(rounds, 3)
    used = {(each["kind"], each["name"]) for each in result.provenance["components"]}
    assert used >= slots.items()
    optimum = model.start_value(exact_values(model, pacframe.Objective(HORIZON)))
    worth = pacframe.value(result.policy, model, horizon=HORIZON)
    assert result.certificate.lower - 1e-9 <= worth <= optimum + 1e-9 <= result.certificate.upper + 2e-9
    return None


@pytest.mark.parametrize(
    "slots",
    [
        dict(zip(kinds, names, strict=True))
        for kinds in PAIRS
        for names in product(*map(default_registry().names, kinds))
    ],
    ids=lambda slots: "+".join(slots.values()),
)
def test_a_pair_runs_or_is_refused_with_a_reason(slots):
    refusals = [run_or_refuse(model, slots) for model in (ladder(), parity())]
    for refusal in filter(None, refusals):
        assert "need" in refusal or "limit" in refusal
    if "planner" in slots:  # nothing stands between a model and a planner
        assert refusals[0] is None


def test_a_refusal_names_the_component_and_what_it_lacks():
    with pytest.raises(pacframe.InputError, match="The evaluator 'baseline' needs a log"):
        pacframe.iterate("river-swim", horizon=3, evaluator="baseline")


def test_evaluators_that_could_never_close_the_gap_need_a_budget():
    with pytest.raises(pacframe.InputError, match="might never stop"):
        pacframe.iterate("enemy-grid", horizon=3, evaluator="monte-carlo")
    pacframe.iterate("river-swim", horizon=3, evaluator=["monte-carlo", "confidence-set"]).close()
