import pickle
from itertools import pairwise

import numpy as np
import pytest
from graphs import grid, optimum, random_case, random_tree
from strategies import uniform

import bucketwise as bw

# The moral graph of P(A) P(B|A) P(C|A) P(D|A,B) P(F|B,C) P(G|F).
TEXTBOOK = bw.Graph(map(tuple, ["AB", "AC", "AD", "BD", "BC", "BF", "CF", "FG"]))


def network_of(case):
    variables = [bw.Variable(number, size) for number, size in enumerate(case.sizes)]
    factors = [bw.Factor([variables[v] for v in s], np.ones([case.sizes[v] for v in s])) for s in case.scopes]
    return bw.MarkovNetwork(factors, variables)


def graph_of(case):
    return bw.Graph(case.scopes, range(len(case.sizes)))


def test_the_two_orderings_of_the_textbook():
    good, bad = (bw.order(TEXTBOOK, textbook_order=list(names)) for names in ("ACBFDG", "AFDCBG"))
    assert (good.width, good.induced_width, good.fill_edges) == (2, 2, ())
    assert good.elimination_order == tuple("GDFBCA")
    assert (bad.width, bad.induced_width, bad.textbook_order) == (4, 4, tuple("AFDCBG"))
    assert set(map(frozenset, bad.fill_edges)) == set(map(frozenset, ["AF", "CD", "DF"]))


def test_evidence_lowers_the_width_only_where_it_assigns():
    listed = list("AFDCBG")
    found = bw.order(TEXTBOOK, {"B": 0}, textbook_order=listed)
    assert (found.induced_width, found.graph) == (2, TEXTBOOK.without("B"))
    assert "B" not in found.elimination_order
    assert bw.order(TEXTBOOK, {"B": {0: 0.2, 1: 0.5}}, textbook_order=listed).induced_width == 4


def test_figures_agree_with_elimination_on_sets_and_no_heuristic_beats_the_default():
    for seed in range(60):
        case = random_case(seed, most=20, blocks=False)
        observed, last = case.eliminated[1::5], case.eliminated[2::5]
        case.levels = [-1 if vertex in observed else int(vertex in last) for vertex in case.eliminated]
        question = network_of(case), dict.fromkeys(observed, 0)
        default = bw.order(*question, blocks=[last])
        for found in (default, *bw.compare_orders(*question, blocks=[last]).values()):
            figures = found.induced_width, found.work, found.largest_message
            assert figures == pytest.approx(case.cost(list(map(int, found.elimination_order))))
            assert found.lower_bound <= found.induced_width >= found.width
            assert default.work <= found.work
        assert bw.order(*question, order=default.elimination_order) == default
        assert bw.order(default.induced_graph, order=default.elimination_order).width == default.induced_width


def test_the_default_finds_the_treewidth_of_small_graphs():
    for seed in range(20):
        case = random_case(seed, most=9, blocks=False)
        assert bw.order(bw.primal_graph(network_of(case))).induced_width == optimum(case, by_width=True)


def test_a_tree_has_width_one_and_needs_no_search():
    case = random_tree(200)
    assert bw.order(network_of(case)).induced_width == bw.order(graph_of(case), time_limit=3600).induced_width == 1


def test_a_time_limit_is_a_deadline_and_never_a_refusal():
    graph = graph_of(grid(30))
    assert len(bw.order(graph, time_limit=1e-9).elimination_order) == 900
    assert (
        bw.order(graph, time_limit=0.05, clock=lambda: 0.0).induced_width
        <= bw.order(graph, order="min-fill").induced_width
    )


def test_a_long_function_is_split_and_its_parts_are_not_shown():
    causes = [bw.Variable(f"cause{number}", 2) for number in range(40)]
    effect = bw.noisy_or(bw.Variable("effect", 2), dict.fromkeys(causes, 0.5))
    network = bw.BayesianNetwork([*map(uniform, causes), effect])
    for found in bw.order(network), bw.order(network, order=network.names[::2] + network.names[1::2]):
        assert sorted(found.elimination_order) == sorted(network.names)
        assert found.induced_width <= 3


def test_an_influence_diagram_is_eliminated_against_time():
    weather, forecast, umbrella = (bw.Variable(name, 2) for name in "WFU")
    walk = bw.InfluenceDiagram(
        [uniform(weather), uniform(weather, forecast)], {umbrella: [forecast]}, {"Comfort": uniform(weather, umbrella)}
    )
    found = bw.order(walk)
    assert (found.elimination_order, found.induced_width) == (("W", "U", "F"), 2)


def test_a_result_pickles():
    found = bw.order(bw.Graph(pairwise("ABCDA")))
    copy = pickle.loads(pickle.dumps(found))
    assert (copy, copy.fill_edges) == (found, found.fill_edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": list("ABCD")}, "leaves out 'F' and 'G'"),
        ({"order": list("ABCDFGA")}, "A is listed twice"),
        ({"order": "min-fil"}, "min-fill"),
        ({"order": list("ABCDFG"), "blocks": [["F"]]}, "eliminates F before G"),
        ({"blocks": [["A"], ["B", "A"]]}, "A is in two blocks"),
        ({"blocks": [["Z"]]}, "no variable 'Z'"),
    ],
)
def test_a_bad_order_is_explained(options, message):
    with pytest.raises(bw.QueryError, match=message):
        bw.order(TEXTBOOK, **options)


def test_a_path_is_not_a_model():
    with pytest.raises(bw.QueryError, match="expected a model"):
        bw.order("alarm.bif")
