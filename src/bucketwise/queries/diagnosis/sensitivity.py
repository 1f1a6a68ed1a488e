"""Which numbers matter: the derivative of a posterior by every entry of every table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.algebra.variables import Name, Names
from bucketwise.caching import cached_property
from bucketwise.engine.execution.outcome import Outcome, added
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.problems.problem import Problem, Question
from bucketwise.engine.problems.rules import with_settled_rules
from bucketwise.errors import QueryError
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, resolve
from bucketwise.models.kinds import Diagram
from bucketwise.models.networks import BayesianNetwork
from bucketwise.models.parameters import TABLE, NoisyDerivatives, by_parameters, parameters_of
from bucketwise.queries.common import build_problem, require_network, target_numbers, unrolled
from bucketwise.queries.empty_rows import check_empty_rows
from bucketwise.queries.impossibility import impossible
from bucketwise.solvers.series import solve_each
from bucketwise.solvers.solve import solve

if TYPE_CHECKING:
    from bucketwise.queries.decisions.sensitivity import DecisionSensitivity

# Where an entry makes the evidence impossible by reaching 0 or 1, all states of the target tie at probability zero.
# That is no change of the most probable state, so tipping points this close to 0 or 1 are ignored.
MARGIN = 1e-9


class Entry(NamedTuple):
    """One number of a table, from `Sensitivity.ranked`.

    Attributes:
        label: Such as "P(Cancer=yes | Smoking=no)".
        value: The number as it is.
        derivative: Of the target's posterior by it.
        tips_at: The nearest value at which another state of the target becomes the most probable, or None.
        tips_to: That state.
    """

    label: str
    value: float
    derivative: float
    tips_at: float | None
    tips_to: str | None


class Swing(NamedTuple):
    """What moving one number down and up does, from `Sensitivity.swings`.

    Attributes:
        label: Such as "P(Cancer=yes | Smoking=no)".
        values: The number, moved down and up.
        posteriors: Of the target, at each.
    """

    label: str
    values: tuple[float, float]
    posteriors: tuple[float, float]


@dataclass(eq=False, repr=False)
class Sensitivity(Tabular):
    """How a posterior changes as one entry moves and the rest of its row scales in proportion. NaN at an entry of 1.

    It is NaN at entries of 0 too, where a search answered and would have taken long over the tables with zeros.
    Indexing by a variable's name gives the derivatives by its table. `ranked()` lists the steepest first.

    Attributes:
        target: Such as "Cancer=yes".
        probability: Of the target, given the evidence.
        derivatives: By name, a `Factor` shaped like each table that is written out.
        noisy: By name, the `NoisyDerivatives` of the other noisy tables.
    """

    _KEYS = ("target", "probability", "derivatives", "noisy")

    probability: float
    _model: BayesianNetwork
    _target: dict[int, int]
    _derivatives: Table
    _problem: Problem
    _settings: Settings

    @cached_property
    def derivatives(self) -> dict[str, Factor]:
        """Shaped like each variable's table, for all tables that are written out."""
        blocks = enumerate(parameters_of(self._model).blocks)
        return {block.factor.names[-1]: self._shaped(number) for number, block in blocks if block.kind == TABLE}

    @cached_property
    def noisy(self) -> dict[str, NoisyDerivatives]:
        """For the other noisy-OR and noisy-MAX tables."""
        return parameters_of(self._model).noisy(self._derivatives)

    def __getitem__(self, variable: Name) -> Factor:
        numbers = parameters_of(self._model).owned[self._model.index(variable)]
        if len(numbers) != 1:
            raise QueryError(f"the table of {variable} is not written out; `noisy` has the parameters of a noisy one")
        return self._shaped(numbers[0])

    def to_numpy(self) -> Table:
        """All the derivatives end to end, in the order of the variables."""
        return self._derivatives.copy()

    def ranked(self) -> Iterator[Entry]:
        """The entries that can move, steepest first. Their tipping points take a pass for each state of the target."""
        parameters, (tips, winners) = parameters_of(self._model), self._tipping
        states = self._model.variables[next(iter(self._target))].states
        movable = np.flatnonzero(~np.isnan(self._derivatives))
        steepness = _magnitudes(self._derivatives[movable])
        for at in movable[np.argsort(-steepness, kind="stable")].tolist():
            tip = (float(tips[at]), states[winners[at]]) if winners[at] >= 0 else (None, None)
            yield Entry(parameters.label(at), float(parameters.values[at]), float(self._derivatives[at]), *tip)

    def swings(self, spread: float = 0.1) -> Iterator[Swing]:
        """The exact posterior as an entry moves down and up by `spread` times its distance from 0 or 1, the nearer.

        Each row that matters gives its widest swing, and the widest come first.
        """
        if not 0 < spread < 1:
            raise QueryError(f"the spread is a share between 0 and 1, not {spread!r}")
        parameters, whole = parameters_of(self._model), solve(self._problem, self._settings)
        # The posterior is a ratio of two straight lines in any one entry, and this is the slope of the divisor.
        bend = by_parameters(self._model, whole.derivatives.over(whole.value))
        moves = np.outer([-spread, spread], np.minimum(parameters.values, 1 - parameters.values))
        changes = self._derivatives * moves / (1 + parameters.covaried(bend) * moves)
        # The two entries of a binary row tie, and then the last one stands for it.
        ends, widths = self.probability + changes, _magnitudes(np.nan_to_num(changes[1] - changes[0]))
        rows = set()
        for at in np.argsort(widths, kind="stable")[::-1][: np.count_nonzero(widths)].tolist():
            if parameters.rows[at] not in rows:
                rows.add(parameters.rows[at])
                values = parameters.values[at] + moves[:, at]
                yield Swing(parameters.label(at), tuple(values.tolist()), tuple(ends[:, at].tolist()))

    @property
    def target(self) -> str:
        """Such as "Cancer=yes"."""
        variables = self._model.variables
        return ", ".join(f"{variables[v].name}={variables[v].states[state]}" for v, state in self._target.items())

    def sheet(self) -> Sheet:
        columns = ["entry", "value", "derivative", "tips at", "to"]
        count = int(np.count_nonzero(~np.isnan(self._derivatives)))
        title, parameters = f"P({self.target} | evidence) = {self.probability:.6g}", parameters_of(self._model)
        if np.isnan(self._derivatives[~np.isnan(parameters.leverage)]).any():
            title += " (entries of 0 are left out: the search that answered would take too long over them)"
        return Sheet(columns, self.ranked(), count, title)

    def _shaped(self, block: int) -> Factor:
        return parameters_of(self._model).shaped(self._derivatives, block)

    @cached_property
    def _tipping(self) -> tuple[Table, Table]:
        """Each P(state, evidence) is a straight line in any one entry, so the most probable changes where two cross."""
        parameters = parameters_of(self._model)
        values = parameters.values
        moves, winners = np.full(values.size, np.inf), np.full(values.size, -1)
        if len(self._target) > 1:
            return moves, winners
        (variable,) = self._target
        size = self._model.variables[variable].size
        problem = self._problem._replace(question=self._problem.question._replace(runs=size))
        cases = (_restricted(problem, [_indicator(size, state)]) for state in range(size))
        outcomes = list(solve_each(cases, self._settings))
        best = max(outcomes, key=lambda outcome: outcome.value)
        for state, rival in enumerate(outcomes):
            gain = by_parameters(self._model, rival.derivatives.minus(best.derivatives, best.value))
            with np.errstate(all="ignore"):
                move = (1 - rival.value.over(best.value)) / parameters.covaried(gain)
            move[(values == 0) & (rival.lacks_zeros or best.lacks_zeros)] = np.nan
            inside = (values + move > MARGIN * values) & (1 - values - move > MARGIN * (1 - values))
            nearer = inside & (np.abs(move) < np.abs(moves))
            moves[nearer], winners[nearer] = move[nearer], state
        return values + moves, winners


