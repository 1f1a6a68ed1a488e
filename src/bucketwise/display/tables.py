"""Sheets as aligned text, HTML and data frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any
from unicodedata import combining, east_asian_width

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import told_apart
from bucketwise.algebra.tabular import Coded, Sheet


def printable(text: str) -> str:
    r"""Text with its control characters spelled out, so that a name cannot steer the terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def cell_text(cell: Any) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else printable(str(cell))


def first_few(labels: Sequence[str], most: int) -> str:
    """Labels between commas, with a count of those beyond the first `most`."""
    more = len(labels) - most
    return ", ".join(labels[:most]) + (f" and {more:,} more" if more > 0 else "")


def as_text(sheet: Sheet, most_rows: int | None = None) -> str:
    rows = [[*map(cell_text, row)] for row in (sheet.columns, *islice(sheet.rows, most_rows))]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = [printable(sheet.title)] if sheet.title else []
    for row in rows if sheet.length else ():
        lines.append("  ".join(cell + " " * (w - _width(cell)) for cell, w in zip(row, widths, strict=True)).rstrip())
    if left_out := sheet.length - len(rows) + 1:
        lines.append(f"... {left_out:,} more rows")
    return "\n".join(lines)


def as_html(sheet: Sheet, most_rows: int | None = None) -> str:
    from html import escape

    def line(tag: str, cells: Any) -> str:
        # Jupyter would read text between dollar signs as TeX.
        opening = f'<{tag} class="mathjax_ignore tex2jax_ignore" style="text-align:left;padding:.2em .6em">'
        return "<tr>" + "".join(f"{opening}{escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"

    rows = [line("td", row) for row in islice(sheet.rows, most_rows)]
    if left_out := sheet.length - len(rows):
        rows.append(f'<tr><td colspan="{len(sheet.columns)}">… {left_out:,} more rows</td></tr>')
    caption = f'<caption class="mathjax_ignore tex2jax_ignore">{escape(sheet.title)}</caption>' if sheet.title else ""
    return f"<table>{caption}<thead>{line('th', sheet.columns)}</thead><tbody>{''.join(rows)}</tbody></table>"


def as_frame(sheet: Sheet, by_column: Sequence[Table | Coded] | None, library: str) -> Any:
    from bucketwise.formats.cases.frames import frame_library, native_column

    names = told_apart(sheet.columns)
    narwhals, backend = frame_library(library)
    if by_column and sheet.length:
        columns = [native_column(column, backend) for column in by_column]
    else:
        columns = [*map(list, zip(*sheet.rows, strict=True))] or [[] for _ in names]
    return narwhals.from_dict(dict(zip(names, columns, strict=True)), backend=backend).to_native()


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))
