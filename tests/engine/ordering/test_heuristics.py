import _thread
import random
import threading
from itertools import combinations
from math import inf, isfinite, prod

import pytest
from graphs import Case, eliminate, grid, plain, random_case, random_tree

from bucketwise._native.ordering import ABSENT, postorder
from bucketwise.engine.ordering.heuristics import HEURISTICS, greedy, measure


def score(case, name, around, vertex):
    weight = case.sizes.__getitem__ if name.startswith("weighted") else lambda _: 1
    if name.endswith("fill"):
        return sum(weight(a) * weight(b) for a, b in combinations(around[vertex], 2) if b not in around[a])
    return prod(map(weight, around[vertex])) * weight(vertex) if name.startswith("weighted") else len(around[vertex])


def test_measure_agrees_with_elimination_on_sets():
    for seed in range(500):
        case = random_case(seed)
        order = sorted(random.Random(seed).sample(case.eliminated, len(case.eliminated)), key=case.levels.__getitem__)
        found = measure(case.graph, order)
        assert (found.induced_width, found.work, found.largest) == case.cost(order)


@pytest.mark.parametrize("name", [name for name in HEURISTICS if name != "max-cardinality"])
def test_each_step_takes_a_variable_of_least_score_in_its_block(name):
    for seed in range(150):
        case = random_case(seed, most=25)
        around, found = case.neighbours(), greedy(case.graph, name)
        assert found.induced_width == case.cost(found.order)[0]
        for vertex in found.order:
            block = [other for other in around if case.levels[other] == case.levels[vertex]]
            assert score(case, name, around, vertex) == min(score(case, name, around, other) for other in block)
            eliminate(around, vertex, fill=not name.endswith("min-width"))


def test_max_cardinality_places_the_variable_with_most_placed_neighbours():
    for seed in range(150):
        case = random_case(seed)
        around, found = case.neighbours(), greedy(case.graph, "max-cardinality")
        assert found.induced_width == case.cost(found.order)[0]
        for at, vertex in enumerate(found.order):
            unplaced = set(found.order[: at + 1])
            block = [other for other in unplaced if case.levels[other] == case.levels[vertex]]
            assert len(around[vertex] - unplaced) == max(len(around[other] - unplaced) for other in block)


@pytest.mark.parametrize("name", ["min-width", "min-induced-width", "min-fill", "max-cardinality", "weighted-min-fill"])
def test_trees_get_width_one(name):
    assert greedy(random_tree(300).graph, name).induced_width == 1


def test_a_postorder_finishes_each_subtree_in_one_run_and_the_larger_ones_first():
    spider = plain(6, [(0, 5), (1, 3), (3, 5), (2, 4), (4, 3)])
    assert postorder(spider.graph, [0, 1, 2, 4, 3, 5]) == [2, 4, 1, 3, 0, 5]


def test_hashed_edges_give_the_same_order_as_the_bit_matrix():
    small = grid(15)
    padded = Case(small.sizes + [2] * 9000, small.scopes, small.levels + [ABSENT] * 9000)
    assert greedy(padded.graph, "min-fill") == greedy(small.graph, "min-fill")


def test_the_cost_of_a_hopeless_order_stays_finite():
    found = measure(plain(3000, [(0, leaf) for leaf in range(1, 3000)]).graph, range(3000))
    assert found.induced_width == 2999
    assert isfinite(found.work)


def test_an_order_is_completed_when_the_steps_run_out():
    case = grid(35)
    found = greedy(case.graph, "min-fill", most_steps=2000)
    assert found != greedy(case.graph, "min-fill")
    assert found.induced_width == case.cost(found.order)[0]


@pytest.mark.parametrize("name", ["min-fill", "weighted-min-induced-width"])
def test_an_order_is_completed_block_by_block_when_the_time_runs_out(name):
    case = grid(45)
    case.levels = [int(vertex % 50 == 0) for vertex in range(45 * 45)]
    found = greedy(case.graph, name, seconds=0)
    assert found != greedy(case.graph, name)
    assert [case.levels[vertex] for vertex in found.order] == sorted(case.levels)
    assert found == measure(case.graph, found.order)


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_ends_a_heuristic_that_would_take_hours():
    rng = random.Random(0)
    graph = plain(50_000, [rng.sample(range(50_000), 2) for _ in range(150_000)]).graph

    def interrupted():
        threading.Timer(0.05, _thread.interrupt_main).start()
        greedy(graph, "min-fill", most_steps=inf)

    with pytest.raises(KeyboardInterrupt):
        interrupted()


@pytest.mark.parametrize("order", [[0], [0, 0], [0, 2], [0, 1, 1], [-1, 0]])
def test_an_incomplete_order_is_refused(order):
    with pytest.raises(ValueError, match="once"):
        measure(plain(2, [(0, 1)]).graph, order)