@overload
def sensitivity(
    model: BayesianNetwork | Diagram,
    target: Mapping[Any, Any],
    evidence: Evidence = None,
    **options: Unpack[Options],
) -> Sensitivity: ...
@overload
def sensitivity(
    model: Diagram, target: None = None, evidence: Evidence = None, **options: Unpack[Options]
) -> DecisionSensitivity: ...
def sensitivity(
    model: BayesianNetwork | Diagram,
    target: Mapping[Any, Any] | None = None,
    evidence: Evidence = None,
    **options: Unpack[Options],
) -> Sensitivity | DecisionSensitivity:
    """The derivative of P(target | evidence) by every table entry, as the rest of the entry's row scales in proportion.

    Args:
        target: One state of a variable, as in `{"Cancer": "yes"}`, or of each of several. An influence diagram needs
            none: the result is then a `DecisionSensitivity`, about the maximum expected utility and the first decision.

    Returns:
        The derivatives, shaped like each variable's table and found by its name. `ranked()` lists the steepest.

    Raises:
        QueryError: The model is a Markov network, or the target is not a state.
        ImpossibleEvidence: The evidence has probability zero.

    >>> from bucketwise import example
    >>> found = sensitivity(example("smoking"), {"Cancer": "yes"})
    >>> round(found.probability, 3), round(found["Smoking"]["yes"], 3), round(found["Cancer"]["no", "yes"], 3)
    (0.037, 0.09, 0.7)
    """
    model = unrolled(model)
    if target is None:
        if not isinstance(model, InfluenceDiagram):
            raise QueryError("name the target: one state of a variable, such as Cancer=yes")
        from bucketwise.queries.decisions.sensitivity import decision_sensitivity

        return decision_sensitivity(model, evidence, options)
    if isinstance(model, InfluenceDiagram) and not model.decisions:
        model = model.following({})
    if isinstance(model, InfluenceDiagram):
        raise QueryError(
            "the sensitivity of a diagram takes no target; give findings as evidence=. For a posterior under fixed "
            "policies, ask about diagram.following(policies)"
        )
    settings, states = resolve_options(model, options), _target_states(model, target)
    problem = sensitivity_problem(model, [model.names[variable] for variable in states], evidence)
    check_empty_rows(model, problem, settings)
    # P(evidence) - P(target, evidence) would lose the digits of a nearly certain target, so the rest has its own runs.
    masks = [_indicator(model.variables[variable].size, state) for variable, state in states.items()]
    free = problem.findings.tables[-len(masks) :]
    cases = [masks, *([*masks[:at], free[at] - mask, *free[at + 1 :]] for at, mask in enumerate(masks))]
    hit, *misses = solve_each((_restricted(problem, case) for case in cases), settings)
    miss = reduce(lambda one, other: added(one, other), misses)
    if not (total := hit.value.plus(miss.value)):
        raise impossible(model, problem, options)
    partial = _share_gradient(model, hit, miss)
    derivatives = parameters_of(model).covaried(by_parameters(model, partial))
    if hit.lacks_zeros or miss.lacks_zeros:
        derivatives[parameters_of(model).values == 0] = np.nan
    # A result pickles, and a client or a progress function may not.
    later = replace(settings, progress=None, client=None) if settings.progress or settings.client else settings
    return Sensitivity(min(hit.value.over(total), 1.0), model, states, derivatives, problem, later)


