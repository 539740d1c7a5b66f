"""Components that are each wrong in one way fail that clause of the kit, and no other."""

import math
import random
from unittest import SkipTest

import numpy as np
import pytest
from attrs import evolve

from pacframe import Bound, Candidates, Evaluation, Model, Need, Phase, Plan, Policy, Request, make
from pacframe.episodes import Ending
from pacframe.scaffold.examples import environment, evaluator, explorer, learner, planner, policy_class
from pacframe.testing import ConformanceError, checks

WRONG = []


def wrong(kind, clause):
    def listed(cls):
        WRONG.append(pytest.param(kind, cls, clause, id=cls.__name__))
        return cls

    return listed


@wrong("environment", "seeding")
class IgnoresItsSeed(environment.Example):
    def reset(self, seed):
        return super().reset(None)


@wrong("environment", "independent-resets")
class RestartsItsStream(environment.Example):
    def reset(self, seed):
        return super().reset(seed or 0)


@wrong("environment", "independent-resets")
class KeepsItsPosition(environment.Example):
    def reset(self, seed):
        kept = self.position % self.length
        super().reset(seed)
        self.position = kept
        return kept


@wrong("environment", "independent-resets")
class ForgetsOnlyWhenSeeded(KeepsItsPosition):
    def reset(self, seed):
        self.position *= seed is None
        return super().reset(seed)


@wrong("environment", "declarations")
class PaysTooMuch(environment.Example):
    def step(self, action):
        observation, reward, ended = super().step(action)
        return observation, 2 * reward, ended


@wrong("environment", "runs")
class StepsLikeGymnasium(environment.Example):
    def step(self, action):
        return (*super().step(action), False, {})


@wrong("environment", "markov")
class HidesItsPosition(environment.Example):
    def step(self, action):
        observation, reward, ended = super().step(action)
        return observation % 2, reward, ended


