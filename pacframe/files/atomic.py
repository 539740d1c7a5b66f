"""Writes that leave either the old file or the new one, never a part."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pacframe.errors import WriteError

Content = bytes | Callable[[BinaryIO], object]


def write_files(files: Mapping[Path, Content], remove_first: Iterable[Path] = ()) -> None:
    """Nothing is replaced until every file is on disk, so a full disk changes none of them."""
    drafts = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("wb") as file:
                file.write(content) if isinstance(content, bytes) else content(file)
                file.flush()
                os.fsync(file.fileno())
        for path in remove_first:
            path.unlink(missing_ok=True)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise WriteError(
            f"Could not write {path}: {error.strerror or error}. Earlier files are whole."
        ) from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
