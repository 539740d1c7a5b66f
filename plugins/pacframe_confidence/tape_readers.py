"""Each candidate's progress along the tapes, and what its episodes have proved."""

import math
from time import monotonic

import numpy as np

from pacframe import Episodes, State, View
from pacframe.arrays import Bools, Floats, Ints
from pacframe.freezing import Pack, legal_actions, masked_choice
from pacframe_confidence import tape_kernels
from pacframe_confidence.betting import add_moments, no_moments
from pacframe_confidence.returns import return_bounds
from pacframe_confidence.tape_bounds import tuned_intervals
from pacframe_confidence.tape_kernels import BETWEEN, DRY, MASKED, NONE, STEP
from pacframe_confidence.tape_store import Tapes

# A policy that is reading has a seat, with a cursor for every tape. The others wait their turn.
MAX_CURSORS = 1 << 25
_STEPS_PER_CALL = 1 << 26  # between calls, Ctrl-C and the clock are heard
_FIRST_GOAL = 16
_OWN_SHARE = 0.1  # of δ


def target_width(view: View) -> float:
    """The width of interval at which the driver can certify, or beyond which nothing is gained."""
    epsilon, slack = view.task.epsilon, view.candidates.slack.value
    if view.task.goal == "optimum":
        return epsilon - slack if slack < 0.9 * epsilon else epsilon
    return 2 * epsilon if view.task.goal == "intervals" else epsilon


