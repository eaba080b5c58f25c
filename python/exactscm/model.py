"""The name that pickles of format 1 hold. The class itself is in `scm.py`.

Such a pickle calls `SCM` just as a program does. Only the module that it names tells
the two apart, and so says that the equations have the meaning of format 1.
"""

from typing import Any

from exactscm import scm
from exactscm.files.format_one import migrated


class SCM:
    """Opens a pickled model as an `xs.SCM`."""

    def __new__(cls, *parts: dict[str, Any]) -> Any:
        return scm.SCM(*migrated(*parts))

    _from_network = scm.SCM.from_network
