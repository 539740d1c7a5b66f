"""Measures every topic, or those named, and rewrites their sections of docs/benchmarks.md."""

import subprocess
import sys

from benchmarks.common import ROOT, hardware, replace_section

TOPICS = (
    "certified",
    "memory",
    "automata",
    "synthesis",
    "planning",
    "environments",
    "logs",
    "scaling",
    "parallel",
    "commands",
)
PAGE = ROOT / "docs" / "benchmarks.md"


def measure(topic):
    """In a process of its own, so that no topic inherits another's memory or threads."""
    code = (
        f"from benchmarks import {topic}; from benchmarks.common import replace_section; "
        f"replace_section({str(PAGE)!r}, {topic!r}, {topic}.main())"
    )
    print(f"Measuring {topic}", flush=True)
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TOPICS):
        sys.exit(f"Unknown topics {sorted(unknown)}; choose from {', '.join(TOPICS)}.")
    replace_section(PAGE, "hardware", hardware())
    failed = [topic for topic in sys.argv[1:] or TOPICS if not measure(topic)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
