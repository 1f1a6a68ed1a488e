"""What now? The expected utility of each option of the next decision."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import Unpack

import numpy as np

from bucketwise.algebra.names import listing
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name
from bucketwise.decisions.exact import margin
from bucketwise.engine.options import Options, resolve_options
from bucketwise.errors import QueryError
from bucketwise.models.evidence import Evidence, pieces
from bucketwise.models.kinds import Diagram
from bucketwise.queries.common import unrolled
from bucketwise.queries.decisions.asking import build_problem, check_rows
from bucketwise.queries.decisions.meu import solution_of


@dataclass(frozen=True, repr=False)
class Advice(Tabular):
    """The options of one decision, each with the expected total utility of taking it now and going on well.

    The totals include what is already spent.

    Attributes:
        decision: Its name.
        utilities: The total of each option.
        best: The best options: several where they tie. `choose` is the first.
        pending: The observations that matter to the decision, and that the evidence does not give yet.
        risk_averse: Whether there is a risk tolerance, so that the totals are certain equivalents.
    """

    _KEYS = ("decision", "utilities", "best", "choose", "pending")

    decision: str
    utilities: dict[str, float]
    best: tuple[str, ...]
    pending: tuple[str, ...]
    risk_averse: bool = False

    @property
    def choose(self) -> str:
        """The first of the best options."""
        return self.best[0]

    def sheet(self) -> Sheet:
        waiting = f", without waiting to see {listing(self.pending)}" if self.pending else ""
        rows = [(option, value, "best" if option in self.best else "") for option, value in self.utilities.items()]
        title = f"Next decision: {self.decision}{waiting}"
        measure = "certain equivalent" if self.risk_averse else "expected utility"
        return Sheet(["option", measure, "verdict"], rows, len(rows), title)


def next_decision(
    diagram: Diagram,
    evidence: Evidence = None,
    *,
    decision: Name | None = None,
    risk_tolerance: float | None = None,
    **options: Unpack[Options],
) -> Advice:
    """What to do now, given the decisions taken and the findings so far, on the best path or off it.

    Args:
        diagram: An influence diagram.
        evidence: The option of each decision that has been taken, and what has been seen.
        decision: By default, the first that the evidence leaves open. A later one is valued as a commitment made now.
        risk_tolerance: As for `meu`.

    Raises:
        QueryError: No decision is left, or a finding depends on one that is still open.

    >>> from bucketwise import example
    >>> next_decision(example("oil-wildcatter"), {"Test": "yes", "Result": "closed"})
    Next decision: Drill
    option  expected utility  verdict
    no      -10
    yes     77.5              best
    """
    diagram, evidence = unrolled(diagram), pieces(evidence)
    stated, settings = build_problem(diagram, evidence, True, risk_tolerance), resolve_options(diagram, options)
    still_open = [
        number for number in diagram.indices(diagram.decision_order) if number not in stated.problem.findings.states
    ]
    if not still_open:
        raise QueryError("no decision is left to take")
    if (number := still_open[0] if decision is None else diagram.index(decision)) not in still_open:
        raise QueryError(f"{diagram.names[number]} is not a decision that is still to be taken")
    check_rows(stated, settings)
    variable, solution = stated.diagram.variables[number], solution_of(stated, settings)
    problem, found = solution.problem, solution.found
    own = found.options[problem.decisions.index(number)] if found and variable.size > 1 else None
    pending = own.scope[1:] if own else (problem.arcs or {}).get(number, ())
    if own and not pending:
        # What the decision cannot change is the same for each option.
        totals = solution.value + own._replace(table=own.table - own.table.max(), offset=0).utilities()
        best = own.best()
    else:
        taken = (build_problem(diagram, [evidence, {variable: o}], False, risk_tolerance) for o in variable.states)
        totals = np.array([solution_of(each, settings).value for each in taken])
        best = totals >= totals.max() - margin(problem, totals.max())
    return Advice(
        variable.name,
        dict(zip(variable.states, totals.tolist(), strict=True)),
        tuple(compress(variable.states, best)),
        tuple(diagram.names[each] for each in sorted(pending)),
        problem.multiplied,
    )
