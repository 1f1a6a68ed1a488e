"""The maximum expected utility, and the expected utility of given policies."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from bucketwise.algebra.tabular import Sheet, Tabular
from bucketwise.caching import cached_property
from bucketwise.decisions.exact import expectations
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution, forecast_of, may_be_process, solved, value_of
from bucketwise.decisions.strategies import following
from bucketwise.engine.options import Options, Settings, resolve_options
from bucketwise.engine.planning.forecast import Forecast
from bucketwise.errors import ModelError, OutOfTime, QueryError, TooLarge
from bucketwise.models.diagrams import InfluenceDiagram
from bucketwise.models.evidence import Evidence, pieces, resolve
from bucketwise.models.kinds import Diagram
from bucketwise.models.strategies import Strategy, diagram_following
from bucketwise.models.validation import states_text
from bucketwise.queries.common import unrolled
from bucketwise.queries.decisions.asking import Stated, build_problem, check_rows, require_diagram
from bucketwise.queries.decisions.policies import Policy, policies_of
from bucketwise.queries.empty_rows import filled_rows

if TYPE_CHECKING:
    from bucketwise.decisions.markov import MarkovProcess
    from bucketwise.queries.decisions.risk import RiskProfile


@dataclass(frozen=True, eq=False, repr=False)
class BestStrategy(Tabular):
    """The maximum expected utility, and the policies that reach it. `risk_profile()` gives the spread of the total.

    Attributes:
        value: What the policies maximise: the expected utility, or under a risk tolerance the certain equivalent.
        expected_value: The mean total under the policies.
        certain_equivalent: The sure total that is as good as following them.
        policies: The `Policy` of each decision that the evidence leaves open, by name, first taken first.
        utilities: Each utility's own expected total under the policies, by name.
    """

    _KEYS = ("value", "expected_value", "utilities", "policies")

    _diagram: InfluenceDiagram
    _solution: Solution
    _settings: Settings

    @property
    def value(self) -> float:
        """What the policies maximise, given the evidence: the expected utility, or else the certain equivalent."""
        return self._solution.value

    @property
    def certain_equivalent(self) -> float:
        """The sure total that is as good as following the policies. Without a risk tolerance, their mean."""
        return self.value

    @cached_property
    def expected_value(self) -> float:
        """The mean total under the policies. Less the certain equivalent, it is the risk premium."""
        if not (problem := self._solution.problem).multiplied:
            return self.value
        return value_of(replace(problem, risk_tolerance=math.inf), self._solution.choices, self._settings.restarted())

    @cached_property
    def policies(self) -> dict[str, Policy]:
        """By decision, first taken first. A decision that the evidence fixes has none."""
        return policies_of(self._diagram, self._solution, self._settings.restarted())

    @cached_property
    def utilities(self) -> dict[str, float]:
        """They add up to `expected_value`. Those of a dynamic diagram are discounted, and summed over the steps."""
        from bucketwise.queries.decisions.derivatives import chances

        problem, shared = replace(self._solution.problem, risk_tolerance=math.inf), self._diagram._dynamic
        found = chances(following(problem, self._solution.choices), self._settings.restarted())
        totals = dict.fromkeys((shared or self._diagram).utilities.names, 0.0)
        for term, chance in zip(self._diagram.utilities, found, strict=True):
            totals[shared.origin(term.name)[0] if shared else term.name] += float((term.factor.values * chance).sum())
        return totals

    def risk_profile(self) -> RiskProfile:
        """The distribution of the total utility under these policies, which take the first of tied options."""
        from bucketwise.queries.decisions.risk import profile

        return profile(following(self._solution.problem, self._solution.choices), self._settings.restarted())

    def sheet(self) -> Sheet:
        def summary(policy: Policy) -> tuple[str, str, int, str]:
            observes, count, rules, is_graph = policy.listing()
            only = (
                "see its policy"
                if count > 1
                else next(rules)["choose"]
                if is_graph
                else policy.verdict(next(policy.rows()))
            )
            return policy.decision.name, ", ".join(observes) or "-", count, only

        what = "Certain equivalent" if self._solution.problem.multiplied else "Maximum expected utility"
        rows = map(summary, self.policies.values())
        return Sheet(["decision", "observes", "rows", "best"], rows, len(self.policies), f"{what}: {self.value:.10g}")

    def __float__(self) -> float:
        return self.value


def meu(
    diagram: Diagram,
    evidence: Evidence = None,
    *,
    risk_tolerance: float | None = None,
    **options: Unpack[Options],
) -> BestStrategy:
    """The maximum expected utility given the evidence, and the policies that reach it (Elim-meu-id).

    With limited memory the answer is exact too: by policy updating where that is enough, and else by branch and bound.

    Args:
        diagram: An influence diagram, or a dynamic one.
        evidence: What is known from the start. On a decision it fixes the option, or leaves only a list of options.
        risk_tolerance: R in the utility -exp(-x / R) of the total x. The lower it is, the more a loss weighs.

    Raises:
        QueryError: The evidence depends on a decision that is still open, the tolerance is not positive, or the answer
            depends on a recall that the diagram does not state.
        ImpossibleEvidence: The evidence has probability zero.
        TooLarge: The query does not fit the limits. If a search was stopped, `interval` has its best policies.

    >>> from bucketwise import example
    >>> best = meu(example("oil-wildcatter"))
    >>> round(best.value, 9), best.policies["Drill"].choose({"Test": "yes", "Result": "diffuse"})
    (22.5, 'no')
    >>> round(meu(example("oil-wildcatter"), risk_tolerance=300).certain_equivalent, 2)
    10.89
    """
    require_diagram(diagram := unrolled(diagram))
    evidence, settings = pieces(evidence), resolve_options(diagram, options)
    if risk_tolerance is None and (long := _from_few_steps(diagram, evidence, settings)):
        from bucketwise.decisions.processes import solved_process

        problem, interval = partial(_problem, diagram, evidence), partial(_interval, diagram, settings)
        return BestStrategy(diagram, solved_process(long[0], problem, settings, interval, long[1]), later(settings))
    check_rows(stated := build_problem(diagram, evidence, risk_tolerance=risk_tolerance), settings)
    return BestStrategy(stated.diagram, solution_of(stated, settings), later(settings))


def _from_few_steps(
    diagram: InfluenceDiagram, evidence: Evidence, settings: Settings
) -> tuple[MarkovProcess, float] | None:
    """A long process, from a short one whose middle step is repeated, and the entries of its largest policy.

    The evidence must be on the first step, so that it leaves the middle one as it is.
    """
    if not ((repeats := diagram._process) and repeats.decisions and repeats.steps > (few := 2 * repeats.margin + 2)):
        return None
    short = repeats.unrolled(few)
    try:
        problem = (stated := build_problem(short, evidence)).problem
    except QueryError:
        return None
    is_early = not problem.findings.scopes and max(problem.findings.states, default=0) < repeats.opening
    if (
        not (is_early and stated.diagram is short and may_be_process(problem, settings))
        or filled_rows(short.factor_graph)[0]
    ):
        return None
    from bucketwise.decisions.markov import markov_process

    policies = [problem.entries(stage.kept) for stage in problem.stages()]
    growth = policies[len(policies) // 2 - repeats.decisions] / policies[len(policies) // 2]
    histories = math.exp(min(math.log(max(policies)) + math.log(growth) * (repeats.steps - few), 700))
    if growth > 1 and histories <= settings.parameters.most_histories:
        return None
    process = markov_process(problem, settings, for_beliefs=growth > 1)
    return process and (process.repeated(repeats.decisions, repeats.steps - few, repeats.discount), histories)


def _problem(diagram: InfluenceDiagram, evidence: Evidence) -> DecisionProblem:
    return build_problem(diagram, evidence).problem


def _interval(diagram: InfluenceDiagram, settings: Settings, bracket: Any) -> Any:
    from bucketwise.queries.decisions.bounds import strategy_interval

    return strategy_interval(diagram, settings, bracket)


def later(settings: Settings) -> Settings:
    """The settings that a result keeps for its lazy parts: only the limits, as clients and callbacks may not pickle."""
    if settings.order is None and settings.client is None and not settings.progress:
        return settings
    return replace(settings, order=None, progress=False, client=None, workers=1)


def solution_of(stated: Stated, settings: Settings) -> Solution:
    """A best strategy under the diagram's recall."""
    diagram, problem = stated
    if diagram.recall == "unstated" and (forgotten := problem.forgotten()):
        return _under_both_readings(stated, forgotten, settings)
    return solved(problem, settings, partial(_interval, diagram, settings))


