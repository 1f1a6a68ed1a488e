"""The free-form properties of BIF and XMLBIF, as far as JavaBayes, aGrUM and others agree on their meaning."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from bucketwise.algebra.quantities import checked_edges, with_open_ends
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats.parsing.draft import Draft, Kind, Numbers
from bucketwise.formats.parsing.identifiers import identifiers, restored_labels
from bucketwise.formats.parsing.scanner import point, whole
from bucketwise.formats.private import PRIVATE, decoded

# The properties that are understood, and the entry of the private attribute that each makes needless.
READ = {"description": "title", "position": "position", "observed": "finding", "fast": "edges", PRIVATE: ""}
KEY = re.compile(r"\s*+([^\s=]*+)\s*+=?")


def key_and_value(text: str) -> tuple[str, str]:
    """
    >>> key_and_value("position = (1, 2)"), key_and_value("Observed Weak")
    (('position', '(1, 2)'), ('observed', 'Weak'))
    """
    found = KEY.match(text)
    assert found is not None
    return found[1].lower(), text[found.end() :].strip()


def position_text(position: tuple[float, float] | None) -> str:
    return f"({', '.join(str(whole(number)) for number in position)})" if position else ""


class Properties:
    """The properties of one variable, or of the network."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.values = dict(pairs)

    @property
    def private(self) -> dict[str, Any]:
        return decoded(self.values.get(PRIVATE))

    def declare(self, draft: Draft, name: str, states: Sequence[str], at: int, kind: Kind = "chance") -> None:
        values, written = self.values, list(states)
        states = restored_labels(written, self.private.get("labels"), identifiers)
        edges = self._edges(states) if "fast" in values else None
        node = draft.declare(name, states, at, kind, None, edges, self.private if PRIVATE in values else None)
        node.about = {"title": values.get("description", ""), "position": point(values.get("position", ""))}
        if states != written:
            node.written = Variable(name, written)
        if values.get("observed") in written and kind != "utility":
            node.finding = states[written.index(values["observed"])]

    def _edges(self, states: Sequence[str]) -> Numbers | None:
        """aGrUM's `fast = Rain[0,5,20]`, beside states such as `[0;5[`."""
        fast = self.values.get("fast", "")
        if fast.endswith("]") and all(state.startswith(("[", "(")) for state in states):
            with suppress(ModelError, ValueError):
                edges = checked_edges("", map(float, fast[fast.rindex("[") + 1 : -1].split(",")))
                return {"edges": with_open_ends(edges, states)} if len(edges) == len(states) + 1 else None
        return None
