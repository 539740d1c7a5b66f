"""The HTML report of a run, and notebook display of results, models and policies."""

import pacframe


@pacframe.hookimpl
def pacframe_render(subject: object, standalone: bool) -> str | None:
    from pacframe_report.pages import render

    return render(subject, standalone)
