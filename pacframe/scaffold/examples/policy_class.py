"""A policy class: proposes the policies to evaluate."""

from attrs import field, frozen, validators

import pacframe


@frozen
class Example:
    """The learned model's best policy."""

    # Each field is an option: --set policy_class.accuracy=0.1. This one is a share of ε.
    accuracy: float = field(default=0.01, validator=validators.gt(0))

    def propose(self, view: pacframe.View, planner: pacframe.Planner) -> pacframe.Candidates:
        plan = planner.plan(view.model, view.objective, self.accuracy * view.task.epsilon)
        return pacframe.Candidates.of([plan.policy], estimates=[view.model.start_value(plan.values)])
