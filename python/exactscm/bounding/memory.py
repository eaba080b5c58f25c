"""A clear refusal where NumPy or HiGHS runs out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from exactscm.errors import TooLarge


@contextmanager
def within_memory() -> Iterator[None]:
    """The limits on size keep a call within about 2 GB, but there may be less."""
    try:
        yield
    except MemoryError:
        raise TooLarge(
            "the bounds need more memory than this process may use: merge rare values, "
            "give them fewer parents, or ask about fewer worlds"
        ) from None
