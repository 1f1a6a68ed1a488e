"""The commands that come after the posterior: what to check, what matters, what clashes, and cases."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

import bucketwise as bw
from bucketwise.algebra.tabular import Sheet
from bucketwise.cli.command import QUESTION, Reply, argument, command, finite, query_arguments
from bucketwise.cli.request import Request
from bucketwise.errors import QueryError

if TYPE_CHECKING:
    from bucketwise.queries.diagnosis.ranking import Ranking


COST = argument("--cost", action="append", default=[], metavar="VAR=COST", help="rank by bits per cost (default: 1)")


def role_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "roles (each can be repeated; the default is the file's, or else roots and leaves)"
    )
    group.add_argument("--fault", action="append", metavar="VAR[=STATE]", help="a fault, and a state that is faulty")
    group.add_argument("--test", action="append", metavar="VAR", help="a test")
    COST(parser)


def given_roles(request: Request) -> dict[str, Any]:
    """The keywords of `diagnose` that `role_arguments` set."""
    model, args = request.model, request.args
    faults: dict[str, list[str]] = {}
    for text in args.fault or ():
        if text in model.positions or "=" not in text:
            faults.setdefault(model.variable(text).name, [])
        else:
            ((name, state),) = request.finding(text).items()
            faults.setdefault(model.variable(name).name, []).append(state)
    tests = args.test and list(dict.fromkeys(model.variable(name).name for name in args.test))
    marked = {name: states or None for name, states in faults.items()}
    return {"faults": marked or None, "tests": tests, "costs": dict(map(_cost, args.cost))}


@command(
    *QUESTION,
    role_arguments,
    argument("--top", type=int, default=10, metavar="N", help="how many faults and tests the text lists (default: 10)"),
)
def diagnose(request: Request) -> Reply:
    top = _top(request)
    found = bw.diagnose(request.model, request.evidence, **given_roles(request), **request.options)

    def json() -> dict[str, Any]:
        faults = [fault._asdict() for fault in found.faults]
        return {"faults": faults, "tests": found.tests, **_ranked(found.ranking), "assumptions": found.assumptions}

    sheets, assumptions = found.paragraphs(min(top, sys.maxsize))
    return Reply(json, lambda: [*sheets, assumptions] if assumptions else sheets)


@command(
    *QUESTION,
    query_arguments,
    argument("--test", action="append", metavar="VAR", help="a candidate; repeatable (default: all unobserved)"),
    COST,
)
def rank_tests(request: Request) -> Reply:
    costs = dict(map(_cost, request.args.cost))
    target, tests = request.required_variables(), request.args.test
    found = bw.rank_tests(request.model, target, request.evidence, tests=tests, costs=costs, **request.options)
    return Reply(lambda: _ranked(found), lambda: [found.sheet()])


@command(
    *QUESTION,
    argument("--target", action="append", default=[], metavar="VAR=STATE", help="whose posterior; none for a diagram"),
    argument("--top", type=int, default=20, metavar="N", help="how many entries the text lists (default: 20)"),
)
def sensitivity(request: Request) -> Reply:
    if not request.args.target and isinstance(request.model, bw.InfluenceDiagram):
        from bucketwise.cli.decisions import diagram_sensitivity

        return diagram_sensitivity(request, _top(request), _derivatives)
    stated = [pair for text in request.args.target for pair in request.finding(text).items()]
    request.model.indices([name for name, _ in stated])  # refuses a variable that is named twice
    top = _top(request)
    if not stated:
        raise QueryError("name the posterior with --target VAR=STATE")
    found = bw.sensitivity(request.model, dict(stated), request.evidence, **request.options)

    def json() -> dict[str, Any]:
        return {"probability": found.probability, **_derivatives(found)}

    sheet = found.sheet()
    return Reply(json, lambda: [sheet._replace(rows=islice(sheet.rows, min(top, sheet.length)))])


@command(*QUESTION)
def conflicts(request: Request) -> Reply:
    from bucketwise.display.tables import printable

    found = bw.conflicts(request.model, request.evidence, **request.options)
    lines = [found.sheet().title, *(f"  {printable(label)}" for label in found)]
    return Reply(lambda: {"possible": not found, "conflict": list(found)}, lambda: ["\n".join(lines)])


@command(*QUESTION, query_arguments)
def effects(request: Request) -> Reply:
    found = bw.finding_effects(request.model, request.required_variables(), request.evidence, **request.options)

    def plain(posterior: Any) -> dict[str, Any]:
        several = isinstance(posterior, dict)
        return {name: table.to_dict() for name, table in posterior.items()} if several else posterior.to_dict()

    def json() -> dict[str, Any]:
        without = {label: plain(posterior) for label, posterior in found.items()}
        return {"posterior": plain(found.posterior), "without": without, "shifts": found.shifts}

    return Reply(json, lambda: [found.sheet()])


@command(
    *QUESTION,
    query_arguments,
    argument("-n", type=int, default=10, help="how many cases (default: 10)"),
    argument("--seed", type=int, help="for the same cases each time"),
    argument("-o", dest="output", metavar="FILE", help="a .csv or .csv.gz file to write"),
    formats=("text", "json", "csv"),
)
def sample(request: Request) -> Reply | None:
    from bucketwise.engine.options import resolve_options
    from bucketwise.formats.atomic import write_files
    from bucketwise.queries.common import as_network
    from bucketwise.queries.diagnosis.samples import csv_pieces, sample_batches, shown_numbers
    from bucketwise.queries.limits import PRINTED_CELL_BYTES, require_room

    args, model, asked = request.args, request.model, request.variables or None
    if args.output and not (args.output.lower().endswith((".csv", ".csv.gz")) and args.format != "json"):
        raise QueryError(f"-o writes CSV, to a file that ends in .csv or .csv.gz; got {args.output}")
    if args.output:
        request.spare_inputs(args.output, "-o")
    model, evidence, options = as_network(model, request.evidence, request.options)
    batches = sample_batches(model, args.n, evidence, args.seed, asked, options)
    if args.output:
        write_files({args.output: csv_pieces(batches)})
    elif args.format == "csv":
        sys.stdout.writelines(csv_pieces(batches))
    else:
        names = [model.names[number] for number in shown_numbers(model, asked)]
        size = args.n * len(names) * PRINTED_CELL_BYTES
        require_room(f"{args.n:,} samples, unless written as CSV,", size, resolve_options(model, request.options))
        rows = [row for batch in batches for row in batch.rows()]
        return Reply(lambda: {"variables": names, "samples": rows}, lambda: [Sheet(names, rows, len(rows))])
    return None


def _top(request: Request) -> int:
    top: int = request.args.top
    if top < 1:
        raise QueryError(f"--top must be at least 1, not {top}")
    return top


def _ranked(found: Ranking) -> dict[str, Any]:
    """JSON has no infinity, so a free test's bits per cost are null."""
    per_cost = {"per_cost": {name: finite(worth) for name, worth in found.per_cost.items()}} if found.costs else {}
    return {"information": found.information, "entropy": found.entropy, **per_cost}


def _cost(text: str) -> tuple[str, float]:
    name, sign, number = text.rpartition("=")
    try:
        return name, float(number if sign else "")
    except ValueError:
        raise QueryError(f"expected --cost VAR=NUMBER, not {text!r}") from None


def _derivatives(found: bw.Sensitivity | bw.DecisionSensitivity) -> dict[str, Any]:
    tables = {name: _nested(table) for name, table in found.derivatives.items()}
    noisy = {
        name: {"leak": _nested(leak), "effects": {cause: _nested(table) for cause, table in effects.items()}}
        for name, (leak, effects) in found.noisy.items()
    }
    return {"derivatives": tables, **({"noisy": noisy} if noisy else {})}


def _nested(table: bw.Factor) -> Any:
    """JSON has no NaN, so an undefined derivative is null."""
    return np.where(np.isnan(table.values), np.array(None), table.values).tolist()
