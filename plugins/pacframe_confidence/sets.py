"""Confidence sets that hold for every value function at once (docs/guarantees.md, "Any policy").

So they bound a policy that was chosen from the same data. A step is drawn in two stages, first its group
(reward class, and whether it terminated) and then its observation, because a log's last rows show only the
first.
"""

from __future__ import annotations

import math

import numpy as np
from attrs import evolve, frozen
from scipy.special import gammaln, xlogy

from pacframe import END, MISSING, Counts, Objective, Policy, Spec
from pacframe.arrays import (
    Bools,
    Floats,
    Ints,
    as_codes,
    as_offsets,
    offsets_of,
    segment_indices,
    segment_sums,
)
from pacframe.jit import kernel
from pacframe.product import product
from pacframe_confidence.betting import mean_bounds
from pacframe_confidence.caps import Caps

_NOVELTY = 0.5  # the Chinese restaurant process's parameter; any positive value is valid
_MAX_SWEEPS_PER_HORIZON = 30
_BEST = -1  # in a table of actions: whichever allowed one has the highest bound


def log_restaurant(counts: Floats, offsets: Ints) -> Floats:
    """For each segment of outcome counts, the log-probability that the restaurant gives their sequence."""
    seating = segment_sums(gammaln(counts) + math.log(_NOVELTY), offsets)
    return np.asarray(seating + gammaln(_NOVELTY) - gammaln(_NOVELTY + segment_sums(counts, offsets)))


def log_best_fit(repeats: Floats, offsets: Ints) -> Floats:
    """For each segment, the largest that Σ repeats · ln p can be."""
    totals = segment_sums(repeats, offsets)
    return np.asarray(segment_sums(xlogy(repeats, repeats), offsets) - xlogy(totals, totals))


def _radii(counts: Floats, offsets: Ints, delta: float) -> Floats:
    """Lemma 3's β. An outcome's first occurrence was predicted only as "new", so it is not counted."""
    return log_best_fit(counts - 1, offsets) - log_restaurant(counts, offsets) - math.log(delta)


