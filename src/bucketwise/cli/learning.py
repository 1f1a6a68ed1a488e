"""The commands that fit a network to a file of cases, fill its gaps, and follow a dynamic network through it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from bucketwise.cli.cases import (
    MOST_PROBABLE,
    TABLE_OUTPUT,
    case_arguments,
    count_lines,
    file_summary,
    in_place,
    rewritten_cases,
    scores_summary,
    summarised,
)
from bucketwise.cli.command import (
    DO,
    MODEL,
    QUESTION,
    Reply,
    argument,
    command,
    engine_arguments,
    evidence_arguments,
    query_arguments,
)
from bucketwise.cli.request import Request, noting, same_file
from bucketwise.display.tables import printable
from bucketwise.engine.options import resolve_options
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import GAP, CaseReader
from bucketwise.formats.cases.files import Added, ParquetCases, Part, coded_columns, open_cases, row_count, write_cases
from bucketwise.formats.cases.filling import filled_arrow, filled_texts
from bucketwise.formats.cases.frames import decoded
from bucketwise.formats.files import rendered, save
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.queries.learning.fitting import ROUNDS, TOLERANCE, ZEROS, Method, fit_cases, require_fittable
from bucketwise.queries.learning.imputing import imputer_for, require_imputable
from bucketwise.queries.learning.steps import StepReader
from bucketwise.queries.learning.tracking import StepScorer, require_dynamic

SEQUENCE = argument("--sequence", metavar="COLUMN", help="tells the sequences of steps apart (default: there is one)")


@command(
    MODEL,
    case_arguments,
    argument("-o", "--output", required=True, metavar="OUT", help="the fitted model; its suffix gives the format"),
    argument("--prior", type=float, default=1.0, metavar="COUNT", help="is added to each entry's count (default: 1)"),
    argument("--weights", metavar="COLUMN", help="how many cases each row stands for (default: NumCases or #, if any)"),
    argument(
        "--experience", type=float, metavar="N", help="cases behind each table row (default: what the file stores)"
    ),
    argument(
        "--zeros", type=str.lower, choices=ZEROS, help="if a case needs an entry of 0: leave it out, or fit the entry"
    ),
    argument("--fixed", action="append", default=[], metavar="VAR", help="a table to leave as it is; repeatable"),
    argument("--rounds", type=int, default=ROUNDS, metavar="N", help=f"the most rounds of EM (default: {ROUNDS})"),
    argument("--tolerance", type=float, default=TOLERANCE, help=f"the relative gain to stop at (default: {TOLERANCE})"),
    argument("--seed", type=int, default=0, help="for the start of hidden variables (default: 0)"),
    SEQUENCE,
    evidence_arguments,
    engine_arguments,
)
def fit(request: Request) -> Reply:
    args, model = request.args, request.model
    require_fittable(model)
    request.spare_inputs(args.output, "-o")
    if same_file(args.cases, args.output):
        raise QueryError(f"-o would overwrite the input {args.cases}; name another file")
    # Both would otherwise fail only after the last round.
    if not os.path.isdir(os.path.dirname(args.output) or "."):
        raise QueryError(f"cannot write {args.output}: there is no such folder")
    rendered(model, args.output)
    method = Method(
        args.prior, args.fixed, args.rounds, args.tolerance, args.seed, args.weights, args.experience, args.zeros
    )
    with open_cases(args.cases, model, args.encoding) as cases:
        reader = CaseReader(model, cases.header, args.ignore, cases.decimal_commas)
        settings = resolve_options(model, request.options)
        found = fit_cases(model, cases, reader, request.evidence, args.sequence, method, settings)
    with noting():
        save(found.model, args.output)

    read = file_summary(cases, reader)
    read["unused"] = [name for name in read.pop("passed_through") if name not in (args.sequence, found.weights)]

    def json() -> dict[str, Any]:
        summary = {"written": args.output, "log10": found.history[-1]} | found.to_dict()
        return summary | {"impossible_rows": [row + 1 for row in found.impossible_rows]} | read

    def text() -> list[str]:
        lines = [f"Columns used: {', '.join(read['used'])}"]
        lines += [f"Columns not used: {', '.join(read['unused'])}"] if read["unused"] else []
        lines += [*count_lines(read), *found.summary(first_row=1), f"Wrote {args.output}"]
        return ["\n".join(map(printable, lines))]

    return Reply(json, text)


@command(MODEL, case_arguments, TABLE_OUTPUT, SEQUENCE, *QUESTION)
def impute(request: Request) -> Reply | None:
    args = request.args
    args.unrolls = not _rows_are_steps(request)
    require_imputable(model := request.model)
    counts: Counter[str] = Counter()
    with rewritten_cases(request, model) as (cases, reader):
        imputer = imputer_for(model, cases.header, reader, request.evidence, args.sequence, request.options)
        changed = _with_gaps(cases, reader, request.parameters.part_cells) if isinstance(cases, ParquetCases) else set()
        replaces = bool(in_place(request))

        def filled() -> Iterator[tuple[Part, Added]]:
            steps = isinstance(model, DynamicNetwork) and args.sequence is None
            parts = cases.parts(request.parameters.part_cells, 0, steps=steps)
            read = ((part, (coded_columns(cases, part, imputer.positions), cases.place)) for part in parts)
            for part, (states, impossible) in imputer.fills(read):
                counts.update(rows=row_count(part), filled=int(np.count_nonzero(states > GAP)), impossible=impossible)
                columns = list(part)
                for (at, number), fills in zip(reader.used.items(), states, strict=True):
                    if not isinstance(cases, ParquetCases):
                        columns[at] = filled_texts(part[at], model.variables[number], fills, replaces)
                    elif at in changed:
                        columns[at] = filled_arrow(part[at], model.variables[number], fills)
                        if replaces and decoded(columns[at]).type != decoded(part[at]).type:
                            raise QueryError(
                                f"the type of the column {cases.header[at]!r} cannot hold the states, so its other "
                                "cells would become text; choose another -o"
                            )
                yield columns, {}

        apostrophes = write_cases(args.output, cases, range(len(cases.header)), filled(), in_place(request))

    summary = {key: counts[key] for key in ("rows", "filled", "impossible")}
    line = f"Filled {counts['filled']:,} gaps in {counts['rows']:,} rows"
    line += f"; {counts['impossible']:,} are impossible and keep their gaps." if counts["impossible"] else "."
    return summarised(request, summary | file_summary(cases, reader) | {"apostrophes": apostrophes}, line)


def _rows_are_steps(request: Request) -> bool:
    """False for a file about the unrolled network, with columns such as Rain@2. A pipe cannot be read twice to see."""
    args, loaded = request.args, request.loaded
    if not isinstance(loaded, DynamicNetwork):
        return False
    if loaded.steps is None or args.sequence is not None or not os.path.isfile(args.cases):
        return True
    with suppress(QueryError), open_cases(args.cases, loaded, args.encoding) as cases:
        return not any(str(name).rpartition("@")[0] in loaded.positions for name in cases.header)
    return False


def _with_gaps(cases: ParquetCases, reader: CaseReader, cells: int) -> set[int]:
    """Filling may change a column's type, which all parts share. So a first pass finds the columns that need it."""
    found: set[int] = set()
    for part in cases.parts(cells, 0):
        states = reader.read_strictly(coded_columns(cases, part, reader.used), cases.place)
        found.update(at for at, cells in zip(reader.used, states, strict=True) if (cells == GAP).any())
    return found


