"""The cases that are fitted to, whether they are in a data frame or in a file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from bucketwise.algebra.tabular import Coded
from bucketwise.engine.options import Settings
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.files import CaseFile, coded_columns, open_cases
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.models.base import Model

# The columns that are read of some rows, and where one of those rows is.
Part: TypeAlias = tuple[Sequence[Coded], Callable[[int], str]]


def opened(cases: object, model: Model) -> AbstractContextManager[CaseFile | FrameCases]:
    is_path = isinstance(cases, str | os.PathLike)
    return open_cases(os.fspath(cases), model) if is_path else nullcontext(FrameCases(cases))  # type: ignore[call-overload]


def parts_of(
    table: CaseFile | FrameCases, reader: CaseReader, positions: Sequence[int], settings: Settings, steps: bool = False
) -> Iterator[Part]:
    if isinstance(table, FrameCases):
        yield table.coded(reader, settings.threads, positions), table.place
        return
    for part in table.parts(settings.parameters.part_cells, 0, steps):
        yield coded_columns(table, part, positions), table.place
