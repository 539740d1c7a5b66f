"""Runs the code on each page, in order, in an empty folder. docs/development.md has the convention."""

import re
import runpy
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest

from installing import ROOT, Site, run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)(`{3,})(\S*)([^\n]*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n(Error:)?", re.MULTILINE)
OPTIONAL = "aalpy", "dask", "minari", "minigrid", "popgym", "stormpy"


def blocks(text):
    """Each block's language, the file that it is (if any), its text, and the number of lines before that."""
    for match in FENCE.finditer(text):
        indent, _, language, attributes, body = match.groups()
        body = re.sub(f"(?m)^{indent}", "", body)
        title = re.search(r"title=\"?([^\s\"]+)", attributes) or re.match(r"# (\S+\.(?:py|toml))\n", body)
        yield language, title and title[1], body, text.count("\n", 0, match.start(5))


def run_line(line, site):
    """Returns the exit status; None for a line that is not run."""
    words = shlex.split(line.replace("\\\n", " "), comments=True)
    if words[:2] == ["pip", "install"] and (folder := Path(words[-1])).joinpath("pyproject.toml").exists():
        site.install(folder)
    variables = dict(word.split("=", 1) for word in words[:1] if "=" in word)
    if words[len(variables)] != "pacframe":
        return None
    if variables or {"|", ">", "&&"} & set(words):
        python = shlex.quote(sys.executable)
        script = f'set -o pipefail; pacframe() {{ {python} -m pacframe "$@"; }}; {line}'
        return subprocess.run(["bash", "-c", script], check=False).returncode
    paths = [sorted(Path().glob(word)) if "*" in word and "=" not in word else [word] for word in words[1:]]
    return run_command([path for matches in paths for path in matches])


def run_page(page, tmp_path, monkeypatch):
    """Returns how many blocks and commands it ran."""
    site, folder, module, ran = (
        Site(tmp_path / "site", monkeypatch),
        tmp_path / "page",
        ModuleType("__main__"),
        0,
    )
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "__main__", module)
    try:
        for language, title, body, line in blocks(page.read_text("utf-8")):
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(body, "utf-8")
            elif language == "python":
                exec(compile("\n" * line + body, page, "exec"), vars(module))
                ran += 1
            elif language == "console":
                for command, refused in COMMAND.findall(body):
                    status = run_line(command, site)
                    assert status in (None, 2 if refused else 0), (
                        f"{page.name}: `{command}` exited with {status}"
                    )
                    ran += status is not None
    finally:
        site.forget()
        for path in folder.glob("*.py"):  # another page may have a file of that name
            sys.modules.pop(path.stem, None)
    return ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    runnable = [
        block for block in blocks(page.read_text("utf-8")) if block[1] or block[0] in ("python", "console")
    ]
    code = "".join(body for _, _, body, _ in runnable)
    for package in OPTIONAL:
        if re.search(rf"(import|from) {package}\b", code) and not find_spec(package):
            pytest.skip(f"{package} is not installed")
    assert run_page(page, tmp_path, monkeypatch) >= len(re.findall(r"(?m)^\$ pacframe", code))


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 > 2\n```",
        "```console\n$ pacframe plan \\\n  no-such-model --horizon 2\n```",
        "```console\n$ pacframe plan river-swim --horizon 2\nError: but there is none\n```",
    ],
)
def test_a_wrong_page_fails(text, tmp_path, monkeypatch):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#\s]+)", FENCE.sub("", page.read_text("utf-8")))
    assert [target for target in targets if "://" not in target and not (page.parent / target).exists()] == []


def test_the_cli_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_cli.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["reference"](), "Run python docs/generate_cli.py"


def test_the_tutorial_builds_the_example():
    written = {title: body for _, title, body, _ in blocks((ROOT / "docs/plugins.md").read_text("utf-8"))}
    for name in ("pyproject.toml", "src/pacframe_alergia/learner.py"):
        assert written[f"alergia/{name}"] == (ROOT / "docs/examples/alergia" / name).read_text("utf-8")


def test_the_protocol_reference_is_complete():
    from pacframe import Assumption, Need, hookspecs
    from pacframe.registry import KINDS, default_registry
    from pacframe.testing import checks

    clauses = [
        check.clause.name for kind in KINDS for check in checks(kind, default_registry().names(kind)[0])
    ]
    hooks = [name for name in vars(hookspecs) if name.startswith("pacframe_")]
    text = (ROOT / "docs/protocols.md").read_text("utf-8")
    names = [*clauses, *hooks, *Need.__members__, *Assumption.__members__]
    assert [name for name in names if f"`{name}" not in text] == []
