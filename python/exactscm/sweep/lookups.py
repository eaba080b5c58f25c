"""Parameters that reach the inputs of a callable.

A callable is a look-up on the values that its inputs had when the model was built, so
it is not defined where a parameter moves one of them.
"""

import re
from collections.abc import Collection, Iterable

from exactscm._core import names_in, quote
from exactscm.base.model import Model

_NAME = r"(?:`[^`]*`)+|[^\W\d]\w*"
_KEYS = re.compile(rf"\}}\[((?:{_NAME})(?:, (?:{_NAME}))*)\]\Z")
"""The end of a callable's look-up, which is all that a saved or pickled model keeps."""


def inputs_of_lookups(model: Model) -> dict[str, list[str]]:
    """For each variable whose equation is one look-up by names, those names."""
    found: dict[str, list[str]] | None = model.__dict__.get("_lookups")
    if found is None:
        found = {
            name: names_in(f"min(0, {end[1]})")
            for name, text in {**model.exogenous, **model.endogenous}.items()
            if isinstance(text, str) and text[0] == "{" and (end := _KEYS.search(text))
        }
        model.__dict__["_lookups"] = found
    return found


def with_ancestors(model: Model, names: Iterable[str]) -> set[str]:
    """The variables among `names`, and their ancestors."""
    parameters = model.parameters
    found = {name for name in names if name not in parameters}
    return found | model.ancestors(*found)


def parameters_behind(
    model: Model, inputs: Collection[str], among: Iterable[str]
) -> list[str]:
    """Those of the parameters `among` that may move the values of `inputs`."""
    equations = map(model.definition, with_ancestors(model, inputs))
    text = " ".join(each for each in equations if isinstance(each, str))
    # A name that only looks read, as within a string, costs time and nothing else.
    return [
        name for name in among if name in inputs or name in text or quote(name) in text
    ]