@command(
    MODEL,
    case_arguments,
    query_arguments,
    TABLE_OUTPUT,
    argument("--smooth", action="store_true", help="given all steps of the sequence, and not only those so far"),
    SEQUENCE,
    MOST_PROBABLE,
    evidence_arguments,
    DO,
    engine_arguments,
)
def track(request: Request) -> Reply | None:
    args, model = request.args, request.model
    require_dynamic(model)
    counts: Counter[str] = Counter()
    with rewritten_cases(request, model) as (cases, reader):
        steps = StepReader(model, cases.header, reader, request.evidence, args.sequence)
        scorer = StepScorer(model, cases.header, steps, request.variables, args.most_probable, request.options)

        def tracked() -> Iterator[tuple[Part, Added]]:
            parts = cases.parts(request.parameters.part_cells, len(scorer.columns.names), steps=args.sequence is None)
            read = ((part, steps.read(coded_columns(cases, part, steps.positions), cases.place)) for part in parts)
            for part, scores in scorer.scores(read, args.smooth):
                counts.update(rows=row_count(part), impossible=scores.impossible)
                yield part, scores.columns

        kept = [at for at in range(len(cases.header)) if at not in scorer.columns.replaced]
        apostrophes = write_cases(args.output, cases, kept, tracked(), in_place(request))

    summary = {key: counts[key] for key in ("rows", "impossible")} | scores_summary(cases, reader, scorer.columns)
    line = f"{'Smoothed' if args.smooth else 'Filtered'} {counts['rows']:,} steps; {counts['impossible']:,} impossible."
    return summarised(request, summary | {"apostrophes": apostrophes}, line)
