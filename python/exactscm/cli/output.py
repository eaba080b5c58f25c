"""Printing a report, and writing its files."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from exactscm.errors import QueryError
from exactscm.report.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAILED = 1
"""The exit status where a second route disagrees with the answer."""


def show_report(
    report: Report[Any], as_json: bool, plot: Path | None, html: Path | None
) -> None:
    """Write the files that were asked for, and print the report."""
    if plot is not None:
        save_plot(report.plot, plot)
    if html is not None:
        report.to_html(html)
    click.echo(report.to_json() if as_json else str(report))


def save_plot(draw: "Callable[[], Figure]", path: Path) -> None:
    """Draw a figure without a window, and write it."""
    import matplotlib

    from exactscm.files.disk import replacing

    matplotlib.use("agg")
    figure = draw()
    with replacing(path, QueryError) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=160)
