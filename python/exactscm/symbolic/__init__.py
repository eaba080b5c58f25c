"""`symbolic=True`: answers as formulas in the parameters."""

from exactscm.errors import QueryError, needs_extra

try:
    import flint  # noqa: F401
    import sympy  # noqa: F401
except ImportError:
    raise QueryError(
        needs_extra("symbolic=True needs sympy and python-flint", "symbolic")
    ) from None
