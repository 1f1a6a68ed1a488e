import itertools
import pickle
import random

import pytest

import bucketwise as bw

A, B, X, Y, Z = (bw.Variable(name, 2) for name in "ABXYZ")


def uniform(*variables):
    return bw.Factor(variables, [0.5] * 2 ** len(variables))


def test_the_order_follows_paths_through_chance_variables_and_nothing_is_forgotten():
    diagram = bw.InfluenceDiagram([uniform(X), uniform(A, Y), uniform(Z)], {B: [Y, X], A: X}, {"U": uniform(B, Z)})
    assert diagram.decision_order == ("A", "B")
    assert diagram.blocks == (("X",), ("A",), ("Y",), ("B",), ("Z",))
    assert diagram.information(B) == ("X", "A", "Y")
    assert pickle.loads(pickle.dumps(diagram)) == diagram


def test_an_open_order_is_an_error_only_when_it_is_needed():
    diagram = bw.InfluenceDiagram([uniform(X)], {A: [], B: [X]}, {"U": uniform(X, A)})
    with pytest.raises(bw.ModelError, match="order of the decisions A and B open"):
        _ = diagram.blocks
    assert diagram.with_order(["b", "a"]).information(A) == ("X", "B")
    assert diagram.with_order([A, B]).information(A) == ()


def test_the_order_is_open_exactly_when_no_path_joins_two_decisions():
    rng, outcomes = random.Random(0), set()
    variables = [bw.Variable(number, 2) for number in range(7)]
    for _ in range(150):
        parents = {v: [p for p in variables[:at] if rng.random() < 0.45] for at, v in enumerate(variables)}
        ancestors = {}
        for variable in variables:
            ancestors[variable] = set(parents[variable]).union(*(ancestors[p] for p in parents[variable]))
        chosen = rng.sample(variables, 3)
        chance = [uniform(*parents[v], v) for v in variables if v not in chosen]
        diagram = bw.InfluenceDiagram(chance, {v: parents[v] for v in chosen}, variables=variables[::-1])
        in_time = sorted(chosen, key=variables.index)
        total = all(first in ancestors[second] for first, second in itertools.pairwise(in_time))
        outcomes.add(total)
        if total:
            assert diagram.decision_order == tuple(v.name for v in in_time)
        else:
            with pytest.raises(bw.ModelError, match="open"):
                diagram.require_order()
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"chance": [uniform(A, X)], "decisions": {A: X}}, "cycle"),
        ({"decisions": {A: "U"}, "utilities": {"U": uniform(A)}}, "a utility cannot have children"),
        ({"decisions": {A: []}, "utilities": {"U": uniform(X)}}, "X is a parent of U but has no table"),
        ({"decisions": {A: []}, "utilities": {"A": uniform(A)}}, "two nodes are named A"),
        ({"decisions": {A: []}, "utilities": {"U": bw.Factor(A, [1, float("inf")])}}, "U is inf at A=1"),
        ({"decisions": {A: []}, "utilities": {"U": bw.Factor(bw.Variable("A", 1), [1])}}, "different states"),
        ({"chance": [uniform(A)], "decisions": {A: []}}, "declared twice"),
        ({"chance": [uniform(A, X)], "decisions": {A: [], B: X}, "order": [B, A]}, "contradicts"),
        ({"chance": [uniform(X)], "decisions": {A: []}, "order": [X, A]}, "X, which is a chance variable"),
        ({"decisions": {A: []}, "variables": [X]}, "X has no table"),
        ({"decisions": [A]}, "decisions must map"),
        ({"utilities": [uniform(A)]}, "utilities must map"),
    ],
)
def test_a_faulty_diagram_is_refused(arguments, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.InfluenceDiagram(**arguments)
