"""What the benchmarks share."""

import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
MODELS = ROOT.parent / "shared" / "models"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def cpu_seconds(job, repeats=3):
    """The least CPU time of `job()`, after one call that compiles and warms it up."""
    job()
    times = []
    for _ in range(repeats):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)


def verdict(met):
    return "met" if met else "**missed**"
