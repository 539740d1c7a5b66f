"""`pacframe report`."""

from pathlib import Path

import click

import pacframe
from pacframe.cli import options

_SIGNATURE = b'<meta name="generator" content="pacframe">'


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The page to write.  [default: RUN/report.html]")
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier report.")
@options.as_json
def report(run: Path, out: Path | None, overwrite: bool, as_json: bool) -> None:
    """Write one self-contained HTML page about a run's folder."""
    from pacframe.cli.console import print_json, working
    from pacframe.files.atomic import write_files
    from pacframe.registry import default_registry

    page = out or run
    if page.is_dir():
        page /= "report.html"
    with working():
        result = pacframe.load_result(run)
        if page.exists() and not overwrite and not _is_report(page):
            raise pacframe.InputError(f"{page} exists and is not a report. Give --overwrite to replace it.")
        html = default_registry().hook.pacframe_render(subject=result, standalone=True)
        if html is None:
            raise pacframe.InputError("No installed plugin draws a report.")
        write_files({page: html.encode()})
    print_json({"report": str(page)}) if as_json else click.echo(f"Wrote {page}")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1024)
