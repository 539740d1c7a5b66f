"""policy.json."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from pacframe.arrays import ANY, LOST, RANDOM, Ints
from pacframe.automaton import Automaton
from pacframe.errors import InputError
from pacframe.files.atomic import write_files
from pacframe.files.documents import Document, document_bytes, naming, read_document
from pacframe.labels import Labels, label_from_json, label_to_json
from pacframe.limits import MAX_POLICY_ENTRIES, MAX_STATES, check_limit
from pacframe.policy import Policy

Code = Annotated[int, msgspec.Meta(ge=LOST, lt=2**31)]


class Memory(msgspec.Struct, forbid_unknown_fields=True):
    states: Annotated[int, msgspec.Meta(ge=0, le=MAX_STATES)]
    initial: list[Code]
    default: list[Code]
    edges: list[tuple[Code, Code, Code, Code, Code]] = []
    reward_cuts: list[float] = []

    @classmethod
    def of(cls, automaton: Automaton) -> "Memory":
        arrays = automaton.initial, automaton.default, automaton.edges, automaton.reward_cuts
        initial, default, edges, cuts = (array.tolist() for array in arrays)
        return cls(automaton.size, initial, default, edges, cuts)

    def automaton(self, actions: Labels, observations: Labels) -> Automaton:
        """Checked in full, since kernels index with these numbers unchecked."""
        built = Automaton(
            self.states, actions, observations, self.initial, self.default, self.edges, self.reward_cuts
        )
        if not len(self.initial) == len(self.default) == len(observations.codes):
            raise InputError("memory.initial and memory.default need one entry for each observation.")
        targets = np.concatenate([built.initial, built.default, built.edges[:, 4]])
        _check_range(targets[targets != LOST], 0, self.states, "a state in memory")
        ranges = (
            (0, self.states),
            (ANY, len(actions)),
            (0, len(observations)),
            (ANY, len(self.reward_cuts) + 1),
        )
        for column, (low, high) in enumerate(ranges):
            _check_range(built.edges[:, column], low, high, f"column {column} of memory.edges")
        if not (np.diff(built.reward_cuts, prepend=-np.inf) > 0).all():
            raise InputError("memory.reward_cuts must rise.")
        return built


class _PolicyFile(Document):
    actions: list[Any]
    observations: list[Any]
    memory: Memory
    # For each state an action, or the (first step, action) of each run.
    table: list[Code | list[tuple[Code, Code]]]
    fallback: Code = 0


def _check_range(codes: Ints, low: int, high: int, what: str) -> None:
    if (wrong := codes[(codes < low) | (codes >= high)]).size:
        raise InputError(f"{what} is {wrong[0]}, outside {low} to {high - 1}.")


def policy_bytes(policy: Policy) -> bytes:
    automaton, table = policy.automaton, policy.table
    rows: list[Any] = table[0].tolist()
    changes = np.vstack([np.ones((1, table.shape[1]), np.bool_), table[1:] != table[:-1]])
    for state in np.flatnonzero(changes[1:].any(axis=0)).tolist():
        runs = changes[:, state]
        rows[state] = np.column_stack([policy.starts[runs], table[runs, state]]).tolist()
    fields = {
        "actions": label_to_json(tuple(automaton.actions)),
        "observations": label_to_json(tuple(automaton.observations)),
        "memory": Memory.of(automaton),
        "table": rows,
        "fallback": int(policy.fallback),
    }
    return document_bytes("policy", fields)


def save_policy(policy: Policy, path: Path) -> None:
    write_files({path: policy_bytes(policy)})


def load_policy(path: str | Path) -> Policy:
    """Reads a policy.json, or the one in a run's folder."""
    path = Path(path) / "policy.json" if Path(path).is_dir() else Path(path)
    with naming(path):
        return _policy(read_document(path, "policy", _PolicyFile))


def as_policy(given: Any, name: str = "The policy") -> Policy:
    """From any form in which a user may give one; `name` begins a refusal."""
    if isinstance(given, Policy):
        return given
    if isinstance(given, str | os.PathLike):
        return load_policy(os.fspath(given))
    if callable(given) or isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(
            f"{name} is of type {type(given).__name__}. Each policy must be a Policy, a table of shape (S,) "
            "or (H, S), or the path of a policy file."
        )
    try:
        return Policy.from_table(given)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _policy(file: _PolicyFile) -> Policy:
    actions, observations = (
        Labels(map(label_from_json, labels)) for labels in (file.actions, file.observations)
    )
    automaton = file.memory.automaton(actions, observations)
    if len(file.table) != automaton.size:
        raise InputError(f"table has {len(file.table)} entries for {automaton.size} states.")
    timed = {
        state: np.array(runs).reshape(-1, 2)
        for state, runs in enumerate(file.table)
        if isinstance(runs, list)
    }
    starts = np.unique(np.concatenate([[0], *(runs[:, 0] for runs in timed.values())])).astype(np.int64)
    check_limit(len(starts) * automaton.size, MAX_POLICY_ENTRIES, "entries in a policy's table")
    table = np.tile(
        np.array([0 if isinstance(row, list) else row for row in file.table], np.int32), (len(starts), 1)
    )
    for state, runs in timed.items():
        if not len(runs) or runs[0, 0] != 0 or (np.diff(runs[:, 0]) <= 0).any():
            raise InputError(f"the runs of table[{state}] must begin at step 0 and rise.")
        table[:, state] = runs[np.searchsorted(runs[:, 0], starts, side="right") - 1, 1]
    if not actions.codes:
        raise InputError("actions is empty.")
    _check_range(
        np.array([table.min(initial=0), table.max(initial=0)]), RANDOM, len(actions), "an action in table"
    )
    _check_range(np.array([file.fallback]), RANDOM, len(actions), "fallback")
    return Policy(automaton, table, starts, file.fallback)
