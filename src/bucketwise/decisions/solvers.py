"""The solvers for a maximum expected utility that one backward pass does not give, or does not give in time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from math import inf, prod
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from bucketwise.caching import cached_property
from bucketwise.decisions.exact import attempted
from bucketwise.decisions.expectations import Expectations
from bucketwise.decisions.limited import arranged, best_choices, updated
from bucketwise.decisions.minibuckets import MOST_ROWS, lower_bound, upper_bound
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.decisions.solutions import Solution, hidden_process, value_of
from bucketwise.decisions.strategies import Choices, following, informed
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import Refusal, seconds_text
from bucketwise.errors import OutOfTime
from bucketwise.models.factor_graph import Scope
from bucketwise.solvers.scheduler import Bracket, Role, Scheduler, Shared, Solver, Steps, StepwiseSolver

if TYPE_CHECKING:
    from bucketwise.decisions.processes import SharedProcess

QUICK_ENTRIES = 1 << 12  # up to this size, the time of a pass of mini-buckets is that of its calls to NumPy
MOST_ENTRIES = 1 << 22  # of a mini-bucket


class Incumbent(NamedTuple):
    choices: Choices  # they earn at least the lower bound
    evaluated: bool  # whether they earn exactly that


StrategyBracket: TypeAlias = Bracket[Any]  # with an `Incumbent`, or for a Markov process a `Solution`


class SharedDiagram(Shared[Incumbent, Solution]):
    """What the solvers of an influence diagram share.

    Attributes:
        groups: Of decisions that rely on each other. There are none where one backward pass solves the problem.
        entries: Of the largest mini-buckets so far.
        suggested: The policies that the latest pass of mini-buckets gave.
        searched: The best policies that the search has found, for some or all of the decisions.
    """

    def __init__(self, problem: DecisionProblem, groups: list[Scope], settings: Settings) -> None:
        super().__init__(settings)
        self.problem, self.groups, self.entries = problem, groups, 0.0
        self.suggested: Choices = {}
        self.searched: Choices = {}

    def prove(self, solution: Solution) -> None:
        self.answer, self.bracket = solution, Bracket(solution.value, solution.value, Incumbent({}, True), exact=True)

    def pass_mini_buckets(self, entries: float, settings: Settings) -> None:
        upper, self.suggested = upper_bound(self.problem, entries, settings)
        self.entries = entries
        self.bound(upper)
        self.offer(lower_bound(self.problem, self.suggested, entries, settings), Incumbent(self.suggested, False))

    def ensure_bracket(self) -> None:
        """Whatever the time limit is, find finite bounds, and the value of the search's policies."""
        parameters = self.settings.parameters
        settings = replace(self.settings, budget=self.settings.budget.restarted(inf), progress=False)
        if not self.entries:
            self.pass_mini_buckets(parameters.first_mini_bucket, settings.within(limit=parameters.first_policy_limit))
        if self.searched:  # valuing them is no slower than one node of the search that found them
            choices = self.suggested | self.searched
            if not isinstance(value := _value_in_parts(self.problem, choices, settings), Refusal):
                self.offer(value, Incumbent(choices, True))


def brackets(problem: DecisionProblem, settings: Settings) -> Iterator[tuple[StrategyBracket, Solution | None]]:
    """Nested brackets, of which the first comes whatever the time limit is. An exact one has its solution."""
    settings = replace(settings.within(seconds=settings.budget.limit), progress=False)
    unhurried = replace(settings, budget=settings.budget.restarted(inf))
    problem, groups = arranged(problem, unhurried)
    shared: SharedDiagram | SharedProcess
    solvers: Sequence[Solver[Any]]
    if not groups and (process := hidden_process(problem, unhurried)):
        from bucketwise.decisions.processes import SharedProcess, belief_solvers

        solvers = belief_solvers(shared := SharedProcess(process, problem.itself, settings), problem.histories)
    else:
        shared = SharedDiagram(problem, groups, settings)
        solvers = [PolicySearch(shared) if groups else BackwardInduction(shared), *_bounds(shared)]
    shared.ensure_bracket()
    yield (last := shared.bracket), None
    with Scheduler(shared, solvers, anytime=True) as scheduler:
        for _ in scheduler.turns():
            if shared.bracket is not last:
                yield (last := shared.bracket), shared.answer


