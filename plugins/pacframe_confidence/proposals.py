"""Policy classes of one member, planned on the learned model."""

import math

from attrs import evolve, field, frozen, validators

import pacframe
from pacframe import END, Candidates, Counts, InputError, Model, Objective, Planner, Policy, View
from pacframe_confidence.caps import Caps, state_share, with_observed_range
from pacframe_confidence.sets import Sets

# Shares of ε.
_TOLERANCE = 0.01
_HURRY = 1e-6


@frozen
class Greedy:
    """The learned model's optimal policy."""

    # The last proposal stays while the model rates it within keep · ε of the best, since a new policy
    # starts its proof from nothing.
    keep: float = field(default=0.08, validator=[validators.ge(0), validators.lt(1)])

    def propose(self, view: View, planner: Planner) -> Candidates:
        model, objective, epsilon = view.model, view.objective, view.task.epsilon
        plan = planner.plan(_in_a_hurry(model, objective, epsilon), objective, _TOLERANCE * epsilon)
        best = model.start_value(plan.values)
        incumbent = view.previous.candidate if view.previous and self.keep else None
        if incumbent is not None and incumbent.automaton.fingerprint == plan.policy.automaton.fingerprint:
            worth = _value(incumbent, model, objective)
            if worth >= best - self.keep * epsilon:
                return Candidates.of([incumbent], [worth])
        return Candidates.of([plan.policy], [best])


def _value(policy: Policy, model: Model, objective: Objective) -> float:
    """NaN for a policy that plays an action for which the model has no data."""
    try:
        return pacframe.value(policy, model, horizon=objective.horizon, discount=objective.discount)
    except InputError:
        return math.nan


def _in_a_hurry(model: Model, objective: Objective, epsilon: float) -> Model:
    """Charges each step a trifle, so that of two equally good ways to a goal the plan takes the shorter.

    Otherwise it may dawdle until the horizon, and stake everything on the model being exact.
    """
    if objective.horizon is None or (model.outcomes.successor != END).all():
        return model
    hurried = evolve(model.outcomes, reward=model.outcomes.reward - _HURRY * epsilon / objective.horizon)
    return evolve(model, dynamics=hurried)


@frozen
class Pessimistic:
    """The policy whose worst value over the confidence sets is best; it plays only actions that have data."""

    def propose(self, view: View, planner: Planner) -> Candidates:
        model, objective, tolerance = view.model, view.objective, _TOLERANCE * view.task.epsilon
        data, automaton = view.data, model.automaton
        counts = data.counts if automaton.is_markov else Counts.of(data.episodes, automaton, data.class_cuts)
        if data.held_out is not None and not automaton.is_markov:
            counts += Counts.of(data.held_out, automaton, data.class_cuts)
        spec = with_observed_range(view.spec, counts)
        sets = Sets.of(
            counts,
            Caps.of(counts, spec, objective),
            spec,
            view.delta * state_share(counts, spec) / counts.shape[1],
        )
        # Where the data are too thin to tell actions apart pessimistically, the estimates decide.
        estimated = Model.from_counts(counts)
        preferred = planner.plan(estimated, objective, tolerance).policy
        actions = sets.optimum(estimated.available, objective, -1.0, tolerance, preferred)[1]
        policy = Policy.from_steps(automaton, actions, fallback=int(counts.visits.sum(axis=0).argmax()))
        return Candidates.of([policy], [_value(policy, estimated, objective)])
