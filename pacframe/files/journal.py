"""The episodes played since the last checkpoint, appended as they finish.

A resumed run makes the same requests again, and finds their episodes here instead of replaying them.
"""

import io
import os
from contextlib import suppress
from pathlib import Path
from time import monotonic

from attrs import evolve

from pacframe.episodes import Episodes
from pacframe.errors import WriteError
from pacframe.files.snapshot import DAMAGE, read_snapshot, write_snapshot
from pacframe.labels import Labels

_LENGTH_BYTES = 8
_SYNC_SECONDS = 1.0  # a killed process loses nothing either way; this bounds what a power cut loses


class Journal:
    def __init__(self, path: Path, checkpoint: int, observations: Labels) -> None:
        """`checkpoint` numbers the checkpoint that this journal follows, and `observations` is its table."""
        self._path, self._checkpoint, self._known = path, checkpoint, len(observations)
        self._saved: dict[int, Episodes] = {}
        self._synced = 0.0
        if path.exists():
            self._read(observations)

    def _read(self, observations: Labels) -> None:
        pieces: dict[int, list[Episodes]] = {}
        with self._path.open("r+b") as file:
            whole = 0
            with suppress(*DAMAGE):  # the last record may be torn
                while length := int.from_bytes(file.read(_LENGTH_BYTES)):
                    record = read_snapshot(io.BytesIO(file.read(min(length, self._path.stat().st_size))))
                    whole = file.tell()
                    if record["checkpoint"] != self._checkpoint:
                        continue
                    observations = observations.extended(record["episodes"].observations)
                    earlier = pieces.setdefault(record["request"], [])
                    if sum(map(len, earlier)) > record["done"]:  # a block that was played again
                        earlier[:] = [Episodes.concatenate(earlier).between(0, record["done"])]
                    earlier.append(evolve(record["episodes"], observations=observations))
            file.truncate(whole)
        self._saved = {tag: Episodes.concatenate(found) for tag, found in pieces.items()}
        self._known = len(observations)

    def replay(self, tag: int) -> tuple[Episodes | None, list[Episodes]]:
        """This request's saved episodes or, if the run has gone another way, all the others."""
        if tag == next(iter(self._saved), None):
            return self._saved.pop(tag), []
        others, self._saved = list(self._saved.values()), {}
        return None, others

    def append(self, tag: int, done: int, piece: Episodes) -> None:
        # Only the new labels: the whole table in each record would grow quadratically.
        piece, known = (
            evolve(piece, observations=piece.observations.items[self._known :]),
            len(piece.observations),
        )
        record = io.BytesIO()
        write_snapshot(
            record, {"checkpoint": self._checkpoint, "request": tag, "done": done, "episodes": piece}
        )
        try:
            with self._path.open("ab") as file:
                file.write(record.tell().to_bytes(_LENGTH_BYTES) + record.getvalue())
                if monotonic() > self._synced + _SYNC_SECONDS:
                    file.flush()
                    os.fsync(file.fileno())
                    self._synced = monotonic()
        except OSError as error:
            raise WriteError(
                f"Could not write {self._path}: {error.strerror}. Earlier files are whole."
            ) from error
        self._known = known

    @property
    def replaying(self) -> bool:
        return bool(self._saved)

    def restart(self, checkpoint: int) -> None:
        """A new checkpoint holds all that was journalled."""
        self._checkpoint = checkpoint
        self._path.unlink(missing_ok=True)
