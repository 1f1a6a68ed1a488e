"""What the commands that read a file of cases share: their arguments, the checks on their output, and the summary."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bucketwise.algebra.names import listing
from bucketwise.cli.command import Reply, argument
from bucketwise.cli.request import Request
from bucketwise.display.tables import printable
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.files import STANDARD, CaseFile, check_writable, lost_in_place, open_cases
from bucketwise.queries.scoring import LOG10, PROBLEM, ScoreColumns

Summary = dict[str, Any]

TABLE_OUTPUT = argument(
    "-o", "--output", default=STANDARD, metavar="OUT", help="CSV, TSV or Parquet (default: standard output)"
)
MOST_PROBABLE = argument(
    "--most-probable", action="store_true", help="add the most probable state of each query variable"
)
COUNTS = {
    "title_lines": "Lines left out above the header",
    "empty_rows": "Empty rows left out",
    "empty_steps": "Empty rows read as steps without observations",
    "short_rows": "Rows that end early, read with their last cells empty",
    "apostrophes": "Cells that gained a leading apostrophe, so that a spreadsheet does not run them",
}


def case_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cases",
        metavar="CASES",
        help="a CSV, Netica, Hugin or Parquet file with a column for each observed variable, or -",
    )
    add("--ignore", action="append", default=[], metavar="COLUMN", help="not evidence; repeatable")
    add("--encoding", help="of a CSV file that is not UTF-8, such as cp1252 or utf-16")


@contextmanager
def rewritten_cases(
    request: Request, model: Any, targets: Collection[int] = ()
) -> Iterator[tuple[CaseFile, CaseReader]]:
    """The cases of a command that writes them out again, once it is known that nothing will be lost."""
    args = request.args
    if args.format == "json" and args.output == STANDARD:
        raise QueryError("--format json prints the summary, so the table needs -o FILE")
    check_writable(args.output)
    request.spare_inputs(args.output, "-o")
    with open_cases(args.cases, model, args.encoding) as cases:
        if in_place(request) and (lost := lost_in_place(cases)):
            raise QueryError(f"{args.output} has {lost}, which the output would not keep; choose another -o")
        yield cases, CaseReader(model, cases.header, args.ignore, cases.decimal_commas, targets)


def in_place(request: Request) -> str | None:
    """The encoding of the cases, if the output is to replace their file."""
    args = request.args
    with suppress(OSError):
        read = os.fstat(sys.stdin.fileno()) if args.cases == STANDARD else os.stat(args.cases)
        if args.output != STANDARD and os.path.samestat(read, os.stat(args.output)):
            return str(args.encoding or "utf-8")
    return None


def file_summary(cases: CaseFile, reader: CaseReader, left_out: Container[int] = ()) -> Summary:
    others = (name for at, name in enumerate(cases.header) if at not in reader.used and at not in left_out)
    return {
        "empty_rows": cases.empty_rows if getattr(cases, "skipped", None) is None else 0,
        **({"empty_steps": cases.empty_steps} if cases.empty_steps else {}),
        "short_rows": cases.short_rows,
        "title_lines": cases.title_lines,
        "used": [states.variable.name for states in reader.readers],
        "passed_through": list(others),
    }


def scores_summary(cases: CaseFile, reader: CaseReader, columns: ScoreColumns) -> Summary:
    replaced = [cases.header[at] for at in columns.replaced]
    return file_summary(cases, reader, columns.replaced) | {"replaced": replaced, "added": columns.names}


def summarised(request: Request, summary: Summary, last_line: str) -> Reply | None:
    """As text, the summary goes to standard error, since the table may be on standard output."""
    if request.args.format == "json":
        return Reply(lambda: summary, list)
    sys.stdout.flush()
    for line in (*_column_lines(summary, request), *count_lines(summary), last_line):
        print(printable(line), file=sys.stderr)
    return None


def count_lines(summary: Summary) -> Iterable[str]:
    return [f"{note}: {summary[key]:,}" for key, note in COUNTS.items() if summary.get(key)]


def _column_lines(summary: Summary, request: Request) -> Iterator[str]:
    yield f"Evidence columns: {', '.join(summary['used'])}"
    if summary["passed_through"]:
        yield f"Passed through: {', '.join(summary['passed_through'])}"
    if "added" not in summary:
        return
    if summary["replaced"]:
        yield f"Replaced earlier scores: {', '.join(summary['replaced'])}"
    if observed := [name for name in request.variables if name in summary["used"]]:
        yield f"Certain where its own cell is filled: {listing(observed)}. To predict a column, name it in --ignore."
    log10, problem = summary["added"][-2:]
    if (log10, problem) != (LOG10, PROBLEM):
        yield f"The input has columns of the usual names, so the last two are {log10} and {problem}."
