"""Planners, each of which stops on a proven bound."""

from collections.abc import Iterator

import pacframe


@pacframe.hookimpl
def pacframe_components() -> Iterator[pacframe.Component]:
    yield pacframe.Component("planner", "auto", f"{__name__}.auto:Auto")
    yield pacframe.Component("planner", "value-iteration", f"{__name__}.value_iteration:ValueIteration")
