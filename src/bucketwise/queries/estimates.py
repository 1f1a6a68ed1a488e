"""Estimates with standard errors, for sums that are too wide to be exact."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.algebra.names import hyphenated
from bucketwise.algebra.results import Result
from bucketwise.algebra.scaled import ZERO, Scaled
from bucketwise.algebra.tabular import Sheet
from bucketwise.algebra.variables import Names, names_of
from bucketwise.caching import cached_property
from bucketwise.engine.execution.outcome import NOTHING, Outcome
from bucketwise.engine.options import Options, Settings, refuse_client, resolve_options
from bucketwise.engine.parameters import DEFAULTS
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.errors import QueryError
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import Network
from bucketwise.queries.common import as_network, build_problem, require_whole
from bucketwise.queries.counting import rounded_count_problem
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.marginals import Marginals, marginals_problem
from bucketwise.queries.probability import Probability
from bucketwise.solvers.sampling.solver import estimated

if TYPE_CHECKING:
    from bucketwise.models.constraints import ConstraintNetwork
    from bucketwise.models.kinds import Diagram

WANTS_MARGINALS = {"probability": False, "pr": False, "count": False, "marginals": True, "mar": True}
TOO_UNEVEN = "the samples are too uneven to tell the error"


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """An estimate of P(evidence), of a Markov network's partition function, or of a count.

    Attributes:
        log10: Of the estimate, at any magnitude. `value` is the estimate itself, rounded to a float's range.
        standard_error: Of `log10`. It is 0 if the value is exact, and infinite if it cannot be told.
        exact: Whether the value is the one that `probability` or `count` gives, to rounding.
        reliable: False where the error cannot be told. The value is then likely too low.
        samples: How many particles the estimate rests on.
    """

    _KEYS = ("log10", "value", "standard_error", "exact", "reliable", "samples")

    scaled: Scaled
    standard_error: float = 0.0
    samples: int = 0

    @property
    def log10(self) -> float:
        """Minus infinity for zero, which is only given when it is exact."""
        return self.scaled.log10

    @property
    def value(self) -> float:
        """Rounded to a float's range, as `float(...)` is."""
        return float(self.scaled)

    @property
    def exact(self) -> bool:
        """Whether the value is the one that `probability` or `count` gives, to rounding."""
        return self.standard_error == 0

    @property
    def reliable(self) -> bool:
        """False where the samples are too uneven, or fail a check. The value is then likely too low."""
        return self.standard_error < math.inf

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if self.exact:
            return f"{Probability(self.scaled)}  (log10 {self.log10:.10g}, exact)"
        if not self.reliable:
            return f"{Probability(self.scaled):.1g}  (log10 {self.log10:.1f}, an unreliable estimate: {TOO_UNEVEN})"
        places = max(1 - math.floor(math.log10(self.standard_error)), 1)
        error = f"an estimate with standard error {self.standard_error:.{places}f}"
        return f"{Probability(self.scaled):.{places}g}  (log10 {self.log10:.{places}f}, {error})"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"


@dataclass(eq=False, repr=False)
class EstimatedMarginals(Marginals):
    """Like `Marginals`, a `Factor` for each variable by name, with a standard error for each probability.

    Attributes:
        standard_error: A `Factor` for each variable, by name.
        exact: Whether the values are those that `marginals` gives.
        reliable: False where the errors cannot be told. They are then infinite, and the values can be far off.
        samples: How many particles the estimates rest on.
        probability: An `Estimate` of P(evidence).
    """

    _errors: Table  # laid out as the entries are
    _estimate: Estimate

    @property
    def probability(self) -> Estimate:  # type: ignore[override]
        """Of the evidence."""
        return self._estimate

    @property
    def exact(self) -> bool:
        """Whether the values are those that `marginals` gives."""
        return self._estimate.exact and not self._errors.any()

    @property
    def reliable(self) -> bool:
        """False where the samples are too uneven, or fail a check. The errors are then infinite."""
        return self._estimate.reliable and bool(np.isfinite(self._errors).all())

    @property
    def samples(self) -> int:
        """How many particles the estimates rest on."""
        return self._estimate.samples

    @cached_property
    def standard_error(self) -> Marginals:
        """A `Factor` for each variable, by name, with the standard error of each probability."""
        return _Errors(self._model, self._asked, self._observed, self._errors, ZERO)

    def sheet(self) -> Sheet:
        plain = super().sheet()
        if self.exact:
            return plain._replace(title="Exact marginals")
        errors = (error for factor in self.standard_error.values() for error in factor.values.tolist())
        rows = ((*row, error) for row, error in zip(plain.rows, errors, strict=True))
        title = "Estimated marginals" if self.reliable else f"Unreliable estimates: {TOO_UNEVEN}"
        return Sheet(["variable", "state", "estimate", "standard error"], rows, plain.length, title)


class _Errors(Marginals):
    def to_numpy(self) -> Table:
        unobserved = self._layout()[1]
        errors = np.zeros(len(unobserved))
        errors[unobserved] = self._entries
        return errors

    def sheet(self) -> Sheet:
        return super().sheet()._replace(columns=["variable", "state", "standard error"])


