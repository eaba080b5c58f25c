"""Tables of data in files, as pandas reads them: CSV, TSV, Parquet and Excel."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from exactscm.errors import DataError, Error, needs_extra
from exactscm.tabular.columns import check_spellings, folded
from exactscm.values import brief, listing

_SEPARATORS = ",\t;|"
_TITLE_ROWS = 50
"""The header is the first of this many rows that holds the names asked for."""

_NUMBER = re.compile(r"[-+]?[\d.,]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

_CELLS: dict[str, Any] = {
    # pandas would also take "None", which is a common label.
    "keep_default_na": False,
    "na_values": ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"],
}


def read_table(
    path: str | Path,
    names: Sequence[str],
    *,
    labels: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    decimal: str = ".",
) -> pd.DataFrame:
    """The named columns of a file. Spaces around names and labels are dropped.

    The columns in `labels` become categories, even if they hold numbers.
    """
    if unused := [name for name in labels if name not in names]:
        raise DataError(f"--labels names {listing(unused)}, which has no role")
    path = Path(path)
    kind = path.suffix.lower()
    try:
        if kind in (".parquet", ".pq"):
            table = pd.read_parquet(path)
            table = table.reset_index([n for n in table.index.names if n in names])
        elif kind in (".xlsx", ".xlsm", ".xls", ".ods"):
            table = _read_sheet(path, names, sheet)
        else:
            table = _read_text(path, names, encoding, decimal)
    except Error:
        raise
    except ImportError as error:
        raise DataError(
            needs_extra(f"reading {path.name} needs a package ({error})", "tables")
        ) from None
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}): "
            "save it as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from None
    except Exception as error:  # Each reader behind pandas has errors of its own.
        cause = (
            error.strerror if isinstance(error, OSError) and error.strerror else error
        )
        raise DataError(f"cannot read {path}: {str(cause).strip()}") from None
    _header([table.columns], names, path)
    _refuse_totals(table, path)
    columns = {name: _tidy(name, table[name], name in labels) for name in names}
    return pd.DataFrame(columns).astype(dict.fromkeys(labels, "category"))


def _read_text(
    path: Path, names: Sequence[str], encoding: str, decimal: str
) -> pd.DataFrame:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = list(islice(file, _TITLE_ROWS))
    splits = [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        for line in lines
        for separator in _SEPARATORS
    ]
    found = _header(splits, names, path)
    row, separator = divmod(found, len(_SEPARATORS))
    with opener(path, "rt", encoding=encoding) as file, warnings.catch_warnings():
        # pandas only warns when it cuts rows that are longer than the header.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        for _ in range(row):
            file.readline()
        table: pd.DataFrame = pd.read_csv(
            file,
            sep=_SEPARATORS[separator],
            index_col=False,
            skipinitialspace=True,
            decimal=decimal,
            low_memory=False,
            **_CELLS,
        )
    return _named(table)


def _read_sheet(path: Path, names: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with pd.ExcelFile(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(
                f"{path} has no sheet {brief(sheet)}; "
                f"it has {listing(book.sheet_names)}"
            )
        tops = {
            name: pd.read_excel(
                book, name, header=None, nrows=_TITLE_ROWS, dtype=str, na_filter=False
            )
            .to_numpy()
            .tolist()
            for name in ([sheet] if sheet is not None else book.sheet_names)
        }
        fitting = [
            n for n, rows in tops.items() if any(not _lacking(r, names) for r in rows)
        ]
        if len(fitting) > 1:
            raise DataError(
                f"the sheets {listing(fitting)} all have those columns: give --sheet"
            )
        chosen = (fitting or list(tops))[0]
        return _named(
            pd.read_excel(
                book, chosen, skiprows=_header(tops[chosen], names, path), **_CELLS
            )
        )


def _lacking(row: Iterable[Any], names: Sequence[str]) -> list[str]:
    cells = {str(cell).strip() for cell in row}
    return [name for name in names if name not in cells]


def _header(rows: Sequence[Any], names: Sequence[str], path: Path) -> int:
    """Which of the rows is the header."""
    if not any(map(len, rows)):
        raise DataError(f"{path} is empty")
    best = min(
        range(len(rows)), key=lambda k: (len(_lacking(rows[k], names)), -len(rows[k]))
    )
    cells = [str(cell).strip() for cell in rows[best]]
    if lacking := _lacking(cells, names):
        raise DataError(
            f"{path} has no column {listing(lacking)}; "
            f"its columns are {listing(cells, 60)}"
        )
    if twice := [name for name in names if cells.count(name) > 1]:
        raise DataError(f"{path} has several columns named {listing(twice)}")
    return best


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """The table without its empty rows, and with its names trimmed."""
    return table.dropna(how="all").rename(columns=lambda name: str(name).strip())


def _refuse_totals(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's row of totals would be read as one more group."""
    for end, row in ("last", table.tail(1)), ("first", table.head(1)):
        for place, cell in enumerate(row.to_numpy(object).ravel()):
            is_total = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
            if is_total and (table.iloc[:, place] == cell).sum() == 1:
                raise DataError(
                    f"the {end} row of {path} is labelled {cell!r}: delete it if it "
                    "sums the others, or move it among them if it is data"
                )


def _tidy(name: str, column: "pd.Series[Any]", declared: bool) -> "pd.Series[Any]":
    """Trim labels, and refuse two that look like spellings of one."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    try:
        labels = {
            each: each.strip() for each in column.unique() if isinstance(each, str)
        }
    except TypeError:
        return column  # Nested values, which the estimators refuse by name.
    if not declared:
        check_spellings(name, labels.values(), folded)
    marked = [label for label in labels.values() if "," in label]
    if (
        marked
        and not declared
        and all(_NUMBER.fullmatch(label) for label in labels.values())
    ):
        raise DataError(
            f"the column {name!r} has numbers such as {marked[0]!r}: give "
            "--decimal , if that is the decimal mark, or remove thousands separators"
        )
    changed = {old: new or None for old, new in labels.items() if old != new}
    return column.replace(changed) if changed else column
