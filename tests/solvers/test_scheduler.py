"""The scheduler's rules, on solvers that do nothing but spend."""

import math
from dataclasses import replace

import pytest
from routes import ticking

import bucketwise as bw
from bucketwise.engine.budget import Budget
from bucketwise.engine.options import default_settings
from bucketwise.solvers.scheduler import Role, Scheduler, Shared, Solver


class Search(Solver):
    """It answers with its own name once it has spent what it needs."""

    def __init__(self, shared, needs=math.inf, **traits):
        super().__init__(shared)
        vars(self).update(traits, needs=needs)

    def step(self, work):
        self.budget.spend(work)
        if self.budget.spent >= self.needs:
            self.shared.answer = self


class OneRun(Search):
    def forecast(self):
        return self.needs

    def is_final(self):
        return True

    def step(self, work):
        super().step(self.needs)


class Failing(Search):
    def step(self, work):
        raise bw.TooLarge("no room")


def shared_within(**limits):
    return Shared(replace(default_settings(), budget=Budget(**{"clock": ticking(0)} | limits)))


def run(shared, *solvers, anytime=False):
    with Scheduler(shared, solvers, anytime) as scheduler:
        scheduler.finish()
    return shared.answer


def test_work_is_divided_by_share():
    shared = shared_within()
    slow, quick = Search(shared, share=1), Search(shared, 30, share=3)
    assert run(shared, slow, quick) is quick
    assert slow.budget.spent == pytest.approx(10, rel=0.02)
    assert shared.settings.budget.spent == pytest.approx(40, rel=0.02)


@pytest.mark.parametrize(("needs", "search_wins"), [(0.9, True), (1.2, False)])
def test_a_search_has_its_share_of_a_long_run_before_that_begins(needs, search_wins):
    shared = shared_within()
    search, long = Search(shared, needs), OneRun(shared, 3, share=3)
    assert run(shared, long, search) is (search if search_wins else long)
    assert search.budget.spent == pytest.approx(min(needs, 1), abs=0.11)


def test_a_later_rank_waits_until_the_earlier_ones_have_spent_their_budgets():
    shared = shared_within()
    first, later = Search(shared), Search(shared, 0.01, rank=1)
    first.budget.work = 2
    assert run(shared, later, first) is later
    assert first.budget.spent == pytest.approx(2, abs=1e-3)


def test_a_solver_that_meets_a_limit_leaves_the_others_to_go_on():
    shared = shared_within()
    failing, other = Failing(shared), Search(shared, 1)
    assert run(shared, failing, other) is other
    assert str(failing.failure) == "no room"


@pytest.mark.parametrize("anytime", [False, True])
def test_bounds_go_on_alone_only_where_they_are_what_is_wanted(anytime):
    shared = shared_within()
    bounds = Search(shared, 1, role=Role.BOUNDS)
    assert run(shared, Failing(shared), bounds, anytime=anytime) is (bounds if anytime else None)


def test_the_solvers_together_get_no_more_than_the_memory():
    shared = shared_within(memory=800)
    solvers = [Search(shared, 0, memory=3), Search(shared, memory=1), OneRun(shared, 1)]
    run(shared, *solvers)
    assert [solver.budget.memory for solver in solvers] == [600, 200, 800]  # a final step has it to itself


def test_the_deadline_ends_all_turns():
    shared = shared_within(seconds=1, clock=ticking(0.01))
    assert run(shared, search := Search(shared)) is None
    assert search.is_done
    assert 0 < search.budget.spent < 10


def test_a_part_ends_no_later_than_its_whole():
    whole = Budget(seconds=10, work=4, clock=ticking(1))
    part = whole.part(seconds=100, work=100)
    part.part().spend(3)
    assert (part.seconds, part.work_left, whole.work_left) == (9, 1, 1)
    with pytest.raises(bw.TooLarge):
        any(part.check() for _ in range(10))