def searched(
    problem: DecisionProblem,
    groups: list[Scope],
    settings: Settings,
    interval: Callable[[StrategyBracket], Any] | None,
) -> Solution:
    """The exact answer for an `arranged` problem with limited memory, or `TooLarge`."""
    shared = SharedDiagram(problem, groups, settings)
    if max(map(len, groups)) > 1:
        return run_solvers(shared, [PolicySearch(shared), *_bounds(shared)], interval)
    # Groups of one decision take one policy update each, so they have the whole time limit, as elimination does.
    return run_solvers(shared, [PolicySearch(shared, seconds=inf)], None)


def run_solvers(
    shared: SharedDiagram | SharedProcess,
    solvers: Sequence[Solver[Any]],
    interval: Callable[[StrategyBracket], Any] | None,
) -> Solution:
    """Gives turns until there is an answer. A solver that is alone leaves no interval."""
    search, branches, settings = solvers[0], len(solvers) > 1, shared.settings
    with Scheduler(shared, solvers) as scheduler:
        try:
            scheduler.run(lambda bracket: f"{bracket.lower:.10g} <= expected utility <= {bracket.upper:.10g}")
            scheduler.finish()
        except KeyboardInterrupt as interrupt:
            if branches and interval:
                shared.ensure_bracket()
                vars(interrupt)["interval"] = interval(shared.bracket)
            raise
    if shared.answer:
        return shared.answer
    if not branches or (search.failure and not getattr(shared, "searched", True) and shared.clock.seconds_left):
        raise search.failure or OutOfTime()
    shared.ensure_bracket()
    limit = seconds_text(settings.budget.limit if settings.budget.has_deadline else shared.clock.seconds)
    raise OutOfTime(
        f"a search did not prove the best policies within the memory limit and {limit}. The maximum lies between "
        f"{shared.bracket.lower:.10g} and {shared.bracket.upper:.10g}; raise --time-limit to go on.",
        interval=interval and interval(shared.bracket),
    )


def _bounds(shared: SharedDiagram) -> list[Solver[SharedDiagram]]:
    return [UtilityMiniBuckets(shared), InformationRelaxation(shared), PolicyUpdating(shared)]


class PolicySearch(StepwiseSolver[SharedDiagram]):
    """Branch and bound over policies, for a diagram with limited memory."""

    def steps(self) -> Steps:
        shared, settings = self.shared, replace(self.settings, progress=False)
        settings = replace(settings, order=None) if isinstance(settings.order, tuple) else settings
        for choices in best_choices(shared.problem, shared.groups, settings):
            shared.searched = choices
            yield 0.0
        shared.prove(
            Solution(shared.problem, value_of(shared.problem, shared.searched, settings), None, shared.searched)
        )


class _Deepening(StepwiseSolver[SharedDiagram]):
    """Planning can cost as much as running, so it tries only short programs at first, and ever longer ones later."""

    def __init__(self, shared: SharedDiagram) -> None:
        super().__init__(shared)
        self.limit = self.parameters.first_policy_limit

    def limited(self) -> Settings:
        return replace(self.settings.within(limit=min(self.limit, self.budget.left)), progress=False)

    def deepen(self, refusal: Refusal) -> bool:
        """Raise the limit on a program's time. False if the refused program could not fit even the whole budget."""
        least, was_all = (
            refusal.cost.estimated_seconds / self.parameters.policy_order_gain,
            self.limit >= self.budget.left,
        )
        self.limit = min(max(self.parameters.policy_limit_growth * self.limit, least), self.budget.limit)
        return not was_all and least <= self.budget.left

    def solved(self, problem: DecisionProblem, own_order: bool) -> Generator[float, None, Expectations | None]:
        while True:
            settings = self.limited()
            found = attempted(problem, settings if own_order else replace(settings, order=None))
            if not isinstance(found, Refusal):
                return found
            if not self.deepen(found):
                return None
            yield self.limit


class BackwardInduction(_Deepening):
    """Elimination, as the exact query runs it."""

    def steps(self) -> Steps:
        if found := (yield from self.solved(self.shared.problem, own_order=True)):
            self.shared.prove(Solution(self.shared.problem, found.value, found))


