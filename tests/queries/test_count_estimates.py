"""Bounds on counts, and estimates of them."""

import json
import math
import random
from fractions import Fraction
from statistics import fmean

import oracle
import pytest
from formulas import formula, queens, random_clauses, random_formula
from routes import SEARCH_ONLY, alone

import bucketwise as bw
from bucketwise.algebra.scaled import Scaled
from bucketwise.cli import main
from bucketwise.engine.budget import Budget
from bucketwise.engine.parameters import Parameters
from bucketwise.queries.counting import rounded_count_problem
from bucketwise.solvers.formulas.clausal import Clausal
from bucketwise.solvers.formulas.jobs import Call

NO_ELIMINATION = Parameters(direct_sum=-1, exact_estimate_share=1e-9, least_exact_estimate=0, eager_counter=True)


@pytest.mark.parametrize("i_bound", [None, 2])
def test_every_interval_holds_the_count(i_bound):
    inexact = 0
    for seed in range(150):
        model, solutions = random_formula(rng := random.Random(seed))
        parameters = rng.choice(
            [Parameters(), SEARCH_ONLY._replace(longest_turn=1e-5, shortest_turn=0, first_mini_bucket=4)]
        )
        due = oracle.log10(Fraction(sum(solutions.values())))
        intervals = list(bw.bounds(model, "count", i_bound=i_bound, parameters=parameters, threads=1))
        assert all(each.log10_lower - 1e-9 <= due <= each.log10_upper + 1e-9 for each in intervals), seed
        assert intervals[-1].exact or i_bound, seed
        inexact += not intervals[0].exact
    assert inexact > 30


@pytest.mark.parametrize("shown", [None, range(1, 41)])
def test_the_search_closes_in_on_a_count_from_both_sides(shown):
    rng = random.Random(3)
    weights = [bw.Factor(bw.Variable(f"x{n}", 2), [rng.random(), 3]) for n in range(1, 20)]
    model = formula(75, random_clauses(rng, list(range(1, 71)), 215, [3]), weights, shown and [f"x{n}" for n in shown])
    parameters = Parameters(deferred=("Elimination",), counter_first_round=1e-4, longest_turn=1e-3)
    *intervals, last = bw.bounds(model, "count", parameters=parameters, threads=1)
    assert (last.exact, last.log10_lower) == (True, pytest.approx(bw.count(model).log10))
    assert all(each.log10_lower <= last.log10_lower <= each.log10_upper for each in intervals)
    assert intervals[0].log10_lower < intervals[-1].log10_lower
    assert intervals[0].log10_upper > intervals[-1].log10_upper


def test_stochastic_enumeration_is_unbiased_and_exact_with_room_for_all():
    def run(counter, population, seed):
        call = Call(counter, lambda native: native.sample(population, seed % 2 == 1, seed))
        assert call.advance(math.inf, Budget(), 1)
        return float(Scaled.of(*call.answer().weight)), call.answer().is_exact

    for seed in range(25):
        model, solutions = random_formula(random.Random(seed), [[1], [0.5, 1, 3]])
        problem, factor = rounded_count_problem(model, None)
        counter, due = alone(Clausal, model, problem).job.counter(1e8, 1), sum(solutions.values()) / float(factor)
        assert run(counter, 1 << 14, 0) == (pytest.approx(due), True)
        values = [run(counter, 3, each)[0] for each in range(200)]
        error = math.sqrt(fmean((value - due) ** 2 for value in values) / 200)
        assert abs(fmean(values) - due) <= 5 * error + 1e-9 * due, seed


@pytest.mark.parametrize("shown", [None, range(1, 31)])
def test_estimates_cover_the_count_and_repeat(shown):
    misses = 0
    for seed in range(3):
        clauses = random_clauses(random.Random(seed), list(range(1, 51)), 140, [3])
        model = formula(53, clauses, shown=shown and [f"x{n}" for n in (*shown, 53)])
        found, again = (bw.estimate(model, "count", samples=4000, seed=1, parameters=NO_ELIMINATION) for _ in "12")
        assert (found, found.exact) == (again, False)
        misses += not abs(found.log10 - bw.count(model).log10) < 2.5 * found.standard_error < 0.3
    assert misses <= 1


def test_solutions_that_are_too_rare_for_other_samplers_are_estimated():
    found = bw.estimate(queens(10), "count", samples=320, seed=1, memory="4M")
    assert abs(found.log10 - math.log10(724)) < 4 * found.standard_error < 0.4


def test_a_rare_start_with_most_of_the_solutions_is_not_overlooked():
    """Unless all 30 switches are on, the 60 lamps are off. The switches are in most clauses, and so come first."""
    clauses = [[switch, -lamp] for switch in range(1, 31) for lamp in range(31, 91)]
    found = bw.estimate(
        formula(91, clauses, shown=[f"x{n}" for n in range(1, 91)]),
        "count",
        samples=256,
        seed=1,
        parameters=NO_ELIMINATION,
    )
    assert found.log10 > 15
    assert not found.reliable or abs(found.log10 - math.log10(2**60)) < 4 * found.standard_error + 1e-6


@pytest.mark.parametrize("option", ["--bounds", "--estimate"])
def test_the_command_takes_both(option, tmp_path, capsys):
    (path := tmp_path / "f.cnf").write_text("p cnf 4 1\n1 2 0\n")
    assert main(["count", str(path), option, "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["exact"], found["log10"]) == (True, pytest.approx(math.log10(12)))
