"""CFN, MaxSAT and the comparisons of WCSP, against the totals that their definitions give."""

import itertools
import json
import lzma
import math
import random

import pytest
from cost_files import CFN, TERSE, WCNF
from sample_files import loaded

import bucketwise as bw


def totals(model):
    worlds = itertools.product(*(variable.states for variable in model.variables))
    return [model.cost(dict(zip(model.names, world, strict=True))) for world in worlds]


@pytest.mark.parametrize(
    "text", [CFN, TERSE, json.dumps(json.loads(CFN), indent=1), "\ufeff" + CFN.replace("\n", "\r\n")]
)
def test_a_cfn_has_dense_sparse_and_shared_tables(tmp_path, text):
    dense, due = [[1, 2.5], [-3, 4], [5, 60]], []
    for day, car, bus in itertools.product(range(3), range(2), range(2)):
        total = dense[day][car] + dense[day][bus] + {(1, 1): 7, (0, 2): -1}.get((bus, day), 0.5)
        due.append(total if total < 20 else math.inf)
    model = loaded(tmp_path, "a.cfn", text)
    assert (model.name, totals(model)) == ("trip", due)
    assert bw.optimize(model).assignment == {"day": "tue", "car": "0", "bus": "a"}


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("{{a >2} [3] [[[0] [1 5 3]]]}", [math.inf, -5, -3]),  # a maximum is the least negated total
        ("{{a <10} [2] [[[0] [12 3]] [[0] [-4 0]]]}", [8, 3]),  # a gain brings a cost back below the bound
        ("{{a <0.8} [2] [[[0] [0.1 0]] [[0] [0.7 inf]]]}", [math.inf, math.inf]),  # 0.1 + 0.7 < 0.8 in doubles
        (f"{{{{a <{2**70}}} [2] [[[0] [{2**60 + 1} 0]] [[] [1]]]}}", [2**60 + 2, 1]),
    ],
)
def test_the_bound_of_a_cfn(tmp_path, text, due):
    assert totals(loaded(tmp_path, "a.cfn", text)) == due


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.cfn", ", 60]", "]", ":5: this table lists 5 costs and its scope needs 6"),
        ("a.cfn", '"tue", 7', '"sun", 7', ":6: expected a value of day"),
        ("a.cfn", '"costs": "dense"', '"type": "sgcc", "params": []', "type 'sgcc' is not read"),
        ("a.cfn", '"costs": "dense"', '"costs": "other"', "no function named 'other'"),
        ("a.cfn", "}}}", "}", "never closed"),
        ("a.cfn", "<20.0", "20", "expected a bound"),
        ("a.cfn", "0, 2, -1", '"b", 1, -1', "a tuple twice"),
        ("a.wcnf", "3 4 100", "3 5 100", ":2: the header promises 5 clauses"),
        ("a.wcnf", "4 -1", "4 -4", ":4: expected a literal of a variable from 1 to 3"),
        ("a.wcnf", "4 -1", "x -1", ":4: expected a clause's weight"),
        ("a.wcnf", "100 3 0", "100 3", "cut short"),
        ("a.wcnf", "4 -1", "% -1", ":4: expected a clause's weight"),
    ],
)
def test_a_fault_is_named(tmp_path, name, old, new, message):
    with pytest.raises(bw.ModelError, match=message):
        loaded(tmp_path, name, (CFN if name == "a.cfn" else WCNF).replace(old, new))


@pytest.mark.parametrize("seed", range(12))
def test_maxsat_in_both_styles(tmp_path, seed):
    rng, top = random.Random(seed), 2**63
    clauses = [(1, [*range(1, 9)]), (2**60 + 1, [-1, 2, -3, 4, -5, 6, -7])]
    for _ in range(8):
        literals = [rng.choice([-1, 1]) * rng.randint(1, 8) for _ in range(rng.choice([0, 1, 2, 3, 9]))]
        clauses.append((rng.choice([0, 1, 7, top] if len(literals) > 1 else [2]), literals))
    due = [
        sum(w if w < top else math.inf for w, each in clauses if not any(world[abs(n) - 1] == (n > 0) for n in each))
        for world in itertools.product([0, 1], repeat=8)
    ]
    body = "".join(f"{weight} {' '.join(map(str, literals))} 0\n" for weight, literals in clauses)
    for text in (f"p wcnf 8 10 {top}\n{body}", body.replace(str(top), "h")):
        model = loaded(tmp_path, "a.wcnf", text)
        assert (totals(model), bw.optimize(model).cost) == (due, min(due))


def test_other_files_with_the_suffix_of_maxsat(tmp_path):
    assert totals(loaded(tmp_path, "a.wcnf", "p cnf 1 3\n1 0\n-1 0\n-1 0")) == [1, 2]
    assert totals(loaded(tmp_path, "a.wcnf", "p wcnf 1 2\n500 1 0\n2.5 -1 0")) == [500, 2.5]
    assert bw.count(loaded(tmp_path, "a.wcnf", "p wcnf 1 1\n1 0\nw 1 0.25\nw -1 0.5")) == 0.25


@pytest.mark.parametrize(
    ("function", "cost"),
    [
        (">= 1 2", lambda x, y: max(y + 1 - x, 0)),
        ("> -1 2", lambda x, y: max(y - x, 0)),
        ("<= -1 2", lambda x, y: max(x + 1 - y, 0)),
        ("< 1 2", lambda x, y: max(x - y, 0)),
        ("= 1 2", lambda x, y: abs(y + 1 - x)),
        ("disj 1 3 2", lambda x, y: 0 if x >= y + 3 or y >= x + 1 else 2),
    ],
)
def test_comparisons_in_wcsp(tmp_path, function, cost):
    due = [cost(x, y) if cost(x, y) <= 2 else math.inf for x in range(5) for y in range(4)]
    assert totals(loaded(tmp_path, "a.wcsp", f"a 2 5 1 99\n5 4\n2 0 1 -1 {function}")) == due


def test_xz_is_read_and_written(tmp_path):
    bw.save(bw.example("student"), path := tmp_path / "student.bif.XZ")
    assert b"Grade" in lzma.decompress(path.read_bytes())
    assert bw.load(path) == bw.example("student")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(bw.ModelError, match="cannot read"):
        bw.load(path)
