"""`pacframe check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from pacframe.cli import EXIT_FAILURE, options
from pacframe.cli.plugins import KIND

if TYPE_CHECKING:
    from pacframe.testing import Check


@click.command()
@click.argument("name")
@click.option("--kind", type=KIND, help="Needed only where NAME could be of several kinds.")
@options.settings
@click.option(
    "--with",
    "partners",
    type=(KIND, str),
    multiple=True,
    metavar="KIND NAME",
    help="A component that it cannot work without.",
)
@options.as_json
def check(name: str, kind: str | None, as_json: bool, **keywords: Any) -> int:
    """Check a component against its protocol.

    NAME is a name from `pacframe plugins`, file.py:name, or any environment. The exit status is 1 if a
    check fails.
    """
    from pacframe.cli.console import print_json, printable, working
    from pacframe.testing import checks
    from pacframe.testing.kinds import kinds_of

    with working():
        settings = {key.rpartition(".")[2]: value for key, value in keywords["options"].items()}
        kinds = [kind] if kind else kinds_of(name, settings)
        partners = dict(keywords["partners"])
        rows = [_outcome(each) for kind in kinds for each in checks(kind, name, settings, partners=partners)]
    verdicts = [row["outcome"] for row in rows]
    if as_json:
        print_json({"name": name, "passed": "failed" not in verdicts, "checks": rows})
    else:
        for row in rows:
            said = row["detail"] or row["demand"]
            click.echo(f"  {row['outcome']:<8} {row['clause']:<19} {printable(said)}")
        counts = ", ".join(f"{verdicts.count(each)} {each}" for each in ("passed", "failed", "skipped"))
        click.echo(f"{printable(name)} as {' and '.join(kinds).replace('_', ' ')}: {counts}.")
    return EXIT_FAILURE if "failed" in verdicts else 0


def _outcome(check: Check) -> dict[str, Any]:
    from unittest import SkipTest

    from pacframe.testing import ConformanceError

    outcome, detail = "passed", None
    try:
        check()
    except SkipTest as reason:
        outcome, detail = "skipped", str(reason)
    except ConformanceError as error:
        outcome, detail = "failed", f"{error.finding} Likely cause: {error.cause}"
    clause = {"kind": check.subject.kind, "clause": check.clause.name, "demand": check.clause.demand}
    return clause | {"outcome": outcome, "detail": detail}
