"""CSV whose text stays text when a spreadsheet opens it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from bucketwise._native.reading import joined_rows
from bucketwise.algebra.tabular import Coded

# Text that only looks guarded is guarded again, so that no two texts are written alike.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-+=@\uff0d\uff0b\uff1d\uff20])")
_HARMLESS = re.compile(r"'* *[-+](?:(?:[0-9]+(?:[.,][0-9]+)*\.?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%?)? *")
_SUSPECT = re.compile(r"\0[-+=@\uff0d\uff0b\uff1d\uff20\s]")
# A spreadsheet may split a line at any of the usual separators, whichever the file uses, and so start a formula in the
# middle of a cell. The csv module quotes only the file's own.
QUOTED = ',;\t"\r\n'
_NEEDS_QUOTES = re.compile(f"[{QUOTED}]")
LINE_END = "\r\n"
ROWS_IN_A_PIECE = 4096


def guarded(text: str) -> str:
    """A cell's text, led by an apostrophe if a spreadsheet would run it. A number or a lone sign needs none.

    >>> [guarded(text) for text in ("=1+1", "@x", "-1.5", "-1+1", "+", "yes")]
    ["'=1+1", "'@x", '-1.5', "'-1+1", '+', 'yes']
    """
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unguarded(cell: str) -> str:
    """The text that `guarded` wrote as this cell.

    >>> unguarded("'=1+1"), unguarded("'tis")
    ('=1+1', "'tis")
    """
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell


def csv_text(rows: Iterable[Sequence[object]], separator: str = ",") -> Iterator[str]:
    r"""Rows of text, numbers and None as pieces of a CSV file, with the text guarded.

    >>> "".join(csv_text([["label", "value"], ["=A1", -1.5], ["a,b", None]]))
    'label,value\r\n\'=A1,-1.5\r\n"a,b",\r\n'
    """
    lines = (separator.join(map(csv_cell, row)) or '""' for row in rows)
    while piece := list(islice(lines, ROWS_IN_A_PIECE)):
        yield LINE_END.join(piece) + LINE_END


def column_cells(texts: Sequence[str], separator: str = ",") -> Sequence[str]:
    """A column of text as CSV cells, guarded unless they are already. A plain column is cleared as a whole."""
    joined = "\0" + "\0".join(texts)
    if _SUSPECT.search(joined):
        texts = [text if text.startswith("'") else guarded(text) for text in texts]
    return quoted_cells(texts, separator, joined)


def quoted_cells(texts: Sequence[str], separator: str, joined: str | None = None) -> Sequence[str]:
    """A column of text as CSV cells that hold just that text. `joined` has all its characters."""
    joined = "".join(texts) if joined is None else joined
    if not any(character in joined for character in QUOTED + separator):
        return texts
    return [_quoted(text, separator in text) for text in texts]


def csv_lines(columns: Sequence[Coded], separator: str = ",", line_end: str = LINE_END) -> str:
    """Columns whose values are CSV cells, as lines. A lone empty cell is quoted, since an empty line is no row."""
    cells, codes = [column.values for column in columns], np.array([column.codes for column in columns], np.intc)
    if len(columns) == 1:
        cells, codes = [[cell or '""' for cell in (*cells[0], "")]], codes % np.intc(len(cells[0]) + 1)
    return joined_rows(cells, codes, separator, line_end)  # type: ignore[arg-type]


def csv_cell(value: object) -> str:
    return "" if value is None else _quoted(guarded(value) if isinstance(value, str) else str(value))


def _quoted(text: str, always: bool = False) -> str:
    return '"' + text.replace('"', '""') + '"' if always or _NEEDS_QUOTES.search(text) else text
