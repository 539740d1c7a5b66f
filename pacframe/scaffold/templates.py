"""The files around a new plugin's component, by path; each is filled in by `str.format`."""

FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{distribution}"
version = "0.1.0"
description = "The {kind_words} {name}, for pacframe"
readme = "README.md"
requires-python = ">=3.11"
# Do not list pacframe. It is on no registry, so pip could fetch a stranger's package of that name.
dependencies = ["attrs", "numpy"]

[project.entry-points.pacframe]
{name} = "{package}"

[tool.hatch.build.targets.wheel]
packages = ["src/{package}"]

[tool.pytest.ini_options]
pythonpath = ["src"]

[tool.mypy]
strict = true
""",
    "README.md": """\
# {name}

A pacframe plugin. Its {kind_words} is in `src/{package}/{kind}.py`.
In this folder, with pacframe installed:

    pip install -e . pytest
    pytest
    {command}
""",
    "src/{package}/__init__.py": '''\
"""Tells pacframe what this plugin has. Every command imports this file, so keep it light."""

from collections.abc import Iterator

import pacframe


@pacframe.hookimpl
def pacframe_components() -> Iterator[pacframe.Component]:
    yield pacframe.Component("{kind}", "{name}", "{package}.{kind}:{cls}")
''',
    "src/{package}/py.typed": "",
    "tests/test_{package}.py": """\
import pytest
from pacframe.testing import Check, checks

from {package}.{kind} import {cls}


@pytest.mark.parametrize("check", checks("{kind}", {cls}), ids=str)
def test_conforms(check: Check) -> None:
    check()
""",
}
