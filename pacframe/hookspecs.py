"""The hooks through which every plugin, first-party or not, extends pacframe.

Keep a plugin's entry module light: name components by "module:Class", and import inside the hooks.
A hook that returns None passes the question to the next plugin.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pluggy
from attrs import frozen

if TYPE_CHECKING:
    from pacframe.episodes import Episodes
    from pacframe.model import Model
    from pacframe.protocols import BatchEnvironment, Environment
    from pacframe.recipe import Recipe
    from pacframe.task import Objective, Task

hookspec = pluggy.HookspecMarker("pacframe")
hookimpl = pluggy.HookimplMarker("pacframe")

Kind = Literal["environment", "explorer", "learner", "planner", "policy_class", "evaluator"]


@frozen
class Component:
    """A name for a component's class, whose attrs fields are its options and whose docstring is its summary.

    An environment's class is an `Environment`, or has `build(objective)`, which returns one or a `Model`.
    """

    kind: Kind
    name: str
    target: str | type  # the class, or "module:Class" to import it only when it is used


@hookspec
def pacframe_components() -> Iterable[Component]:  # type: ignore[empty-body]
    """Runs once, when plugins load. Returns this plugin's components."""


@hookspec
def pacframe_recipes() -> Iterable[Recipe]:  # type: ignore[empty-body]
    """Runs once, when plugins load. Returns this plugin's recipes."""


@hookspec(firstresult=True)
def pacframe_open_environment(
    source: object, options: Mapping[str, Any], objective: Objective
) -> Environment | BatchEnvironment | None:
    """Runs for a source that is no registered name or file: "gym:…", a foreign object, or a `Model`.

    It must refuse options that it does not know.
    """


@hookspec(firstresult=True)
def pacframe_read_model(path: Path, options: Mapping[str, Any]) -> Model | None:
    """Runs for an existing model file that is not JSON. It must refuse options that it does not know."""


@hookspec(firstresult=True)
def pacframe_model_text(model: Model, suffix: str) -> str | None:
    """Returns the model in the format that the lower-case `suffix` names, such as ".dot"."""


@hookspec(firstresult=True)
def pacframe_read_log(source: object, columns: Mapping[str, str]) -> Episodes | None:
    """Runs for a log's path, a data frame or any other object. `columns` maps our names to the log's."""


@hookspec(firstresult=True)
def pacframe_write_log(episodes: Episodes, path: Path) -> bool | None:
    """Writes a log that `pacframe_read_log` reads back, in the format of the path's suffix; returns True."""


@hookspec(firstresult=True)
def pacframe_render(subject: object, standalone: bool) -> str | None:
    """Returns HTML for a result, a model or a policy: a whole page, or a fragment for a notebook."""


@hookspec(firstresult=True)
def pacframe_inspect(model: Model, objective: Objective | None) -> dict[str, Any] | None:
    """Runs for `pacframe inspect`. Returns the model's parameters, ready for JSON."""


@hookspec(firstresult=True)
def pacframe_cost(
    recipe: str, task: Task, model: Model | None, sizes: Mapping[str, int]
) -> dict[str, Any] | None:
    """Runs for `pacframe budget`. Returns what the recipe's theorem demands, ready for JSON.

    `sizes` holds whichever of "states", "actions" and "max_states" the user gave.
    """
