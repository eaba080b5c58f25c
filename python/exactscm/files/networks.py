"""A model of tables from a Bayesian-network file. The core does the parsing."""

from pathlib import Path
from typing import Literal, TypeVar

from bs4.dammit import UnicodeDammit

from exactscm.base.structure import Structure
from exactscm.errors import ModelError, arising
from exactscm.files.disk import format_suffix, read_bytes

M = TypeVar("M", bound=Structure)

FORMATS: dict[str, Literal["bif", "xml", "net"]] = {
    ".bif": "bif",
    ".xmlbif": "xml",
    ".bifxml": "xml",
    ".xml": "xml",
    ".xdsl": "xml",
    ".net": "net",
    ".oobn": "net",
}


def read(kind: type[M], path: Path) -> M:
    """Read a file whose name ends as one of `FORMATS` does, and then perhaps in .gz."""
    syntax = FORMATS[format_suffix(path)]
    if not (data := read_bytes(path)):
        raise ModelError(f"{path} is empty")
    # Past a byte-order mark and these, the encoding is the one that XML declares.
    is_xml = syntax == "xml" or data.startswith(b"<?xml")
    encodings = ["utf-8"] if is_xml else ["utf-8", "cp1252", "latin-1"]
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup
    try:
        with arising(path):
            return kind.from_network(text or "", syntax)
    except UnicodeError:
        raise ModelError(f"{path} is not text in the encoding that it names") from None
