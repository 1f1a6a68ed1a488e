"""From a model or a result to the picture that is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from bucketwise.algebra.names import folded, listing, suggestion
from bucketwise.algebra.semirings import Semiring
from bucketwise.algebra.variables import Names, names_of
from bucketwise.display.pictures import beliefs, charts, orders
from bucketwise.display.pictures.outline import Focus
from bucketwise.display.pictures.picture import Picture
from bucketwise.display.traces.tracing import trace
from bucketwise.engine.options import Options, resolve_options
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.evidence import Evidence, pieces, resolve
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork
from bucketwise.queries.common import require, unrolled
from bucketwise.queries.decisions.meu import BestStrategy, meu
from bucketwise.queries.decisions.risk import RiskProfile
from bucketwise.queries.decisions.sensitivity import DecisionSensitivity
from bucketwise.queries.diagnosis.sensitivity import Sensitivity, sensitivity

KINDS = ("network", "structure", "order", "buckets", "risk", "tornado")


def draw(
    subject: Model | BestStrategy | RiskProfile | Sensitivity | DecisionSensitivity,
    evidence: Evidence = None,
    *,
    kind: str | None = None,
    around: Names = (),
    radius: int = 1,
    task: str | Semiring | None = None,
    variables: Names | None = None,
    target: Mapping[Any, Any] | None = None,
    spread: float = 0.1,
    **options: Unpack[Options],
) -> Picture:
    """A picture of a model, or the chart of a result of `meu`, `risk_profile` or `sensitivity`.

    A network or a diagram has the titles and the layout that its file has.

    Args:
        kind: network, structure, order, buckets, risk or tornado. The default suits the subject.
        around: Draw only the variables within `radius` edges of these.
        task: For the order and the buckets, with `variables`, as in `trace`.
        target: For a tornado, one state of a variable. Each entry moves by `spread` times its distance from 0 or 1.

    Returns:
        A `Picture`, which shows itself in a notebook and has `save(path)`.

    Raises:
        QueryError: The kind is unknown, or does not suit the subject.

    >>> from bucketwise import example
    >>> "2.7%" in draw(example("smoking"), {"Smoking": "no", "Dyspnoea": "yes"}).dot
    True
    """
    subject = unrolled(subject)
    given, kind = pieces(evidence), _kind(subject, kind, target)
    if not isinstance(subject, Model) and given:
        raise QueryError("a result has its evidence already; draw the model to give other evidence")
    model: Any = subject
    if kind == "risk":
        best = model if isinstance(subject, BestStrategy | RiskProfile) else meu(model, given, **options)
        return charts.risk_profile(best if isinstance(best, RiskProfile) else best.risk_profile())
    if kind == "tornado":
        if isinstance(subject, Sensitivity | DecisionSensitivity):
            return charts.tornado(subject, spread)
        if target is None and not hasattr(model, "decisions"):
            raise QueryError("a tornado needs a target: one state of a variable, such as Cancer=yes")
        return charts.tornado(sensitivity(model, target, given, **options), spread)

    require(model, Model, "a model")
    if not isinstance(radius, int) or radius < 0:
        raise QueryError(f"the radius is a number of edges from 0 up, not {radius!r}")
    settings = resolve_options(model, options)
    focus = Focus(model.indices(around), radius, list(resolve(model, given).states))
    if kind == "network" and isinstance(model, BayesianNetwork | MarkovNetwork):
        return beliefs.beliefs(model, given, focus, options)
    if kind in ("network", "structure"):
        return beliefs.observed_structure(model, given, focus)
    variables = None if variables is None else names_of(variables)
    found = trace(model, task, given, variables=variables, numbers=False, **options)
    if kind == "buckets":
        return orders.bucket_tree(model, found, focus)
    listed = isinstance(settings.order, tuple)
    before = trace(model, task, variables=variables, numbers=False, **({} if listed else options))
    # An order that is chosen for the evidence would make the graph before it look worse than it is.
    return orders.ordered_graph(model, before, found, (found if listed else before).order, focus)


def _kind(subject: object, kind: str | None, target: object) -> str:
    if kind is None:
        if isinstance(subject, BestStrategy | RiskProfile):
            return "risk"
        return "tornado" if isinstance(subject, Sensitivity | DecisionSensitivity) or target is not None else "network"
    if folded(kind) not in KINDS:
        raise QueryError(f"there is no picture {kind!r}.{suggestion(kind, KINDS)} The kinds are {listing(KINDS)}.")
    return folded(kind)
