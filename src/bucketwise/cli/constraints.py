"""The commands that ask about cost networks and constraint networks."""

from __future__ import annotations

import sys
from functools import partial
from itertools import islice

import bucketwise as bw
from bucketwise.algebra.tabular import Sheet, assignment_sheet
from bucketwise.cli.bounds import bounded, interval_reply
from bucketwise.cli.command import BOUNDS, I_BOUND, PLAIN_QUESTION, Reply, argument, command, finite, printing_interval
from bucketwise.cli.estimates import estimate_arguments, estimated, wants_estimate
from bucketwise.cli.request import Request
from bucketwise.errors import ImpossibleEvidence, QueryError


@command(*PLAIN_QUESTION, BOUNDS, I_BOUND)
def optimize(request: Request) -> Reply:
    if request.args.bounds:
        return bounded(request, "optimize")
    with printing_interval(request, partial(interval_reply, has_assignment=True, model=request.model)):
        found = bw.optimize(request.model, request.evidence, **request.options)
    maximum = {} if found.maximum is None else {"maximum": found.maximum}
    return Reply(lambda: {"cost": found.cost, **maximum, "assignment": found.assignment}, lambda: [found.sheet()])


@command(*PLAIN_QUESTION, BOUNDS, I_BOUND, estimate_arguments)
def count(request: Request) -> Reply:
    if wants_estimate(request):
        return estimated(request, "count", "count")
    if request.args.bounds:
        return bounded(request, "count")
    with printing_interval(request, partial(interval_reply, has_assignment=False)):
        found = bw.count(request.model, request.evidence, **request.options)
    return Reply(
        lambda: {"log10": finite(found.log10), "count": None if found.count is None else str(found)},
        lambda: [f"count = {found}  (log10 {found.log10:.10g})"],
    )


@command(*PLAIN_QUESTION, argument("-k", type=int, metavar="N", help="list up to N solutions"))
def solve(request: Request) -> Reply:
    if (most := request.args.k) is None:
        one = bw.solution(request.model, request.evidence, **request.options)
        return Reply(lambda: {"assignment": one}, lambda: [assignment_sheet(one)])
    if most < 1:
        raise QueryError(f"-k must be at least 1, not {most}")
    found = list(islice(bw.solutions(request.model, request.evidence, **request.options), min(most, sys.maxsize)))
    if not found:
        raise ImpossibleEvidence("there is no solution")
    rows = (list(each.values()) for each in found)
    return Reply(lambda: {"solutions": found}, lambda: [Sheet(list(found[0]), rows, len(found))])