def _under_both_readings(stated: Stated, forgotten: tuple[int, int], settings: Settings) -> Solution:
    """The solution with perfect recall, if its policies have no use for anything that the arcs leave out."""
    diagram, problem = stated
    assert problem.arcs is not None
    try:
        solution = solved(replace(problem, arcs=None, policies=True), settings)
    except OutOfTime:
        raise
    except TooLarge:
        raise unstated_recall(*(diagram.names[number] for number in forgotten)) from None
    for name, policy in policies_of(diagram, solution, later(settings)).items():
        arcs = problem.arcs.get(diagram.positions[name], ())
        remembered = [each for each in policy.observes if diagram.positions[each] not in arcs]
        if not policy.forgettable(remembered):
            needed = [each for each in remembered if not policy.forgettable([each])]
            raise unstated_recall(name, (needed or remembered)[-1])
    return solution


def unstated_recall(decision: str, forgotten: str) -> QueryError:
    return QueryError(
        f"the diagram has no arc from {forgotten} to {decision}, and does not say whether {decision} remembers it. "
        "Give --recall limited to take the arcs literally, as Hugin and aGrUM do, or --recall perfect if decisions "
        'remember all that came before. In Python, call with_recall("limited") or with_recall("perfect").'
    )


def meu_forecast(diagram: Any, evidence: Evidence, options: Options) -> Forecast:
    require_diagram(diagram)
    if long := _from_few_steps(diagram, evidence := pieces(evidence), settings := resolve_options(diagram, options)):
        from bucketwise.decisions.processes import process_forecast

        return process_forecast(long[0], settings)
    problem = build_problem(diagram, evidence).problem
    if diagram.recall == "unstated":
        problem = replace(problem, arcs=None)
    return forecast_of(problem, settings)


