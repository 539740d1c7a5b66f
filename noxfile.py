"""The checks. `nox` runs the default ones, `nox -l` lists all, and `nox -- --all` skips no test anywhere."""

import shutil
import sys
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.10"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = False

ROOT = Path(__file__).parent.resolve()
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
EXAMPLE = ROOT / "docs" / "examples" / "alergia"
OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHONS = sorted({"3.11", "3.12", "3.13", OWN_PYTHON})
KINDS = ("environment", "explorer", "learner", "planner", "policy-class", "evaluator")
MAIN_JOB = "gym:FrozenLake-v1 --markov --return-range 0 1 --horizon 100 --epsilon 0.1 --seed 0 --out run"


def group(*names):
    return nox.project.dependency_groups(PROJECT, *names)


def install_with_peers(session, *groups):
    session.install("-e", ".[dask,minari]", *group("peers", *groups))
    # It has wheels for only some platforms. Without it, its tests skip and say so.
    session.install("--only-binary", ":all:", *group("storm"), success_codes=[0, 1])


def run_pytest(session, whole):
    # Each environment has its own kernel cache, which starts cold and leaves the checkout's alone.
    session.env["NUMBA_CACHE_DIR"] = str(Path(session.virtualenv.location, "kernels").resolve())
    arguments = [argument for argument in session.posargs if argument != "--all"]
    session.run("pytest", "-n", "2", *([] if whole else ["-m", "quick"]), *arguments)


@nox.session
def lint(session):
    """Ruff's checks and format, on all code."""
    session.install(*group("lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session):
    """mypy --strict on the source."""
    session.install("-e", ".", *group("types"))
    session.run("mypy")


@nox.session(python=PYTHONS)
def tests(session):
    """The whole suite on the Python that runs nox, and the tests marked `quick` on the others."""
    whole = session.python == OWN_PYTHON or "--all" in session.posargs
    if whole:
        install_with_peers(session, "test")
    else:
        session.install("-e", ".", *group("test"))
    run_pytest(session, whole)


@nox.session(python=PYTHONS[0])
def lowest(session):
    """The tests marked `quick`, with every dependency at its declared lower bound."""
    pins = [requirement.replace(">=", "==") for requirement in PROJECT["project"]["dependencies"]]
    session.install("-e", ".", *pins, *group("test"))
    run_pytest(session, "--all" in session.posargs)


@nox.session
def wheel(session):
    """The wheel, the example plugin and a generated plugin of each kind, as a stranger would use them."""
    with tempfile.TemporaryDirectory() as folder, session.chdir(folder):
        session.install("hatchling", "pytest", "mypy")
        with session.chdir(ROOT):
            session.run("hatchling", "build", "-t", "wheel", "-d", folder)
        session.install(*Path(folder).glob("*.whl"))
        session.run("pacframe", "learn", *MAIN_JOB.split())
        session.run("python", "-c", CHECK_MAIN_JOB)

        shutil.copytree(EXAMPLE, "alergia")
        for kind in KINDS:
            session.run("pacframe", "plugins", "new", f"my-{kind}", "--kind", kind, silent=True)
        plugins = ["alergia", *(f"my-{kind}" for kind in KINDS)]
        session.install(*(f"./{plugin}" for plugin in plugins))
        session.run("pytest", "-q", *plugins)
        session.run("mypy", "--strict", *(f"{plugin}/src" for plugin in plugins))
        task = "--horizon", "10", "--max-steps", "20000"
        session.run("pacframe", "learn", "enemy-grid", "--learner", "alergia", *task)
        session.run("pacframe", "learn", "enemy-grid", "--learner", "my-learner", *task)
        swaps = [word for kind in KINDS[1:] for word in (f"--{kind}", f"my-{kind}")]
        session.run("pacframe", "learn", "my-environment", *swaps, *task)


CHECK_MAIN_JOB = """
import pacframe
found = pacframe.load_result("run").certificate
assert "site-packages" in pacframe.__file__, pacframe.__file__
assert found.status == "certified" and found.lower <= 0.744 <= found.upper, found
"""


@nox.session(default=False)
def benchmarks(session):
    """Measures pacframe and its peers, and writes docs/benchmarks.md."""
    install_with_peers(session, "benchmarks")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(default=False)
def audit(session):
    """Checks certificates against exact values on many random problems."""
    session.install("-e", ".")
    session.run("python", "-m", "benchmarks.audit", *session.posargs)
