"""A case as the page states it with every question: findings, interventions and changed tables.

The server keeps none of it, so no request can change what another one is told. The page names everything by number.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import urlencode

import numpy as np

from bucketwise.errors import QueryError
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.dynamic import Dynamic
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork

Json: TypeAlias = dict[str, Any]
Explorable: TypeAlias = BayesianNetwork | MarkovNetwork | InfluenceDiagram
Source: TypeAlias = Explorable | Dynamic  # a model as its file has it


class Case(NamedTuple):
    model: Explorable  # after the changes and the interventions
    evidence: dict[str, Any]
    intervened: dict[str, str]


def case_of(model: Explorable, asked: Json) -> Case:
    """A finding is a state's number, the text of a measurement, or a weight for each state."""
    variables, evidence, intervened = model.variables, dict[str, Any](), {}
    for number, finding in records(asked.get("evidence"), 2):
        variable = variables[position(number, len(variables))]
        if isinstance(finding, list):
            evidence[variable.name] = dict(zip(variable.states, numbers(finding, variable.size), strict=True))
        else:
            state = variable.index(finding) if isinstance(finding, str) else position(finding, variable.size)
            evidence[variable.name] = variable.states[state]
    for number, state in records(asked.get("interventions"), 2):
        variable = variables[position(number, len(variables))]
        intervened[variable.name] = variable.states[position(state, variable.size)]
    if not intervened:
        return Case(model, evidence, {})
    if isinstance(model, MarkovNetwork):
        raise QueryError("a Markov network has no causes, so it takes no intervention")
    return Case(model.do(intervened), evidence, intervened)


def fragment(model: Explorable, evidence: Evidence, interventions: Mapping[str, str] = {}) -> str:
    """A case as the page's address holds it, after the #. page/address.js reads it."""
    findings, variables = resolve(model, evidence), model.variables
    weights = {v: np.eye(1, variables[v].size, state)[0] for v, state in findings.states.items()}
    for scope, table in zip(findings.scopes, findings.tables, strict=True):
        if len(scope) != 1 or scope[0] >= len(variables):
            raise QueryError("the explorer takes findings on single variables that agree, and no clauses")
        weights[scope[0]] = weights.get(scope[0], 1) * table

    def key(kind: str, name: str) -> str:
        marked = f"{kind}:{name}"
        while marked in model.positions:
            marked = f":{marked}"
        return marked

    pairs = [(key("do", name), state) for name, state in interventions.items()]
    for number, row in weights.items():
        name, states = variables[number].name, variables[number].states
        if name in interventions:
            raise QueryError(f"the explorer takes a finding on {name} or an intervention in it, not both")
        if not np.isin(row, (0, 1)).all():
            pairs.append((key("like", name), ",".join(map(repr, row.tolist()))))
        elif row.sum() == 1:
            pairs.append((name, states[row.argmax()]))
        else:
            pairs += [(key("not", name), states[state]) for state in np.flatnonzero(row == 0)]
    return urlencode(pairs, safe=":,@")


def position(given: object, count: int) -> int:
    if type(given) is not int or not 0 <= given < count:
        raise QueryError("the page and the server hold different models; reload the page")
    return given


def names_of(model: Explorable, given: object) -> list[str]:
    if not isinstance(given, list):
        raise QueryError("expected a list of variables")
    return [model.names[position(number, len(model.names))] for number in given]


def records(given: object, length: int) -> list[list[Any]]:
    if given is None:
        return []
    if not (isinstance(given, list) and all(isinstance(each, list) and len(each) == length for each in given)):
        raise QueryError(f"expected a list of lists of {length} items")
    return given


def numbers(given: object, count: int) -> list[float]:
    if not (isinstance(given, list) and len(given) == count and all(map(_is_finite, given))):
        raise QueryError(f"expected a list of {count:,} finite numbers")
    return list(map(float, given))


def _is_finite(given: Any) -> bool:
    return math.isfinite(given) if type(given) is float else type(given) is int and given.bit_length() < 1000