def expected_utility(
    diagram: Diagram, policies: Strategy, evidence: Evidence = None, **options: Unpack[Options]
) -> float:
    """The expected utility, given the evidence, when each decision follows its policy.

    Args:
        diagram: An influence diagram.
        policies: For each decision: an option; a list of rules, of which the first that matches decides; a `Factor`
            with axes `(*observed, decision)`, which may randomise; or a `Policy` from `meu`.
        evidence: Findings on any variables. A decision that it fixes needs no policy.

    Raises:
        QueryError: A policy is missing, looks at too much, or has no rule for a case that can occur.
        ImpossibleEvidence: The evidence has probability zero under these policies.

    >>> from bucketwise import example
    >>> bold = {"Test": "yes", "Drill": [{"when": {"Result": "closed"}, "choose": "yes"}, {"choose": "no"}]}
    >>> round(expected_utility(example("oil-wildcatter"), bold), 9)
    11.0
    """
    stated, settings = followed(diagram, policies, evidence, options)
    return expectations(stated.problem, settings).value


def certain_equivalent(
    diagram: Diagram,
    policies: Strategy,
    evidence: Evidence = None,
    *,
    risk_tolerance: float,
    **options: Unpack[Options],
) -> float:
    """The sure total that is as good as following these policies, under the utility -exp(-total / risk_tolerance).

    The other arguments and the errors are those of `expected_utility`.

    >>> from bucketwise import example
    >>> round(certain_equivalent(example("oil-wildcatter"), {"Test": "no", "Drill": "yes"}, risk_tolerance=300), 2)
    3.61
    """
    stated, settings = followed(diagram, policies, evidence, options, risk_tolerance)
    return expectations(stated.problem, settings).value


def followed(
    diagram: Diagram,
    policies: Strategy,
    evidence: Evidence,
    options: Options,
    risk_tolerance: float | None = None,
) -> tuple[Stated, Settings]:
    """The problem in which the policies take the decisions, once they are known to cover all that can occur."""
    require_diagram(diagram := unrolled(diagram))
    evidence, settings = pieces(evidence), resolve_options(diagram, options)
    fixed = {diagram.names[number] for number in resolve(diagram, evidence).states}
    stated = build_problem(diagram_following(diagram, policies, fixed), evidence, False, risk_tolerance)
    try:
        check_rows(stated, settings)
    except ModelError as error:
        if error.variable is None or error.row is None or not diagram.is_decision(error.variable):
            raise
        row = states_text(stated.diagram.table(error.variable).variables[:-1], error.row)
        raise QueryError(f"the policy for {error.variable} has no rule for {row}, which can occur") from None
    return stated, settings
