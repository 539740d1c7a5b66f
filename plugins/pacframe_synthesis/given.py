"""A user's own list of policies, as a policy class."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from pacframe import Candidates, InputError, Labels, Need, Planner, Policy, PolicyBatch, View
from pacframe.arrays import Ints, as_codes
from pacframe.files.policy import as_policy
from pacframe.freezing import MAX_CANDIDATES
from pacframe.limits import MAX_POLICY_ENTRIES, check_limit
from pacframe.policy import NAME_COLUMNS

_SINGLE = Policy, str, os.PathLike


class _Tables(PolicyBatch):
    """Plain tables. Each one's fallback is its own least action, as in `Policy.from_table`."""

    def by_fallback(self) -> Iterator[PolicyBatch]:
        least = self.tables.min(axis=(1, 2))
        for tables in np.split(self.tables, np.flatnonzero(np.diff(least)) + 1):
            yield PolicyBatch(self.automaton, tables, self.starts, int(tables.min()))


def _as_batches(policies: Any) -> tuple[PolicyBatch, ...]:
    if isinstance(policies, (*_SINGLE, PolicyBatch)):
        policies = [policies]
    if isinstance(policies, Mapping) or not isinstance(policies, Iterable):
        raise InputError(
            f"policies must be a list of policies, tables or paths, not of type {type(policies).__name__}."
        )
    if not isinstance(policies, np.ndarray):
        policies = list(policies)
    if not len(policies):
        raise InputError("There are no policies: the list is empty.")
    check_limit(len(policies), MAX_CANDIDATES, "policies")
    if all(isinstance(each, PolicyBatch) for each in policies):
        return tuple(policies)
    if (batch := _from_numbered_tables(policies)) is not None:
        return (batch,)
    return tuple(_grouped(as_policy(each, f"Policy {index}") for index, each in enumerate(policies)))


def _from_numbered_tables(policies: Any) -> PolicyBatch | None:
    """Tables of one shape and of action numbers become a batch without an object for each."""
    if not isinstance(policies, np.ndarray) and any(isinstance(each, _SINGLE) for each in policies):
        return None
    try:
        tables = np.asarray(policies)
    except ValueError:  # of several shapes
        return None
    if tables.dtype.kind not in "iu" or tables.ndim not in (2, 3) or not tables.size or tables.min() < 0:
        return None
    check_limit(tables.size, MAX_POLICY_ENTRIES, "entries in the policies' tables")
    tables = tables.reshape(len(tables), -1, tables.shape[-1])
    automaton = Policy.from_table(np.full(tables.shape[-1], tables.max())).automaton
    if len(automaton.actions) <= tables.max():
        return None
    starts = np.flatnonzero(np.append(True, (tables[:, 1:] != tables[:, :-1]).any(axis=(0, 2))))
    return _Tables(automaton, tables[:, starts], starts, int(tables.min()))


def _grouped(policies: Iterable[Policy]) -> Iterator[PolicyBatch]:
    def shared(policy: Policy) -> tuple[Any, ...]:
        return policy.automaton, policy.starts.tobytes(), policy.fallback

    for (automaton, _, fallback), group in groupby(policies, shared):
        alike = list(group)
        yield PolicyBatch(automaton, np.stack([each.table for each in alike]), alike[0].starts, fallback)


def _number_distinct(batches: Iterable[PolicyBatch]) -> Ints:
    """For each policy, a number that only its copies share, in the order of first appearance."""
    frames: dict[Hashable, int] = {}
    numbers: dict[bytes, int] = {}
    listed = []
    for batch in batches:
        own = batch.automaton
        frame = own.fingerprint, own.actions, own.observations, batch.starts.tobytes(), batch.fallback
        salt = b"%d" % frames.setdefault(frame, len(frames))
        for table in batch.tables:
            key = hashlib.blake2b(table.tobytes(), digest_size=16, salt=salt).digest()
            listed.append(numbers.setdefault(key, len(numbers)))
    return as_codes(listed)


def _without_copies(batches: list[PolicyBatch], listed: Ints) -> list[PolicyBatch]:
    is_first = np.diff(np.maximum.accumulate(listed), prepend=-1) > 0
    kept = np.split(is_first, np.cumsum([len(batch) for batch in batches])[:-1])
    return [
        batch if keep.all() else evolve(batch, tables=batch.tables[keep])
        for batch, keep in zip(batches, kept, strict=True)
        if keep.any()
    ]


def _recoded(batch: PolicyBatch, view: View) -> PolicyBatch:
    own, listed = batch.automaton, view.spec.observations
    stacked = Policy(own, batch.tables.reshape(-1, batch.tables.shape[2]), batch.starts, batch.fallback)
    coded = stacked.recoded(view.data.actions, view.data.observations)
    if listed is not None:
        stacked.check_columns(listed)
    logged = view.data.observations
    from_log = not view.live and len(logged) > 1
    if from_log and stacked.is_plain_table and (own.observations.codes_in(logged) < 0).all():
        raise InputError(f"The table's columns are numbered, but the log has {logged}. {NAME_COLUMNS}")
    return PolicyBatch(coded.automaton, coded.table.reshape(batch.tables.shape), batch.starts, coded.fallback)


@frozen(eq=False)
class Given:
    """The user's own list: policies, tables of shape (S,) or (H, S), or paths of policy files."""

    provides: ClassVar = {Need.FIXED_CANDIDATES}
    sample_options: ClassVar = {"policies": [[0, 1], [1, 0]]}

    policies: Any = field(converter=_as_batches)
    # The last tables asked for, and the policies under them.
    _coded: dict[tuple[Labels, Labels, bool], list[PolicyBatch]] = field(factory=dict, init=False, repr=False)

    @cached_property
    def _listed(self) -> Ints:
        return _number_distinct(self.policies)

    @property
    def observations(self) -> Iterator[Hashable]:
        """All that the policies know, which need codes before an environment first shows them."""
        tables = {id(each.automaton.observations): each.automaton.observations for each in self.policies}
        return (label for labels in tables.values() for label in labels.codes)

    def preflight(self, view: View) -> None:
        self._batches(view)

    def propose(self, view: View, planner: Planner) -> Candidates:
        batches = self._batches(view)
        return Candidates(lambda: iter(batches), math.log(sum(map(len, batches))), listed=self._listed)

    def _split(self, view: View) -> Iterator[PolicyBatch]:
        for batch in self.policies:
            # A table covers all listed observations and so never falls back, and one batch is the quickest.
            split = isinstance(batch, _Tables) and view.spec.observations is None
            yield from batch.by_fallback() if split else (batch,)

    def _batches(self, view: View) -> list[PolicyBatch]:
        tables = view.data.actions, view.data.observations, view.spec.observations is None
        if tables not in self._coded:
            batches: list[PolicyBatch] = []
            for batch in self._split(view):
                try:
                    batches.append(_recoded(batch, view))
                except InputError as error:
                    first = sum(map(len, batches))
                    which = (
                        f"Policy {first}"
                        if len(batch) == 1
                        else f"Policies {first} to {first + len(batch) - 1}"
                    )
                    raise InputError(f"{which}: {error}") from None
            self._coded.clear()
            self._coded[tables] = _without_copies(batches, self._listed)
        return self._coded[tables]
