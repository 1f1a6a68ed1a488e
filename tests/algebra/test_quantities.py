import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from bucketwise import ModelError, QueryError, Variable

RAIN = Variable("Rain", edges=[0, 5, 20, 100])
WEAR = Variable("Wear", ["low", "high"], values=[0.1, 2.5])


def test_labels_spell_the_intervals_or_the_values():
    assert RAIN.states == ("0 to 5", "5 to 20", "20 to 100")
    assert Variable("x", edges=[-math.inf, -0.5, 1e-7]).states == ("-inf to -0.5", "-0.5 to 1e-07")
    assert Variable("x", values=np.array([1, 2.5])).states == ("1", "2.5")


@pytest.mark.parametrize(
    ("number", "position"),
    [(0, 0), (2, 0), ("2", 0), (4.999, 0), (5, 1), (np.float32(19.5), 1), (Fraction(41, 2), 2), (" 1e2", 2)],
)
def test_an_interval_holds_its_lower_edge_and_the_last_holds_both(number, position):
    assert RAIN.index(number) == position


@pytest.mark.parametrize("seed", range(20))
def test_intervals_agree_with_a_search_through_them(seed):
    random = np.random.default_rng(seed)
    points = sorted(random.choice(9, 4, replace=False).tolist())
    edges = sorted([*points, *random.choice(points, seed % 3, replace=False).tolist()], reverse=seed % 2 == 1)
    pairs = [sorted(edges[n : n + 2]) for n in range(len(edges) - 1)]
    numbers = np.arange(-1, 10, 0.5)
    for number, found in zip(numbers, Variable("x", edges=edges).intervals_of(numbers), strict=True):
        alone = [n for n, (low, high) in enumerate(pairs) if low == number == high]
        within = [n for n, (low, high) in enumerate(pairs) if low <= number < high or number == high == points[-1]]
        assert found == (alone or within or [-1])[0]


@pytest.mark.parametrize("number", [-0.001, 100.5, math.inf, "1e999"])
def test_a_number_outside_the_intervals_is_an_error(number):
    with pytest.raises(QueryError, match="outside the intervals of Rain, which run from 0 to 100"):
        RAIN.index(number)


def test_a_number_finds_a_value_and_never_a_position():
    assert [WEAR.index(each) for each in (0.1, np.float32(0.1), "2.50", Decimal("2.5"))] == [0, 0, 1, 1]
    with pytest.raises(QueryError, match="Their values are"):
        WEAR.index(1)


def test_an_exact_label_wins_and_any_other_doubt_is_an_error():
    crossed = Variable("x", ["1", "2"], values=[2, 1])
    assert crossed.index("1") == crossed.index(1) == 0
    with pytest.raises(QueryError, match="could be the state '1' or '2'"):
        crossed.index(1.0)


@pytest.mark.parametrize("one", [1.0, np.float64(1), np.float32(1), np.int8(1), "1.0"])
def test_a_number_finds_the_label_that_spells_it(one):
    assert Variable("x", ["5", "0", "1"]).index(one) == 2


@pytest.mark.parametrize("given", [None, math.nan, np.float32("nan"), "NA", "nan", "", "!no", "not no", "~no"])
def test_no_hint_turns_a_gap_or_a_negation_into_a_finding(given):
    with pytest.raises(QueryError) as caught:
        Variable("x", ["no", "yes", "n"]).index(given)
    assert "Did you mean" not in str(caught.value)


def test_a_mean_takes_midpoints_or_values():
    assert RAIN.mean([0.6, 0.3, 0.1]) == pytest.approx(0.6 * 2.5 + 0.3 * 12.5 + 0.1 * 60)
    assert WEAR.mean([0.5, 0.5]) == pytest.approx(1.3)
    assert Variable("Die", range(1, 7)).mean([1 / 6] * 6) == pytest.approx(3.5)
    open_ended = Variable("x", edges=[0, 2, math.inf])
    assert open_ended.mean([1, 0]) == 1
    with pytest.raises(QueryError, match="reaches infinity"):
        open_ended.mean([1, 1e-300])
    for unmeasured in (Variable("x", ["no", "yes"]), Variable("x", 2)):
        with pytest.raises(QueryError, match="no mean"):
            unmeasured.mean([0.5, 0.5])


@pytest.mark.parametrize("variable", [RAIN, WEAR])
def test_copies_keep_the_numbers(variable):
    assert variable == pickle.loads(pickle.dumps(variable)) == eval(repr(variable)) == variable.renamed(variable.name)
    assert variable != Variable(variable.name, variable.states)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "list of labels or a number"),
        ({"edges": [1]}, "at least two"),
        ({"edges": [0, 2, 1]}, "must rise"),
        ({"edges": [0, math.nan]}, "list of numbers"),
        ({"edges": "012"}, "list of numbers"),
        ({"states": 2, "edges": [0, 1]}, "2 states and 2 edges; it needs 3"),
        ({"states": 2, "values": [0]}, "it needs 2"),
        ({"edges": [0, 1], "values": [0]}, "not both"),
    ],
)
def test_numbers_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(ModelError, match=message):
        Variable("x", **arguments)