def sensitivity_problem(model: BayesianNetwork, target: Names | None, evidence: Evidence) -> Problem:
    """Its last findings are a table of ones for each target variable, so that one program serves every target state."""
    _require_tables(model)
    targets = target_numbers(model, target)
    question = Question(derivatives=range(len(model.factor_graph.tables)), needs_zeros=False, runs=1 + len(targets))
    problem = build_problem(model, evidence, question)
    for variable in targets:
        problem.findings.multiply((variable,), np.ones(problem.model.sizes[variable]))
    return with_settled_rules(problem)


def _restricted(problem: Problem, masks: list[Table]) -> Problem:
    """With each target variable confined to the states that its mask allows."""
    tables = [*problem.findings.tables[: -len(masks)], *masks]
    return Problem(problem.model, replace(problem.findings, tables=tables), problem.question, problem.names)


def _indicator(size: int, state: int) -> Table:
    mask = np.zeros(size)
    mask[state] = 1
    return mask


def _share_gradient(model: BayesianNetwork, hit: Outcome, miss: Outcome) -> Table:
    """The partial derivatives of hit / (hit + miss) by the entries of the factor graph's tables."""
    less, more = (miss, hit) if hit.value > miss.value else (hit, miss)
    odds = Scaled.of(less.value.mantissa / more.value.mantissa, less.value.exponent - more.value.exponent)
    unit = more.value.times(Scaled.of((1 + float(odds)) ** 2))
    partial = less.derivatives.minus(more.derivatives, unit, odds)
    partial = parameters_of(model).balanced(partial, more.derivatives.over(more.value))
    return partial if less is hit else np.negative(partial, out=partial)


def _magnitudes(numbers: Table) -> Table:
    """Rounded to single precision but not to its range, so that the equal and opposite slopes of a row tie."""
    mantissas, exponents = np.frexp(np.abs(numbers))
    rounded: Table = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    return rounded


def _target_states(model: BayesianNetwork, target: Mapping[Any, Any]) -> dict[int, int]:
    _require_tables(model)
    if not hasattr(target, "items") or (found := resolve(model, target)).scopes or not found.states:
        raise QueryError(f"the target is one state of a variable, as in {{'Cancer': 'yes'}}, not {target!r}")
    return found.states


def _require_tables(model: object) -> None:
    if not isinstance(model, BayesianNetwork):
        require_network(model)
        raise QueryError("sensitivity moves conditional probabilities, so it needs a Bayesian network")
