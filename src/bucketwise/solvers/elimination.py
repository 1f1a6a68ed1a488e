"""Sharing the time between elimination and search, where it is not clear which will be quicker.

The search goes first, in rounds that double its time. Between them, elimination looks for a better order on what the
search has left of the problem. It takes over once it would take only about twice as long as all that has been spent.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from math import inf
from time import monotonic

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.execution.progress import LEAST_SHOWN_SECONDS, is_terminal, status_line
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.search import quick, search
from bucketwise.engine.planning.forecast import Forecast, bytes_text, seconds_text, whole
from bucketwise.engine.planning.planner import Draft, completed, draft_seconds
from bucketwise.engine.planning.plans import Plan
from bucketwise.engine.problems.problem import Problem
from bucketwise.engine.problems.reduced import ReducedProblem
from bucketwise.engine.problems.simplify import simplify
from bucketwise.errors import OutOfTime, TooLarge
from bucketwise.solvers.branch_and_bound import Maximizer, maximizer
from bucketwise.solvers.scheduler import Bracket, Solver, gap_text
from bucketwise.solvers.solve import eliminated

# The search gets this share of the time that elimination would take, or less where there is little to win.
SEARCH_SHARE, QUICK_SEARCH_SHARE = 0.45, 0.15
QUICK_MAXIMUM_SECONDS, QUICK_SUM_SECONDS = 0.15, 0.5
# Its first round is short, since a better order often shortens elimination tenfold.
FIRST_SHARE, MOST_FIRST_SECONDS = 0.06, 0.1
# Looking for orders gets this share of each round, while that may help: a first order is seldom further from the best.
ORDER_SHARE, MOST_ORDER_GAIN = 0.7, 1e5
# Narrowing is worth a new order if it removes this share of the states.
WORTH_NARROWING = 0.03
FORECAST_MARGIN = 1.3  # elimination takes over only if it has this many times its forecast left
TURN_SECONDS = 0.1  # between two looks at the clock, the terminal and Ctrl-C


def solver_for(problem: Problem, settings: Settings, reduced: ReducedProblem | None = None) -> Solver | None:
    """The search that suits a problem, if any does. A user's own order is always followed."""
    if settings.order is not None or settings.tuning.search is False:
        return None
    if problem.question.best and problem.question.has_bounds:  # a mere solution is the counter's, which learns more
        return maximizer(problem, settings, reduced)
    from bucketwise.solvers.counting import counter

    return counter(problem, settings) or maximizer(problem, settings, reduced)


def plan_or_search(problem: Problem, draft: Draft, settings: Settings) -> Plan | Outcome:
    """The answer, if a search applies, and otherwise the plan to run.

    Once a search has begun, a `TooLarge` or a `KeyboardInterrupt` has its `Bracket` as `_bracket`. Only a caller
    that knows this problem to be the user's own question may turn that into the public `interval`.
    """
    if (solver := solver_for(problem, settings, draft.reduced)) is None:
        return completed(problem, draft, settings)
    portfolio = Portfolio(problem, draft, solver, settings)
    del solver  # the portfolio frees its memory for elimination
    try:
        _watch(portfolio, settings)
        return portfolio.outcome()
    except (TooLarge, KeyboardInterrupt) as stopped:
        vars(stopped)["_bracket"] = portfolio.bracket
        raise


def _watch(portfolio: Portfolio, settings: Settings) -> None:
    """A function of the fraction done hears of the search only where elimination is not to follow."""
    is_shown = is_terminal() if settings.progress is None else settings.progress is True
    with status_line() as show:
        for _ in portfolio.turns():
            if is_shown and (spent := portfolio.spent()) > LEAST_SHOWN_SECONDS:
                gap = gap_text(portfolio.bracket, portfolio.problem.question.arithmetic)
                show(f"Searching: {gap}  ({spent:.0f} s)")
            if callable(settings.progress) and portfolio.seconds() > MOST_ORDER_GAIN * settings.time_limit:
                settings.progress(min(portfolio.spent() / (portfolio.end - portfolio.began), 1.0))
    if portfolio.solver.outcome and callable(settings.progress):
        settings.progress(1.0)


