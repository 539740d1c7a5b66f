"""The conformance kit: one named check for each clause of a protocol. docs/protocols.md lists the clauses.

@pytest.mark.parametrize("check", pacframe.testing.checks("learner", MyLearner), ids=str)
def test_conforms(check):
    check()
"""

from collections.abc import Mapping
from typing import Any

from pacframe.components import locate
from pacframe.testing import environments, planners, promises, trials
from pacframe.testing.clauses import Check, ConformanceError, Subject

__all__ = ["Check", "ConformanceError", "checks"]

_CLAUSES = {
    "environment": environments.CLAUSES,
    "planner": planners.CLAUSES,
    **{kind: (*trials.CLAUSES, *own) for kind, own in promises.CLAUSES.items()},
}


def checks(
    kind: str,
    factory: Any,
    options: Mapping[str, Any] | None = None,
    *,
    partners: Mapping[str, Any] | None = None,
    repeats: int = 6,
) -> list[Check]:
    """The checks for a class, a function that makes a component, an instance, a name or "file.py:name".

    `options` go over its `sample_options`, if it has any: those under which it can run on tiny problems.
    `partners` maps other kinds to components that it cannot work without. An evaluator's coverage is
    screened with `repeats` runs of each problem. Nothing runs until a check is called.
    """
    kind = kind.replace("-", "_")
    # An environment may also be a model file or "gym:…", which are no components.
    samples = {} if kind == "environment" else getattr(locate(kind, factory), "sample_options", {})
    subject = Subject(kind, factory, {**samples, **(options or {})}, partners or {}, repeats)
    return [Check(subject, clause) for clause in _CLAUSES[kind]]
