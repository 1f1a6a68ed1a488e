"""Telling the user what a format has no place for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from typing import Any

from bucketwise.algebra.names import listing
from bucketwise.formats.notices import warn
from bucketwise.formats.private import encoded, scaled_entry
from bucketwise.models.base import Model

KINDS = {
    "edges": "the edges of intervals",
    "values": "state values",
    "scaled": "utilities too small for doubles",
    "recall": "any recall but perfect",
    "finding": "stored findings",
    "title": "titles",
    "state_titles": "state titles",
    "comment": "comments",
    "role": "diagnostic roles",
    "fault_states": "fault states",
    "cost": "costs",
    "experience": "experience",
    "unfinished_fit": "the state of an unfinished fit",
    "position": "positions",
    "size": "node sizes",
    "color": "colours",
    "discount": "the discount",
}

PICKLED = "pickled"  # the format of an origin whose file was left behind


class Losses:
    """What one writer could not put in the format's own attributes. `module` is the reader of that format."""

    def __init__(self, title: str, module: str, model: Model) -> None:
        self.title, self.module, self.model = title, module, model
        self.hidden: set[str] = set()
        self.outdated: dict[str, dict[str, None]] = {}

    def private(self, entries: Mapping[str, Any], held: Collection[str] = (), **unreported: Any) -> str:
        """The private attribute for the entries that the format does not hold itself, or "" if there are none."""
        rest = {key: value for key, value in entries.items() if key not in held}
        self.hidden.update(rest.keys() & KINDS.keys())
        return encoded(rest | unreported) if rest or unreported else ""

    def outdate(self, what: str, name: str) -> None:
        """Note something in the original file that an edit of the model has made wrong, and that is left out."""
        self.outdated.setdefault(what, {})[name] = None

    def warn_of_names(self, changed: Iterable[str]) -> None:
        if names := dict.fromkeys(changed):
            warn(
                f"{self.title} cannot hold {listing(names)} as identifiers. Other programs will show them "
                "in plain letters, digits and underscores; bucketwise reads the names back as they are."
            )

    def warn(self) -> None:
        if self.hidden:
            warn(
                f"{self.title} cannot hold {_phrase(self.hidden)} for other programs; "
                "bucketwise reads them back from a private attribute."
            )
        for what, names in self.outdated.items():
            warn(f"{what} of {listing(names)} no longer fits the model, and is left out.")
        warn_of_foreign_attributes(self.title, self.module, self.model)


def warn_of_annotations(title: str, model: Model) -> None:
    """For a format that holds tables alone."""
    notes = model.notes
    kinds = {key for annotation in notes.nodes.values() for key in annotation.given()}
    kinds |= {
        key for key, value in (("finding", notes.findings), ("title", notes.title), ("comment", notes.comment)) if value
    }
    kinds |= {
        "edges" if variable.edges else "values" for variable in model.variables if variable.edges or variable.values
    }
    kinds |= {"scaled" for term in getattr(model, "utilities", ()) if scaled_entry(term)}
    if kinds:
        warn(f"{title} cannot hold {_phrase(kinds)}, which are left out.")
    warn_of_foreign_attributes(title, "", model)


def warn_of_foreign_attributes(title: str, module: str, model: Model) -> None:
    """Name what the model's file holds beyond annotations, which only the writer of its own format puts back."""
    origin = model.notes.origin
    if origin is None or origin.format == module:
        return
    if origin.format == PICKLED:
        warn("This model has been pickled, so whatever its source held beyond tables and annotations is left out.")
    elif names := origin.unread or import_module(f"bucketwise.formats.{origin.format}_writer").unread(origin):
        source = f"{origin.suffix} file" if origin.suffix else f"{origin.format} model"
        warn(f"{title} cannot hold these parts of the original {source}, which are left out: {listing(names)}.")


def _phrase(kinds: Collection[str]) -> str:
    *others, last = (text for kind, text in KINDS.items() if kind in kinds)
    return f"{', '.join(others)} and {last}" if others else last
