"""A model of format 1, from a file or a pickle, as it is written today.

Labels were then ordered by the alphabet. The core writes that order into the equations,
and gives a saved callable the keys that its irrational inputs have now.
"""

import re
from typing import Any

from exactscm import _core
from exactscm.base.equations import checked_parameters, definition

Section = dict[str, Any]

_MAY_CHANGE = re.compile(r"[<>{]|min|max")
"""Only a text that orders or looks up can change. A model with none is read once."""


def migrated(
    exogenous: Section, endogenous: Section, parameters: Section, roles: Section
) -> tuple[Section, Section, Section, Section]:
    """The arguments of `SCM` that give the model the answers that it had."""
    y = roles["y"] if isinstance(roles.get("y"), str) else None
    texts = (*exogenous.values(), *endogenous.values(), y)
    if not any(isinstance(text, str) and _MAY_CHANGE.search(text) for text in texts):
        return exogenous, endogenous, parameters, roles
    hidden, observed = (
        {name: definition(name, given, (), {}, {}) for name, given in section.items()}
        for section in (exogenous, endogenous)
    )
    new, y = _core.Model.migrate(checked_parameters(parameters), hidden, observed, y)
    return (
        {name: new.get(name, old) for name, old in exogenous.items()},
        {name: new.get(name, old) for name, old in endogenous.items()},
        parameters,
        roles if y is None else {**roles, "y": y},
    )
