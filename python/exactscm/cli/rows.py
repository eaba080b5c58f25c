"""`exactscm query --given-file`: an answer for each row of a file."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from exactscm.cli.output import show_json
from exactscm.cli.tables import write_csv, write_table
from exactscm.notation import query_title
from exactscm.render.export import exact_text
from exactscm.rows.evidence import states_of
from exactscm.scm import SCM
from exactscm.tabular.files import read_table
from exactscm.tabular.labels import MARKERS


def read_evidence(model: SCM, path: str, layout: dict[str, Any]) -> pd.DataFrame:
    """The file's rows, numbered from 1. A variable of labels is read as text."""
    states = {v: states_of(model, v) for v in (*model.endogenous, *model.exogenous)}
    labels = [
        v for v in states if states[v] and all(isinstance(x, str) for x in states[v])
    ]
    df = read_table(path, list(states), labels=labels, some=True, **layout)
    for name in df.columns.intersection(labels) if layout["na"] is None else ():
        df[name] = df[name].mask(df[name].isin(set(MARKERS).difference(states[name])))
        df[name] = df[name].cat.remove_unused_categories()
    return df.set_axis(pd.RangeIndex(1, len(df) + 1))


def answer_rows(
    model: SCM,
    expression: str,
    df: pd.DataFrame,
    out: Path | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    """Print the rows with a column of answers, or write them to `out`."""
    means = model.mean(expression, df, **options)
    found: dict[str, Any] = {"value": means.to_numpy(float)}
    if options["exact"]:
        found["exact"] = [exact_text(mean) for mean in means]
    table = df.convert_dtypes()  # Whole numbers stay whole beside a gap.
    for key, column in found.items():
        name = query_title(expression) + " exactly" * (key == "exact")
        table.insert(len(table.columns), name, column, allow_duplicates=True)
    if out is not None:
        write_table(iter([table]), out)
    if as_json:
        show_json({"query": expression, **found})
    elif out is None:
        write_csv(iter([table]), sys.stdout.buffer)
