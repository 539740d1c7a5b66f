"""The episodes played since the last checkpoint, as JSON lines appended while they are played.

A resumed run makes the same requests again, and finds their episodes here instead of playing them.
"""

from __future__ import annotations

import os
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, BinaryIO

import msgspec
import numpy as np
from attrs import define

from pacframe.arrays import Bools
from pacframe.episodes import EPISODE_FIELDS, STEP_FIELDS, Ending, Episodes
from pacframe.errors import WriteError
from pacframe.labels import Labels, label_from_json, label_to_json

_SYNC_SECONDS = 1.0  # a killed process loses nothing either way; this bounds what a power cut loses
_COLUMNS = ("offsets", *STEP_FIELDS, *EPISODE_FIELDS)


class _Request(msgspec.Struct, tag="request", array_like=True):
    """The lines up to the next request answer this one."""

    checkpoint: int
    tag: int
    slot: str
    for_learner: bool


class _Piece(msgspec.Struct, tag="episodes", array_like=True):
    """Replaces the request's episodes from number `start` on."""

    start: int
    new_labels: list[Any]
    new_masks: dict[int, list[bool]] | None
    columns: dict[str, list[Any]]


class _Reset(msgspec.Struct, tag="reset", array_like=True):
    """With its steps, an episode under way. A piece follows unless the process is killed first."""

    observation: Any


class _Step(msgspec.Struct, tag="step", array_like=True):
    action: int
    observation: Any
    reward: float | None  # JSON has no NaN
    terminated: bool
    overruled: bool


@define
class Entry:
    tag: int
    slot: str
    for_learner: bool
    episodes: Episodes


class Journal:
    def __init__(self, path: Path, checkpoint: int, nothing: Episodes) -> None:
        """`checkpoint` numbers the checkpoint that this follows; `nothing` has its tables and masks."""
        self._path, self._checkpoint = path, checkpoint
        self._actions, self._observations, self._masks = nothing.actions, nothing.observations, nothing.masks
        self._file: BinaryIO | None = None
        self._synced = monotonic()
        self._unanswered: _Request | None = None
        self.saved: list[Entry] = self._read() if path.exists() else []  # the reader removes what it uses

    def begin(self, tag: int, slot: str, for_learner: bool) -> None:
        self._unanswered = _Request(self._checkpoint, tag, slot, for_learner)

    def note_reset(self, observation: Hashable) -> None:
        self._write(_Reset(label_to_json(observation)))

    def note_step(
        self, action: int, observation: Hashable, reward: float, ends: bool, overruled: bool
    ) -> None:
        self._write(_Step(action, label_to_json(observation), reward, ends, overruled))

    def append(self, start: int, piece: Episodes) -> None:
        # Only what is new: whole tables in each line would grow quadratically.
        labels = [label_to_json(label) for label in piece.observations.items[len(self._observations) :]]
        masks: dict[int, list[bool]] | None = None
        if piece.masks is not None and piece.masks is not self._masks:
            changed = np.flatnonzero((piece.masks != self._padded(len(piece.masks))).any(axis=1))
            masks = dict(zip(changed.tolist(), piece.masks[changed].tolist(), strict=True))
        self._write(_Piece(start, labels, masks, {name: getattr(piece, name).tolist() for name in _COLUMNS}))
        self._observations, self._masks = piece.observations, piece.masks

    def restart(self, checkpoint: int) -> None:
        """A new checkpoint holds all that was journalled."""
        self._checkpoint = checkpoint
        self.close()
        self._path.unlink(missing_ok=True)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):  # only a line whose failure was already reported can be left
                file.close()

    def _write(self, line: msgspec.Struct) -> None:
        text = msgspec.json.encode(line) + b"\n"
        if self._unanswered is not None:
            text, self._unanswered = msgspec.json.encode(self._unanswered) + b"\n" + text, None
        try:
            self._file = file = self._file or self._path.open("ab")
            file.write(text)
            file.flush()
            if monotonic() > self._synced + _SYNC_SECONDS:
                os.fsync(file.fileno())
                self._synced = monotonic()
        except OSError as error:
            raise WriteError(
                f"Could not write {self._path}: {error.strerror}. Earlier files are whole."
            ) from error

    def _padded(self, rows: int) -> Bools:
        masks = np.ones((rows, len(self._actions)), np.bool_)
        if self._masks is not None:
            masks[: len(self._masks)] = self._masks
        return masks

    def _lines(self) -> list[Any]:
        """The whole lines that follow this checkpoint. The rest is cut off the file."""
        decoder = msgspec.json.Decoder(_Request | _Piece | _Reset | _Step)
        lines: list[Any] = []
        with self._path.open("r+b") as file:
            read = whole = 0
            with suppress(msgspec.DecodeError):
                for text in file:
                    line = decoder.decode(text)
                    stale = not lines and getattr(line, "checkpoint", None) != self._checkpoint
                    if stale or not text.endswith(b"\n"):
                        break
                    lines.append(line)
                    read += len(text)
                    whole = whole if isinstance(line, _Request) else read
            file.truncate(whole)
        return lines

    def _read(self) -> list[Entry]:
        requests: list[tuple[_Request, list[Episodes]]] = []
        under_way: list[Any] = []
        count = 0
        for line in (*self._lines(), None):
            if under_way and not isinstance(line, _Step | _Piece):
                requests[-1][1].append(self._cut_episode(*under_way))
                under_way, count = [], count + 1
            if isinstance(line, _Request):
                requests.append((line, []))
                count = 0
            elif isinstance(line, _Piece):
                pieces = requests[-1][1]
                if count > line.start:
                    pieces[:] = [Episodes.concatenate(pieces).between(0, line.start)]
                pieces.append(self._episodes(line.new_labels, line.new_masks, line.columns))
                under_way, count = [], line.start + len(pieces[-1])
            elif line is not None:
                under_way.append(line)
        return [
            Entry(request.tag, request.slot, request.for_learner, Episodes.concatenate(pieces))
            for request, pieces in requests
            if pieces
        ]

    def _episodes(
        self, labels: list[Any], masks: dict[int, list[bool]] | None, columns: dict[str, Any]
    ) -> Episodes:
        self._observations = self._observations.extended(map(label_from_json, labels))
        if masks is not None or (labels and self._masks is not None):
            self._masks = self._padded(len(self._observations))
            for seen, mask in (masks or {}).items():
                self._masks[seen] = mask
        columns["overruled"] = np.array(columns["overruled"], np.bool_)
        return Episodes(self._actions, self._observations, masks=self._masks, **columns)

    def _cut_episode(self, reset: _Reset, *steps: _Step) -> Episodes:
        """The episode that a kill cut short. To drop it would favour the episodes that end quickly."""
        labels = [reset.observation, *(step.observation for step in steps)]
        table: Labels = self._observations.extended(map(label_from_json, labels))
        first, *seen = (table.codes[label_from_json(label)] for label in labels)
        columns = {
            "offsets": [0, len(steps)],
            "first": [first],
            "action": [step.action for step in steps],
            "observation": seen,
            "reward": [step.reward for step in steps],
            "ending": [Ending.TERMINATED if any(step.terminated for step in steps) else Ending.BUDGET],
            "overruled": [any(step.overruled for step in steps)],
        }
        return self._episodes(labels, None, columns)
