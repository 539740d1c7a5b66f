"""What the benchmarks share."""

import os
import platform
import re
import time
from importlib import metadata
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


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "gymnasium"))
    return (
        f"Measured on {os.cpu_count()} cores of {named[1] if named else platform.machine()}, "
        f"{platform.system()}, with Python {platform.python_version()}, {versions}."
    )


def replace_section(page, name, text):
    """Replaces what stands between the page's two markers for `name`."""
    begin, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = Path(page).read_text(encoding="utf-8").split(begin)
    Path(page).write_text(f"{before}{begin}\n{text.strip()}\n{end}{rest.split(end)[1]}", encoding="utf-8")
