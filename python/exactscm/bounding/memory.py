"""A clear refusal where NumPy or HiGHS runs out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from exactscm.errors import out_of_memory


@contextmanager
def within_memory() -> Iterator[None]:
    """The limits on size keep a call within about 2 GB, but there may be less."""
    try:
        yield
    except MemoryError:
        raise out_of_memory() from None
