"""Fitting a network's tables to cases: by counting, or by EM (Dempster, Laird and Rubin 1977; Lauritzen 1995)."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Generic, Literal, NamedTuple, Unpack, overload

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.names import listing
from bucketwise.algebra.results import Result
from bucketwise.algebra.variables import Names, names_of
from bucketwise.caching import cached_property
from bucketwise.engine.execution import progress
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.errors import QueryError
from bucketwise.formats.cases.cells import CaseReader
from bucketwise.formats.cases.files import CaseFile
from bucketwise.formats.cases.frames import FrameCases
from bucketwise.formats.cases.sequences import sequence_column
from bucketwise.formats.cases.spool import spool
from bucketwise.formats.cases.weights import Weights
from bucketwise.formats.source import split_suffix
from bucketwise.models.chains import Chain, NoisyMax
from bucketwise.models.dynamic import DynamicNetwork
from bucketwise.models.estimation import can_be_fitted, parameter_counts, parameters, with_parameters
from bucketwise.models.evidence import Evidence
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.validation import row_text
from bucketwise.queries.common import require, require_whole
from bucketwise.queries.learning.expectation import Expected, Fitted, Independent, Sequential, with_tables
from bucketwise.queries.learning.priors import Experience, without_blanks, without_zeros
from bucketwise.queries.learning.steps import NO_SEQUENCES, StepReader
from bucketwise.queries.learning.structure import BINS, Arcs, network_over
from bucketwise.queries.learning.tables import opened, parts_of
from bucketwise.queries.learning.zeros import impossible_rows

ROUNDS, TOLERANCE = 200, 1e-7
MOST_SHOWN = 5
ZEROS = ("keep", "free")
FREED = 0.01  # where a zero starts if it is to be fitted


@dataclass(frozen=True, repr=False)
class Fit(Result, Generic[Fitted]):
    """A fitted model, and how the fitting went.

    Attributes:
        model: The network with its new tables. It keeps its structure, and its annotations but for the experience.
        bic: The Bayesian information criterion. Higher is better.
        history: log10 of the likelihood of the cases: under the starting tables, and then after each round.
        objective: What EM raises in each round: `history`, plus log10 of each fitted entry times its prior count.
        converged: Whether the last round gained less than the tolerance. If not, fit `model` again to go on.
        rows: How many rows were read.
        weights: The column that said how many cases each row stands for, or None.
        impossible: With `zeros="keep"`, how many rows were left out as impossible under the starting model.
        impossible_rows: The positions of the first 1,000 of those, counting from 0.
        hidden: The variables that were fitted although no case observes them.
        kept: The variables whose tables stay without being `fixed`: no case observes them or a descendant, or they
            follow a deterministic rule.
    """

    _KEYS = (
        "converged",
        "rounds",
        "history",
        "objective",
        "bic",
        "rows",
        "impossible",
        "impossible_rows",
        "hidden",
        "kept",
        "unreached",
        "weights",
    )

    model: Fitted
    history: tuple[float, ...]
    objective: tuple[float, ...]
    converged: bool
    rows: int
    impossible: int
    impossible_rows: tuple[int, ...]
    hidden: tuple[str, ...]
    kept: tuple[str, ...]
    weights: str | None
    _counts: list[tuple[Factor, list[Table]]] = field(compare=False)
    _weight: float = field(default=0, compare=False)  # of the cases
    _parameters: int = field(default=0, compare=False)  # a zero of the starting model is none

    @property
    def bic(self) -> float:
        """The natural log likelihood, less log(cases) / 2 for each free parameter of the fitted tables.

        Higher is better, as in bnlearn and pgmpy. Compare it only between fits to the same cases, with the same states.
        """
        return self.history[-1] * math.log(10) - self._parameters * math.log(self._weight or self.rows) / 2

    @property
    def rounds(self) -> int:
        """How many times the tables were estimated."""
        return len(self.history) - 1

    @cached_property
    def unreached(self) -> tuple[str, ...]:
        """The rows of fitted tables that no case reached, such as "P(Leak | Seal=worn)". They have only the prior."""
        found = []
        for table, counts in self._counts:
            noisy = isinstance(table, NoisyMax)
            scopes = [(cause, table.variables[-1]) for cause in table.variables[:-1]] if noisy else [table.variables]
            for scope, own in zip(scopes, counts[noisy:], strict=True):
                found += [row_text(scope, row) for row in np.argwhere(~own.any(axis=-1)).tolist()]
        return tuple(found)

    def summary(self, first_row: int = 0) -> Iterator[str]:
        """Lines for people. The rows are counted from `first_row`."""
        rounds = f"{self.rounds:,} round{'s' * (self.rounds != 1)}"
        ending = f"converged after {rounds}" if self.converged else f"NOT converged after {rounds}"
        yield f"Fitted to {self.rows - self.impossible:,} of {self.rows:,} rows; {ending}."
        if self.weights is not None:
            yield f"Each row counts as many cases as its {self.weights} says."
        yield f"log10 likelihood: {self.history[0]:.10g} at the start, {self.history[-1]:.10g} at the end"
        if self.hidden:
            yield f"Hidden, since no row observes them: {listing(self.hidden)}"
        if self.kept:
            yield f"Tables that stay, since the rows say nothing about them: {listing(self.kept)}"
        if self.impossible:
            rows = _some([str(row + first_row) for row in self.impossible_rows[:MOST_SHOWN]], self.impossible)
            yield f"Rows left out as impossible under the starting model (counting from {first_row}): {rows}"
        if self.unreached:
            yield f"Table rows that no case reached: {_some(self.unreached[:MOST_SHOWN], len(self.unreached))}"

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def _some(shown: list[str] | tuple[str, ...], count: int) -> str:
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


class Method(NamedTuple):
    """The arguments of `fit` that say how to estimate."""

    prior: float
    fixed: Names
    rounds: int
    tolerance: float
    seed: int
    weights: object
    experience: float | None
    zeros: str | None

    def check(self) -> None:
        if self.zeros not in (None, *ZEROS):
            raise QueryError(f"zeros is {listing(ZEROS, 'or')}, not {self.zeros!r}")
        experience = 0 if self.experience is None else self.experience
        for name, number in (("prior", self.prior), ("tolerance", self.tolerance), ("experience", experience)):
            if not (isinstance(number, Real) and 0 <= number <= 1e100):
                raise QueryError(f"the {name} must be a finite number that is not negative, not {number!r}")
        require_whole("the number of rounds", self.rounds, 1)
        require_whole("the seed", self.seed, 0)


def require_fittable(model: object) -> None:
    require(model, (BayesianNetwork, DynamicNetwork), "a Bayesian network or a dynamic one")


@overload
def fit(
    model: Fitted,
    cases: Any,
    evidence: Evidence = None,
    *,
    prior: float = 1,
    weights: str | None = None,
    experience: float | None = None,
    zeros: Literal["keep", "free"] | None = None,
    fixed: Names = (),
    rounds: int = ROUNDS,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    sequence: str | None = None,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Fit[Fitted]: ...
@overload
def fit(
    model: Arcs,
    cases: Any,
    evidence: Evidence = None,
    *,
    bins: int = BINS,
    prior: float = 1,
    weights: str | None = None,
    experience: float | None = None,
    zeros: Literal["keep", "free"] | None = None,
    fixed: Names = (),
    rounds: int = ROUNDS,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    sequence: str | None = None,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Fit[BayesianNetwork]: ...
def fit(
    model: Any,
    cases: Any,
    evidence: Evidence = None,
    *,
    bins: int = BINS,
    prior: float = 1,
    weights: str | None = None,
    experience: float | None = None,
    zeros: Literal["keep", "free"] | None = None,
    fixed: Names = (),
    rounds: int = ROUNDS,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    sequence: str | None = None,
    ignore: Names = (),
    **options: Unpack[Options],
) -> Fit[Any]:
    """Estimate a network's tables from cases: by counting where they are complete, and otherwise by EM.

    EM climbs from the model's own tables to a local optimum, and takes gaps as missing at random. A row of all zeros
    is a blank to fill. A noisy-OR or noisy-MAX stays one. The steps of a dynamic network share their tables.

    Args:
        model: A `BayesianNetwork` or a `DynamicNetwork`. A variable without a column is hidden. Or a list of arcs
            `(parent, child)` between columns, and of lone names. The states then come from the cases.
        cases: A pandas, Polars or Arrow table, whose columns are read as in `score`, or the path of a CSV or Parquet
            file, which is read in constant memory. For a dynamic network, each row is a step.
        evidence: Holds in every row.
        bins: With arcs, a numeric column of more distinct values than this is cut into so many intervals, at its
            quantiles. The outer two are open.
        prior: Is added to the count of each entry. With 0 the result is the maximum-likelihood one, and a row that no
            case reaches stays as it was.
        weights: The column that says how many cases each row stands for. Netica's NumCases and Hugin's # do so by
            themselves.
        experience: How many earlier cases stand behind each table row, in its proportions and in place of `prior`.
            The default is what the model has stored, and 0 is a fresh start.
        zeros: For cases that need an entry of zero: "keep" leaves them out, with a warning, and "free" fits such
            entries too. By default zeros stay, and such a case is an error.
        fixed: The variables whose tables stay as they are.
        rounds: The most rounds of EM.
        tolerance: EM stops when a round raises its objective by no more than this share of the log likelihood.
        seed: For the random start of tables that do not tell a hidden variable's states apart.
        sequence: For a dynamic network, a column that tells several sequences apart.
        ignore: Columns to leave out, although they name variables.

    Returns:
        A `Fit`, with the new `model`.

    Raises:
        QueryError: No column names a variable, a cell names no state, there is no row, or a column called count or
            Freq is given neither as `weights` nor in `ignore`.
        ImpossibleEvidence: A row is impossible under the starting model, or with `zeros="keep"` every row is.
        TooLarge: A row does not fit the memory limit, or the time limit has passed.

    >>> import pandas as pd
    >>> from bucketwise import example
    >>> cases = pd.DataFrame({"Smoking": ["yes", "no", "no", "no", None], "Cancer": ["yes", "no", "no", "no", "no"]})
    >>> fitted = fit(example("smoking"), cases)
    >>> fitted.converged, round(fitted.model.table("Smoking")["yes"], 2)
    (True, 0.31)
    """
    if isinstance(model, Iterable) and not isinstance(model, str):
        model = network_over(model, cases, bins, weights, names_of(ignore))
    require_fittable(model)
    method = Method(prior, fixed, rounds, tolerance, seed, weights, experience, zeros)
    settings = resolve_options(model, options)
    with opened(cases, model) as table:
        reader = CaseReader(model, table.header, names_of(ignore), table.decimal_commas)
        found = fit_cases(model, table, reader, evidence, sequence, method, settings)
    if found.impossible:
        warnings.warn(
            f"{found.impossible:,} of {found.rows:,} rows are impossible under the starting model, whose zeros stay, "
            "and are left out; impossible_rows says which",
            stacklevel=2,
        )
    return found


def fit_cases(
    model: Fitted,
    table: CaseFile | FrameCases,
    reader: CaseReader,
    evidence: Evidence,
    sequence: str | None,
    method: Method,
    settings: Settings,
) -> Fit[Fitted]:
    method.check()
    fixed = set(model.indices(method.fixed))
    taken = {*reader.used, *reader.ignored, *([] if sequence is None else [sequence_column(table.header, sequence)])}
    is_hugin = split_suffix(getattr(table, "path", ""))[1] == ".dat"
    weights = Weights(table.header, method.weights, taken, table.decimal_commas, is_hugin)
    free = {number: table for number, table in enumerate(_tables(model)) if model.index(table.names[-1]) not in fixed}
    filled = with_tables(model, {n: new for n, old in free.items() if (new := without_blanks(old)) is not old})
    with spool(held := settings.parameters.spooled_bytes) as one, spool(held) as other:
        sample: Independent | Sequential
        if isinstance(filled, DynamicNetwork):
            steps = StepReader(filled, table.header, reader, evidence, sequence)
            sample = Sequential(filled, steps, weights, settings, one)
        elif sequence is None:
            sample = Independent(filled, reader, weights, evidence, settings, (one, other))
        else:
            raise QueryError(NO_SEQUENCES)
        by_steps = isinstance(model, DynamicNetwork) and sequence is None
        sample.read(parts_of(table, reader, sample.positions, settings, by_steps))
        if not sample.rows or not sample.observed:
            what = "every cell that names a variable's state is empty" if sample.rows else "the table has no rows"
            raise QueryError(f"there is nothing to fit to: {what}")
        return _climbed(model, sample, fixed, method, settings)


def _tables(model: BayesianNetwork | DynamicNetwork) -> Sequence[Factor]:
    return [each.table for each in model.templates] if isinstance(model, DynamicNetwork) else model.factors


def _climbed(
    model: Fitted, sample: Independent | Sequential, fixed: set[int], method: Method, settings: Settings
) -> Fit[Fitted]:
    """Run rounds of EM. With complete cases, one round of counting gives the answer."""
    start = {
        number: table
        for number, (table, scope) in enumerate(zip(sample.tables, sample.scopes, strict=True))
        if scope[-1] in sample.relevant and scope[-1] not in fixed and can_be_fitted(table)
    }
    hidden = sorted(sample.relevant - sample.observed)
    complete = all(sample.always.issuperset(sample.scopes[n]) and not isinstance(t, NoisyMax) for n, t in start.items())
    names, given = model.names, _tables(model)
    children = {number: names[sample.scopes[number][-1]] for number in start}
    experience = Experience(model, {n: given[n] for n in start}, children, method.experience, sample.digest)
    if method.zeros == "free":
        start = {number: without_zeros(table, FREED) for number, table in start.items()}
    tables = _told_apart(sample, start, hidden, np.random.default_rng(method.seed))
    priors = {number: experience.priors(number, table, method.prior) for number, table in start.items()}

    def objective(expected: Expected) -> float:
        return expected.log10 + sum(map(_log10_prior, tables.values(), priors.values()))

    began, first = settings.budget.elapsed, sample.expected(tables)
    if first.impossible and (method.zeros != "keep" or not first.weight):
        raise impossible_rows(sample, tables, first)
    if not first.weight:
        raise QueryError("there is nothing to fit to: every row has the weight 0")
    expected, history, objectives, converged = first, [first.log10], [objective(first)], False
    seconds = (settings.budget.elapsed - began) * (1 if complete else min(method.rounds, 20))
    with progress.showing(settings, seconds, "Fitting") as show:
        while not converged and len(history) <= method.rounds:
            counts = {n: parameter_counts(table, expected.counts[n]) for n, table in tables.items()}
            totals = {number: _added(counts[number], priors[number]) for number in tables}
            tables = {number: with_parameters(table, totals[number]) for number, table in tables.items()}
            is_last = complete or len(history) == method.rounds
            if is_last and isinstance(sample, Sequential) and not first.impossible:
                expected = Expected({}, sample.log10(tables))
            else:
                expected = sample.expected(tables)
            history.append(expected.log10)
            objectives.append(objective(expected))
            converged = complete or objectives[-1] - objectives[-2] <= method.tolerance * max(abs(history[-1]), 1)
            if show:
                show((len(history) - 1) / method.rounds)

    moved = {sample.scopes[number][-1] for number in tables}
    return Fit(
        with_tables(model, tables).with_annotations(experience.annotations(totals, converged)),
        tuple(history),
        tuple(objectives),
        converged,
        sample.rows,
        first.impossible,
        tuple(first.impossible_rows),
        tuple(names[variable] for variable in hidden),
        tuple(name for variable, name in enumerate(names) if variable not in moved and variable not in fixed),
        sample.weights.name,
        [(table, counts[number]) for number, table in tables.items()],
        first.weight,
        sum(int(np.count_nonzero(own)) - own[..., 0].size for table in start.values() for own in parameters(table)),
    )


def _added(counts: Sequence[Table], priors: Sequence[Table]) -> list[Table]:
    return [count + prior for count, prior in zip(counts, priors, strict=True)]


def _log10_prior(table: Factor, counts: Sequence[Table]) -> float:
    pairs = zip(parameters(table), counts, strict=True)
    return sum(float((count[own > 0] * np.log10(own[own > 0])).sum()) for own, count in pairs)


def _told_apart(
    sample: Independent | Sequential, tables: dict[int, Factor], hidden: list[int], random: np.random.Generator
) -> dict[int, Factor]:
    """EM never separates two hidden states that the children treat alike, so those children's tables are shaken."""
    children: dict[int, list[int]] = {variable: [] for variable in hidden}
    for number, (*parents, child) in enumerate(sample.scopes):
        for parent in children.keys() & set(parents) - {child} if child in sample.relevant else ():
            children[parent].append(number)
    shaken = set()
    for variable, numbers in children.items():
        numbers = [number for number in numbers if sample.scopes[number][-1] in sample.observed] or numbers
        effects = np.hstack([_by_state(sample.tables[n], sample.scopes[n].index(variable)) for n in numbers])
        if len(np.unique(effects, axis=0)) < len(effects):
            shaken.update(numbers)

    def shake(table: Factor) -> Factor:
        spread = sample.settings.parameters.hidden_spread
        return with_parameters(table, [own * random.lognormal(0, spread, own.shape) for own in parameters(table)])

    return {number: shake(table) if number in shaken else table for number, table in tables.items()}


def _by_state(table: Factor, axis: int) -> Table:
    """A row of a table's numbers for each state of one parent."""
    own = np.moveaxis(table.links[axis], 1, 0) if isinstance(table, Chain) else np.moveaxis(table.values, axis, 0)
    return own.reshape(len(own), -1)
