"""Decisions that no path of arcs puts in an order."""

import contextlib
import itertools
import random

import numpy as np
import pytest

import bucketwise as bw
from bucketwise import Factor, Variable

X, Y, A, B = (Variable(name, 2) for name in "XYAB")
COINS = [Factor(X, [0.5, 0.5]), Factor(Y, [0.5, 0.5])]
GUESS = bw.InfluenceDiagram(COINS, {A: [X], B: []}, {"U": Factor([X, B], [1, 0, 0, 1])})


def random_diagram(rng):
    numbers, variables = np.random.default_rng(rng.randrange(1000)), [Variable(f"v{n}", 2) for n in range(7)]
    parents = {v: [p for p in variables[:at] if rng.random() < 0.25] for at, v in enumerate(variables)}
    chosen = rng.sample(variables, 3)
    chance = [
        Factor([*parents[v], v], numbers.dirichlet([1, 1], [2] * len(parents[v]))) for v in variables if v not in chosen
    ]
    utilities = {f"U{n}": Factor(rng.sample(variables, 2), numbers.normal(size=4)) for n in range(3)}
    return bw.InfluenceDiagram(chance, {v: parents[v] for v in chosen}, utilities)


def test_an_open_order_is_answered_only_where_every_order_gives_that_answer():
    rng, answered = random.Random(0), 0
    for _ in range(200):
        diagram = random_diagram(rng)
        evidence = {name: "0" for name in diagram.names if not diagram.parents(name) and rng.random() < 0.3}
        try:
            found = bw.meu(diagram, evidence)
        except bw.ModelError:
            continue
        answered += diagram.has_open_order
        for order in itertools.permutations(each.name for each in diagram.decisions):
            with contextlib.suppress(bw.ModelError):  # the arcs forbid this order
                assert bw.meu(diagram.with_order(order), evidence).value == pytest.approx(found.value)
    assert answered > 30


@pytest.mark.filterwarnings("ignore::bucketwise.FormatWarning")
def test_the_policies_of_simultaneous_decisions_can_be_followed_and_saved(tmp_path):
    diagram = bw.InfluenceDiagram(COINS, {A: [X], B: [X]}, {"U": Factor([X, A, B], [0, 3, 1, 0, 0, 1, 5, 0])})
    best = bw.meu(diagram)
    assert best.value == 4
    assert bw.posterior(diagram.following(best.policies), "B")["1"] == 0.5
    for suffix in ("net", "xmlbif", "xdsl", "dne"):
        bw.save(diagram, path := tmp_path / f"a.{suffix}")
        assert bw.load(path) == diagram


def test_evidence_can_settle_or_raise_the_question():
    with pytest.raises(bw.ModelError, match="order of the decisions A and B open"):
        bw.meu(GUESS)
    assert [bw.meu(GUESS, given).value for given in ({"X": "0"}, {"A": "0", "B": "0"})] == [1, 0.5]
    assert bw.posterior(GUESS, "X")["0"] == 0.5
    apart = GUESS.with_utility("U", Factor([Y, B], [1, 0, 0, 1]))
    assert bw.meu(apart).value == 0.5
    with pytest.raises(bw.ModelError, match="open"):
        bw.meu(apart, bw.Clause.parse("X=0|Y=0"))
    with pytest.raises(bw.ModelError, match="open"):
        bw.value_of_information(apart, "Y", before="A")