class Readers:
    """Its attributes live in the evaluator's state."""

    def __init__(self, view: View, state: State) -> None:
        self.__dict__ = state["readers"]
        if not self.__dict__:
            count, delta = len(state["pack"][0]), state["delta"]
            # Kept from the start: bets that followed a resumed run's new ε would spend δ twice.
            self.radius, self.delta, self.seed = target_width(view) / 2, delta / count, view.seed >> 1
            self.length: int = state["length"]
            self.entries_read = 0
            self.lows, self.highs = no_moments(count), no_moments(count)
            self.own_lows, self.own_highs = no_moments(count), no_moments(count)
            self.goals: Floats = np.full(count, float(_FIRST_GOAL))
            self.judged_at: Floats = np.zeros(count)
            self.intervals: Floats = np.tile(view.spec.value_range(view.objective), (count, 1))
            self.seated: Ints = np.zeros(0, np.int64)
            self.cursors: Ints = np.zeros((0, 0), np.int32)
            self.places: Ints = np.zeros((0, MASKED + 1), np.int64)
            self.earnings: Floats = np.zeros((0, 2))

    @property
    def counts(self) -> Floats:
        """Each policy's episodes: synthetic or its own, whichever are more."""
        return np.asarray(np.maximum(self.lows[:, 0], self.own_lows[:, 0]))

    @property
    def estimates(self) -> Floats:
        own, counts = self.own_lows[:, 0] > self.lows[:, 0], self.counts
        totals = np.where(own, self.own_lows[:, 1] + self.own_highs[:, 1], self.lows[:, 1] + self.highs[:, 1])
        means = np.divide(totals / 2, counts, out=self.intervals.mean(axis=1), where=counts > 0)
        return np.asarray(means.clip(*self.intervals.T))

    @property
    def unknown(self) -> Floats:
        """The part of each interval that is due to episodes cut short, which more episodes do not shrink."""
        return np.asarray((self.highs[:, 1] - self.lows[:, 1]) / np.maximum(self.lows[:, 0], 1))

    def undecided(self, view: View) -> Bools:
        low, high = self.intervals.T
        if view.task.goal == "intervals":
            return np.asarray(high - low > target_width(view))
        racing = high - low.max() > target_width(view)
        if view.task.goal == "best" and racing.sum() == racing[low.argmax()]:
            racing[:] = False  # the leader has no rival left
        return np.asarray(racing)

    def active(self, view: View) -> Bools:
        reducible = self.intervals[:, 1] - self.intervals[:, 0] - self.unknown
        return self.undecided(view) & (reducible > target_width(view) / 4)

    def read(self, view: View, tapes: Tapes, pack: Pack, everyone: bool) -> None:
        """Reads until every seated policy waits for a tape; with `everyone`, the unseated get a turn too."""
        deadline = monotonic() + max(view.left.seconds, 0.0)
        unheard = np.ones(len(self.goals), np.bool_)
        while True:
            active = self.active(view)
            self._seat(active & unheard, len(tapes.lengths))
            finished = self._synthesise(view, tapes, pack)
            arrived = np.flatnonzero(active & (self.counts >= self.goals))
            self.judge(view, arrived)
            self._raise_goals(view, arrived)
            if monotonic() >= deadline:
                return
            if finished and not arrived.size:
                unheard[self.seated[self.seated != NONE]] = False
                if not (everyone and (active & unheard).any()):
                    return

    def credit(self, view: View, index: int, played: Episodes) -> None:
        """Scores a policy's own real episodes. Where states seldom recur, they prove more than the tapes."""
        least, most = return_bounds(played, view.spec, view.objective)
        add_moments(self.own_lows[index], least)
        add_moments(self.own_highs[index], most)

    def judge(self, view: View, chosen: Ints) -> None:
        limits = view.spec.value_range(view.objective)
        sources = (self.lows, self.highs, 1 - _OWN_SHARE), (self.own_lows, self.own_highs, _OWN_SHARE)
        for lows, highs, share in sources:
            if not (rows := chosen[lows[chosen, 0] > 0]).size:
                continue
            found = tuned_intervals(lows[rows], highs[rows], limits, self.radius, self.delta * share)
            # The sequences hold at all times, so their intersection does. If it is empty they have failed,
            # which δ allows for; the newer interval is then the better guess.
            earlier = self.intervals[rows]
            both = np.column_stack([np.maximum(found, earlier)[:, 0], np.minimum(found, earlier)[:, 1]])
            self.intervals[rows] = np.where(both[:, :1] <= both[:, 1:], both, found)
        self.judged_at[chosen] = self.counts[chosen]

    def _raise_goals(self, view: View, chosen: Ints) -> None:
        """Most of the way to where each interval should be narrow enough, were it to shrink as a root."""
        low, high = self.intervals[chosen].T
        growth = np.minimum(((high - low) / target_width(view)) ** 1.3, 2.0)
        if view.task.goal != "intervals":
            growth = np.minimum(growth, 1.3)
        self.goals[chosen] = np.ceil(self.counts[chosen] * np.maximum(growth, 1.02))

    def _seat(self, wanted: Bools, tapes: int) -> None:
        if tapes > self.cursors.shape[1]:
            self._widen(max(tapes, math.ceil(1.25 * self.cursors.shape[1])))
        self.seated[~np.append(wanted, False)[self.seated]] = NONE
        waiting = wanted.copy()
        waiting[self.seated[self.seated != NONE]] = False
        newcomers = np.flatnonzero(waiting)
        if not newcomers.size:
            return
        seats = np.flatnonzero(self.seated == NONE)[: len(newcomers)]
        # From all over the list, so that the tapes serve the waiting too if the budget ends first.
        newcomers = newcomers[np.arange(len(seats)) * len(newcomers) // max(len(seats), 1)]
        # One who lost its seat reads the very same episodes again, so its interval still stands.
        self.lows[newcomers] = self.highs[newcomers] = no_moments(1)
        self.seated[seats], self.cursors[seats], self.places[seats] = newcomers, 0, NONE
        self.places[seats, STEP] = BETWEEN

    def _widen(self, tapes: int) -> None:
        seats = max(1, min(len(self.goals), MAX_CURSORS // tapes))
        earlier, self.cursors = self.cursors[:seats], np.zeros((seats, tapes), np.int32)
        self.cursors[: len(earlier), : earlier.shape[1]] = earlier
        if len(earlier):
            self.seated, self.places, self.earnings = (
                self.seated[:seats],
                self.places[:seats],
                self.earnings[:seats],
            )
        else:
            self.seated, self.places = np.full(seats, NONE), np.full((seats, MASKED + 1), NONE)
            self.earnings = np.zeros((seats, 2))

    def _synthesise(self, view: View, tapes: Tapes, pack: Pack) -> bool:
        spec, objective = view.spec, view.objective
        limits = *spec.value_range(objective), *spec.to_go_range(objective)
        actions = len(spec.actions)
        unused = tape_kernels.read(
            tapes.arrays,
            pack,
            legal_actions(view),
            (actions, self.length, self.seed, objective.horizon is None, objective.gamma, *limits),
            (self.seated, self.cursors, self.places, self.earnings),
            (self.goals, self.lows, self.highs),
            _STEPS_PER_CALL,
        )
        if view.task.goal != "optimum" and (masked := np.flatnonzero(self.places[:, MASKED] != NONE)).size:
            choice = divmod(int(self.places[masked[0], MASKED]), actions)
            raise masked_choice(view, int(self.seated[masked[0]]), *choice)
        self.entries_read += _STEPS_PER_CALL - unused
        return unused > 0

    @property
    def starved(self) -> Ints:
        """The seats whose episodes are suspended."""
        return np.flatnonzero((self.seated != NONE) & (self.places[:, DRY] != NONE))

    @property
    def dry_tapes(self) -> Ints:
        """The tape that each starved seat waits for."""
        return np.asarray(self.places[self.starved, DRY])
