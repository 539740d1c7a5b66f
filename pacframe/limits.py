"""The stated limits; docs/limits.md says what each one protects."""

from pathlib import Path

from pacframe.errors import InputError, LimitError

MAX_STATES = 10_000_000
MAX_ACTIONS = 10_000
MAX_PAIRS = 50_000_000
MAX_OUTCOMES = 50_000_000
MAX_OBSERVATIONS = 1_000_000
MAX_EPISODE_LENGTH = 10_000_000
MAX_POLICY_ENTRIES = 200_000_000
MAX_HISTORY_STEPS = 50_000_000
MAX_MODEL_FILE_BYTES = 200_000_000
MAX_LOG_FILE_BYTES = 4_000_000_000


def check_limit(count: float, limit: float, what: str) -> None:
    if count > limit:
        raise LimitError(f"{count:,.0f} {what} is past pacframe's limit of {limit:,}.")


def check_file(path: Path, limit: float = MAX_MODEL_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    check_limit(path.stat().st_size, limit, f"bytes in {path}")