@overload
def estimate(
    model: Network | Diagram,
    task: Literal["marginals", "mar"] = ...,
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    seed: int | None = ...,
    samples: int | None = ...,
    **options: Unpack[Options],
) -> EstimatedMarginals: ...
@overload
def estimate(
    model: Network | Diagram | ConstraintNetwork,
    task: Literal["probability", "pr", "count"],
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    seed: int | None = ...,
    samples: int | None = ...,
    **options: Unpack[Options],
) -> Estimate: ...
@overload
def estimate(
    model: Network | Diagram | ConstraintNetwork,
    task: str,
    evidence: Evidence = ...,
    *,
    variables: Names | None = ...,
    seed: int | None = ...,
    samples: int | None = ...,
    **options: Unpack[Options],
) -> Estimate | EstimatedMarginals: ...
def estimate(
    model: Network | Diagram | ConstraintNetwork,
    task: str = "marginals",
    evidence: Evidence = None,
    *,
    variables: Names | None = None,
    seed: int | None = None,
    samples: int | None = None,
    **options: Unpack[Options],
) -> Any:
    """P(evidence), the marginals or a count: exact where that is within reach, or else estimated until the time is up.

    The estimates come from sequential Monte Carlo, guided by weighted mini-buckets, annealed, or steered by a
    satisfiability solver. Two standard errors cover the truth about 95% of the time. Where the weights are too uneven
    to tell, `reliable` is False.

    Args:
        model: A Bayesian or Markov network, or an influence diagram whose best policies can be found exactly. For
            "count", a constraint network.
        task: "marginals", "probability" or "count". The commands' names "mar" and "pr" will do too.
        evidence: As for `marginals`.
        variables: Those whose marginals are wanted. By default, all.
        seed: Of the random numbers. How many are drawn in the time still varies, unless `samples` is given.
        samples: Stop after the work of about this many particles. With a seed, the estimate then repeats exactly.
        options: See `Options`. Without `samples`, `time_limit` is 10 seconds by default.

    Returns:
        An `Estimate` for "probability" and "count", and `EstimatedMarginals` for "marginals". Each has
        `standard_error`, `exact` and `reliable`.

    Raises:
        ImpossibleEvidence: Marginals are wanted, and the evidence is proved to have probability zero.
        QueryError: A name, a state or an option does not fit the model.
        TooLarge: No sample had any weight in the time, or not even the sampler fits the memory limit.

    >>> from bucketwise import example
    >>> found = estimate(example("smoking"), "marginals", {"XRay": "yes"}, time_limit=5, seed=1)
    >>> found.exact, round(found["Cancer"]["yes"], 3), found.standard_error["Cancer"]["yes"]
    (True, 0.361, 0.0)
    """
    last = None
    for last in estimates(model, task, evidence, variables, seed, samples, options):  # noqa: B007
        pass
    return last


def estimates(
    model: Any,
    task: str,
    evidence: Evidence,
    variables: Names | None,
    seed: int | None,
    samples: int | None,
    options: Options,
) -> Generator[Any, None, None]:
    """Each result of `estimate` so far. There is at least one."""
    _check(task, variables, seed, samples)
    if samples is None and options.get("time_limit") is None:
        options = {**options, "time_limit": DEFAULTS.estimate_seconds}
    variables = None if variables is None else names_of(variables)
    wants_marginals = WANTS_MARGINALS[hyphenated(task)]
    network, evidence, options = as_network(model, evidence, options, variables if wants_marginals else ())
    settings = resolve_options(network, options)
    refuse_client(settings, "an estimate is made in this process")
    if hyphenated(task) == "count":
        problem, factor = rounded_count_problem(network, evidence)
        for found, _, _ in _answers(problem, settings, seed, samples, counts=True):
            yield replace(found, scaled=found.scaled.times(factor))
        return
    problem = (
        marginals_problem(network, evidence, variables)
        if wants_marginals
        else build_problem(network, evidence, Question())
    )
    check_empty_rows(network, problem, settings)

    for found, entries, errors in _answers(problem, settings, seed, samples):
        if not wants_marginals:
            yield found
            continue
        if not found.scaled:
            from bucketwise.queries.impossibility import impossible

            raise impossible(network, problem, options)
        asked, observed = problem.question.marginals, problem.findings.states
        yield EstimatedMarginals(network, asked, observed, entries, found.scaled, errors, found)


def _check(task: object, variables: Names | None, seed: object, samples: object) -> None:
    if not isinstance(task, str) or hyphenated(task) not in WANTS_MARGINALS:
        raise QueryError(
            f"the task of an estimate is 'marginals', 'probability' or 'count', not {task!r}; for others try bounds"
        )
    if variables is not None and not WANTS_MARGINALS[hyphenated(task)]:
        raise QueryError(f"{'count' if hyphenated(task) == 'count' else 'pr'} takes no query variables")
    if seed is not None:
        require_whole("the seed", seed, 0)
    if samples is not None and not (isinstance(samples, Integral) and 1 <= int(samples) <= 10**15):
        raise QueryError(f"the number of samples must be a whole number from 1 to 10^15, not {samples!r}")


def _answers(
    problem: Problem, settings: Settings, seed: int | None, samples: int | None, counts: bool = False
) -> Iterator[tuple[Estimate, Table, Table]]:
    """The sum, the marginals and their errors, as they improve."""
    for found in estimated(problem, settings, seed, samples, counts):
        if isinstance(found, Outcome):
            yield Estimate(found.value), found.marginals, np.zeros(len(found.marginals))
            return
        (summary, target), entries, errors = found, NOTHING, NOTHING
        if target and target.asks_marginals:
            places, known = target.marginal_entries
            entries = np.where(places >= 0, summary.marginals, known)
            errors = np.where(places >= 0, summary.marginal_errors, 0)
        yield Estimate(Scaled.exp(summary.log), summary.log_error / math.log(10), summary.samples), entries, errors
