"""Loads plugins from their entry points, and finds components by name."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pkgutil import resolve_name
from typing import Any, get_args

import pluggy
from attrs import frozen

from pacframe import hookspecs
from pacframe.errors import InputError, unknown_name
from pacframe.hookspecs import Component, Kind
from pacframe.recipe import Recipe

BLOCK_VARIABLE = "PACFRAME_BLOCK"
KINDS: tuple[Kind, ...] = get_args(Kind)


def canonical(name: str) -> str:
    """Distribution names are equal up to case and separators."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@frozen
class Entry:
    kind: str  # a `Kind`, or "recipe"
    name: str
    target: Any
    plugin: str
    distribution: str
    version: str

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return resolve_name(self.target)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The {self.kind} {self.name!r} of plugin {self.plugin!r} failed to load: {_reason(error)}"
            ) from error


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("pacframe")
        self._manager.add_hookspecs(hookspecs)
        self.hook: Any = self._manager.hook
        self.entries: dict[tuple[str, str], Entry] = {}
        self.problems: list[tuple[str, str]] = []  # (plugin, what went wrong)
        self.blocked: list[str] = []
        self._packages: dict[str, tuple[str, str]] = {}  # each plugin's distribution and version

    def load_entry_points(self, block: Iterable[str] = ()) -> None:
        """pluggy's own loader stops at the first broken plugin, and hides a repeated name."""
        points = metadata.entry_points(group="pacframe")
        # Metadata is parsed anew on every access, so each distribution's is read once.
        headers = {dist: dist.metadata for dist in {point.dist for point in points} if dist}
        found = [(headers[point.dist]["Name"], point.name, point) for point in points if point.dist]
        unmatched = blocked = set(map(canonical, block))
        # Our own come first, so that installing a plugin never changes what an existing name means.
        for distribution, name, point in sorted(found, key=lambda each: (each[0] != "pacframe", each[:2])):
            names = {canonical(name), canonical(distribution)}
            if names & blocked:
                self.blocked.append(name)
                unmatched = unmatched - names
                continue
            try:
                origin = distribution, headers[point.dist]["Version"]  # type: ignore[index]
                self.register(point.load(), name, *origin)
                self._packages[point.module.partition(".")[0]] = origin
            except (Exception, SystemExit) as error:
                self._report(name, f"skipped: {_reason(error)}")
        for name in sorted(unmatched):
            self._report(name, f"named in {BLOCK_VARIABLE}, but no such plugin or distribution is installed")

    def register(self, plugin: object, name: str, distribution: str = "", version: str = "") -> None:
        """Adds a module or object with `hookimpl`s; if that fails, nothing of it stays."""
        if self.has_plugin(name):
            raise InputError(f"another plugin is already named {name!r}")
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            components: list[Component] = self._ask(plugin, "pacframe_components")
            offered = [(item.kind, item.name, item.target) for item in components]
            if strange := [kind for kind, _, _ in offered if kind not in KINDS]:
                raise unknown_name("kind", strange[0], KINDS)
            recipes = [("recipe", recipe.name, recipe) for recipe in self._ask(plugin, "pacframe_recipes")]
        except BaseException:
            if self.has_plugin(name):
                self._manager.unregister(name=name)
            raise
        for kind, component, target in (*offered, *recipes):
            entry = Entry(kind, component, target, name, distribution, version)
            if (first := self.entries.setdefault((kind, component), entry)) is not entry:
                self._report(
                    name, f"the {kind} name {component!r} is repeated; plugin {first.plugin!r} keeps it"
                )

    def has_plugin(self, name: str) -> bool:
        return self._manager.has_plugin(name)

    def _ask(self, plugin: object, hook: str) -> list[Any]:
        others = [other for other in self._manager.get_plugins() if other is not plugin]
        return [item for items in self._manager.subset_hook_caller(hook, others)() for item in items]

    def _report(self, plugin: str, problem: str) -> None:
        self.problems.append((plugin, problem))
        logging.getLogger("pacframe").warning("Plugin %r: %s", plugin, problem)

    def names(self, kind: str) -> list[str]:
        return sorted(name for entry_kind, name in self.entries if entry_kind == kind)

    def entry(self, kind: str, name: str) -> Entry:
        if (kind, name) not in self.entries:
            raise unknown_name(kind.replace("_", " "), name, self.names(kind))
        return self.entries[kind, name]

    def origin(self, kind: str, name: str, cls: type) -> tuple[str | None, str | None]:
        """The distribution and version behind a registered name, or else behind the class's package."""
        if entry := self.entries.get((kind, name)):
            return entry.distribution, entry.version
        return self._packages.get(cls.__module__.partition(".")[0], (None, None))

    @property
    def versions(self) -> dict[str, str]:
        """Of every distribution whose plugin is loaded, since any may serve a run through a hook."""
        return dict(sorted(self._packages.values()))

    @property
    def recipes(self) -> list[Recipe]:
        return [self.entries["recipe", name].target for name in self.names("recipe")]


@cache
def default_registry() -> Registry:
    """The installed plugins, less those named in PACFRAME_BLOCK; loaded on first use."""
    registry = Registry()
    registry.load_entry_points(os.environ.get(BLOCK_VARIABLE, "").replace(",", " ").split())
    return registry
