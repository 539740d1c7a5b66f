"""A run's folder."""

import logging
import math
import sys
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from attrs import define, field

from pacframe.episodes import Episodes
from pacframe.errors import InputError
from pacframe.files.atomic import write_files
from pacframe.files.documents import RUN, VERSION, Document, check_version, document_bytes, read_document
from pacframe.files.journal import Journal
from pacframe.files.model import load_model, model_bytes
from pacframe.files.policy import load_policy, policy_bytes
from pacframe.files.snapshot import DAMAGE, read_snapshot, write_snapshot
from pacframe.labels import label_from_json, label_to_json
from pacframe.result import Certificate, Result, Round, Status
from pacframe.sources import write_log

POLICY, MODEL, CERTIFICATE = "policy.json", "model.json", "certificate.json"
CHECKPOINT, JOURNAL, EPISODES, LOCK = "checkpoint.npz", "journal.jsonl", "episodes.csv", ".lock"
_BOUNDS = {
    "lower": -math.inf,
    "upper": math.inf,
    "conditional_lower": -math.inf,
    "conditional_upper": math.inf,
}


def claim(folder: Path) -> BinaryIO:
    """Makes the folder, and keeps others out of it until the returned file is closed or the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK).open("ab")
    except OSError as error:
        raise InputError(f"Cannot use {folder} as a folder for results: {error.strerror}.") from None
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        lock.close()
        raise InputError(f"Another run is using {folder}. Wait for it, or give another --out.") from None
    except OSError:  # some cluster file systems have no locks
        logging.getLogger("pacframe").warning("%s cannot be locked; keep other runs out of it.", folder)
    return lock


@define
class RunFolder:
    path: Path
    resume: bool = False
    overwrite: bool = False
    saves_episodes: bool = False
    _lock: BinaryIO | None = field(default=None, init=False)

    def open(self) -> dict[str, Any] | None:
        """Claims the folder, and returns the checkpoint to resume from, if any."""
        if self.resume and self.overwrite:
            raise InputError("Give resume or overwrite, not both.")
        self._lock = claim(self.path)
        if self.resume and (self.path / CHECKPOINT).exists():
            return self._read_checkpoint()
        # An episodes.csv that this run would not write may be the very log that it reads.
        names = (CERTIFICATE, JOURNAL, CHECKPOINT, POLICY, MODEL, RUN, *[EPISODES] * self.saves_episodes)
        present = [self.path / name for name in names if (self.path / name).exists()]
        if present and not self.overwrite:
            resume = "--resume to continue it, " if (self.path / CHECKPOINT).exists() else ""
            raise InputError(
                f"{self.path} already holds a run ({present[0].name}). "
                f"Give {resume}--overwrite to replace it, or another --out."
            )
        try:
            for path in present:
                path.unlink()
        except OSError as error:
            raise InputError(f"Cannot use {self.path} as the run's folder: {error.strerror}.") from None
        return None

    def close(self) -> None:
        if self._lock is not None:
            self._lock.close()

    def _read_checkpoint(self) -> dict[str, Any]:
        path = self.path / CHECKPOINT
        try:
            with path.open("rb") as file:
                saved: dict[str, Any] = read_snapshot(file)
            version = saved["version"]
        except DAMAGE as error:
            raise InputError(f"{path} is damaged ({error}), so the run cannot resume.") from None
        check_version(version, path)
        return saved

    def journal(self, checkpoint: int, nothing: Episodes) -> Journal:
        return Journal(self.path / JOURNAL, checkpoint, nothing)

    def save_checkpoint(self, snapshot: dict[str, Any]) -> None:
        write_files(
            {self.path / CHECKPOINT: lambda file: write_snapshot(file, {"version": VERSION} | snapshot)}
        )

    def save_result(self, result: Result) -> None:
        """The certificate goes first and returns last, so it never stands beside another round's policy."""
        run = {
            "provenance": dict(result.provenance),
            "witness": None if result.witness is None else label_to_json(result.witness),
            "rounds": [point._asdict() for point in result.rounds],
        }
        files = {
            POLICY: policy_bytes(result.policy),
            MODEL: model_bytes(result.model),
            RUN: document_bytes("run", run),
            CERTIFICATE: document_bytes("certificate", result.certificate.to_json()),
        }
        write_files({self.path / name: content for name, content in files.items()}, [self.path / CERTIFICATE])

    def save_episodes(self, episodes: Episodes) -> None:
        write_log(episodes, self.path / EPISODES)

    def retract(self) -> None:
        (self.path / CERTIFICATE).unlink(missing_ok=True)


class _CertificateFile(Document):
    status: Status
    lower: float | None
    upper: float | None
    conditional_lower: float | None
    conditional_upper: float | None
    condition: str | None
    assumptions: tuple[str, ...]
    epsilon: float
    delta: float
    horizon: int | None
    discount: float | None
    episodes: int
    steps: int
    estimate: float | None
    baseline: float | None
    beats_baseline: bool | None
    notes: tuple[str, ...]


class _Point(msgspec.Struct):
    episodes: int
    steps: int
    states: int
    lower: float | None
    upper: float | None
    conditional_lower: float | None
    conditional_upper: float | None


class _RunFile(Document):
    provenance: dict[str, Any]
    witness: list[Any] | None
    rounds: list[_Point]


def _with_infinite_bounds(stored: msgspec.Struct) -> dict[str, Any]:
    fields = msgspec.structs.asdict(stored).items()
    return {
        name: _BOUNDS.get(name) if value is None else value
        for name, value in fields
        if name not in ("format", "version")
    }


def load_result(path: str | Path) -> Result:
    """Reads a run's folder."""
    folder = Path(path)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a run's folder.")
    certificate = read_document(folder / CERTIFICATE, "certificate", _CertificateFile)
    run = read_document(folder / RUN, "run", _RunFile)
    return Result(
        load_model(folder / MODEL),
        load_policy(folder / POLICY),
        Certificate(**_with_infinite_bounds(certificate)),
        run.provenance,
        tuple(Round(**_with_infinite_bounds(point)) for point in run.rounds),
        None if run.witness is None else tuple(map(label_from_json, run.witness)),
    )
