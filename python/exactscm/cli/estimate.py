"""`exactscm estimate`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from exactscm.cli.data import assume_option, data_argument, design_options, group_of
from exactscm.cli.options import name_list, report_options
from exactscm.cli.output import check_outputs, show_report
from exactscm.estimation.estimate import Method, estimate
from exactscm.graphs.graph import Graph
from exactscm.tabular.files import read_table
from exactscm.tabular.outcome import outcome_column


@click.command("estimate")
@click.option("--x", required=True, metavar="COLUMN", help="The column of the groups.")
@click.option("--x0", required=True, metavar="VALUE", help="The baseline group.")
@click.option(
    "--x1", metavar="VALUE", help="The group compared. By default, all others."
)
@click.option("--y", required=True, metavar="EXPR", help='The outcome: "hired == 1".')
@click.option("--z", metavar="A,B", callback=name_list, help="The confounders.")
@click.option("--w", metavar="A,B", callback=name_list, help="The mediators.")
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    default="auto",
    help="By default, plugin for a well-filled table, and else dr.",
)
@click.option(
    "--trim",
    is_flag=True,
    help="Keep only the rows that have their like in both groups.",
)
@click.option("--graph", metavar="TEXT", help='For bounds: "X -> Y; X <-> Y".')
@assume_option
@click.option("--alpha", type=float, help="For bounds: the level of the tests.")
@click.option("--seed", type=int, default=0, help="For the folds of dr.")
@data_argument
@design_options
@report_options
def command(
    path: str,
    x0: str,
    x1: str | None,
    labels: list[str],
    layout: dict[str, Any],
    as_json: bool,
    plot: Path | None,
    html: Path | None,
    **options: Any,
) -> None:
    """Estimate a disparity's direct, indirect and spurious parts from data.

    DATA is a CSV, TSV, Parquet, Feather, Stata or Excel file.
    """
    check_outputs([path], [plot, html])
    x = options["x"]
    names = [
        x,
        outcome_column(options["y"]),
        *(options["z"] or ()),
        *(options["w"] or ()),
    ]
    if options["graph"] is not None:
        names = list(dict.fromkeys([*names, *Graph(options["graph"]).parents]))
    options = {name: v for name, v in options.items() if v is not None and v != ()}
    design = (options.get(role) for role in ("weights", "cluster", "strata"))
    names = list(dict.fromkeys([*names, *filter(None, design)]))
    df = read_table(path, names, labels=labels, **layout)
    other = None if x1 is None else group_of(x1, df[x])
    with _without_scikit_learn():
        report = estimate(df, x0=group_of(x0, df[x]), x1=other, **options)
    show_report(report, as_json, plot, html)


@contextmanager
def _without_scikit_learn() -> Iterator[None]:
    """LightGBM imports it if it can, which takes longer than most estimates do.

    The command has no use for it. Whoever imports LightGBM later gets a whole one.
    """
    if {"sklearn", "lightgbm"} & sys.modules.keys():
        yield
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in list(sys.modules):
            if name.partition(".")[0] in ("sklearn", "lightgbm"):
                del sys.modules[name]
