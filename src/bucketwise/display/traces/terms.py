"""The functions of a model and its evidence as their author wrote them: whole, where the engine would split them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.display.traces.records import CONDITIONAL, UTILITY, Function
from bucketwise.engine.options import Options
from bucketwise.models.base import Model
from bucketwise.models.constraints import ConstraintNetwork, imposed
from bucketwise.models.costs import CostNetwork
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Constraint, Evidence, Findings
from bucketwise.models.factor_graph import Scope
from bucketwise.models.graphs import Graph
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork
from bucketwise.queries.elimination import eliminate

Piece = tuple[Scope, Table]


class Term(NamedTuple):
    function: Function
    pieces: Sequence[Factor] = ()  # of a constraint or a finding: their product, summed over the auxiliary variables


def model_terms(model: Model, weighs: bool) -> list[Term]:
    """With `weighs` false, a constraint network's weights are left out."""
    if isinstance(model, BayesianNetwork | InfluenceDiagram):
        utilities = model.utilities if isinstance(model, InfluenceDiagram) else ()
        tables = [Term(Function(CONDITIONAL, "", factor.names)) for factor in model.factors]
        return tables + [Term(Function(UTILITY, term.name, term.factor.names)) for term in utilities]
    if isinstance(model, MarkovNetwork):
        return _numbered("f", (factor.names for factor in model.factors))
    if isinstance(model, Graph):
        return _numbered("f", model.edges)
    assert isinstance(model, CostNetwork | ConstraintNetwork)
    relations = []
    for number, constraint in enumerate(model.constraints, 1):
        found = imposed(model, [constraint])
        relations.append(_joined("R", number, model, found, zip(found.scopes, found.tables, strict=True)))
    if isinstance(model, CostNetwork):
        return _numbered("c", (factor.names for factor in model.factors)) + relations
    return relations + _numbered("w", (factor.names for factor in model.weights if weighs))


def finding_terms(model: Model, findings: Findings) -> list[Term]:
    """A function for each finding that is more than one observed state."""
    return [_joined("e", number, model, findings, chain) for number, chain in enumerate(_chains(findings), 1)]


def tabulated(model: Model, terms: Sequence[Term], options: Options) -> Model:
    """The model with each function written out, so that its buckets need no auxiliary variable."""

    def plain(factors: Iterable[Factor]) -> list[Factor]:
        return [Factor.wrap(factor.variables, factor.values) for factor in factors]

    if isinstance(model, BayesianNetwork):
        return model if all(type(f) is Factor for f in model.factors) else BayesianNetwork(plain(model.factors))
    if isinstance(model, InfluenceDiagram) and model.factor_graph.rules:
        parts = plain(model.factors), model.decisions, model.utilities
        return InfluenceDiagram(*parts, variables=model.variables, recall=model.recall)
    if isinstance(model, MarkovNetwork) and model.factor_graph.rules:
        return MarkovNetwork(plain(model.factors), model.variables)
    relations = [_Whole.of(term, options) for term in terms if term.function.letter == "R"]
    if isinstance(model, CostNetwork):
        return CostNetwork(plain(model.factors), model.variables, relations, model.upper_bound)
    if isinstance(model, ConstraintNetwork):
        return ConstraintNetwork(relations, model.variables, model.weights)
    return model


def tabulated_evidence(observed: dict[str, str], terms: Sequence[Term], options: Options) -> Evidence:
    return [observed, *(_Whole.of(term, options) for term in terms if term.function.letter == "e")]


@dataclass(frozen=True)
class _Whole(Constraint):
    """A constraint or a finding as one table."""

    table: Factor

    @staticmethod
    def of(term: Term, options: Options) -> _Whole:
        if len(term.pieces) == 1:
            return _Whole(term.pieces[0])
        limits: Options = {**options, "order": "min-fill"}
        return _Whole(eliminate(MarkovNetwork(term.pieces), "sum-product", term.function.scope, **limits).result)

    def impose(self, model: Model, findings: Findings) -> None:
        findings.multiply(model.indices(self.table.names), self.table.values)


def _numbered(letter: str, scopes: Iterable[tuple[str, ...]]) -> list[Term]:
    return [Term(Function(letter, str(number), scope)) for number, scope in enumerate(scopes, 1)]


def _chains(findings: Findings) -> Iterator[list[Piece]]:
    """The pieces of one constraint come together, and each shares an auxiliary variable with the one before."""
    chain: list[Piece] = []
    for scope, table in zip(findings.scopes, findings.tables, strict=True):
        if chain and not any(v >= findings.first_auxiliary and v in chain[-1][0] for v in scope):
            yield chain
            chain = []
        chain.append((scope, table))
    if chain:
        yield chain


def _joined(letter: str, number: int, model: Model, findings: Findings, pieces: Iterable[Piece]) -> Term:
    first, factors, own = findings.first_auxiliary, [], dict[str, None]()

    def variable(v: int) -> Variable:
        return model.variables[v] if v < first else Variable(f"\0{v}", findings.auxiliary_sizes[v - first])

    for scope, table in pieces:
        factors.append(Factor.wrap(tuple(map(variable, scope)), table))
        own.update((model.names[v], None) for v in scope if v < first)
    return Term(Function(letter, str(number), tuple(own)), factors or [Factor([], 1)])
