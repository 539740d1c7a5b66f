"""Gathers what each template shows. Jinja escapes every label."""

import math
from functools import cache
from itertools import groupby, islice
from typing import Any

import jinja2
import numpy as np

from pacframe import Model, Objective, Policy, Result
from pacframe.arrays import Floats
from pacframe.display import percentage
from pacframe_report.drawing import PALETTE, shown
from pacframe_report.policies import policy_facts
from pacframe_report.states import THIN, StateView

_ROWS_ON_A_PAGE, _ROWS_IN_A_NOTEBOOK = 500, 25
_LISTED_GAPS = 8


def render(subject: object, standalone: bool) -> str | None:
    limit = _ROWS_ON_A_PAGE if standalone else _ROWS_IN_A_NOTEBOOK
    if isinstance(subject, Result):
        template, facts = "result.html", _result_facts(subject, limit)
    elif isinstance(subject, Model):
        template, facts = "model.html", _model_facts(StateView(subject), limit)
    elif isinstance(subject, Policy):
        template, facts = "policy.html", policy_facts(subject, limit)
    else:
        return None
    return _templates().get_template(template).render(facts, standalone=standalone).lstrip()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pacframe_report"), autoescape=True, lstrip_blocks=True
    )
    templates.filters |= {
        "label": shown,
        "figure": _figure,
        "percentage": percentage,
        "count": "{:,.0f}".format,
    }
    templates.globals |= {"palette": PALETTE, "thin": THIN}
    return templates


def _figure(value: float) -> str:
    return "unknown" if math.isinf(value) else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def _model_facts(view: StateView, limit: int) -> dict[str, Any]:
    model = view.model
    if model.visits is not None and not model.visits.any():
        return {"model": model}
    return {
        "picture": view.picture(),
        "model": model,
        "rows": list(view.rows(limit)),
        "learned_memory": view.learned_memory,
    }


def _result_facts(result: Result, limit: int) -> dict[str, Any]:
    # Only a result needs Matplotlib and Numba, which take a second to import.
    from pacframe_report.chart import bounds_chart
    from pacframe_report.usage import usage_of

    found, model = result.certificate, result.model
    objective = Objective(found.horizon, found.discount)
    facts = {
        "result": result,
        "found": found,
        "objective": objective,
        "source": result.provenance.get("environment") or result.provenance.get("log") or "a run",
        "chart": bounds_chart(found, result.rounds),
        "model": model,
    }
    if model.visits is not None and not model.visits.any():
        return facts
    policy = result.policy.recoded(model.actions, model.observations)
    usage = usage_of(policy, model, objective)
    view = StateView(model, usage.plays)
    facts |= _model_facts(view, limit) | {
        "followed_steps": usage.steps,
        "visited": int(usage.plays.any(axis=1).sum()),
        "varies": bool(((usage.plays > 0).sum(axis=1) > 1).any()),
        "other_memory": model.memory is not None and policy.automaton.fingerprint != model.memory.fingerprint,
    }
    return facts if model.visits is None else facts | _gaps(result, view, usage.plays, model.visits)


def _gaps(result: Result, view: StateView, plays: Floats, visits: Floats) -> dict[str, Any]:
    """A pair's share of the error in the policy's value grows as its plays over the root of its data."""
    reliance = (plays / np.sqrt(visits + 1e-9)).ravel()
    ranked = np.argsort(-reliance, kind="stable")[:_LISTED_GAPS]
    pairs = [divmod(pair, plays.shape[1]) for pair in ranked[reliance[ranked] > 0].tolist()]
    missing = result.missing
    by_state = groupby(missing, key=lambda pair: pair[0])
    return {
        "relied_on": [(view.name(s), view.action(a), plays[s, a], visits[s, a]) for s, a in pairs],
        "thin_pairs": int(((visits > 0) & (visits < THIN)).sum()),
        "missing_pairs": len(missing),
        "missing": [
            (view.name(result.model.states.code(state)), [action for _, action in untried])
            for state, untried in islice(by_state, _LISTED_GAPS)
        ],
    }
