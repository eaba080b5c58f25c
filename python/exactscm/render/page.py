"""A summary as HTML: a fragment for notebooks, and a page that needs no other file."""

from base64 import b64encode
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING

from exactscm import _core
from exactscm.render.summary import Grid, Summary
from exactscm.render.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
.exactscm table { border-collapse: collapse; margin: 1em 0; }
.exactscm th, .exactscm td { padding: .2em 1.4em .2em 0; }
.exactscm td { font-variant-numeric: tabular-nums; }
.exactscm th { border-bottom: 1px solid #999; }
.exactscm p { margin: .4em 0; }
"""

_PAGE_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 60em; margin: 2em auto; padding: 0 1em; }
h3 { font-size: 1.4em; }
img { max-width: 100%; }
footer { color: #666; font-size: .85em; margin-top: 2em; }
"""


def fragment(summary: Summary, picture: str = "") -> str:
    parts = [
        f'<div class="exactscm tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>',
        f"<h3>{_text(summary.title)}</h3>" if summary.title else "",
        picture,
        *map(_table, summary.grids),
        *(_note(*note) for note in summary.notes),
        "</div>",
    ]
    return "\n".join(parts)


def page(summary: Summary, figure: "Figure | None") -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_text(summary.title or "exactscm")}</title>
<style>{_PAGE_STYLE}</style>
</head>
<body>
{fragment(summary, "" if figure is None else _picture(figure))}
<footer>{_text(summary.source)}
Computed by exactscm {_core.__version__}.</footer>
</body>
</html>
"""


def _picture(figure: "Figure") -> str:
    image = BytesIO()
    figure.suptitle("")  # The page's heading says the same.
    figure.savefig(image, format="png", dpi=160)
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return f'<img alt="Charts of the tables below" src="{source}">'


def _note(heading: str, text: str) -> str:
    lead = f"<b>{_text(heading)}:</b> " if heading else ""
    return f"<p>{lead}{_text(text)}</p>"


def _table(grid: Grid) -> str:
    def row(cells: list[str], tag: str) -> str:
        sides = ("left" if align == "<" else "right" for align in grid.align)
        inner = (
            f'<{tag} style="text-align: {side}">{_text(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(inner)}</tr>"

    head = f"<thead>{row(grid.header, 'th')}</thead>" if any(grid.header) else ""
    body = "\n".join(row(cells, "td") for cells in grid.rows)
    return f"<table>{head}<tbody>\n{body}\n</tbody></table>"


def _text(text: str) -> str:
    return escape(printable(" ".join(text.split())))
