"""Evidence as people give it, and as findings by number."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.variables import Variable
from bucketwise.errors import QueryError
from bucketwise.models.base import Model
from bucketwise.models.factor_graph import Scope


@dataclass(slots=True)
class Findings:
    """What evidence adds to a model: assigned variables, and tables to multiply by.

    Auxiliary variables of a long constraint are numbered from `first_auxiliary`. Each is a function of the other
    variables of the first table that ends in it.
    """

    first_auxiliary: int
    states: dict[int, int] = field(default_factory=dict)
    scopes: list[Scope] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    auxiliary_sizes: list[int] = field(default_factory=list)
    # The variables that are eliminated last. A chain takes them in first, so that its links over them can wait too.
    outer: Container[int] = ()
    given: Evidence = None  # what these were resolved from, for messages

    def copy(self) -> Findings:
        return Findings(
            self.first_auxiliary, dict(self.states), [*self.scopes], [*self.tables], [*self.auxiliary_sizes]
        )

    def observe(self, variable: int, state: int) -> None:
        if self.states.setdefault(variable, state) != state:
            self.multiply((), np.zeros(()))

    def multiply(self, scope: Scope, table: Table) -> None:
        self.scopes.append(scope)
        self.tables.append(np.asarray(table, dtype=float, order="C"))

    def auxiliary(self, size: int) -> int:
        self.auxiliary_sizes.append(size)
        return self.first_auxiliary + len(self.auxiliary_sizes) - 1


class Constraint(ABC):
    """The base of `Clause` and `Relation`: a condition on several variables.

    As evidence it says that the condition holds. In a constraint or cost network, it forbids whatever breaks it.
    """

    @abstractmethod
    def impose(self, model: Model, findings: Findings) -> None:
        """Add tables of zeros and ones whose product, summed over any auxiliary variables, is the condition."""


Evidence: TypeAlias = Mapping[Any, Any] | Constraint | Iterable[Any] | None


def resolve(model: Model, evidence: Evidence, first_auxiliary: int = 0, outer: Container[int] = ()) -> Findings:
    """Look up the names and labels. Everything given holds together, also where a variable is given twice."""
    findings = Findings(first_auxiliary or len(model.names), outer=outer)
    findings.given = given = _flattened(evidence)
    for piece in given:
        if isinstance(piece, Constraint):
            piece.impose(model, findings)
            continue
        if not piece:
            continue
        positions, variables, states = model.positions, model.variables, findings.states
        for name, finding in piece.items():
            try:  # the usual case, on which the time of a small query depends
                number = positions[name]
                state = variables[number].positions[finding]
            except (KeyError, TypeError):
                number = model.index(name)
                if not is_gap(finding):
                    _add(findings, number, variables[number], finding)
            else:
                if states.setdefault(number, state) != state:
                    findings.observe(number, state)
    return findings


def pieces(evidence: Evidence) -> list[Mapping[Any, Any] | Constraint]:
    """The mappings and constraints of some evidence, as a flat list and without gaps."""
    return [
        piece if isinstance(piece, Constraint) else {name: each for name, each in piece.items() if not is_gap(each)}
        for piece in _flattened(evidence)
    ]


def is_gap(finding: object) -> bool:
    """Whether a value says "unobserved": None, NaN, a masked entry, or pandas' NA or NaT."""
    if isinstance(finding, float | np.floating):
        return math.isnan(finding)
    if isinstance(finding, np.ndarray) and not finding.ndim:
        return np.ma.is_masked(finding) or is_gap(finding.item())
    return finding is None or type(finding).__name__ in ("NAType", "NaTType")


def _flattened(evidence: Any) -> list[Mapping[Any, Any] | Constraint]:
    if isinstance(evidence, (dict, Mapping, Constraint)):
        return [evidence]
    if evidence is None:
        return []
    if (row := _row(evidence)) is not None:
        # A column that is repeated gives two findings, and both hold.
        return [dict(row)] if len(dict(row)) == len(row) else [dict([cell]) for cell in row]
    if isinstance(evidence, str | bytes) or not isinstance(evidence, Iterable):
        raise QueryError(f"evidence is {{variable: state}}, a constraint or a list of those, not {evidence!r}")
    return [piece for part in evidence for piece in _flattened(part)]


def _row(row: Any) -> list[tuple[Any, Any]] | None:
    """The names and cells of a row of a table, in any of the forms that libraries give it; None for anything else."""
    if hasattr(type(row), "columns"):
        if len(row) != 1:
            raise QueryError(f"evidence is one case, and this table has {len(row):,} rows; score takes many cases")
        import narwhals

        return list(narwhals.from_native(row, eager_only=True).rows(named=True)[0].items())
    if hasattr(row, "items"):
        return list(row.items())
    if hasattr(row, "_fields"):  # of pandas' itertuples, whose first field is the index unless that is turned off
        labelled = type(row).__name__ == "Pandas" and row._fields[:1] == ("Index",)
        return list(zip(row._fields, row, strict=True))[labelled:]
    names = row.keys() if hasattr(row, "keys") else row.dtype.names if isinstance(row, np.void) else None
    return None if names is None else [(name, row[name]) for name in names]


def _add(findings: Findings, number: int, variable: Variable, finding: Any) -> None:
    if isinstance(finding, np.ndarray) and not finding.ndim:
        finding = finding[()]
    if isinstance(finding, bytes):
        finding = finding.decode(errors="replace")
    if hasattr(finding, "items"):
        findings.multiply((number,), _likelihoods(variable, finding.items()))
    elif isinstance(finding, str) or not isinstance(finding, Iterable):
        findings.observe(number, variable.index(finding))
    elif len(allowed := _one_of(variable, list(finding))) == 1:
        findings.observe(number, allowed.pop())
    else:
        findings.multiply((number,), np.array([state in allowed for state in range(variable.size)]))


def _one_of(variable: Variable, states: list[Any]) -> set[int]:
    if len(states) == variable.size > 1 and all(isinstance(state, Real) for state in states):
        check_not_weights(variable, states)
    return {variable.index(state) for state in states}


def check_not_weights(variable: Variable, numbers: list[Any]) -> None:
    """A list with a number for each state is meant as weights, unless those numbers are the states' own labels."""
    if {str(number).lower() for number in numbers} != {label.lower() for label in variable.states}:
        raise QueryError(
            f"a list means that {variable.name} has one of those states. To give a likelihood for each state, "
            f'write {{"{variable.states[0]}": {numbers[0]}, ...}}'
        )


def _likelihoods(variable: Variable, pairs: Iterable[tuple[object, Any]]) -> Table:
    """A state that is not listed has likelihood 0."""
    given: dict[int, float] = {}
    for state, weight in pairs:
        position = variable.index(state)
        what = f"the likelihood of {variable.name}={variable.states[position]}"
        if position in given:
            raise QueryError(f"{what} is given twice")
        try:
            given[position] = math.nan if isinstance(weight, complex) and weight.imag else float(weight)
        except (TypeError, ValueError, OverflowError):
            given[position] = math.nan
        if not 0 <= given[position] < math.inf:
            raise QueryError(f"{what} is {weight!r}; it must be a finite number that is not negative")
    return np.array([given.get(position, 0.0) for position in range(variable.size)])
