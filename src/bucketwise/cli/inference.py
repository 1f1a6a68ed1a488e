"""The commands that ask about a Bayesian or Markov network."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import bucketwise as bw
from bucketwise.algebra.tabular import Sheet
from bucketwise.cli.bounds import bounded, interval_reply
from bucketwise.cli.command import (
    BOUNDS,
    I_BOUND,
    QUESTION,
    Reply,
    argument,
    command,
    finite,
    printing_interval,
    query_arguments,
)
from bucketwise.cli.estimates import estimate_arguments, estimated, mar_text, wants_estimate
from bucketwise.cli.request import Request
from bucketwise.formats import uai_results
from bucketwise.models.evidence import resolve

if TYPE_CHECKING:
    from bucketwise.queries.explanation import Explanation
    from bucketwise.queries.probability import Probability

WITH_UAI = ("text", "json", "uai")
COUNT = argument("-k", type=int, metavar="N", help="list the N most probable, with their posterior probabilities")


@command(*QUESTION, BOUNDS, I_BOUND, estimate_arguments, formats=WITH_UAI)
def pr(request: Request) -> Reply:
    if wants_estimate(request):
        return estimated(request, "pr", _weight_name(request))
    if request.args.bounds:
        return bounded(request, "pr")
    with printing_interval(request, partial(interval_reply, has_assignment=False)):
        found = bw.probability(request.model, request.evidence, **request.options)
    return Reply(
        lambda: {"log10": finite(found.log10), "exact": True},
        lambda: [_weight_line(request, found)],
        lambda: uai_results.pr_text(found.log10),
    )


@command(*QUESTION, query_arguments, estimate_arguments, formats=WITH_UAI)
def mar(request: Request) -> Reply:
    if wants_estimate(request):
        return estimated(request, "mar", _weight_name(request))
    found = bw.marginals(request.model, request.evidence, variables=request.variables or None, **request.options)
    return Reply(
        lambda: {"log10": found.log10, "marginals": found.to_dict()},
        lambda: [found.sheet(), _weight_line(request, found.probability)],
        lambda: mar_text(found),
    )


@command(*QUESTION, query_arguments)
def joint(request: Request) -> Reply:
    from bucketwise.queries.posterior import joint

    table, weight = joint(request.model, request.required_variables(), request.evidence, request.options)
    return Reply(
        lambda: {"log10": weight.log10, "variables": table.names, "table": table.values.tolist()},
        lambda: [table.sheet()._replace(columns=[*table.names, "probability"]), _weight_line(request, weight)],
    )


@command(*QUESTION, COUNT, BOUNDS, I_BOUND, formats=WITH_UAI)
def mpe(request: Request) -> Reply:
    if request.args.k is not None:
        return _alternatives(request, None)
    if request.args.bounds:
        return bounded(request, "mpe")
    with printing_interval(request, partial(interval_reply, has_assignment=True)):
        found = bw.mpe(request.model, request.evidence, **request.options)
    return _explained(found)._replace(uai=lambda: uai_results.mpe_text(_states(request, found, request.model.names)))


@command(*QUESTION, query_arguments, COUNT, BOUNDS, I_BOUND, formats=WITH_UAI)
def mmap(request: Request) -> Reply:
    asked = request.required_variables()
    if request.args.k is not None:
        return _alternatives(request, asked)
    if request.args.bounds:
        return bounded(request, "mmap", asked)
    with printing_interval(request, partial(interval_reply, has_assignment=True)):
        found = bw.marginal_map(request.model, asked, request.evidence, **request.options)
    return _explained(found)._replace(
        uai=lambda: uai_results.mmap_text(request.model.indices(asked), _states(request, found, asked))
    )


@command(
    *QUESTION,
    query_arguments,
    argument("--task", help="a command such as pr, mar or mpe (default: mar, meu, optimize or count, by the model)"),
    argument("--cases", metavar="FILE", help="the CSV or Parquet file, for --task score or impute"),
)
def plan(request: Request) -> Reply:
    from bucketwise.engine.planning.forecast import bytes_text, count_text, seconds_text

    args, asked = request.args, request.variables or None
    cost = bw.plan(request.model, args.task, request.evidence, variables=asked, cases=args.cases, **request.options)
    search = ", apart from a search, which has no forecast" if cost.fits else ", but a search may prove the answer"
    rows = [
        ("peak memory", bytes_text(cost.peak_bytes)),
        ("operations", count_text(cost.operations)),
        ("estimated time", seconds_text(cost.estimated_seconds)),
        ("slices", count_text(cost.slices)),
        *([("large steps on", cost.device)] if cost.device else []),
        ("within the limits", ("yes" if cost.fits else "no") + search * cost.needs_search),
    ]
    return Reply(lambda: asdict(cost), lambda: [Sheet(("induced width", str(cost.induced_width)), rows, len(rows))])


def _weight_line(request: Request, weight: Probability) -> str:
    return f"{_weight_name(request)} = {weight}  (log10 {weight.log10:.10g})"


def _weight_name(request: Request) -> str:
    return "Z" if isinstance(request.model, bw.MarkovNetwork) else "P(evidence)"


def _explained(found: Explanation) -> Reply:
    return Reply(lambda: {"log10": found.log10, "assignment": found.assignment}, lambda: [found.sheet()])


def _alternatives(request: Request, asked: list[str] | None) -> Reply:
    from bucketwise.engine.options import resolve_options
    from bucketwise.queries.limits import PRINTED_CELL_BYTES, require_room

    if request.args.bounds:
        raise bw.QueryError("-k lists exact answers, so it cannot go with --bounds")
    found = bw.explanations(request.model, request.evidence, request.args.k, variables=asked, **request.options)

    def json() -> dict[str, object]:
        size = len(found) * len(found[0].assignment) * PRINTED_CELL_BYTES
        require_room(f"{len(found):,} explanations as JSON", size, resolve_options(request.model, request.options))
        solutions = [{"log10": one.log10, "posterior": one.posterior, "assignment": one.assignment} for one in found]
        return {**solutions[0], "solutions": solutions}

    return Reply(json, lambda: [found[0].sheet(), found.summary()])


def _states(request: Request, found: Explanation, names: list[str]) -> list[int]:
    """UAI results list observed variables too."""
    states = resolve(request.model, [request.evidence, found.assignment]).states
    return [states[number] for number in request.model.indices(names)]
