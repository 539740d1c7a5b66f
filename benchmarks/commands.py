"""Every command as a user meets it: in a new process, with and without compiled kernels."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import table, verdict

MAIN_JOB = (
    "learn gym:FrozenLake-v1 --markov --return-range 0 1 --horizon 100 --epsilon 0.1 --seed 0 --out main"
)
SMALL_JOB = "learn river-swim --horizon 20 --epsilon 0.1"
# A small job and a large one for each command. Later ones read what earlier ones wrote.
JOBS = (
    (SMALL_JOB, None),
    (
        f"{SMALL_JOB} --save-episodes --out small",
        "learn river-swim --horizon 200 --epsilon 0.001 --max-steps 2e6 --save-episodes --out large",
    ),
    (
        "learn enemy-grid --discount 0.9 --max-steps 4000",
        "learn enemy-grid --set m=16 --discount 0.9 --max-steps 4e5",
    ),
    ("fit small/episodes.csv --markov --horizon 20", "fit large/episodes.csv --markov --horizon 200"),
    ("plan river-swim --horizon 20 --out best", "plan random-mdp --set states=100000 --discount 0.99"),
    (
        "compare river-swim small best/policy.json --horizon 20",
        "compare river-swim small best/policy.json --horizon 20 --epsilon 0.001",
    ),
    ("budget enemy-grid --recipe rdp-2 --discount 0.9", None),
    ("inspect enemy-grid", "inspect enemy-grid --set m=16"),
    ("report small", "report large"),
    ("sweep small.toml", "sweep large.toml"),
    ("plugins", None),
    ("check markov", None),
)
EXPERIMENT = 'environments = ["river-swim"]\nhorizon = 20\nmax_steps = 2000\nseeds = {}\n'


class Shell:
    """Runs Python in a folder, with bytecode as an installed package has it and a kernel cache of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {
            name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
        }
        self.variables["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")

    def python(self, *arguments, kernels="kernels"):
        """CPU seconds with those of its children, peak megabytes, and standard error."""
        variables = self.variables | {"NUMBA_CACHE_DIR": str(self.folder / kernels)}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, *arguments], cwd=self.folder, env=variables, **pipes
        ) as process:
            errors = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed: {errors}")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, errors

    def pacframe(self, line, **keywords):
        again = " --overwrite" if "--out" in line or line.startswith(("sweep", "report")) else ""
        return self.python("-m", "pacframe", *shlex.split(line + again), **keywords)


def main():
    with tempfile.TemporaryDirectory() as folder:
        shell = Shell(Path(folder))
        for name, seeds in (("small", 2), ("large", 50)):
            (shell.folder / f"{name}.toml").write_text(EXPERIMENT.format(seeds))
        shell.python(
            "-c", "import gymnasium, numba, pacframe.api, pacframe.sweeping.plot, polars, scipy.linalg"
        )
        rows, first, warm = [], {}, {}
        for small, large in JOBS:
            first[small], warm[small] = shell.pacframe(small), shell.pacframe(small)
            rows.append(
                [f"`{small}`", f"{first[small][0]:.1f}", f"{warm[small][0]:.2f}", f"{warm[small][1]:.0f}"]
            )
            if large:
                seconds, megabytes, _ = shell.pacframe(large)
                rows.append([f"`{large}`", "", f"{seconds:.2f}", f"{megabytes:.0f}"])
        cold, ready = shell.pacframe(MAIN_JOB, kernels="cold"), shell.pacframe(MAIN_JOB, kernels="cold")
        rows.append([f"`{MAIN_JOB}`", f"{cold[0]:.1f}", f"{ready[0]:.2f}", f"{ready[1]:.0f}"])
        bare = min(shell.python("-c", "pass")[0] for _ in range(10))
        helping = min(shell.pacframe("--help")[0] for _ in range(10))
    announced, seconds = "Compiling" in cold[2], warm[SMALL_JOB][0]
    targets = [
        [
            "`--help`",
            "8× bare Python",
            f"{helping / bare:.1f}× ({helping:.3f} s)",
            verdict(helping <= 8 * bare),
        ],
        ["the small `learn`, warm", "about 1 s", f"{seconds:.2f} s", verdict(seconds < 1.5)],
        ["a cold job", "says that it compiles", "it does" if announced else "silent", verdict(announced)],
        *(
            [f"the FrozenLake job, {name}", "under 300 MB", f"{megabytes:.0f} MB", verdict(megabytes < 300)]
            for name, (_, megabytes, _) in (("warm", ready), ("cold", cold))
        ),
    ]
    return f"""## Commands

CPU seconds of a new process and its workers, start-up included. They run in this order with one kernel
cache that starts empty, so a first run compiles only what no earlier one did. The last starts empty again.

{table(["pacframe …", "first run, s", "warm, s", "warm, MB"], rows)}

{table(["job", "target", "measured", "verdict"], targets)}
"""


if __name__ == "__main__":
    print(main())