class Portfolio:
    """One query's search and elimination. Run `turns` to its end, and then ask for the `outcome`."""

    def __init__(self, problem: Problem, draft: Draft, solver: Solver, settings: Settings) -> None:
        self.problem, self.draft, self.solver, self.settings = problem, draft, solver, settings
        self.ceiling = problem.log_ceiling()
        self.bracket = Bracket(-inf, self.ceiling)
        self.began = monotonic()
        self.end = self.began + settings.search_seconds
        self.plan = draft.plan
        self.refusal: TooLarge | None = None  # of the draft as it is
        self._states = inf  # beyond one for each variable, when the draft was last narrowed
        self._order_share = ORDER_SHARE

    def spent(self) -> float:
        return monotonic() - self.began

    def seconds(self) -> float:
        """About how long elimination would take."""
        if self.refusal:
            return inf
        return self.plan.forecast.estimated_seconds if self.plan else draft_seconds(self.problem.question, self.draft)

    def outcome(self) -> Outcome:
        if self.solver.outcome:
            return self.solver.outcome
        assert self.plan
        del self.solver
        return eliminated(self.problem, self.plan, self.settings)

    def turns(self) -> Generator[None, None, None]:
        """Yields after each turn of the search. It ends with a proof, when elimination is due, or in `TooLarge`."""
        length = inf if self.settings.tuning.search else min(FIRST_SHARE * self.seconds(), MOST_FIRST_SECONDS)
        while True:
            yield from self._search(min(length, self._patience()))
            if self.solver.outcome:
                return
            is_over = monotonic() >= self.end or self._is_exhausted()
            if monotonic() < self.settings.deadline:
                self._narrow()
                if not is_over and self._patience() > 0:
                    self._reorder(length)
                if is_over or self._patience() <= 0:
                    self._compile()
                if self.plan and (is_over or self._patience() <= 0):
                    return
            if is_over:
                raise self._stopped()
            length = self.spent()

    def _patience(self) -> float:
        """How much longer the search may go on before elimination is due."""
        seconds = self.seconds()
        if self.settings.tuning.search or FORECAST_MARGIN * seconds > self.settings.seconds_left:
            return inf
        little = QUICK_MAXIMUM_SECONDS if self.problem.question.best else QUICK_SUM_SECONDS
        return (SEARCH_SHARE if seconds > little else QUICK_SEARCH_SHARE) * seconds - self.spent()

    def _is_exhausted(self) -> bool:
        return isinstance(self.solver, Maximizer) and self.solver.is_exhausted

    def _search(self, seconds: float) -> Generator[None, None, None]:
        end = min(self.end, monotonic() + seconds)
        while True:
            try:
                self.solver.improve(max(min(TURN_SECONDS, end - monotonic()), 0.0))
            finally:
                self.bracket = self.solver.bracket.below(self.ceiling)
            yield
            if self.solver.outcome or monotonic() >= end or self._is_exhausted():
                return

    def _narrow(self) -> None:
        """Drop the states that the search has ruled out."""
        if not isinstance(solver := self.solver, Maximizer) or not (allowed := solver.narrowed()):
            return
        before = sum(
            size - 1 for size, level in zip(solver.reduced.sizes, solver.reduced.levels, strict=True) if level >= 0
        )
        states = before - sum(solver.reduced.sizes[variable] - len(kept) for variable, kept in allowed.items())
        if states > (1 - WORTH_NARROWING) * min(self._states, before):
            return
        self._states, reduced = states, simplify(self.problem, solver.reduced, allowed)
        order = quick(reduced.graph(), seconds=self.settings.seconds_left / 2)
        if order.work < 4 * self.draft.order.work and not (self.plan and order.work > self.draft.order.work / 2):
            self.draft, self.plan, self.refusal = Draft(reduced, order), None, None
            self._order_share = ORDER_SHARE

    def _reorder(self, round_seconds: float) -> None:
        """The effort halves each time that it gains little."""
        before, left = self.draft.order, self.settings.seconds_left
        if self.plan or self.seconds() > MOST_ORDER_GAIN * min(left, 100 * self.spent()):
            return
        effort, graph = min(self._order_share * round_seconds, left / 4), self.draft.reduced.graph()
        order = search(graph, before, lambda _: effort, self.settings.threads, seconds=left / 4)
        self.draft = self.draft._replace(order=order)
        if order.work > before.work / 2:
            self._order_share /= 2

    def _compile(self) -> None:
        if self.plan or self.refusal or self.seconds() > MOST_ORDER_GAIN * self.settings.time_limit:
            return
        try:
            self.plan = completed(self.problem, self.draft, self.settings)
        except OutOfTime:
            pass
        except TooLarge as refused:
            self.refusal = refused

    def _stopped(self) -> TooLarge:
        settings, order = self.settings, self.draft.order
        cost = Forecast(order.induced_width, whole(8 * order.largest), whole(order.work), order.work * COSTS.entry)
        cost = (self.refusal and self.refusal.forecast) or (self.plan.forecast if self.plan else cost)
        limit = seconds_text(settings.time_limit if settings.deadline < inf else settings.search_seconds)
        failure = f"no proof within {limit}. Raise --time-limit to search for longer"
        if self._is_exhausted():
            failure = "too wide a range of costs to prove more. Make the largest rewards smaller"
        text = (
            f"a search reached {gap_text(self.bracket, self.problem.question.arithmetic)}, with {failure}. "
            f"Elimination would need about {bytes_text(cost.peak_bytes)} and {seconds_text(cost.estimated_seconds)} "
            f"(induced width {cost.induced_width}); the memory limit is {bytes_text(settings.memory)}."
        )
        return TooLarge(text, replace(cost, fits=False))
