"""Stores nested arrays and pacframe's own data types in one .npz file, without pickle."""

import json
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import attrs
import numpy as np

from pacframe.automaton import Automaton
from pacframe.counts import Counts
from pacframe.episodes import Episodes
from pacframe.errors import ComponentError
from pacframe.labels import Labels, label_from_json, label_to_json
from pacframe.model import Dense, Model, Outcomes
from pacframe.policy import Policy
from pacframe.protocols import Bound, PolicyBatch
from pacframe.result import Certificate, Result, Round

_TYPES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        Automaton,
        Bound,
        Certificate,
        Counts,
        Dense,
        Episodes,
        Model,
        Outcomes,
        Policy,
        PolicyBatch,
        Result,
    )
}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "list": list, "frozenset": frozenset, "Round": Round._make}
_INDEX = "index.json"
# What reading a damaged snapshot can raise.
DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError)


def write_snapshot(file: BinaryIO, value: Any) -> None:
    """The same value gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:

        def encode(item: Any) -> Any:
            if isinstance(item, np.generic):
                item = item.item()
            if item is None or isinstance(item, bool | int | float | str):
                return item
            if isinstance(item, np.ndarray):
                name = f"{len(archive.namelist())}.npy"
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, item, allow_pickle=False)
                return ["array", name]
            if isinstance(item, Labels):
                numbered = item.items == range(len(item))
                return ["range", len(item)] if numbered else ["labels", label_to_json(item.items)]
            if isinstance(item, Mapping):
                return ["dict", [[encode(key), encode(entry)] for key, entry in item.items()]]
            kind = type(item).__name__
            if kind in _COLLECTIONS:
                return [kind, [encode(entry) for entry in (sorted(item) if kind == "frozenset" else item)]]
            if _TYPES.get(kind) is type(item):
                fields = attrs.asdict(item, recurse=False)
                if kind == "Result":  # its witness is the user's own labels, and is found again from the data
                    fields["witness"] = None
                return [kind, {name: encode(entry) for name, entry in fields.items()}]
            raise ComponentError(
                f"A component's state cannot hold a {kind}: it must be saved without pickle."
            )

        index = json.dumps(encode(value))
        archive.writestr(zipfile.ZipInfo(_INDEX), index)


def read_snapshot(file: BinaryIO) -> Any:
    with zipfile.ZipFile(file) as archive:

        def decode(item: Any) -> Any:
            if not isinstance(item, list):
                return item
            kind, content = item
            if kind == "array":
                with archive.open(content) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            if kind in ("range", "labels"):
                return Labels(range(content) if kind == "range" else map(label_from_json, content))
            if kind == "dict":
                return {decode(key): decode(entry) for key, entry in content}
            if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(decode, content))
            return _TYPES[kind](**{name: decode(entry) for name, entry in content.items()})

        return decode(json.loads(archive.read(_INDEX)))
