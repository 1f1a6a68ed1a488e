"""The one scheduler. It gives turns to solvers, which share one incumbent and one bound.

It is weighted fair queuing (Demers, Keshav and Shenker 1989). A solver is due when the work that it has spent, plus
that of its next step, is least for its share. So a search, whose steps are short, runs until it has had its share of
what one long elimination would take, and no method can cost much more than its share of the quickest one's time.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from enum import Enum, auto
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.execution.progress import LEAST_SHOWN_SECONDS, is_terminal, status_line
from bucketwise.engine.options import Settings
from bucketwise.errors import TooLarge

Incumbent = TypeVar("Incumbent")
Answer = TypeVar("Answer")
Known = TypeVar("Known", bound="Shared[Any, Any]")
Steps = Generator[float, None, None]


class Bracket(NamedTuple, Generic[Incumbent]):
    """Bounds on a problem's value, as natural logarithms, scores or utilities."""

    lower: float
    upper: float
    incumbent: Incumbent | None = None  # an assignment or a strategy that reaches `lower`
    exact: bool = False


class Shared(Generic[Incumbent, Answer]):
    """What the solvers of one query know together."""

    held = 0.0  # bytes that belong to no one solver

    def __init__(self, settings: Settings, upper: float = inf) -> None:
        self.settings = settings
        self.clock = settings.budget.part(seconds=settings.search_seconds)  # until the searches must stop
        self.bracket: Bracket[Incumbent] = Bracket(-inf, upper)
        self.answer: Answer | None = None

    def offer(self, lower: float, incumbent: Incumbent | None = None) -> None:
        """A lower bound, and what reaches it."""
        if lower > self.bracket.lower and self.answer is None:
            self.bracket = Bracket(min(lower, self.bracket.upper), self.bracket.upper, incumbent)

    def bound(self, upper: float) -> None:
        if upper < self.bracket.upper and self.answer is None:
            self.bracket = self.bracket._replace(upper=max(upper, self.bracket.lower))


class Role(Enum):
    PROVES = auto()  # it can give the answer. An exact query ends when no such solver is left
    BOUNDS = auto()  # it tightens the bracket, which is all that a query that is stopped can give
    ASSISTS = auto()  # it only makes other solvers quicker


class Solver(Generic[Known]):
    """One method at work on one query. Making one must be cheap: its work begins in `step`.

    Attributes:
        gives_first_bounds: Whether its first step is quick and bounds the value from both sides.
        share: Of the work, against an exact search's 1.
        weight: A factor on that share, for a solver that changes its own.
        rank: It gets no turn while a solver of a lower rank wants one.
        memory: Its part of the memory, against the other solvers'. With 0 it holds none until its final step.
        budget: Its own part of the query's. The engine spends from it, and so must any loop of the solver's own.
    """

    role, gives_first_bounds = Role.PROVES, False
    share, weight, rank, memory = 1.0, 1.0, 0, 0.0

    def __init__(self, shared: Known, **limits: float) -> None:
        """Unless `limits` say otherwise, it stops when searches must."""
        self.shared = shared
        self.settings = shared.settings.within(**({"seconds": shared.clock.seconds_left} | limits))
        self.budget, self.parameters, self.is_done = self.settings.budget, self.settings.parameters, False
        self.failure: TooLarge | None = None  # if one of its limits has ended it
        if type(self).__name__ in self.parameters.deferred:
            self.rank += 10

    def accepts(self) -> bool:
        """Whether the method suits the problem."""
        return True

    def forecast(self) -> float:
        """The work of its next step: 0 if that can be cut to any length, and infinity while it has nothing to do."""
        return 0.0

    def due(self) -> float:
        return (self.budget.spent + self.forecast()) / self.share

    def is_final(self) -> bool:
        """Whether its next step gives the answer. The other solvers of its rank are closed first, to free memory."""
        return False

    def may_take_over(self) -> bool:
        """Whether a final step may yet follow, which reports its own progress."""
        return False

    def step(self, work: float) -> None:
        """Take the next step. One that can be cut to any length takes about `work`."""
        raise NotImplementedError

    def close(self) -> None:
        """Free what it holds. It gets no more turns."""
        self.is_done = True


class StepwiseSolver(Solver[Known]):
    """A solver that is written as a generator, which yields the `forecast` of each step before it takes that step."""

    _steps: Steps | None = None
    _forecast = 0.0
    turn = 0.0  # the work that is left of the turn in hand

    def steps(self) -> Steps:
        raise NotImplementedError

    def forecast(self) -> float:
        return self._forecast

    def step(self, work: float) -> None:
        self._steps, self.turn, end = self._steps or self.steps(), work, self.budget.spent + work
        for forecast in self._steps:
            self._forecast = forecast
            self.budget.spend(COSTS.turn)
            self.turn = end - self.budget.spent
            if self.forecast() >= self.turn or self.shared.answer is not None or not self.budget.left:
                return
        self.close()

    def close(self) -> None:
        self.is_done, self._steps = True, None


