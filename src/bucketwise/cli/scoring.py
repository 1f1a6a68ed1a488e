"""The command that scores a file of cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bucketwise.cli.cases import (
    MOST_PROBABLE,
    TABLE_OUTPUT,
    case_arguments,
    in_place,
    rewritten_cases,
    scores_summary,
    summarised,
)
from bucketwise.cli.command import MODEL, QUESTION, Reply, command, query_arguments
from bucketwise.cli.request import Request
from bucketwise.formats.cases.files import Added, Part, coded_columns, row_count, write_cases
from bucketwise.queries.rows import require_rows_model
from bucketwise.queries.scoring import Scorer


@command(MODEL, case_arguments, query_arguments, TABLE_OUTPUT, MOST_PROBABLE, *QUESTION)
def score(request: Request) -> Reply | None:
    args, model = request.args, request.model
    require_rows_model(model)
    counts: Counter[str] = Counter()
    with rewritten_cases(request, model, model.indices(request.variables)) as (cases, reader):
        scorer = Scorer(
            model, cases.header, reader, request.variables, request.evidence, args.most_probable, request.options
        )

        def scored() -> Iterator[tuple[Part, Added]]:
            for part in cases.parts(request.parameters.part_cells, len(scorer.columns.names)):
                columns, impossible, unreadable = scorer.scores(coded_columns(cases, part, reader.used))
                counts.update(rows=row_count(part), impossible=impossible, unreadable=unreadable)
                yield part, columns

        kept = [at for at in range(len(cases.header)) if at not in scorer.columns.replaced]
        apostrophes = write_cases(args.output, cases, kept, scored(), in_place(request))

    rows, impossible, unreadable = counts["rows"], counts["impossible"], counts["unreadable"]
    done = rows - impossible - unreadable
    summary = {"rows": rows, "scored": done, "impossible": impossible, "unknown_state": unreadable}
    summary |= scores_summary(cases, reader, scorer.columns) | {"apostrophes": apostrophes}
    line = f"Scored {done:,} of {rows:,} rows; {impossible:,} impossible, {unreadable:,} with an unknown state."
    return summarised(request, summary, line)