@wrong("explorer", "shapes")
class AsksForNothing:
    def advance(self, view, state, played):
        return Request(episodes=view.data.episodes_played // 2) if played is None else Phase()


@wrong("explorer", "seeding")
class RollsGlobalDice:
    def advance(self, view, state, played):
        return Request(episodes=random.randint(1, 100)) if played is None else Phase()


@wrong("explorer", "resuming")
class RemembersInItself:
    rounds = 0

    def advance(self, view, state, played):
        self.rounds += played is None
        return Request(episodes=self.rounds) if played is None else Phase()


@wrong("explorer", "resuming")
class KeepsAnObject(explorer.Example):
    def advance(self, view, state, played):
        state.setdefault("dice", np.random.default_rng(view.seed))
        return super().advance(view, state, played)


@wrong("explorer", "provides")
class OnlyClaimsToBeUniform(explorer.Example):
    provides = Need.UNIFORM_EXPLORATION


@wrong("learner", "runs")
class ReadsHistoriesThatItDisclaims(learner.Example):
    needs = Need.LIVE


@wrong("learner", "shapes")
class ReturnsAnAutomaton(learner.Example):
    def learn(self, view):
        return super().learn(view).automaton


@wrong("learner", "shapes")
class ForgetsToNormalise(learner.Example):
    def learn(self, view):
        model = super().learn(view)
        return evolve(model, dynamics=evolve(model.outcomes, probability=2 * model.outcomes.probability))


@wrong("learner", "inputs-unchanged")
class ScalesRewardsInPlace(learner.Example):
    def learn(self, view):
        view.data.episodes.reward[:] *= 0.5
        return super().learn(view)


@wrong("learner", "every-history")
class NeedsTwoEpisodes(learner.Example):
    def learn(self, view):
        assert view.data.episodes.first[1] >= 0
        return super().learn(view)


@wrong("learner", "learns")
class RemembersNothing:
    def learn(self, view):
        return Model.from_automaton(lambda *_: 0, view.data.episodes.between(0, 1))


@wrong("planner", "bound")
class StopsEarly(planner.Example):
    def plan(self, model, objective, tolerance):
        return evolve(super().plan(model, objective, 100 * tolerance), error=tolerance)


@wrong("planner", "bound")
class KeepsOnlyTheFirstStep(planner.Example):
    def plan(self, model, objective, tolerance):
        plan = super().plan(model, objective, tolerance)
        return evolve(plan, policy=Policy.from_steps(model.automaton, plan.policy.table[0]))


@wrong("planner", "bound")
class CapsTheHorizon(planner.Example):
    def plan(self, model, objective, tolerance):
        capped = evolve(objective, horizon=objective.horizon and min(objective.horizon, 1000))
        return super().plan(model, capped, tolerance)


@wrong("planner", "bound")
class CapsTheDiscount(planner.Example):
    def plan(self, model, objective, tolerance):
        capped = evolve(objective, discount=objective.discount and min(objective.discount, 0.99))
        return super().plan(model, capped, tolerance)


@wrong("planner", "shapes")
class PlaysUnavailableActions(planner.Example):
    def plan(self, model, objective, tolerance):
        plan = super().plan(model, objective, tolerance)
        table = np.where(model.available.all(axis=1), plan.policy.table, model.available.argmin(axis=1))
        return Plan(evolve(plan.policy, table=table), plan.values, plan.error)


@wrong("planner", "inputs-unchanged")
class MasksRewardsInPlace(planner.Example):
    def plan(self, model, objective, tolerance):
        model.mean_reward[~model.available] = -1e9
        return super().plan(model, objective, tolerance)


@wrong("policy_class", "size")
class Undercounts(policy_class.Example):
    def propose(self, view, planner):
        return evolve(Candidates.of([*super().propose(view, planner)] * 3), log_size=math.log10(3))


@wrong("policy_class", "slack")
class TrustsTheModel(policy_class.Example):
    def propose(self, view, planner):
        return evolve(super().propose(view, planner), slack=Bound(0.01))


@wrong("policy_class", "provides")
class OnlyClaimsToBeFixed(policy_class.Example):
    provides = Need.FIXED_CANDIDATES


@wrong("policy_class", "same-order")
class Shuffles:
    def propose(self, view, planner):
        dice, data = np.random.default_rng(view.seed), view.data

        def batches():
            actions = dice.integers(len(data.actions), size=6)
            return Candidates.of(
                [Policy.constant(data.actions, data.observations, a) for a in actions]
            ).batches()

        return Candidates(batches, math.log(6))


class Adjusted(evaluator.Example):
    def advance(self, view, state, played):
        answer = super().advance(view, state, played)
        return self.adjust(answer, view, state) if isinstance(answer, Evaluation) else answer


@wrong("evaluator", "coverage")
class OverConfident(Adjusted):
    """A quarter of the radius that Hoeffding's inequality asks for."""

    def adjust(self, found, view, state):
        middle = found.intervals.mean(axis=1, keepdims=True)
        return Evaluation(middle + (found.intervals - middle) / 4)


class Misscaled(Adjusted):
    """Its radius is in proportion to `width`, not to the range of the returns."""

    def adjust(self, found, view, state):
        floor, cap = view.spec.value_range(view.objective)
        if state["counts"].min() < self.episodes * 2**view.round:
            return found
        middle = found.intervals.mean(axis=1, keepdims=True)
        return Evaluation(middle + (found.intervals - middle) * self.width(view, floor, cap) / (cap - floor))


@wrong("evaluator", "coverage")
class TakesReturnsToLieInTheUnitInterval(Misscaled):
    def width(self, view, floor, cap):
        return 1


@wrong("evaluator", "coverage")
class ForgetsTheFloor(Misscaled):
    def width(self, view, floor, cap):
        return cap


@wrong("evaluator", "coverage")
class SquaresTheRange(Misscaled):
    def width(self, view, floor, cap):
        return (cap - floor) ** 2


@wrong("evaluator", "coverage")
class TakesTheRangeOfOneReward(Misscaled):
    def width(self, view, floor, cap):
        return np.ptp(view.spec.step_range)


@wrong("evaluator", "coverage")
class CutsEpisodesShort(evaluator.Example):
    def advance(self, view, state, played):
        whole = played and evolve(played, ending=np.full(len(played), Ending.TERMINATED))
        answer = super().advance(view, state, whole)
        return evolve(answer, length=min(view.episode_length, 50)) if isinstance(answer, Request) else answer


@wrong("evaluator", "coverage")
class TrustsTheCentralLimit(Adjusted):
    """Five standard errors, which are no width at all until a rare outcome has been seen."""

    def adjust(self, found, view, state):
        if (
            view.spec.value_range(view.objective) != (0, 1)
            or state["counts"].min() < self.episodes * 2**view.round
        ):
            return found
        means = state["totals"] / state["counts"][:, np.newaxis]
        return Evaluation(means + [-5, 5] * np.sqrt(means * (1 - means) / state["counts"][:, np.newaxis]))


@wrong("evaluator", "coverage")
class HidesAnAssumption:
    def advance(self, view, state, played):
        found = make("evaluator", "confidence-set").advance(view, state, played)
        return Evaluation(optimum=found.optimum and Bound(found.optimum.value))


@wrong("evaluator", "shapes")
class GivesOneInterval(Adjusted):
    def adjust(self, found, view, state):
        return Evaluation(found.intervals[0])


@wrong("evaluator", "budget")
class NeverGivesUp:
    needs = Need.LIVE

    def advance(self, view, state, played):
        return Evaluation() if view.data.episodes_played > 10 else Request(view.candidates[0], 10)


def failures(kind, factory):
    found = {}
    for check in checks(kind, factory):
        try:
            check()
        except ConformanceError as error:
            found[error.clause] = str(error)
        except SkipTest:
            continue
    return found


@pytest.mark.parametrize(("kind", "factory", "clause"), WRONG)
def test_the_kit_names_the_one_broken_clause(kind, factory, clause):
    found = failures(kind, factory)
    assert list(found) == [clause], found
    assert found[clause].startswith(f"[{clause}] ")
    assert "Likely cause: " in found[clause]


def test_check_exits_with_1_and_points_into_the_file(cli, tmp_path):
    (tmp_path / "mine.py").write_text("class Mine:\n    def learn(self, view):\n        return 1 / 0\n")
    done = cli("check", "mine.py:Mine")
    assert done.status == 1
    assert "ZeroDivisionError at mine.py:3" in done.out
    assert "as learner: 0 passed, 1 failed, 6 skipped" in done.out


def test_a_partner_meets_a_need_of_a_plugin_s_own():
    class Needy(learner.Example):
        needs = frozenset({Need.HISTORIES, "a teacher"})

    class Teacher(explorer.Example):
        provides = "a teacher"

    assert "It refused every problem" in failures("learner", Needy)["runs"]
    checks("learner", Needy, partners={"explorer": Teacher})[0]()
