"""The core imports no plugin, and a plugin imports only the core's public names."""

import ast
import subprocess
import sys

import pytest

from installing import ROOT

PLUGINS = sorted(folder for folder in (ROOT / "plugins").iterdir() if (folder / "__init__.py").exists())
EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*/src/pacframe_*"))
NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}  # public, despite the underscore


def used_names(source):
    """Each dotted name that is imported, or reached as an attribute of an imported name."""
    nodes, bound = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{'.' * node.level}{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield prefix + alias.name
                own = alias.name if alias.asname or prefix else alias.name.partition(".")[0]
                bound[alias.asname or own] = prefix + own
    for node in nodes:
        if isinstance(node, ast.Attribute):
            root, _, rest = ast.unparse(node).partition(".")
            if root in bound:
                yield f"{bound[root]}.{rest}"


def trespasses(source, own):
    """Names of another plugin, and private names of the core."""
    for name in used_names(source):
        package, *parts = name.split(".")
        private = any(part.startswith("_") and not part.endswith("__") for part in set(parts) - NAMED_TUPLE)
        if package != own and (package.startswith("pacframe_") or (package == "pacframe" and private)):
            yield name


@pytest.mark.parametrize(
    "source",
    [
        "import pacframe_other",
        "def f():\n    from pacframe_other.kernels import public",
        "from pacframe.policy import _numbered",
        "import pacframe\npacframe.policy._numbered(1, 1)",
        "from pacframe import policy as p\np._numbered",
    ],
)
def test_the_rule_notices(source):
    assert list(trespasses(source, "pacframe_mine"))


@pytest.mark.parametrize("package", [ROOT / "pacframe", *PLUGINS, *EXAMPLES], ids=lambda path: path.name)
def test_a_package_keeps_to_the_rule(package):
    files = [*package.rglob("*.py"), *package.rglob("*.pyi")]
    found = {path.name: list(trespasses(path.read_text("utf-8"), package.name)) for path in files}
    assert files
    assert {name: names for name, names in found.items() if names} == {}


@pytest.mark.quick
def test_the_core_loads_no_plugin_and_loading_plugins_is_light():
    script = """
import importlib, pkgutil, sys
import pacframe.registry
if sys.argv[1] == "core":
    for module in pkgutil.walk_packages(pacframe.__path__, "pacframe."):
        if module.name != "pacframe.__main__":
            importlib.import_module(module.name)
    print([name for name in sys.modules if name.startswith("pacframe_")])
else:
    assert pacframe.registry.default_registry().entries
    print([name for name in ("numpy", "numba", "polars", "gymnasium", "matplotlib") if name in sys.modules])
"""
    for what in ("core", "plugins"):
        done = subprocess.run(
            [sys.executable, "-c", script, what], capture_output=True, text=True, check=False
        )
        assert done.stdout == "[]\n", done.stderr
