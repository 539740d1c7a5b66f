"""Versioned JSON documents, checked against a schema as they are read."""

import codecs
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pacframe.errors import InputError, LimitError
from pacframe.limits import MAX_MODEL_FILE_BYTES, check_file, check_limit

VERSION = 1
RUN = "run.json"
MAX_JSON_VALUES = 15_000_000
Schema = TypeVar("Schema", bound="Document")


class Document(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: str = ""
    version: int = VERSION


class _Header(msgspec.Struct):
    format: str | None = None
    version: int = VERSION


def document_bytes(kind: str, fields: dict[str, Any]) -> bytes:
    """A line for each field, and for each item of a list of objects, so that a diff is readable."""
    lines = []
    for name, value in ({"format": f"pacframe-{kind}", "version": VERSION} | fields).items():
        if isinstance(value, list) and value and isinstance(value[0], dict | msgspec.Struct):
            text = b"[\n  " + b",\n  ".join(map(msgspec.json.encode, value)) + b"\n ]"
        else:
            text = msgspec.json.encode(value)
        lines.append(b" " + msgspec.json.encode(name) + b": " + text)
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def read_text(path: Path, limit: int = MAX_MODEL_FILE_BYTES) -> str:
    check_file(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Puts the file's name before any complaint that lacks it."""
    try:
        yield
    except InputError as error:
        if str(source) in str(error):
            raise
        raise type(error)(f"{source}: {error}") from None
    except MemoryError:
        raise LimitError(f"{source} needs more memory than there is.") from None
    except RecursionError:
        raise InputError(f"{source}: a label is nested too deeply.") from None


def check_version(version: int, path: Path) -> None:
    if version != VERSION:
        raise InputError(
            f"{path} has format version {version}, and this pacframe reads {VERSION}. Upgrade pacframe."
        )


def read_document(path: Path, kind: str, schema: type[Schema]) -> Schema:
    # Whatever a run has saved must open again, so the size limits are for other files.
    saved_by_run = path.with_name(RUN).is_file()
    check_file(path, math.inf if saved_by_run else MAX_MODEL_FILE_BYTES)
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        # Each value becomes an object, so a short file of tiny values can need more memory than a long one.
        if not saved_by_run:
            check_limit(sum(map(content.count, b",[{")), MAX_JSON_VALUES, f"values in {path}")
        header = msgspec.json.decode(content, type=_Header, strict=False)
        if header.format not in (None, f"pacframe-{kind}"):
            raise InputError(f"{path} is a {header.format} file, not a {kind}.")
        check_version(header.version, path)
        return msgspec.json.decode(content, type=schema, strict=False)  # takes 2.0 and "2" for 2
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        read_text(path)  # names the line of a wrong encoding
        problem = re.sub(r"\(byte (\d+)\)", lambda at: _position(content, int(at[1])), str(error))
        raise InputError(f"{path} is not a valid {kind} file: {problem}.") from None


def _position(content: bytes, offset: int) -> str:
    line, column = content.count(b"\n", 0, offset) + 1, offset - content.rfind(b"\n", 0, offset)
    return f"at line {line}, column {column}"
