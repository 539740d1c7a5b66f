"""Versioned JSON documents, checked against a schema as they are read."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pacframe.errors import InputError
from pacframe.limits import check_file

VERSION = 1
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


def check_version(version: int, path: Path) -> None:
    if version != VERSION:
        raise InputError(
            f"{path} has format version {version}, and this pacframe reads {VERSION}. Upgrade pacframe."
        )


def read_document(path: Path, kind: str, schema: type[Schema]) -> Schema:
    check_file(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format not in (None, f"pacframe-{kind}"):
            raise InputError(f"{path} is a {header.format} file, not a {kind}.")
        check_version(header.version, path)
        return msgspec.json.decode(text, type=schema)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        raise InputError(f"{path} is not a valid {kind} file: {error}.") from None
