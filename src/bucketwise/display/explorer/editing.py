"""A table for the page to show, and the changed model for the browser to save. Nothing here writes a file."""

from __future__ import annotations

from base64 import b64encode
from contextlib import suppress
from pathlib import PurePath

import numpy as np

from bucketwise.display.explorer.cases import Json, numbers, position, records
from bucketwise.display.explorer.explorer import Explorer
from bucketwise.display.explorer.tables import changed, rows_of, tables_of
from bucketwise.errors import ModelError
from bucketwise.formats.files import rendered
from bucketwise.formats.source import split_suffix
from bucketwise.models.networks import MarkovNetwork

MOST_ROWS, MOST_CELLS = 64, 1024  # of one page of a table
MARGIN = 120  # pixels around the centres


def table(explorer: Explorer, asked: Json) -> Json:
    """One page of a table's rows as the file has them. The page lays its own changes over them."""
    tables = tables_of(explorer.source)
    rows = rows_of(tables[position(asked.get("table"), len(tables))])
    start, most = position(asked.get("start"), len(rows)), max(1, min(MOST_ROWS, MOST_CELLS // rows.shape[1]))
    return {"start": start, "most": most, "count": len(rows), "rows": rows[start : start + most].tolist()}


def download(explorer: Explorer, asked: Json) -> Json:
    """The model with its changed tables and dragged cards, in the file's own format if that can be written whole."""
    model = changed(explorer.source, changes) if (changes := asked.get("changes")) else explorer.source
    names, layout = explorer.cards.outline.names, explorer.layout
    moved = {position(node, len(names)): numbers(centre, 2) for node, centre in records(asked.get("moved"), 2)}
    if moved and layout:
        centres, scale = layout.placement
        places = moved if layout.is_authored else dict(enumerate(centres.tolist())) | moved
        # Editors cut off what lies left of the origin or above it.
        origin = 0 if layout.is_authored else np.min([*places.values()], axis=0) - MARGIN
        positions = {
            names[node]: ((np.array(centre) - origin) / scale).round().tolist() for node, centre in places.items()
        }
        model = model.with_annotations({name: {"position": place} for name, place in positions.items()})
    stem, suffix = split_suffix(explorer.filename)[:2]
    stem = PurePath(stem).name or "model"
    with suppress(ModelError):
        files, losses = rendered(model, stem + suffix)
        if len(files) == 1:
            return _file(files, losses)
    files, losses = rendered(model, stem + (".uai" if isinstance(model, MarkovNetwork) else ".xdsl"))
    return _file(files, losses)


def _file(files: dict[str, bytes], losses: list[str]) -> Json:
    ((name, content),) = files.items()
    return {"name": name, "base64": b64encode(content).decode(), "losses": losses}
