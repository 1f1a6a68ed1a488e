"""The value of perfect information: of some variables, or of each one in a ranked table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack, overload

from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Names
from bucketwise.decisions.exact import margin
from bucketwise.decisions.limited import arcs_of
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.strategies import recalled
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.errors import QueryError
from bucketwise.models.evidence import Evidence
from bucketwise.models.kinds import Diagram
from bucketwise.queries.common import unrolled
from bucketwise.queries.decisions.asking import Stated, build_problem, check_rows
from bucketwise.queries.decisions.meu import solution_of


@dataclass(frozen=True, repr=False)
class InformationValue(Tabular):
    """What it is worth to see some variables.

    Attributes:
        variables: Their names.
        informed: The maximum expected utility with them.
        uninformed: And without.
        value: The difference: the most that the information is worth paying for.
        before: The first decision that is told of them.
    """

    _KEYS = ("variables", "before", "value", "informed", "uninformed")

    variables: tuple[str, ...]
    informed: float
    uninformed: float
    before: str | None = None

    @property
    def value(self) -> float:
        """The most that the information is worth paying for."""
        return max(0.0, self.informed - self.uninformed)

    def sheet(self) -> Sheet:
        title = f"Value of perfect information about {', '.join(self.variables)}: {self.value:.10g}"
        return Sheet(
            ["information", "expected utility"], [("with", self.informed), ("without", self.uninformed)], 2, title
        )

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True, eq=False, repr=False)
class InformationRanking(Tabular, Mapping[str, InformationValue]):
    """The `InformationValue` of each chance variable that can be seen before some decision, most valuable first."""

    _values: dict[str, InformationValue]

    def sheet(self) -> Sheet:
        rows = ((name, worth.before, worth.value, worth.informed) for name, worth in self._values.items())
        return Sheet(
            ["variable", "seen before", "value", "MEU with it"], rows, len(self), "Value of perfect information"
        )

    def __getitem__(self, name: str) -> InformationValue:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@overload
def value_of_information(
    diagram: Diagram,
    variables: None = None,
    evidence: Evidence = None,
    *,
    before: Name | None = None,
    risk_tolerance: float | None = None,
    **options: Unpack[Options],
) -> InformationRanking: ...
@overload
def value_of_information(
    diagram: Diagram,
    variables: Names,
    evidence: Evidence = None,
    *,
    before: Name | None = None,
    risk_tolerance: float | None = None,
    **options: Unpack[Options],
) -> InformationValue: ...
def value_of_information(
    diagram: Diagram,
    variables: Names | None = None,
    evidence: Evidence = None,
    *,
    before: Name | None = None,
    risk_tolerance: float | None = None,
    **options: Unpack[Options],
) -> Any:
    """What it is worth to see chance variables before a decision.

    Args:
        diagram: An influence diagram.
        variables: One variable, or several that are seen together. Without any, each chance variable is valued alone,
            at the earliest decision that does not influence it, and the result is an `InformationRanking`.
        evidence: As for `meu`.
        before: The decision, by default the first. With limited recall it alone is told; by default, each one is that
            does not influence the variables.
        risk_tolerance: As for `meu`. The value is then the gain in certain equivalent.

    Raises:
        QueryError: A variable is a decision, or is influenced by `before` or by a later decision.

    >>> from bucketwise import example
    >>> worth = value_of_information(example("oil-wildcatter"), "Oil")
    >>> round(worth.informed, 9), round(worth.value, 9)
    (55.0, 32.5)
    >>> list(value_of_information(example("oil-wildcatter")))
    ['Oil', 'Result']
    """
    diagram = unrolled(diagram)
    stated = build_problem(diagram, evidence, False, risk_tolerance)
    if before is not None and not diagram.is_decision(before):
        raise QueryError(f"information comes before a decision, and {diagram.variable(before).name} is not one")
    if variables is None or before is not None:
        diagram.require_order()
    moment = None if before is None else diagram.index(before)
    settings = resolve_options(diagram, options)
    if variables is None:
        return _ranking(stated, moment, settings)
    if not (asked := diagram.indices(variables)):
        raise QueryError("name at least one variable")
    for name in filter(diagram.is_decision, map(diagram.names.__getitem__, asked)):
        raise QueryError(f"{name} is a decision; only a chance variable has a value of information")
    told = _told(stated, asked, moment, earliest=False)
    check_rows(stated, settings)
    return _worth(stated, asked, told, solution_of(stated, settings).value, settings)


def _ranking(stated: Stated, moment: int | None, settings: Settings) -> InformationRanking:
    problem = stated.problem
    check_rows(stated, settings)
    uninformed, values = solution_of(stated, settings).value, []
    for number in sorted(child for child in problem.model.children.values() if child < len(problem.names)):
        settings.budget.check()
        if number not in problem.assigned and (told := _told(stated, [number], moment, earliest=True)):
            values.append(_worth(stated, [number], told, uninformed, settings))
    return InformationRanking({worth.variables[0]: worth for worth in sorted(values, key=lambda worth: -worth.value)})


def _told(stated: Stated, asked: Sequence[int], moment: int | None, earliest: bool) -> Sequence[int]:
    """The open decisions that learn the variables. Where `earliest` is false, none is an error."""
    diagram, problem = stated
    decisions, names = problem.decisions, diagram.names
    if diagram.recall == "limited":
        graph = arcs_of(problem)
        wanted, causes = [decision for decision in decisions if moment in (None, decision)], graph.ancestors(asked)
        told = [decision for decision in wanted if decision not in causes]
        if wanted and not (told or earliest):
            name = next(names[number] for number in asked if number in graph.descendants(wanted[:1]))
            raise QueryError(f"{name} cannot be seen before {names[wanted[0]]}, which influences it")
        return told
    cause = problem.last_cause(asked)
    time = cause + 1 if earliest else 0
    if moment is not None:
        time = sum(diagram.stages[names[decision]] < diagram.stages[names[moment]] for decision in decisions)
    if cause < time:
        return decisions[time:]
    if earliest:
        return ()
    name = next(names[number] for number in asked if problem.last_cause([number]) == cause)
    advice = f" It can be seen before {names[decisions[cause + 1]]} at the earliest." if decisions[cause + 1 :] else ""
    raise QueryError(
        f"{name} cannot be seen before {names[decisions[time]]}: the decision {names[decisions[cause]]} influences it."
        + advice
    )


def _worth(
    stated: Stated, asked: Sequence[int], told: Sequence[int], uninformed: float, settings: Settings
) -> InformationValue:
    diagram, problem = stated
    news = [number for number in asked if number not in problem.assigned]
    if problem.arcs is not None:
        arcs = {d: tuple(dict.fromkeys([*own, *news])) if d in told else own for d, own in problem.arcs.items()}
        problem = replace(problem, arcs=arcs)
    if diagram.recall == "limited":
        problem = _reordered(problem, arcs_of(stated.problem).ancestors(news))
    else:
        time = len(problem.decisions) - len(told)
        problem = replace(problem, seen=tuple(min(t, time) if v in news else t for v, t in enumerate(problem.seen)))
    # An order that is listed for the diagram as it is would break the blocks of the informed one.
    freely = replace(settings, order=None) if isinstance(settings.order, tuple) else settings
    informed = solution_of(Stated(diagram, problem), freely).value
    if informed <= uninformed + margin(problem, uninformed):
        informed = uninformed
    names = diagram.names
    return InformationValue(tuple(names[n] for n in asked), informed, uninformed, names[told[0]] if told else None)


def _reordered(problem: DecisionProblem, first: set[int]) -> DecisionProblem:
    """With these variables before all others, so that the new arcs from them point forward."""
    assert problem.arcs is not None
    causal_order = tuple(sorted(problem.causal_order, key=lambda variable: variable not in first))
    order = tuple(variable for variable in causal_order if variable in problem.arcs)
    seen = recalled(len(problem.seen), order, problem.arcs)
    return replace(problem, causal_order=causal_order, decisions=order, seen=seen)
