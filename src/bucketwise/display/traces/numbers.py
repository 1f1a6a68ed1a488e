"""The numbers of a trace, from the engine.

The engine assigns observed variables before it starts. A function then reaches the same unobserved bucket as under the
observed-bucket rule, so those buckets send the same messages.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from bucketwise.algebra.factors import Factor
from bucketwise.display.traces.records import Answer, Role, Trace
from bucketwise.display.traces.tasks import Task
from bucketwise.engine.execution.messages import WIDE
from bucketwise.engine.options import Options, resolve_options
from bucketwise.errors import ImpossibleEvidence, QueryError
from bucketwise.models.costs import CostNetwork
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence
from bucketwise.queries.decisions.buckets import diagram_buckets
from bucketwise.queries.decisions.meu import meu
from bucketwise.queries.elimination import eliminate

# The table that each unobserved bucket sends, by its variable and by whether it is the utility part.
Tables = dict[tuple[str, bool], Factor]


def eliminated(
    model: Any, evidence: Evidence, task: Task, plain: Trace, asked: Sequence[str], options: Options
) -> tuple[Answer, Tables]:
    keep, maximize = ((), asked) if task.name == "mmap" else (asked, None)
    buckets = eliminate(model, task.semiring, keep, evidence, maximize=maximize, **options)
    tables = {(bucket.variable.name, False): bucket.message for bucket in buckets}
    value, table, assignment = buckets.value, buckets.result if keep else None, None
    if task.name in ("mar", "mpe", "mmap") and not value:
        raise ImpossibleEvidence
    if task.name == "mar" and table is not None:
        # Either may be beyond the range of a float.
        shares = [float(WIDE.divide(Decimal(entry), Decimal(value))) for entry in table.values.ravel().tolist()]
        table = Factor(table.variables, shares)
    if task.name == "optimize" and isinstance(model, CostNetwork) and value >= model.upper_bound:
        raise ImpossibleEvidence("there is no solution")
    if task.name in ("mpe", "mmap", "optimize"):
        assignment = buckets.assignment()
    elif plain.forward:
        # A semiring's value stands where no one assignment attains it.
        with suppress(ImpossibleEvidence, QueryError):
            assignment = buckets.assignment()
    return Answer(value, table, assignment), tables


def decided(diagram: InfluenceDiagram, evidence: Evidence, plain: Trace, options: Options) -> tuple[Answer, Tables]:
    best = meu(diagram, evidence, **options)
    buckets = diagram_buckets(diagram, evidence, **options)
    found = buckets.messages(resolve_options(diagram, options))
    if found is None and plain.numbers:
        raise QueryError("some of this diagram's messages are beyond the range of a float; trace it without numbers")
    sent = [
        (s.variable.name, m.function.is_utility) for s in plain.steps if s.role is not Role.OBSERVED for m in s.sent
    ]
    return Answer(best.value, policies=best.policies), {} if found is None else dict(zip(sent, found, strict=True))
