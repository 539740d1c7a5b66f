"""SimAll (Wang et al., Algorithm 1), and the scores of Algorithm 3. docs/wang-et-al.md maps the lines."""

import math
from time import monotonic
from typing import ClassVar

import numpy as np
from attrs import evolve, field, frozen, validators

from pacframe import Ending, Episodes, Evaluation, InputError, LimitError, Need, Request, State, View
from pacframe.arrays import Floats
from pacframe.freezing import legal_actions, masked_choice, memory_assumption, refreeze, state_memory
from pacframe_synthesis import sim_one
from pacframe_synthesis.constants import Constants, figure, suggestion

DEFAULT_CEILING = 2_000_000_000  # steps, where no budget of steps or episodes is given
MAX_BUFFER_ENTRIES = 50_000_000
SCALED = "constants other than the paper's suffice"
_ROUND_STEPS = 1 << 24
_ROUNDING = 1e-9  # H rewards of 1/H may sum to a little more than 1
_AT_LEAST_ONE = validators.optional(validators.ge(1))


@frozen
class SimAll:
    """Wang et al.'s trajectory simulator, with the paper's constants."""

    sample_options: ClassVar = {"repetitions": 4, "copies": 8}

    # Each of these three departs from the paper, and so gives up `certified`.
    scale: float = field(default=1.0, validator=[validators.gt(0), validators.le(1e6)])  # of both τ and F
    repetitions: int | None = field(default=None, validator=_AT_LEAST_ONE)  # τ
    copies: int | None = field(default=None, validator=_AT_LEAST_ONE)  # F
    learned: bool = False  # key the buffers by the learned memory, which makes the bounds conditional

    @property
    def needs(self) -> set[str]:
        declared = {Need.MARKOV, Need.OBSERVATIONS, Need.FIXED_CANDIDATES}
        return {Need.LIVE, Need.HORIZON, Need.RANGES} | (set() if self.learned else declared)

    @property
    def _scaled(self) -> bool:
        return (self.scale, self.repetitions, self.copies) != (1.0, None, None)

    def _constants(self, view: View) -> Constants:
        pairs = state_memory(view, self.learned).size * len(view.spec.actions)
        paper = Constants.of(pairs, view.episode_length, view.task.epsilon, view.delta, _log_policies(view))
        return evolve(
            paper,
            repetitions=self.repetitions or math.ceil(self.scale * paper.repetitions),
            copies=self.copies or math.ceil(self.scale * paper.copies),
        )

    def preflight(self, view: View) -> None:
        low, high = view.spec.step_range[0], view.spec.value_range(view.objective)[1]
        constants, log_policies = self._constants(view), _log_policies(view)
        # Lemma 5.6 does not bound the Rollouts under other constants, so then only the first is counted.
        episodes = constants.episodes(0.0 if self._scaled else log_policies)
        steps, budget = episodes * constants.horizon, view.task.budget
        problems = []
        if low < 0 or high > 1 + _ROUNDING:
            problems.append(
                "sim-all needs rewards that are not negative and total at most 1, but the declared ranges "
                f"allow {f'a reward of {low:g}' if low < 0 else f'a total of {high:g}'}. If yours comply, "
                "declare return_range=(0, 1) (--return-range 0 1)."
            )
        if episodes > budget.episodes or steps > _step_limit(view):
            unlimited = min(budget.steps, budget.episodes) == math.inf
            limit = f"the {DEFAULT_CEILING:,} steps allowed without --max-steps or --max-episodes"
            problems.append(
                f"With τ = {constants.repetitions:,} and F = {constants.copies:,}, sim-all may need "
                f"{figure(math.log(episodes))} episodes ({figure(math.log(steps))} steps), which is more "
                f"than {limit if unlimited else 'the budget'}."
            )
        if problems:
            raise InputError(" ".join([*problems, suggestion(view)]))
        if (entries := constants.copies * (constants.pairs + 1) * constants.horizon) > MAX_BUFFER_ENTRIES:
            raise LimitError(
                f"sim-all's buffers would hold {figure(math.log(entries))} samples, which is past "
                f"pacframe's limit of {MAX_BUFFER_ENTRIES:,}. {suggestion(view)}"
            )

    def advance(self, view: View, state: State, played: Episodes | None) -> Request | Evaluation:
        if played is None:
            self._begin_round(view, state)
        elif len(played):
            self._collect(view, state, played)
        if not state["due"]:
            _simulate_on(view, state)
        # Under other constants, or a memory that histories leave, the Rollouts can outrun `preflight`.
        if not state["due"] or view.left.spent or view.data.steps_played > _step_limit(view):
            return self._evaluation(view, state)
        if view.data.steps_played >= state["round_ends"] and not view.phase.last:
            # Without intervals the driver cannot stop early, so the algorithm runs to its end.
            return Evaluation()
        total = state["copies"] * state["repetitions"]
        # The model in the result is for people to look at, and a first batch is enough for that.
        shown = state["collected"] == 0 and not self.learned
        return Request(view.candidates[state["due"][0]], total - state["collected"], for_learner=shown)

    def _begin_round(self, view: View, state: State) -> None:
        constants = self._constants(view)
        if refreeze(view, state, self.learned, settings=repr(constants)):
            self.preflight(view)  # a learned memory's size is only known now
            if any(batch.tables.min(initial=batch.fallback) < 0 for batch in view.candidates.batches()):
                raise InputError("sim-all takes deterministic policies only.")
            state.update(copies=constants.copies, repetitions=constants.repetitions)
            state.update(fail_share=constants.fail_share, next=0, stored=[], due=[], collected=0)
            state["buffers"] = sim_one.empty_buffers(constants.copies, constants.pairs, constants.horizon)
            state["scores"] = np.tile([0.0, 1.0], (len(state["pack"][0]), 1))
            state["returns"] = np.zeros(constants.copies)
        state["round_ends"] = view.data.steps_played + _ROUND_STEPS

    def _collect(self, view: View, state: State, played: Episodes) -> None:
        """Rollout, lines 15 to 18, one batch at a time."""
        memory, earlier, repetitions = (
            state_memory(view, self.learned),
            state["collected"],
            state["repetitions"],
        )
        sim_one.collect(
            state["buffers"],
            (memory.table, memory.reward_cuts),
            len(played.actions),
            (played.offsets, played.first, played.terminated),
            (played.action, played.observation, played.reward),
            earlier,
            repetitions,
        )
        newest = len(state["due"]) == 1
        if newest:  # each copy returns the first of its τ trajectories
            firsts = np.arange(-earlier % repetitions, len(played), repetitions)
            # Long episodes are cut more often, so a cut one is neither dropped nor taken as whole.
            cut = played.ending[firsts] == Ending.BUDGET
            returns = np.where(cut, sim_one.FAIL, played.take(firsts).returns())
            state["returns"][(earlier + firsts) // repetitions] = returns
            state["overruled"] = state.get("overruled", False) or bool(played.overruled.any())
        state["collected"] += len(played)
        if state["collected"] == state["copies"] * repetitions:
            state["due"], state["collected"] = state["due"][1:], 0
            if newest:
                if state.pop(
                    "overruled"
                ):  # real episodes went on with another action; replayed ones end there
                    _simulate(view, state)
                _score(state)

    def _evaluation(self, view: View, state: State) -> Evaluation:
        """Lemma 5.8, with a union over the buffers too (docs/guarantees.md, "SimAll")."""
        means, failed = state["scores"].T
        rollouts = max(1, len(state["stored"]))
        surprise = math.log(4 * len(means) * rollouts * (rollouts + 1) / state["delta"])
        radius = math.sqrt(surprise / (2 * state["copies"]))
        intervals = np.column_stack([means - radius, means + failed + radius]).clip(0, 1 + _ROUNDING)
        constants = "scaled constants" if self._scaled else "the paper's constants"
        note = (
            f"sim-all ran with {constants}, τ = {state['repetitions']:,} and F = {state['copies']:,}: "
            f"{len(state['stored']):,} Rollouts served {state['next']:,} of {len(means):,} policies."
        )
        assumes = memory_assumption(self.learned) | ({SCALED} if self._scaled else set())
        return Evaluation(intervals, assumes, means.copy(), exhausted=True, notes=(note,))


def _step_limit(view: View) -> float:
    budget = view.task.budget
    return DEFAULT_CEILING if min(budget.steps, budget.episodes) == math.inf else budget.steps


def _log_policies(view: View) -> float:
    """A class that follows a learned memory is unknown before the first round."""
    return 0.0 if view.proposed is None else view.proposed.log_size


def _simulate_on(view: View, state: State) -> None:
    """Algorithm 1, lines 5 to 10, up to the next policy that needs a Rollout."""
    deadline = monotonic() + view.left.seconds
    while state["next"] < len(state["scores"]) and monotonic() < deadline:
        if np.isnan(_simulate(view, state)).sum() > 1.5 * state["fail_share"] * state["copies"]:
            state["buffers"][0][:] = 0  # Algorithm 2, lines 13 and 14: everything is collected anew
            state["stored"] = [*state["stored"], state["next"]]
            state["due"] = list(state["stored"])
            return
        _score(state)


def _simulate(view: View, state: State) -> Floats:
    actions, returns = len(view.spec.actions), state["returns"]
    floor = float(view.spec.value_range(view.objective)[0])
    masked = sim_one.simulate(
        state["buffers"], state["pack"], state["next"], legal_actions(view), actions, floor, returns
    )
    if masked >= 0 and view.task.goal != "optimum":
        raise masked_choice(view, state["next"], *divmod(masked, actions))
    return np.asarray(returns)


def _score(state: State) -> None:
    """Algorithm 3, lines 4 to 7: the mean return with Fail as 0, and beside it the share of Fails."""
    returns = state["returns"]
    state["scores"][state["next"]] = np.nansum(returns) / len(returns), np.isnan(returns).mean()
    state["next"] += 1
