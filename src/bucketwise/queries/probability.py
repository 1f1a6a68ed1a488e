"""The probability of evidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from bucketwise.algebra.results import plain
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import answer, as_network, build_problem

if TYPE_CHECKING:
    from bucketwise.models.kinds import Diagram


@dataclass(frozen=True, order=True, repr=False)
class Probability:
    """A probability, or a weight of a Markov network, of any magnitude. `float(...)` rounds it to a float's range.

    Attributes:
        log10: Its logarithm, which is right at any magnitude. Minus infinity for zero.
    """

    scaled: Scaled

    @property
    def log10(self) -> float:
        """Minus infinity for zero."""
        return self.scaled.log10

    def to_dict(self) -> dict[Any, Any]:
        """`value` and `log10`, fit for `json.dumps`. Each is None where it is not finite."""
        return {"value": plain(float(self)), "log10": plain(self.log10)}

    def __float__(self) -> float:
        return float(self.scaled)

    def __bool__(self) -> bool:
        return bool(self.scaled)

    def __format__(self, spec: str) -> str:
        if not self or abs(self.log10) < 300:
            return format(float(self), spec or ".6g")
        from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

        wide = Context(prec=17, Emax=MAX_EMAX, Emin=MIN_EMIN)
        number = wide.multiply(Decimal(self.scaled.mantissa), wide.power(2, int(self.scaled.exponent)))
        return format(number, spec or ".6g")

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return f"Probability({self})"


def probability(model: Network | Diagram, evidence: Evidence = None, **options: Unpack[Options]) -> Probability:
    """P(evidence). For a Markov network, the partition function restricted to the evidence.

    Args:
        model: A Bayesian or Markov network, or an influence diagram, whose open decisions follow the best policies.
        evidence: `{variable: state}`, with a list of states or `{state: likelihood}` allowed for a state; a `Clause`
            or `Relation`; a row of a data frame; or a list of those. None and NaN mean unobserved.
        options: See `Options`.

    Returns:
        A `Probability` of any magnitude: use `float(...)` or `log10`. It is zero for impossible evidence.

    Raises:
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: The query does not fit the memory limit or the time limit.

    >>> from bucketwise import example
    >>> probability(example("smoking"), {"Smoking": "yes", "Cancer": "yes"})
    Probability(0.03)
    """
    model, evidence, options = as_network(model, evidence, options, ())
    return Probability(answer(model, build_problem(model, evidence, Question()), options).value)


def probability_from(model: Network, variables: None, problem: Problem, outcome: Outcome) -> Probability:
    return Probability(outcome.value)
