import pickle
import random
from itertools import combinations

import pytest
from graphs import eliminate, random_case
from strategies import uniform

import bucketwise as bw


def unordered(edges):
    return set(map(frozenset, edges))


def test_the_moral_graph_marries_parents():
    a, b, c, d = (bw.Variable(name, 2) for name in "ABCD")
    graph = bw.primal_graph(bw.BayesianNetwork([uniform(a), uniform(b), uniform(a, b, c), uniform(c, d)]))
    assert unordered(graph.edges) == unordered(["AB", "AC", "BC", "CD"])


def test_a_split_function_is_still_one_clique():
    causes = [bw.Variable(f"cause{number}", 2) for number in range(30)]
    network = bw.BayesianNetwork(
        [*map(uniform, causes), bw.noisy_or(bw.Variable("effect", 2), dict.fromkeys(causes, 0.5))]
    )
    assert len(network.factor_graph.sizes) > 31
    assert unordered(bw.primal_graph(network).edges) == unordered(combinations(network.names, 2))


def test_a_utility_joins_its_parents_and_an_observation_adds_no_edge():
    weather, forecast, umbrella = (bw.Variable(name, 2) for name in "WFU")
    walk = bw.InfluenceDiagram(
        [uniform(weather), uniform(weather, forecast)], {umbrella: [forecast]}, {"Comfort": uniform(weather, umbrella)}
    )
    assert unordered(bw.primal_graph(walk).edges) == unordered(["WF", "WU"])


def test_the_induced_graph_agrees_with_elimination_on_sets():
    for seed in range(100):
        around = random_case(seed, blocks=False).neighbours()
        graph = bw.Graph([(one, other) for one in around for other in around[one]], around)
        order = random.Random(seed).sample(list(around), len(around))
        expected = [(str(vertex), str(other)) for vertex in order for other in eliminate(around, vertex)]
        assert unordered(graph.induced(order).edges) == unordered(expected)


def test_a_graph_is_a_value():
    graph = bw.Graph([("A", "B"), ("B", "A"), ("B", "B"), ("B", "C")], ["C", "D"])
    assert graph.names == ("C", "D", "A", "B")
    assert pickle.loads(pickle.dumps(graph)) == graph == bw.Graph([("C", "B"), ("A", "B")], graph.variables)
    assert graph.without("A") == bw.Graph([("C", "B")], ["C", "D"])
    assert graph.factor_graph.scopes == ((0, 3), (2, 3))


@pytest.mark.parametrize("edge", ["AB", ("A",), ("A", "B", "C"), 1])
def test_an_edge_must_be_a_pair(edge):
    with pytest.raises(bw.ModelError, match="pair"):
        bw.Graph([edge])


def test_an_order_must_list_every_vertex():
    with pytest.raises(bw.QueryError, match="leaves out B"):
        bw.Graph([("A", "B")]).induced(["A"])
