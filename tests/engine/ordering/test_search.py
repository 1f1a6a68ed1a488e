import _thread
import random
from math import inf

import pytest
from graphs import Case, grid, optimum, plain, random_case, random_tree

from bucketwise._native import ordering as native
from bucketwise.engine.budget import Budget
from bucketwise.engine.ordering.heuristics import Candidate, greedy, measure, reverse_cuthill_mckee
from bucketwise.engine.ordering.reduction import Reduction, lower_bound
from bucketwise.engine.ordering.search import narrowest, quick, search


def annealed(graph, order, by_width=False, sweeps=200, seed=1):
    return Candidate(*native.anneal(graph, order, by_width, 0.5, sweeps, seed, inf))


def in_blocks(case):
    return measure(case.graph, sorted(case.eliminated, key=case.levels.__getitem__))


def assert_valid(case, found):
    assert (found.induced_width, found.work, found.largest) == pytest.approx(case.cost(found.order))


def test_every_proposal_respects_the_blocks_and_reports_its_true_cost():
    for seed in range(200):
        case = random_case(seed, most=50)
        start = in_blocks(case)
        improved = annealed(case.graph, start.order, sweeps=20), search(case.graph, start, lambda _: 0.002, 2, Budget())
        for found in (*improved, quick(case.graph), reverse_cuthill_mckee(case.graph, seed)):
            assert_valid(case, found)
        assert all(found.work <= start.work for found in improved)


def test_annealing_comes_close_to_the_least_work():
    # Annealing counts the variables that one product eliminates as one bucket; singly they cost up to twice that.
    for seed in range(60):
        case = random_case(seed, most=9)
        assert annealed(case.graph, in_blocks(case).order).work <= 2 * optimum(case)


def test_the_bound_and_the_annealed_core_enclose_the_treewidth():
    for seed in range(60):
        case = random_case(seed, most=10, blocks=False)
        floor = lower_bound(case.graph)
        core = Reduction.for_width(case.graph, floor)
        found = core.extend(annealed(core.graph, core.restrict(case.eliminated).order, by_width=True).order)
        assert floor <= optimum(case, by_width=True) == found.induced_width


def test_annealing_finds_the_treewidth_of_a_grid_where_min_fill_does_not():
    graph = grid(10).graph
    start = greedy(graph, "min-fill")
    assert start.induced_width > 10
    assert annealed(graph, start.order, by_width=True, sweeps=5000).induced_width == 10


def test_a_graph_too_large_for_one_piece_is_annealed_in_several():
    rng = random.Random(0)
    edges = [(vertex, vertex + rng.randint(1, 12)) for vertex in range(2988) for _ in range(2)]
    case = Case(rng.choices([2, 3], k=3000), edges, [0] * 2900 + [1] * 100)
    start = in_blocks(case)
    found = annealed(case.graph, start.order, sweeps=100)
    assert_valid(case, found)
    assert found.work < start.work / 2


def test_quick_repeats_exactly_and_beats_min_fill_on_a_grid():
    graph = grid(20).graph
    assert quick(graph) == quick(graph)
    assert quick(graph).work < greedy(graph, "min-fill").work / 8


@pytest.mark.parametrize("shape", ["chain", "star", "tree", "chain of blocks"])
def test_large_trees_get_width_one(shape):
    count = 50_000
    case = plain(count, [(0 if shape == "star" else vertex - 1, vertex) for vertex in range(1, count)])
    if shape == "tree":
        case = random_tree(count)
    if shape == "chain of blocks":
        case.levels = list(range(count))
    assert quick(case.graph).induced_width == 1


def test_an_empty_graph_has_an_empty_order():
    graph = plain(0, []).graph
    assert search(graph, quick(graph), lambda _: 1, 1, Budget()) == Candidate([], 0, 0, 1)


def test_the_budget_is_asked_again_after_each_improvement():
    case, asked = grid(15), []

    def budget(best):
        asked.append(best.work)
        return 0 if len(asked) > 1 else 3600

    found = search(case.graph, in_blocks(case), budget, 2, Budget())
    assert asked == sorted(set(asked), reverse=True)
    assert found.work == asked[-1] < asked[0]


def test_the_search_for_width_ends_at_the_floor():
    graph = grid(8).graph
    assert narrowest(graph, greedy(graph, "min-induced-width"), 8, Budget(), 2).induced_width == 8


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_ends_the_search_and_its_threads():
    case = grid(40)

    def budget(best):
        if best != start:
            _thread.interrupt_main()
        return 3600

    start = in_blocks(case)
    with pytest.raises(KeyboardInterrupt):
        search(case.graph, start, budget, 2, Budget())


def test_quick_gives_a_true_order_without_time():
    case = grid(40)
    assert_valid(case, quick(case.graph, seconds=0))
