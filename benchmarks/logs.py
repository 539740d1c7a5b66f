"""Reading and fitting a log of ten million rows, and reporting on a large model."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import pacframe
from benchmarks.common import cpu_seconds, table, verdict

ROWS, LENGTH = 10_000_000, 20
# The kernel's own high-water mark: getrusage would count the parent's memory too.
FIT = """
import re, sys, time, pacframe
pacframe.fit(sys.argv[1], horizon=20, markov=True, reward_range=(0, 1))
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1], time.process_time())
"""


def walks(rows, states=50):
    """Random walks on a ring, with text labels."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(rows // LENGTH, LENGTH), dtype=np.int16)
    moves = (2 * action - 1) * rng.integers(1, 4, size=action.shape, dtype=np.int16)
    state = (moves.cumsum(axis=1) - moves).ravel() % states
    index = np.arange(rows, dtype=np.int32)
    return pl.DataFrame(
        {
            "episode": index // LENGTH,
            "step": index % LENGTH,
            "observation": pl.Series([f"cell-{at}" for at in range(states)]).gather(state),
            "action": pl.Series(["left", "right"]).gather(action.ravel()),
            "reward": rng.binomial(4, state / states) / 4,
        }
    )


def reading(name, path, alone, shuffled=False):
    def same_job(path):
        frame = alone(path).cast({"observation": pl.Categorical, "action": pl.Categorical})
        return frame.sort("episode", "step") if shuffled else frame

    ours, theirs, coded = (
        cpu_seconds(lambda read=read: read(path), repeats=2) for read in (pacframe.read_log, alone, same_job)
    )
    measured = f"{ours / theirs:.1f}× ({ours:.2f} s against {theirs:.2f} s); {ours / coded:.1f}× with coding"
    return [f"read {name}", "at most 2× Polars", measured, verdict(ours <= 2 * theirs)]


def fitting(name, path):
    done = subprocess.run([sys.executable, "-c", FIT, path], capture_output=True, check=True)
    kilobytes, seconds = map(float, done.stdout.split())
    gigabytes = kilobytes * 1024 / 1e9
    return [
        f"read and fit {name}",
        "under 1.5 GB",
        f"{gigabytes:.2f} GB, {seconds:.0f} s",
        verdict(gigabytes < 1.5),
    ]


def reporting(states):
    from pacframe_report.pages import render

    log = walks(1_000_000).with_columns(observation=np.random.default_rng(0).integers(states, size=1_000_000))
    result = pacframe.fit(log, horizon=LENGTH, markov=True, reward_range=(0, 1))
    seconds = cpu_seconds(lambda: render(result, standalone=True), repeats=1)
    return [f"draw a report on {states:,} states", "", f"{seconds:.1f} s", ""]


def main():
    with TemporaryDirectory() as folder:
        csv, mixed, parquet, lines = (
            Path(folder, name) for name in ("a.csv", "b.csv", "c.parquet", "d.jsonl")
        )
        frame = walks(ROWS)
        frame.write_csv(csv)
        frame.write_parquet(parquet)
        frame.write_ndjson(lines)
        frame.sample(fraction=1, shuffle=True, seed=0).write_csv(mixed)
        del frame
        rows = [
            reading("10M rows of CSV", csv, pl.read_csv),
            reading("the same with shuffled rows, which we also sort", mixed, pl.read_csv, shuffled=True),
            reading("10M rows of Parquet", parquet, pl.read_parquet),
            reading("10M rows of JSON Lines", lines, pl.read_ndjson),
            fitting("10M rows of CSV, Markov", csv),
            fitting("the same, shuffled", mixed),
            fitting("10M rows of JSON Lines", lines),
        ]
    rows.append(reporting(10_000))
    return (
        "## Logs\n\nThe log is 500,000 random walks of 20 steps over 50 text labels. Reading is `read_log`, "
        "which also checks, orders and codes the rows, against Polars's own reader with its defaults, in CPU "
        "time. The verdicts are for that. With coding, Polars also makes the labels categorical, and sorts "
        "shuffled rows. Memory is the peak resident size of a fresh process.\n\n"
        + table(["job", "target", "measured", "verdict"], rows)
    )


if __name__ == "__main__":
    print(main())
