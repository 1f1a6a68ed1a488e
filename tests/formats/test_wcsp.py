import itertools
import math
from functools import partial

import pytest
from sample_files import WCSP, loaded

import bucketwise as bw


@pytest.fixture
def load(tmp_path):
    return partial(loaded, tmp_path, "a.wcsp")


def costs(model):
    rows = itertools.product(*(range(variable.size) for variable in model.variables))
    return {row: model.cost(dict(enumerate(row))) for row in rows}


@pytest.mark.parametrize("form", [str, str.upper, lambda t: "\ufeff" + t.replace("\n", "\r\n"), lambda t: "# hi\n" + t])
def test_every_kind_of_function(load, form):
    def expected(a, b, c, d):
        shared = {(0, 2): 1, (1, 0): 99}
        total = 2 + (b == 1) * 5 + shared.get((a, b), 3) + shared.get((c, d), 3) + 4 * (3 - len({a, b, d}))
        total += (a == 1) * 6 + (d == 2) * 7 + (a < 1 and d < 2 and not (a >= d + 2 or d >= a + 1)) * 99
        return total if total < 30 else math.inf

    found = costs(load(form(WCSP)))
    assert found == {row: expected(*row) for row in found}


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("salldiff var 2", lambda row: 2 * (3 - len(set(row)))),
        ("salldiff dec 2", lambda row: 2 * sum(a == b for a, b in itertools.combinations(row, 2))),
        ("salldiff var 10", lambda row: 0 if len(set(row)) == 3 else math.inf),
    ],
)
def test_all_different(load, function, expected):
    found = costs(load(f"x 3 4 1 10\n2 4 3\n3 2 0 1 -1 {function}"))
    assert found == {row: expected(row) for row in found}


def test_costs_beyond_doubles_stay_exact(load):
    big = 2**62
    model = load(f"x 2 2 2 {4 * big}\n2 2\n1 0 {big + 1} 1\n1 {big}\n2 0 1 {big + 3} 2\n1 1 {big + 1}\n0 0 {4 * big}")
    assert bw.optimize(model) == bw.Optimum(2 * big + 1, {"0": "1", "1": "1"})
    assert model.cost({0: 0, 1: 0}) == math.inf


def test_a_huge_bound_leaves_the_tables_in_doubles(load):
    model = load(f"x 1 3 1 {10**18}\n3\n1 0 {10**18} 2\n0 7\n2 {10**19}")
    assert model.factors[0].values.tolist() == [7, math.inf, math.inf]
    assert model.factors[0].values.dtype == float


def test_a_function_of_many_variables_and_few_tuples_is_not_tabulated(load):
    scope, ones = " ".join(map(str, range(80))), "1 " * 80
    unary = "".join(f"1 {number} 0 1\n0 {number + 2}\n" for number in range(80))
    model = load(f"x 80 2 81 9999\n{'2 ' * 80}\n80 {scope} 0 2\n{ones} 50\n0 {ones[2:]} 9\n{unary}")
    found = bw.optimize(model)
    assert (found.cost, [name for name, state in found.assignment.items() if state == "0"]) == (3, ["1"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("2 0 1 -1 sregular var 1", r":3: 'sregular' is not a keyword that is supported"),
        ("2 0 1 -1\nsalldiff soft 1", r":4: 'soft' is not a measure"),
        ("1 0 -1 sdisj 1 1 1 1 1 1", r":3: sdisj takes 2 variables"),
        ("2 0 2 0 0", r":3: found 2 for a variable of a scope"),
        ("2 0 0 0 0", r":3: this scope lists a variable twice"),
        ("2 0 1 0 2\n0 0 1\n2 0 1", r":5: found 2 for a value of variable 0"),
        ("2 0 1 0 1\n0 0 -4", r":4: found -4 for a cost"),
        ("2 0 1 0 1\n0 0 0.5", r":4: expected a cost and found '0.5'"),
        ("2 0 1 0 2\n0 0 1\n0 0 2", r":4: this tuple is listed again"),
        ("2 0 1 0 2\n0 0 1", r":4: expected the rest of a cost function's tuples"),
        ("2 0 1 0 -1", r":3: found -1 for the number of tuples"),
        ("1 0 0 0\n1 1 0 0", r":4: the file goes on"),
    ],
)
def test_a_fault_is_named_with_its_line(load, body, message):
    with pytest.raises(bw.ModelError, match=r"a\.wcsp" + message):
        load(f"x 2 3 1 10\n2 3\n{body}")


@pytest.mark.parametrize("function", ["2 0 1 -1 salldiff var 1", "2 0 1 -1 sdisj 1 1 5 5 1 1"])
def test_a_table_past_the_limit_is_refused_before_it_is_built(load, function):
    with pytest.raises(bw.ModelError, match=r":3: .*16,777,216"):
        load(f"x 2 9 1 10\n100000 100000\n{function}")
