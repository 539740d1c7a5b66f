"""`learn` on sizes that nothing was tuned to."""

import json
import subprocess
import sys

from benchmarks.common import table

JOBS = [
    ("1,000 states", "random-mdp", {"options": {"states": 1000, "actions": 4}, "horizon": 20, "epsilon": 1}),
    (
        "10,000 states",
        "random-mdp",
        {"options": {"states": 10_000, "actions": 4}, "horizon": 20, "epsilon": 1},
    ),
    (
        "10,000 states, γ = 0.95",
        "random-mdp",
        {"options": {"states": 10_000, "actions": 4}, "discount": 0.95, "epsilon": 1},
    ),
    (
        "50 actions",
        "random-mdp",
        {"options": {"states": 200, "actions": 50, "successors": 8}, "horizon": 10, "epsilon": 0.3},
    ),
    ("H = 10,000", "river-swim", {"horizon": 10_000}),
    ("H = 100,000", "river-swim", {"horizon": 100_000}),
    ("γ = 0.9999", "river-swim", {"discount": 0.9999}),
    ("20 hidden states", "enemy-grid", {"options": {"m": 10}, "horizon": 20, "epsilon": 0.5}),
    ("200 hidden states", "enemy-grid", {"options": {"m": 100}, "horizon": 120, "epsilon": 3}),
    ("a corridor of 100", "t-maze", {"options": {"n": 100}, "horizon": 102, "epsilon": 0.1}),
]
SCRIPT = """
import json, sys, time, pacframe
name, keywords = json.loads(sys.argv[1])
pacframe.learn(name, horizon=5, max_steps=3000)
began = time.process_time()
result = pacframe.learn(name, **keywords)
seconds, found = time.process_time() - began, result.certificate
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
costs = f"{found.steps:,}", f"{seconds:.1f}", f"{peak:.0f}"
print(json.dumps([found.status, len(result.model.states), *costs]))
"""


def main():
    rows = []
    for title, name, keywords in JOBS:
        line = [sys.executable, "-c", SCRIPT, json.dumps([name, keywords])]
        measured = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
        rows.append((title, name, keywords.get("epsilon", 0.05), *measured))
    return f"""## Learning at other sizes

`learn` with its defaults and no budget, each in a fresh process with warm kernels.

{table(("size", "domain", "ε", "status", "states", "steps", "CPU s", "peak MB"), rows)}
"""
