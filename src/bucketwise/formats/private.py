"""The private attribute, in which a file keeps for bucketwise what its format has no place for.

It holds a dictionary: for a node, fields of its `Annotation`, its "edges" or "values", its "finding" and its part in a
"rule"; for a utility too small for doubles, "scaled"; for the whole model, its "title", "comment" and "recall". A
"name" or "labels" are the exact ones, where the file has stand-ins.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from bucketwise.algebra.factors import Factor
from bucketwise.errors import ModelError
from bucketwise.models.diagrams import Utility

PRIVATE = "bucketwise"
TINY = 1e-290  # below this, a product of doubles may have lost digits
# Other programs find the blocks of a file by searching for these words, even inside strings.
KEYWORD = re.compile(r"(?=data|default|network|node|potential|probability|property|states|table|type|variable)[a-z]")


def encoded(entries: dict[str, Any]) -> str:
    """JSON without its outer braces, percent-encoded so that it holds nothing that any format's strings would mind.

    >>> encoded({"title": "50% <sure>", "edges": [0, 2.5]})
    "'title':'50%25 %3Csure%3E','edges':[0,2.5]"
    """
    text = quote(json.dumps(entries, separators=(",", ":"))[1:-1], safe=' ":,[]').replace('"', "'")
    return KEYWORD.sub(lambda found: f"%{ord(found[0]):02X}", text)


def decoded(text: str | None) -> dict[str, Any]:
    """The entries of a private attribute. One that another program has garbled has none."""
    if not text:
        return {}
    try:
        entries: dict[str, Any] = json.loads("{" + unquote(text.replace("'", '"')) + "}")
    except (ValueError, RecursionError):
        return {}
    return entries


def scaled_entry(term: Utility) -> list[float] | None:
    """A power of two and then the entries that it multiplies, for a utility whose doubles have lost them."""
    if term.scaled is None or np.abs(term.factor.values).max() >= TINY:
        return None
    table, exponent = term.scaled
    return [exponent, *table.values.ravel().tolist()]


def utility_of(name: str, table: Factor, entries: dict[str, Any] | None) -> Utility:
    """With the entries of `scaled_entry`, unless another program has changed the table since."""
    with suppress(KeyError, TypeError, ValueError, OverflowError, ModelError), np.errstate(all="ignore"):
        exponent, *values = (entries or {})["scaled"]
        full = Factor(table.variables, values)
        if exponent < 0 and np.abs(np.ldexp(full.values, exponent) - table.values).max() < TINY:
            return Utility(name, table, (full, exponent))
    return Utility(name, table)
