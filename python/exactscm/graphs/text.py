"""Causal graphs as text: `"Z -> X -> Y; Z -> Y; X <-> Y"`."""

import re
from collections.abc import Iterator

from exactscm.errors import ModelError

_TOKEN = re.compile(
    r"""
      (?P<arrow> <-> | -> | <- )
    | (?P<name> [^\W\d]\w* | `[^`\n]+` )
    | (?P<end> [;\n] | \Z )
    | (?P<comment> \#[^\n]* )
    | (?P<other> \S )
    """,
    re.VERBOSE,
)
_HOW = (
    'write edges as "A -> B" or "A <-> B", with ";" or a new line between them, '
    "and put an odd name in backticks"
)


def parse(text: object) -> tuple[dict[str, list[str]], list[tuple[str, str]]]:
    """Read edges, chains of edges and lone nodes, as parents and two-headed edges."""
    if not isinstance(text, str):
        raise ModelError(f"the graph must be text, not {type(text).__name__}: {_HOW}")
    parents: dict[str, list[str]] = {}
    confounded = []
    for names, arrows in _chains(text):
        for name in names:
            parents.setdefault(name, [])
        for left, arrow, right in zip(names, arrows, names[1:], strict=False):
            if left == right:
                raise ModelError(f"the graph has an edge from {left} to itself")
            if arrow == "<->":
                confounded.append((left, right))
            else:
                cause, effect = (left, right) if arrow == "->" else (right, left)
                parents[effect].append(cause)
    if not parents:
        raise ModelError(f"the graph is empty: {_HOW}")
    return parents, confounded


def _chains(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each statement's names, and the arrows between them."""
    names: list[str] = []
    arrows: list[str] = []
    for token in _TOKEN.finditer(text):
        kind, wants_name = token.lastgroup, len(names) == len(arrows)
        if kind == "name" and wants_name:
            names.append(token[0].strip("`"))
        elif kind == "arrow" and not wants_name:
            arrows.append(token[0])
        elif kind == "end" and not (arrows and wants_name):
            if names:
                yield names, arrows
            names, arrows = [], []
        elif kind != "comment":
            raise _unexpected(text, token)


def _unexpected(text: str, token: re.Match[str]) -> ModelError:
    at = token.start()
    line = text.count("\n", 0, at) + 1
    before = text[max(at - 40, 0) : at].rsplit("\n", 1)[-1].strip()
    found = (
        "a name is missing" if token.lastgroup == "end" else f"cannot read {token[0]!r}"
    )
    place = f"after {before!r}" if before else "at the start"
    return ModelError(f"line {line} of the graph: {found} {place}; {_HOW}")
