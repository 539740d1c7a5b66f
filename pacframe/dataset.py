"""All the experience of a run: counts always, and whole episodes where something needs them."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve

from pacframe.arrays import Bools, Floats, Ints
from pacframe.automaton import Automaton, reward_cuts_for
from pacframe.counts import SIGN_CUTS, Counts
from pacframe.episodes import EPISODE_FIELDS, STEP_FIELDS, Episodes
from pacframe.errors import ComponentError
from pacframe.labels import Labels
from pacframe.limits import MAX_HISTORY_STEPS, check_limit
from pacframe.spec import Spec

# Small batches are counted together, and at most this many steps of a round are kept as `recent`.
BATCH_STEPS = 1 << 19


class _Column:
    """An array that grows by doubling. Appending leaves earlier views of it valid."""

    def __init__(self, values: Any) -> None:
        self._buffer, self._used = values, len(values)

    def extend(self, values: Any) -> None:
        used = self._used + len(values)
        if used > len(self._buffer):
            grown = np.empty(max(used, min(2 * used, MAX_HISTORY_STEPS)), self._buffer.dtype)
            grown[: self._used] = self.values
            self._buffer = grown
        self._buffer[self._used : used] = values
        self._used = used

    @property
    def values(self) -> Any:
        return self._buffer[: self._used]


class Dataset:
    """Components read it; only the driver calls `add`, `end_round` and `restore`."""

    def __init__(self, spec: Spec, keep_histories: bool, live: bool = True) -> None:
        self.live = live
        self.actions = spec.actions
        self.observations = spec.observations or Labels()
        self.masks: Bools | None = None
        # All real interaction, whoever asked for it.
        self.episodes_played = 0
        self.steps_played = 0
        # Where the reward classes of `counts` are cut; fixed in advance, as the bounds require.
        self.class_cuts: Floats = (
            reward_cuts_for(np.array(spec.reward_values)) if spec.reward_values else SIGN_CUTS
        )
        # The share of a log that no learner sees, so that it can bound a learned automaton.
        self.held_out: Episodes | None = None
        # What any bound from these data assumes about how they were logged.
        self.assumes: frozenset[str] = frozenset()
        self.refutation: str | None = None  # evidence against an undeclared part of that
        self.witness: Ints | None = None
        top = spec.reward_range[1] if spec.reward_range else 0.0
        self.least_prize = top / 2 if top > 0 else -np.inf  # a smaller reward may be a decoy
        self._seeks_goal = spec.goal is not None
        self._keeps_histories = keep_histories
        self._forgotten = 0
        self._counts: Counts | None = None
        self._uncounted: list[Episodes] = []
        self._recent: list[Episodes] = []
        self._uncounted_steps = self._recent_steps = 0
        self._store(self._nothing)

    @property
    def _nothing(self) -> Episodes:
        return evolve(Episodes.empty(self.actions, self.observations), masks=self.masks)

    def _store(self, episodes: Episodes) -> None:
        self._columns = {
            name: _Column(getattr(episodes, name)) for name in ("offsets", *STEP_FIELDS, *EPISODE_FIELDS)
        }

    @property
    def episodes(self) -> Episodes:
        """The histories that a learner may use."""
        if not self._keeps_histories:
            raise ComponentError(
                "A component that reads view.data.episodes must list Need.HISTORIES in its needs."
            )
        return evolve(self._nothing, **{name: column.values for name, column in self._columns.items()})

    @property
    def mark(self) -> int:
        """The present moment, for `since`."""
        return self._forgotten + len(self._columns["first"].values)

    def since(self, mark: int) -> Episodes:
        """The histories recorded after `mark`, so independent of anything that was fixed by then."""
        return self.episodes.between(max(0, mark - self._forgotten))

    @property
    def recent(self) -> Episodes:
        """This round's first episodes, up to about `BATCH_STEPS` steps, whether or not histories are kept."""
        return Episodes.concatenate([*self._recent, self._nothing])

    @property
    def counts(self) -> Counts:
        """Every recorded step, with the last observation as the state."""
        if (
            self._counts is None
            or self._uncounted
            or self._counts.automaton.observations is not self.observations
        ):
            automaton = Automaton.markov(self.actions, self.observations)
            batch = (
                self._uncounted[0]
                if len(self._uncounted) == 1
                else Episodes.concatenate([*self._uncounted, self._nothing])
            )
            counted = evolve(Counts.of(batch, automaton, self.class_cuts), masks=self.masks)
            self._counts = counted if self._counts is None else self._counts + counted
            self._uncounted, self._uncounted_steps = [], 0
        return self._counts

    def rewarded_steps(self, decoys_too: bool = False) -> float:
        """About how many steps paid more than the least that any did, or put an end to a cost."""
        keys, moments = self.counts.keys, self.counts.moments
        least, most = moments[:, 3].min(initial=np.inf), moments[:, 4]
        spared = (keys[:, 2] % 2 == 1) & (least < 0)
        return float(moments[((most > least) | spared) & ((most >= self.least_prize) | decoys_too), 0].sum())

    def add(self, played: Episodes, *, count: bool = True, keep: bool = True) -> None:
        """`played` is coded by this dataset's tables, or by tables that extend them."""
        self.observations, self.masks = played.observations, played.masks
        self.episodes_played += len(played)
        self.steps_played += played.steps
        if self._recent_steps < BATCH_STEPS:
            self._recent.append(played.between(0, int(np.searchsorted(played.offsets, BATCH_STEPS))))
            self._recent_steps += played.steps
        if self._seeks_goal:
            self._note_witness(played)
        if count:
            self._uncounted.append(played)
            self._uncounted_steps += played.steps
            if self._uncounted_steps >= BATCH_STEPS:
                _ = self.counts
        if keep and self._keeps_histories:
            stored = len(self._columns["action"].values)
            if not stored and not self.mark:
                self._store(played)  # no copy, which halves the memory for a log
                return
            check_limit(stored + played.steps, MAX_HISTORY_STEPS, "steps of stored histories")
            self._columns["offsets"].extend(played.offsets[1:] + stored)
            for name in STEP_FIELDS + EPISODE_FIELDS:
                self._columns[name].extend(getattr(played, name))

    def _note_witness(self, played: Episodes) -> None:
        lengths = played.lengths
        reached = np.flatnonzero(played.terminated & (played.returns() > 0))
        if reached.size:
            shortest = reached[lengths[reached].argmin()]
            if self.witness is None or lengths[shortest] < len(self.witness):
                self.witness = played.between(shortest, shortest + 1).action.copy()

    def end_round(self, forget: bool) -> None:
        _ = self.counts  # summed at the same moments whether or not a checkpoint follows
        self._recent, self._recent_steps = [], 0
        if forget:
            self._forgotten = self.mark
            self._store(self._nothing)

    _SAVED = ("observations", "masks", "episodes_played", "steps_played", "witness", "_forgotten", "_counts")

    def snapshot(self) -> dict[str, Any]:
        """Between rounds, all that `restore` needs."""
        saved = {name.lstrip("_"): getattr(self, name) for name in self._SAVED}
        return saved | {"histories": self.episodes if self._keeps_histories else None}

    def restore(self, saved: dict[str, Any]) -> None:
        for name in self._SAVED:
            setattr(self, name, saved[name.lstrip("_")])
        self._store(saved["histories"] or self._nothing)
