"""Tells pacframe what this plugin has. Every command imports this file, so keep it light."""

from collections.abc import Iterator

import pacframe


@pacframe.hookimpl
def pacframe_components() -> Iterator[pacframe.Component]:
    yield pacframe.Component("learner", "alergia", "pacframe_alergia.learner:AlergiaLearner")
