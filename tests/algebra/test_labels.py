import math
import operator

import numpy as np
import pytest

import bucketwise as bw
from bucketwise import Variable

A, B = (Variable(name, ["9", "10", "20"]) for name in "ab")
NUMBER = Variable("n", values=range(-20, 401))
TRUTH = Variable("t", [False, True])


def results(table):
    return [table.variables[-1].states[at] for at in table.values.argmax(axis=-1).ravel()]


@pytest.mark.parametrize(
    "function",
    [
        operator.add,
        operator.sub,
        operator.mul,
        operator.mod,
        max,
        min,
        lambda a, b: sum([a, b, 1]),
        lambda a, b: abs(-a) + 2 * b,
        lambda a, b: np.float64(2) * a + round(math.sqrt(b)),
        lambda a, b: (a > b) + (a == 10) + (b in (9, 20)),
    ],
)
def test_labels_compute_as_their_numbers(function):
    due = [str(int(function(a, b))) for a in (9, 10, 20) for b in (9, 10, 20)]
    assert results(bw.deterministic(NUMBER, [A, B], function)) == due


def test_labels_are_still_their_text():
    def function(a, b):
        return a == "9" and {"10": True}.get(b, False) and f"{a}" + "/" + b == "9/10" and int(a) == 9 and a < "10"

    assert results(bw.deterministic(TRUTH, [A, B], function)) == ["False", "True", *["False"] * 7]


def test_false_is_false():
    bits = [Variable("x", ["FALSE", "TRUE"]), Variable("y", 2)]
    assert results(bw.deterministic(TRUTH, bits, lambda x, y: bool(x and not y))) == ["False", "False", "True", "False"]
    assert results(bw.deterministic(TRUTH, [TRUTH.renamed("u"), bits[0]], operator.xor)) == [
        "False",
        "True",
        "True",
        "False",
    ]


def test_decimals_add_without_rounding_into_the_next_interval():
    parts = [Variable("x", values=[0.1]), Variable("y", ["0.7"])]
    assert results(bw.deterministic(Variable("s", edges=[0, 0.8, 1]), parts, operator.add)) == ["0.8 to 1"]


def test_a_fold_tells_equal_labels_of_other_values_apart():
    parents = [Variable(name, ["low", "high"], values=[0, top]) for name, top in zip("xyz", (3, 7, 5), strict=True)]
    assert results(bw.deterministic_fold(NUMBER, parents, max, -1)) == [*"05773577"]


@pytest.mark.parametrize("parent", [Variable("x", ["no", "yes"]), Variable("x", ["1", "2"], edges=[0, 5, 9])])
@pytest.mark.parametrize("function", [bool, lambda x: x + x, lambda x: x * 2, lambda x: x < x, lambda x: x > 0])
def test_a_state_that_stands_for_no_number_has_no_arithmetic_order_or_truth(parent, function):
    with pytest.raises(bw.ModelError, match="of x stands for"):
        bw.deterministic(TRUTH, [parent], function)


@pytest.mark.parametrize(
    "make",
    [
        lambda values: bw.Factor(TRUTH, values),
        lambda values: bw.Factor(TRUTH, list(values)),
        lambda values: bw.MarkovNetwork([bw.Factor(TRUTH, values, dtype=complex)]),
        lambda values: bw.CostNetwork([bw.Factor(TRUTH, values, dtype=complex)]),
        lambda values: bw.noisy_max(TRUTH, {}, leak=values),
        lambda values: bw.mdp([np.eye(2)], values, horizon=2),
        lambda values: bw.probability(bw.example("smoking"), {"XRay": dict(zip(["no", "yes"], values, strict=True))}),
    ],
)
def test_no_imaginary_part_is_dropped(make):
    with pytest.raises(bw.BucketwiseError):
        make(np.array([0.5 + 1j, 0.5]))