@frozen(eq=False)
class Sets:
    """Pairs hold groups, and groups hold outcomes. One last group, of no pair, is the start."""

    legal: Bools
    caps: Caps
    groups_of: Ints
    pair_radius: Floats
    group_repeats: Floats
    group_rewards: Floats  # (groups, 2): bounds on the mean reward
    group_ends: Bools
    group_radius: Floats
    outcomes_of: Ints
    outcome_repeats: Floats
    successor: Ints
    observation: Ints
    reward: Floats  # one of the outcome's rewards

    @classmethod
    def of(cls, counts: Counts, caps: Caps, spec: Spec, delta: float) -> Sets:
        """`delta` is one pair's share, to divide among the three kinds of bound, and then among groups."""
        keys, moments, classes = counts.keys, counts.moments, len(counts.class_cuts) + 1
        delta /= 3
        heads = np.flatnonzero(np.append(len(keys) > 0, (keys[1:, :3] != keys[:-1, :3]).any(axis=1)))
        group_moments = np.column_stack([
            reduce.reduceat(moments[:, column], heads)
            for column, reduce in enumerate((np.add, np.add, np.add, np.minimum, np.maximum))
        ])  # fmt: skip
        limits = _class_ranges(counts.class_cuts, spec)[keys[heads, 2] // 2]
        width, surprise = caps.rewards[1] - caps.rewards[0], -math.log(delta / (4 * classes))
        rewards = [
            mean_bounds(group_moments, sign, limits[:, end].copy(), width, surprise)
            for end, sign in enumerate((-1.0, 1.0))
        ]
        groups_of = offsets_of(np.bincount(counts.pair[heads], minlength=counts.offsets.size - 1))

        known, firsts = (
            np.flatnonzero((keys[:, 4] != MISSING) & (keys[:, 4] != END)),
            np.flatnonzero(counts.starts),
        )
        outcomes_of = np.append(np.searchsorted(known, heads), [len(known), len(known) + len(firsts)])
        numbers = np.append(moments[known, 0], counts.starts[firsts])
        return cls(
            counts.legal,
            caps,
            groups_of,
            _radii(group_moments[:, 0], groups_of, delta),
            group_moments[:, 0] - 1,
            np.column_stack(rewards),
            keys[heads, 2] % 2 == 1,
            _radii(numbers, outcomes_of, delta / classes),
            as_offsets(outcomes_of),
            numbers - 1,
            as_codes(np.append(keys[known, 4], counts.start_states[firsts])),
            as_codes(np.append(keys[known, 3], firsts)),
            np.append(moments[known, 3], np.zeros(len(firsts))),
        )

    def policy_bound(self, policy: Policy, objective: Objective, sign: float, tolerance: float) -> float:
        """An upper (`sign` 1) or lower (−1) bound on a policy whose memory is these sets' state."""
        table = np.full((len(policy.table), len(self.legal)), policy.fallback, np.int32)
        table[:, : policy.table.shape[1]] = policy.table
        return self._bound(table, policy.starts, self.legal, objective, sign, tolerance)[0]

    def optimum(
        self,
        allowed: Bools,
        objective: Objective,
        sign: float,
        tolerance: float,
        preferred: Policy | None = None,
    ) -> tuple[float, Ints]:
        """The best bound of any policy, and its actions by step. Ties go to the `preferred` one."""
        table = np.zeros((1, len(allowed)), np.int32) if preferred is None else preferred.table
        starts = as_offsets([0]) if preferred is None else preferred.starts
        return self._bound(_BEST - table, starts, allowed, objective, sign, tolerance)

    def _bound(
        self, table: Ints, starts: Ints, allowed: Bools, objective: Objective, sign: float, tolerance: float
    ) -> tuple[float, Ints]:
        caps = self.caps if sign > 0 else self.caps.negated()
        chosen = np.zeros(((objective.horizon or 1) if (table < 0).any() else 1, len(allowed)), np.int32)
        settling = math.ceil(_MAX_SWEEPS_PER_HORIZON * objective.effective_horizon)
        value = _back_up(
            (
                self.groups_of,
                self.pair_radius,
                self.group_repeats,
                sign * self.group_rewards[:, int(sign > 0)],
                self.group_ends,
            ),
            (self.outcomes_of, self.group_radius, self.outcome_repeats, self.successor),
            (caps.caps, caps.rewards[1], caps.closed),
            (as_codes(table), starts, allowed),
            (objective.gamma, objective.horizon or int(starts[-1]) + settling, sign, tolerance),
            chosen,
        )
        return sign * value, chosen

    def along(self, policy: Policy) -> tuple[Sets, Policy]:
        """These sets, repeated for each memory of another automaton, and the policy on those pairs.

        The policy's edges must not split a reward class.
        """
        in_pairs, start = self.outcomes_of[self.groups_of], slice(self.outcomes_of[-2], None)
        inside = self.successor[start] >= 0
        firsts = self.successor[start][inside], self.observation[start][inside]
        joint = product(policy, in_pairs, self.successor, self.observation, self.reward, *firsts)
        actions = self.legal.shape[1]
        pairs = (joint.state[:, np.newaxis] * actions + np.arange(actions)).ravel()
        played = np.zeros(len(pairs), np.bool_)
        played[joint.rows] = True
        groups, _ = segment_indices(self.groups_of, pairs[played])
        groups_of = offsets_of(np.diff(self.groups_of)[pairs] * played)
        with_start = np.append(groups, len(self.group_repeats))
        outcomes, outcomes_of = segment_indices(self.outcomes_of, with_start)
        starts = self.successor[start].copy()
        starts[inside] = joint.start
        sets = evolve(
            self,
            legal=self.legal[joint.state],
            caps=evolve(self.caps, closed=False),
            groups_of=groups_of,
            pair_radius=self.pair_radius[pairs],
            group_repeats=self.group_repeats[groups],
            group_rewards=self.group_rewards[groups],
            group_ends=self.group_ends[groups],
            group_radius=self.group_radius[with_start],
            outcomes_of=outcomes_of,
            outcome_repeats=self.outcome_repeats[outcomes],
            successor=as_codes(np.append(joint.successor, starts)),
        )
        return sets, evolve(policy, table=joint.rows % actions)


def _class_ranges(cuts: Floats, spec: Spec) -> Floats:
    """(classes, 2): the least and the greatest reward that each class allows."""
    ranges = np.column_stack([np.append(-np.inf, cuts), np.append(cuts, np.inf)]).clip(*spec.step_range)
    values = np.array(spec.reward_values or ())
    classes = np.searchsorted(cuts, values)
    for each in np.unique(classes):
        ranges[each] = values[classes == each].min(), values[classes == each].max()
    return ranges


@kernel
def _largest_mean(worth: Floats, repeats: Floats, low: int, high: int, top: float, radius: float) -> float:
    """Lemma 4: over the set, the mean is at most ν − exp(Σ p̂ ln(ν − worth) − β/m), for any ν ≥ top."""
    count, total, largest = 0.0, 0.0, -math.inf
    for at in range(low, high):
        if repeats[at] > 0:
            count, total, largest = (
                count + repeats[at],
                total + repeats[at] * worth[at],
                max(largest, worth[at]),
            )
    if count == 0:
        return top
    mean, variance, logs = total / count, 0.0, 0.0
    for at in range(low, high):
        variance += repeats[at] * (worth[at] - mean) ** 2
    distance = max(top, largest + math.sqrt(variance / (2 * radius))) - mean  # ν − mean, near the best
    if distance <= 0:
        return top
    for at in range(low, high):
        if repeats[at] > 0 and variance > 0:
            logs += repeats[at] * math.log1p(max(-1.0, (mean - worth[at]) / distance))
    return min(top, mean - distance * math.expm1((logs - radius) / count))


@kernel
def _back_up(
    pairs: tuple[Ints, Floats, Floats, Floats, Bools],
    groups: tuple[Ints, Floats, Floats, Ints],
    limits: tuple[Floats, float, bool],
    policy: tuple[Ints, Ints, Bools],
    task: tuple[float, int, float, float],
    chosen: Ints,
) -> float:
    """Upper bounds on `sign` times the values. A table entry `_BEST − a` picks the best action, a first."""
    groups_of, pair_radius, group_repeats, group_reward, group_ends = pairs
    outcomes_of, group_radius, outcome_repeats, successor = groups
    caps, best_reward, closed = limits
    table, starts, allowed = policy
    gamma, steps, sign, tolerance = task
    states, actions = allowed.shape
    discounted = gamma < 1
    values, ahead = np.full(states, caps[0] if discounted else 0.0), np.empty(states)
    group_worth, outcome_worth = np.empty(len(group_repeats)), np.empty(len(successor))

    def continuation(group: int, beyond: float, highest: float) -> float:
        low, high = outcomes_of[group], outcomes_of[group + 1]
        for at in range(low, high):
            outcome_worth[at] = ahead[successor[at]] if successor[at] >= 0 else beyond
        return _largest_mean(outcome_worth, outcome_repeats, low, high, highest, group_radius[group])

    step, run, beyond = steps, len(starts) - 1, caps[0] if discounted else 0.0
    while True:
        highest = -math.inf if closed else beyond
        for state in range(states):
            ahead[state] = values[state]
            highest = max(highest, values[state])
        if step == 0:
            return continuation(len(group_repeats), beyond, highest)
        step -= 1
        while starts[run] > step:
            run -= 1
        cap = caps[0 if discounted else steps - 1 - step]
        top, change = min(cap, best_reward + gamma * max(highest, 0.0)), 0.0
        for state in range(states):
            entry = table[run, state]
            first = entry if entry >= 0 else _BEST - entry
            best, best_action, tried = top, first, False
            for turn in range(1 if entry >= 0 else actions):
                action = (first + turn) % actions
                if not allowed[state, action]:
                    continue
                pair = state * actions + action
                for group in range(groups_of[pair], groups_of[pair + 1]):
                    later = 0.0 if group_ends[group] else gamma * continuation(group, beyond, highest)
                    group_worth[group] = min(top, group_reward[group] + later)
                found = _largest_mean(
                    group_worth, group_repeats, groups_of[pair], groups_of[pair + 1], top, pair_radius[pair]
                )
                if not tried or sign * found > sign * best:
                    best, best_action, tried = found, action, True
            change = max(change, abs(best - values[state]))
            values[state], chosen[min(step, len(chosen) - 1), state] = best, best_action
        beyond = cap
        if discounted and run == len(starts) - 1 and change <= tolerance * (1 - gamma):
            step = starts[run]  # the last run's values have settled