class Scheduler:
    """Use it in a `with` block, which closes the solvers.

    With `anytime`, bounds are what is wanted, so the solvers that give them have their full shares.
    """

    def __init__(self, shared: Shared[Any, Any], solvers: Sequence[Solver[Any]], anytime: bool = False) -> None:
        self.shared, self.solvers, self.anytime = shared, list(solvers), anytime
        self.final: Solver[Any] | None = None  # the one that has begun its final step
        self.is_at_final = False  # whether `run` has stopped just before a final step
        for solver in solvers:
            if solver.memory:
                room = solver.budget.memory - min(shared.held, solver.budget.memory / 2)
                solver.budget.memory = room * solver.memory / sum(s.memory for s in solvers if s.rank == solver.rank)

    def __enter__(self) -> Scheduler:
        return self

    def __exit__(self, *error: object) -> None:
        for solver in self.solvers:
            solver.close()

    def turns(self, until_final: bool = False) -> Iterator[None]:
        """Yields after each turn. It ends with the answer, or when no solver can do more."""
        while self.shared.answer is None and (chosen := self._next()):
            solver, work = chosen
            if solver.is_final():
                if until_final:
                    self.is_at_final = True
                    return
                for other in self.solvers:
                    if other is not solver and other.rank <= solver.rank:
                        other.close()
                self.final = solver
            self.give_turn(solver, work)
            yield

    def take_turn(self, most: float) -> bool:
        """One turn of at most so much work, for solvers that have no final step. False if none can do more."""
        if self.shared.answer is None and (chosen := self._next()):
            self.give_turn(chosen[0], min(chosen[1], most))
            return True
        return False

    def give_turn(self, solver: Solver[Any], work: float) -> None:
        """A solver that meets one of its limits leaves the others to go on."""
        try:
            solver.step(work)
        except TooLarge as stopped:
            solver.close()
            solver.failure = stopped.with_traceback(None)
        solver.budget.spend(COSTS.turn)

    def run(self, describe: Callable[[Bracket[Any]], str]) -> None:
        """Take all turns before a final step, and tell whoever watches. A terminal shows the bracket as described."""
        report, clock = self.shared.settings.progress, self.shared.clock
        is_shown = is_terminal() if report is None else report is True
        with status_line() as show:
            for _ in self.turns(until_final=True):
                if is_shown and clock.elapsed > LEAST_SHOWN_SECONDS:
                    show(f"Searching: {describe(self.shared.bracket)}  ({clock.elapsed:.0f} s)")
                if callable(report) and not any(solver.may_take_over() for solver in self.solvers):
                    report(min(clock.elapsed / clock.seconds, 1.0) if clock.seconds > 0 else 1.0)
        if self.shared.answer is not None and callable(report):
            report(1.0)

    def finish(self) -> None:
        """Take the turns that are left."""
        for _ in self.turns():
            pass

    def _next(self) -> tuple[Solver[Any], float] | None:
        """The solver that is due first, and the work after which the next one will be."""
        for solver in self.solvers:
            if not (solver.is_done or solver.budget.left):
                solver.close()
        self.solvers = [solver for solver in self.solvers if not solver.is_done]
        dues = [(solver.rank, solver.due() / self._interest(solver), at) for at, solver in enumerate(self.solvers)]
        queue = sorted(entry for entry in dues if entry[1] < inf)
        roles = {self.solvers[at].role for *_, at in queue}
        if not (Role.PROVES in roles or (self.anytime and Role.BOUNDS in roles)):
            return None
        (rank, due, at), *others = queue
        solver, following = self.solvers[at], next((later for same, later, _ in others if same == rank), inf)
        parameters, lead = solver.parameters, (following - due) * solver.share * self._interest(solver)
        work = max(lead, parameters.shortest_turn, parameters.turn_growth * solver.budget.spent)
        return solver, min(work, parameters.longest_turn, solver.budget.work_left)

    def _interest(self, solver: Solver[Any]) -> float:
        """The part of its share that a solver gets. An exact query needs bounds only if it is stopped."""
        if self.anytime or solver.role is not Role.BOUNDS:
            return solver.weight
        is_late, parameters = solver.budget.elapsed > solver.budget.seconds / 2, solver.parameters
        allowed = parameters.late_bounds_share if is_late else parameters.early_bounds_share
        return min(1.0, allowed / sum(each.share for each in self.solvers if each.role is Role.BOUNDS))
