"""Checks thousands of certificates against exact values, and writes the rates into docs/guarantees.md."""

import sys
from collections import defaultdict

from joblib import Parallel, delayed

from benchmarks.common import ROOT, replace_section, table
from tests import audit

SEEDS = range(100, 125)


def main():
    runs = [
        (*case, discounted, seed) for case in audit.cases() for discounted in (False, True) for seed in SEEDS
    ]
    by_method = defaultdict(list)
    for run, outcome in zip(
        runs, Parallel(-1, verbose=1)(delayed(audit.audit)(*run) for run in runs), strict=True
    ):
        by_method[run[0]].append(outcome)
    by_method["**all**"] = [outcome for outcomes in by_method.values() for outcome in outcomes]
    rows = [
        (
            method,
            f"{len(outcomes):,}",
            *(sum(each.status == status for each in outcomes) for status in ("certified", "converged")),
            f"{sum(each.missed for each in outcomes) / len(outcomes):.4f}",
            audit.DELTA,
            sum(each.wrongly_converged for each in outcomes),
        )
        for method, outcomes in by_method.items()
    ]
    text = table(
        ("method", "runs", "certified", "converged", "miss rate", "δ", "converged, but not within ε"), rows
    )
    replace_section(ROOT / "docs" / "guarantees.md", "audit", text)
    print(text)
    return any(
        sum(each.missed for each in outcomes) > audit.DELTA * len(outcomes) for outcomes in by_method.values()
    )


if __name__ == "__main__":
    sys.exit(main())
