"""Confidence sets that hold for every value function at once (docs/guarantees.md, "Any policy").

So they bound a policy that was chosen from the same data. A step is drawn in two stages, first its group
(reward class, and whether it terminated) and then its observation, because a log's last rows show only the
first.
"""

from __future__ import annotations

import math

import numpy as np
from attrs import evolve, frozen

from pacframe import END, MISSING, Counts, Objective, Policy, Spec
from pacframe.arrays import (
    Bools,
    Floats,
    Ints,
    as_codes,
    as_offsets,
    offsets_of,
    segment_indices,
)
from pacframe.product import product
from pacframe_confidence.betting import mean_bounds
from pacframe_confidence.caps import Caps
from pacframe_confidence.restaurant import radii
from pacframe_confidence.set_backup import BEST, back_up

_MAX_SWEEPS_PER_HORIZON = 30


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
            radii(group_moments[:, 0], groups_of, delta),
            group_moments[:, 0] - 1,
            np.column_stack(rewards),
            keys[heads, 2] % 2 == 1,
            radii(numbers, outcomes_of, delta / classes),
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
        return self._bound(BEST - table, starts, allowed, objective, sign, tolerance)

    def _bound(
        self, table: Ints, starts: Ints, allowed: Bools, objective: Objective, sign: float, tolerance: float
    ) -> tuple[float, Ints]:
        caps = self.caps if sign > 0 else self.caps.negated()
        chosen = np.zeros(((objective.horizon or 1) if (table < 0).any() else 1, len(allowed)), np.int32)
        settling = math.ceil(_MAX_SWEEPS_PER_HORIZON * objective.effective_horizon)
        value = back_up(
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