class InformationRelaxation(_Deepening):
    """Upper bounds from revealing hidden variables to the decisions, with ever longer delays, down to none at all."""

    role = Role.BOUNDS

    def steps(self) -> Steps:
        problem, delay, grants_more = self.shared.problem, 0, True
        while grants_more:
            relaxed = replace(informed(problem, delay), policies=False)
            if (grants_more := relaxed.seen != problem.seen) or self.shared.groups:
                if not (found := (yield from self.solved(relaxed, own_order=False))):
                    return
                self.shared.bound(found.value)
            delay += 1 + delay // 4
            yield 0.0


class UtilityMiniBuckets(StepwiseSolver[SharedDiagram]):
    """Both bounds, and a small strategy, from mini-buckets of growing size."""

    role = Role.BOUNDS

    def steps(self) -> Steps:
        shared, parameters, budget = self.shared, self.parameters, self.budget
        most = min(MOST_ENTRIES, budget.memory / 8 / (len(shared.problem.utility_tables) + 16))
        seconds = 0.0
        while 2 * shared.entries <= most and seconds < budget.left:
            grown = min(most, max(QUICK_ENTRIES, parameters.policy_limit_growth * shared.entries))
            entries, before = grown if shared.entries else parameters.first_mini_bucket, budget.spent
            limited = self.settings.within(limit=max(parameters.first_policy_limit, seconds))
            shared.pass_mini_buckets(entries, replace(limited, progress=False))
            yield (seconds := (budget.spent - before) * (2 if entries >= QUICK_ENTRIES else 1))


class PolicyUpdating(_Deepening):
    """The exact value of the latest policies, and then single policy updating with a few observations each."""

    role = Role.BOUNDS
    _tried: tuple[Choices, Choices] | None = None

    def forecast(self) -> float:
        shared, tried = self.shared, self._tried
        is_new = shared.entries and not (tried and tried[0] is shared.suggested and tried[1] is shared.searched)
        return super().forecast() if is_new else inf

    def steps(self) -> Steps:
        while True:
            start = self.shared.suggested, self.shared.searched
            refusal = yield from self._improve(start[0] | start[1])
            if not (refusal and self.deepen(refusal)):
                self._tried = start
            yield self.limit if refusal else 0.0

    def _improve(self, choices: Choices) -> Generator[float, None, Refusal | None]:
        shared, problem, settings = self.shared, self.shared.problem, replace(self.limited(), order=None)
        if isinstance(value := _value_in_parts(problem, choices, settings), Refusal):
            return value
        shared.offer(value, Incumbent(choices, True))
        yield 0.0
        arcs = {decision: self._observations(decision, choices) for decision in problem.decisions}
        each = settings.within(limit=settings.budget.limit / max(len(arcs), 1))
        for found in updated(replace(problem, arcs=arcs), choices, each) if arcs else ():
            if isinstance(found, Refusal):
                return found
            shared.offer(found.value, Incumbent(found.choices, True))
            yield 0.0
        return None

    @cached_property
    def _requisite(self) -> dict[int, Scope]:
        return {stage.kept[0]: stage.kept[1:] for stage in self.shared.problem.stages() if stage.kept}

    def _observations(self, decision: int, choices: Choices) -> Scope:
        """With limited memory, all of its arcs. Otherwise what its policy uses, and then its latest observations."""
        problem = self.shared.problem
        if self.shared.groups and problem.arcs is not None:
            return problem.arcs[decision]
        observed = list(choices[decision].observed)
        for variable in sorted(self._requisite[decision], key=lambda v: (-problem.seen[v], v in self._requisite)):
            if variable not in observed and prod(problem.sizes[v] for v in (*observed, variable)) <= MOST_ROWS:
                observed.append(variable)
        return tuple(observed)


def _value_in_parts(problem: DecisionProblem, choices: Choices, settings: Settings) -> float | Refusal:
    """The exact value of a strategy. Where no one order suits all utilities, each may have a good one of its own."""
    followed, count = following(problem, choices), len(problem.utility_tables)
    if not isinstance(whole := attempted(followed, settings), Refusal):
        return whole.value
    if problem.multiplied or count < 2:
        return whole
    total, each = 0.0, settings.within(limit=settings.budget.limit / count)
    for number in reversed(range(count)):
        if isinstance(part := attempted(followed.with_utilities([number]), each), Refusal):
            return part
        total += part.value
    return total
