"""The refusals. Each names the variable, column or line at fault, and what to do."""


class Error(Exception):
    """The base of every refusal.

    One that comes from the engine also says what is wrong in attributes, which are
    None where they do not apply.
    """

    kind: str | None = None
    """A short name for the cause, such as `"DivisionByZero"` or `"MissingKey"`."""
    variable: str | None = None
    """The variable in whose equation it arose, or that it is about."""
    text: str | None = None
    """The expression at fault."""
    span: tuple[int, int] | None = None
    """The slice of `text` that is to blame."""
    value: object = None
    """The offending value, name or key."""


class ModelError(Error):
    """A fault in a model's equations or in its file."""


class QueryError(Error):
    """A fault in a query or in its options."""


class UnknownKey(QueryError, KeyError):
    """A result has no such key. `get` and other users of a mapping understand it."""

    __str__ = QueryError.__str__  # A KeyError would put the message in quotes.


class ImpossibleEvidence(Error):
    """The evidence has probability 0."""


class NotIdentified(Error):
    """The model or the data do not fix the answer."""


class TooLarge(Error):
    """The job is past a stated limit of size or work."""


class DataError(Error):
    """A fault in a table of data, or data that cannot answer the question."""


def out_of_memory() -> TooLarge:
    """What a call raises in place of a MemoryError."""
    return TooLarge("this process ran out of memory; ask for less at a time")


def needs_extra(what: str, extra: str) -> str:
    """The message for a package that is missing, with the command that installs it."""
    return f'{what}: run `pip install ".[{extra}]"` in a clone'
