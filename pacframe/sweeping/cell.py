"""What a worker does with one cell."""

import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from attrs import field, frozen

from pacframe.components import names_a_file
from pacframe.errors import InputError, PacframeError
from pacframe.files.documents import RUN
from pacframe.files.folder import CERTIFICATE, EPISODES, MODEL, POLICY
from pacframe.result import Result
from pacframe.running.driver import drive
from pacframe.running.setup import live_run
from pacframe.sources import open_model
from pacframe.task import Objective


@frozen
class Outcome:
    row: dict[str, Any] = field(factory=dict)
    files: dict[str, bytes] = field(factory=dict)  # sent back, since a cluster may not share the folder
    error: str | None = None
    bad_input: bool = False
    needs_device: bool = False


def run_cell(settings: dict[str, Any], folder: Path, alone: bool) -> Outcome:
    """Unless it runs `alone`, a cell leaves a device untouched: another cell could be using it."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # for gym:module:ID
    try:
        with TemporaryDirectory(prefix="pacframe-") as out:
            return _outcome(settings, Path(out), alone)
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, PacframeError) else f"{type(error).__name__}: {error}"
        return Outcome(error=reason, bad_input=isinstance(error, InputError))


def _outcome(settings: dict[str, Any], out: Path, alone: bool) -> Outcome:
    from numba.core import event

    keywords: dict[str, Any] = dict(settings, out=out)
    source = keywords.pop("environment")
    run = live_run(source, keywords)
    if not (run.spec.seeded or alone):
        run.close()
        return Outcome(needs_device=True)
    # A worker's first cell also compiles or loads the kernels, which is no fault of its recipe.
    compiling: list[float] = []
    with event.install_timer("numba:compiler_lock", compiling.append):
        began = perf_counter()
        result = deque(drive(run), maxlen=1).pop()
        seconds = perf_counter() - began
    learner = next(each for each in result.provenance["components"] if each["kind"] == "learner")
    row = result.certificate.to_json() | {
        "recipe": result.provenance["recipe"],
        "learner": learner["name"],
        "states": len(result.model.states),
        "seconds": round(max(0.0, seconds - sum(compiling)), 4),
    }
    if not (run.meter.stepwise and names_a_file(source)):  # to open that again could open a device again
        row |= _exact_values(result, source, settings["options"], run.task.objective)
    saved = (out / name for name in (POLICY, MODEL, RUN, CERTIFICATE, EPISODES))
    return Outcome(row, {path.name: path.read_bytes() for path in saved if path.exists()})


def _exact_values(
    result: Result, source: str, options: dict[str, Any], objective: Objective
) -> dict[str, float]:
    from pacframe.values import plan, value

    found: dict[str, float] = {}
    keywords: dict[str, Any] = {"horizon": objective.horizon, "discount": objective.discount}
    with suppress(InputError):  # the model is hidden, or too large to solve
        model = open_model(source, {key: item for key, item in options.items() if "." not in key}, objective)
        found["optimum"] = model.start_value(plan(model, **keywords).values)
        found["value"] = value(result.policy, model, **keywords)
        found["optimum"] = max(found.values())  # the planner's may be a millionth too low
    return found
