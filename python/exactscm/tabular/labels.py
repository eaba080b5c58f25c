"""The rules for text in data: what a label is, a missing value, a second spelling.

Every call that takes data follows them, through `columns.encode`.
"""

import re
from collections.abc import Collection, Iterable
from unicodedata import normalize

from exactscm.errors import DataError
from exactscm.values import Value, as_value, brief

MARKERS = (".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
"""How programs write a missing value. `None` is not one: it is a common label."""

AS_LABELS = 'say so with .astype("category") or with --labels'

NA, DECLARED = "exactscm.na", "exactscm.labels"
"""The keys in a frame's `attrs` under which a file's `--na` and `--labels` travel."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:true|false)")
_STATA_MARKER = re.compile(r"\.[a-z]")
_SEPARATORS = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
_LITTER = re.compile(
    r"\x1b\[[\d;]*m|\x00|&nbsp;|</?(b|i|u|p|br|em|strong|span)\b[^<>]*>"
    r"|^\*\*(?=\w)|(?<=\w)\*\*$"
    r"|(?<=[^\W\d])[\s_-]+(?=[^\W\d])"
)
"""Colour codes, NUL, HTML, Markdown's bold, and what parts two words."""
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2013\u2014\u2212",
    "''\"\"----",
    "\u00ad\u200b\u200e\u200f\u2060\ufeff",
)
"""Curly quotes and long dashes become plain, and invisible marks go."""


def composed(text: str) -> str:
    """The one Unicode form in which text is compared."""
    return normalize("NFC", text)


def as_label(text: str) -> str:
    return composed(text).strip()


def folded(label: object) -> str:
    """What the spellings of one label share."""
    text = normalize("NFKC", str(label)).translate(_TYPOGRAPHY).strip().casefold()
    return (
        _SEPARATORS.sub(" ", _LITTER.sub("", text))
        .strip()
        .rstrip(".")
        .removesuffix(".0")
    )


def check_spellings(name: str, labels: Iterable[object]) -> None:
    """Refuse two spellings of one label: they would split a group in two."""
    seen: dict[str, object] = {}
    for label in labels:
        if (first := seen.setdefault(folded(label), label)) != label:
            raise DataError(
                f"the column {name!r} has both {brief(first)} and {brief(label)}: "
                "spell them one way. If they differ and are no outcome, say so with "
                "an ordered category or with --labels"
            )


def are_numbers(labels: Collection[object]) -> bool:
    """Whether there are labels, and all but the markers are numbers or their text."""
    others = [label for label in labels if not _is_marker(label)]
    return bool(others) and all(_NUMBER.fullmatch(str(label)) for label in others)


def markers_among(labels: Collection[object], is_strict: bool) -> set[object]:
    """The labels that stand for a missing value.

    Among a category's words, `NA` may be a region and `null` a genotype, so there they
    stand, unless `is_strict`.
    """
    found = set(filter(_is_marker, labels))
    return found if is_strict or (found and are_numbers(labels)) else set()


def check_placeholders(
    name: str, labels: Collection[object], is_outcome: bool, declared: bool
) -> None:
    """Refuse a label such as `?` or `-`, which may mean a missing value or a zero."""
    signs = [x for x in labels if not any(map(str.isalnum, str(x)))]
    odd, way = signs, AS_LABELS
    if is_outcome and 0 < len(signs) < len(labels):
        way = "rename it"
    else:
        if is_outcome:
            odd = [x for x in labels if not any(map(str.isdigit, str(x)))]
        if declared or not odd or not are_numbers(set(labels).difference(odd)):
            return
    raise DataError(
        f"the column {name!r} has {brief(odd[0])} among its values. If that is a "
        f"missing value, make it NaN or give --na; if it is a label, {way}"
    )


def _is_marker(label: object) -> bool:
    return isinstance(label, str) and (
        label in MARKERS or bool(_STATA_MARKER.fullmatch(label))
    )


def as_state(cell: object) -> Value:
    """A cell as a model holds it: a number, or else a label."""
    value = as_value(cell)
    return as_label(str(cell)) if value is None or isinstance(value, str) else value
