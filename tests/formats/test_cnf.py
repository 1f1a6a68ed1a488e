from functools import partial

import pytest
from sample_files import CNF, loaded

import bucketwise as bw


@pytest.fixture
def load(tmp_path):
    return partial(loaded, tmp_path, "a.cnf")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("p cnf 0 0", 1),
        ("p cnf 3 1\n1 -2 0", 6),
        ("c a\n\n  p  cnf\t3 2 \n1\nc between\n -2 0 2\n3 0\n%\n0\n", 4),
        ("\ufeffP CNF 2 1\r\nC x\r\n1 2 0\r\n", 3),
        ("c----\rp cnf 2 1\r+1 2 0\r", 3),
        ("p cnf 2 2\n1 2 0\n0", 0),
        ("p cnf 2 2\n1 -1 0\n2 2 0", 2),
        ("c weights are not given, and p is no header\np cnf 1 0", 2),
        ("p cnf 3 1\nc p show 1 0\nc p show 3\n1 2 0", 4),
        ("p cnf 3 1\nc p show 0\n1 2 0", 1),
        ("c t wmc\np cnf 1 0\nc p weight 1 3 0\nc p weight -1 4 0", 7),
        ("p cnf 1 0\nc p weight 1 1.00000000000000000001\nc p weight -1 1", None),
    ],
)
def test_the_count_of_a_file(load, text, count):
    assert bw.count(load(text)).count == count


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("p cnf 3 1\nc p weight 1 0.25 0\nc p weight -2 1/8\n1 -2 0", 2 * (1 - 0.75 * 0.875)),
        ("p cnf 1 1\nc p weight 1 0.99999999999999999999 0\n-1 0", 1e-20),
        ("p wcnf 2 1\n1 -2 0\nw 1 2.5E-1 0\nw -1 3\nw 2 .5", 0.25 * 1.5 + 3),
        ("p cnf 3 1\nw 1 0.25\nw 2 -1\n1 3 0", 2 * (1 - 0.75 * 0.5)),
        ("c weights 0.5 2 3 5\np cnf 2 1\n1 -2 0", 0.5 * 8 + 2 * 5),
        (CNF, 0.3 * 1.5 + 0.3 * 2 + 0.7 * 2),
    ],
)
def test_the_weight_of_a_file(load, text, weight):
    assert float(bw.count(load(text))) == pytest.approx(weight, rel=1e-12, abs=0)


def test_variables_keep_their_numbers_and_true_is_1(load):
    assert bw.solution(load("p cnf 2 2\n-1 0 2 0")) == {"1": "0", "2": "1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c\n1 2 0", ":2: expected the header"),
        ("c only", ":1: expected the header"),
        ("p wcnf 2 1 9\n9 1 0", ":1: expected the header"),
        ("p wcnf 2 1\n2 1 0", ":1: .*MaxSAT"),
        ("p cnf 99999999999 0", ":1: .*the limit is"),
        ("p cnf 2 2\n1 0\n-3 0", ":3: found -3 for a literal"),
        ("p cnf 2 1\n1.5 0", ":2: found 1.5 for a literal"),
        ("p cnf 2 1\nx1 2 0", ":2: expected a number"),
        ("p cnf 2 1\n\n1 2", ":3: the last clause does not end in 0"),
        ("p cnf 2 2\n1 2 0", ":1: the header promises 2 clauses and the file has 1"),
        ("p cnf 2 0\np cnf 2 0", ":2: this is a second header"),
        ("p cnf 2 0\nc p show 3 0", ":2: expected a variable from 1 to 2"),
        ("p cnf 2 0\nc p weight -3 1 0", ":2: expected a literal"),
        ("p cnf 2 0\nc p weight 1 0,5 0", ":2: expected a weight"),
        ("p cnf 2 0\nc p weight 1 1/0", ":2: expected a weight"),
        ("p cnf 2 0\nc p weight 1 0.5 + 2i 0", ":2: expected a literal and its weight"),
        ("p cnf 2 0\nc p weight 1 -0.5 0", ":2: .*literal 1 negative"),
        ("p cnf 2 0\nc p weight 1 1.5 0\nc", ":2: .*literal -1 negative"),
        ("p cnf 2 0\nc p weight 1 1e-400 0", ":2: .*outside the range"),
        ("p cnf 2 0\nc p weight 1 0.5\nc p weight 1 0.4", ":3: literal 1 has another weight on line 2"),
        ("p cnf 2 0\nw -1 0.5", ":2: expected a variable"),
        ("p cnf 2 0\nw 1 0.5\nc p weight 2 0.5", ":3: weights are given both"),
        ("c weights 1 2 3\np cnf 2 0", ":1: expected 4 weights"),
        ("c t mc\np cnf 2 0\nc p weight 1 0.5", ":1: the task mc has no weights"),
        ("c t wmc\np cnf 2 0\nc p show 1", ":1: the task wmc has no projection"),
    ],
)
def test_a_fault_is_named_with_its_line(load, text, message):
    with pytest.raises(bw.ModelError, match=r"a\.cnf" + message):
        load(text)
