"""Solutions of constraints by clause learning: one, or all of them one after another."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from bucketwise._native.counting import Counter
from bucketwise.algebra.scaled import Scaled
from bucketwise.engine.execution.listing import STATES_IN_BATCH
from bucketwise.engine.execution.outcome import Outcome
from bucketwise.engine.options import Settings
from bucketwise.engine.planning.forecast import seconds_text
from bucketwise.errors import TooLarge
from bucketwise.solvers.formulas.clausal import FormulaSolver
from bucketwise.solvers.formulas.jobs import Call
from bucketwise.solvers.scheduler import Steps


class Satisfying(FormulaSolver):
    """If it finds a first batch of solutions before elimination is due, it lists the rest too."""

    def accepts(self) -> bool:
        return bool(self.clausal.question.best or self.clausal.question.listed)

    def steps(self) -> Steps:
        job, is_listed = self.clausal.job, self.clausal.question.listed
        counter, work = self.counter(job), self.parameters.longest_turn
        count = max(1, STATES_IN_BATCH // max(1, len(job.sizes))) if is_listed else 1
        if answer := (yield from self.called(counter, lambda native: native.list(count, work))):
            rows = answer.take_states()
            outcome = Outcome(Scaled.of(min(len(rows), 1)))
            if is_listed:
                later = () if answer.is_exact else _later(counter, count, self.shared.settings)
                outcome.solutions = chain(rows.tolist(), later)
            elif len(rows):
                outcome.assignments, outcome.gaps = rows, [0.0]
            self.shared.prove(outcome)


def _later(counter: Counter, count: int, settings: Settings) -> Iterator[list[int]]:
    """The time limit applies to the wait for each batch."""
    turn, answer = settings.parameters.longest_turn, None
    while not (answer and answer.is_exact):
        budget = settings.budget.restarted(settings.restarted().search_seconds)
        call = Call(counter, lambda native: native.list(count, turn))
        while not call.advance(turn, budget, turn):
            if not budget.seconds_left:
                raise TooLarge(
                    f"a search found no further solution in {seconds_text(budget.seconds)}. Raise --time-limit."
                )
        answer = call.answer()
        assert answer
        yield from answer.take_states().tolist()
