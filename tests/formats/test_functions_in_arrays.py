"""Clauses and cost functions go from a file to a solver in arrays. Each kind is held to its definition."""

import itertools
import json
import math
import pickle
import sys
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from routes import ROUTES, SEARCH_ONLY, route
from sample_files import loaded
from strategies import randoms

import bucketwise as bw

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def words(*numbers):
    return " ".join(map(str, numbers))


def random_clauses(rng, count):
    """Short and long ones, some with a repeated literal or with both literals of a variable."""
    return [
        [rng.choice([-1, 1]) * v for v in rng.sample(range(1, count + 1), length) + [1] * (rng.random() < 0.2)]
        for length in rng.choices([1, 2, 2, 3, 3, 7, count], k=rng.randint(0, 8))
    ]


def holds(clause, world):
    return any(world[abs(literal) - 1] == (literal > 0) for literal in clause)


@pytest.mark.parametrize("way", [*ROUTES, "search"])
@with_files
@given(rng=randoms)
def test_a_formula_has_the_count_of_its_clauses(tmp_path, way, rng):
    clauses, shown = random_clauses(rng, 8), rng.choice([range(8), rng.sample(range(8), rng.randint(0, 7))])
    weight, seen = rng.choice([1, 3]), {v: rng.randrange(2) for v in rng.sample(range(8), rng.randint(0, 2))}
    lines = [f"p cnf 8 {len(clauses)}", f"c p show {words(*(v + 1 for v in shown), 0)}", f"c p weight 2 {weight} 0"]
    model = loaded(tmp_path, "a.cnf", "\n".join([*lines, "c p weight -2 1 0", *(words(*each, 0) for each in clauses)]))
    worlds = [
        world
        for world in itertools.product([0, 1], repeat=8)
        if all(holds(each, world) for each in clauses) and all(world[v] == state for v, state in seen.items())
    ]
    due = {tuple(world[v] for v in shown): weight if 1 in shown and world[1] else 1 for world in worlds}
    evidence = {str(v + 1): str(state) for v, state in seen.items()}
    with route(way, rng, model, "count", evidence, [str(v + 1) for v in shown]) as options:
        options = {"parameters": SEARCH_ONLY} if way == "search" else options
        assert bw.count(model, evidence, **options) == sum(due.values())
    if worlds:
        found = bw.solution(model, evidence, parameters=SEARCH_ONLY) | evidence
        assert tuple(int(found[name]) for name in model.names) in worlds
    rebuilt = bw.ConstraintNetwork(model.constraints, model.variables, model.weights, model.shown)
    assert pickle.loads(pickle.dumps(model)) == model == rebuilt
    assert bw.count(rebuilt, evidence) == sum(due.values())


def random_function(rng, sizes, big):
    """Its text in WCSP, its fields in CFN if that has it, and its cost for a state of every variable."""
    kind, cost = rng.choice(["tuples", "tuples", "few", "alldiff", "compare"]), rng.choice([1, 3, 50, big])
    scope = rng.sample(range(len(sizes)), {"tuples": rng.randint(0, 3), "compare": 2}.get(kind, len(sizes)))
    head = words(len(scope), *scope)
    if kind == "alldiff":
        fields = {"scope": scope, "type": "salldiff", "params": {"metric": "var", "cost": cost}}
        return f"{head} -1 salldiff var {cost}", fields, lambda world: cost * (len(world) - len(set(world)))
    if kind == "compare":
        return f"{head} -1 >= 1 9", None, lambda world: max(world[scope[1]] + 1 - world[scope[0]], 0)
    rows = (tuple(rng.randrange(sizes[v]) for v in scope) for _ in range(rng.choice([0, 1, 1, 2, 5])))
    listed, default = {row: rng.choice([0, 2, cost]) for row in rows}, rng.choice([0, 0, 1, cost])
    flat = [number for row, each in listed.items() for number in (*row, each)]
    fields = {"scope": scope, "defaultcost": default, "costs": flat}
    return words(head, default, len(listed), *flat), fields, lambda w: listed.get(tuple(w[v] for v in scope), default)


@pytest.mark.parametrize("suffix", ["wcsp", "cfn"])
@settings(with_files, max_examples=40)
@given(rng=randoms)
def test_a_cost_file_has_the_optimum_of_its_definitions(tmp_path, suffix, rng):
    sizes, big = rng.choice([[2, 3, 2], [2] * 7, [7, 5, 6, 4, 5], [3, 3, 3, 4, 3, 4, 4]]), rng.choice([9, 2**60 + 1])
    functions = [each for _ in range(4) if (each := random_function(rng, sizes, big))[1] or suffix == "wcsp"]
    bound = rng.choice([50, 2**70])
    if suffix == "wcsp":
        text = "\n".join([words("a", len(sizes), 9, len(functions), bound), words(*sizes), *(f[0] for f in functions)])
    else:
        parts = {"variables": sizes, "functions": {f"f{n}": each[1] for n, each in enumerate(functions)}}
        text = json.dumps({"problem": {"name": "a", "mustbe": f"<{bound}"}} | parts)
    model = loaded(tmp_path, f"a.{suffix}", text)
    totals = {world: sum(each[2](world) for each in functions) for world in itertools.product(*map(range, sizes))}
    for world in rng.sample(list(totals), 8):
        assert model.cost(dict(enumerate(world))) == (totals[world] if totals[world] < bound else math.inf)
    if (least := min(totals.values())) >= bound:
        with pytest.raises(bw.ImpossibleEvidence):
            bw.optimize(model)
        return
    with route(rng.choice(ROUTES[:4]), rng, model, "optimize", None) as options:
        assert bw.optimize(model, **options).cost == least
    if big < 2**53:
        assert bw.optimize(model, parameters=SEARCH_ONLY).cost == least
    assert bw.optimize(bw.CostNetwork(model.factors, model.variables)).cost == least


def test_a_table_of_few_tuples_stays_small_however_large_its_domains_are(tmp_path):
    model = loaded(tmp_path, "a.wcsp", "a 2 9 2 99\n100000 100000\n2 0 1 7 2\n5 99999 3\n6 0 1\n1 0 0 1\n6 4")
    assert bw.optimize(model) == bw.Optimum(3, {"0": "5", "1": "99999"})


def test_a_soft_all_different_is_not_tabulated(tmp_path):
    unary = [f"1 {v} 5 1 {v % 9} 0" for v in range(12)]
    text = "\n".join(["a 12 9 13 999", words(*[9] * 12), f"12 {words(*range(12))} -1 salldiff var 2", *unary])
    assert bw.optimize(loaded(tmp_path, "a.wcsp", text)).cost == 6


def test_a_large_warehouse_problem_loads_into_arrays(tmp_path):
    sites, customers = range(100), range(100, 1100)
    lines = ["w 1100 100 100000 999", words(*[2] * 100, *[100] * 1000)]
    lines += [f"2 {site} {customer} 0 1 0 {site} {1 + customer % 2}" for customer in customers for site in sites]
    (path := tmp_path / "a.wcsp").write_text("\n".join(lines))
    loaded(tmp_path, "b.wcsp", "a 0 0 0 1")
    before = sys.getallocatedblocks()
    model = bw.load(path)
    assert repr(model) == "<CostNetwork of 1,100 variables and 100,000 functions>"
    assert sys.getallocatedblocks() - before < 2000
    tracemalloc.start()
    assert model.cost(dict.fromkeys(model.names, "0")) == math.inf
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * 200 * 100_000 / 4


def test_tables_past_the_limit_are_refused_before_they_are_made(tmp_path):
    functions = [f"2 0 1 0 1 0 0 {cost}" for cost in range(20_000)]
    model = loaded(tmp_path, "a.wcsp", "\n".join(["a 2 64 20000 999999", "64 64", *functions]))
    with pytest.raises(bw.TooLarge, match="67,108,864 entries"):
        bw.optimize(model)


def cfn_text(sizes, **functions):
    variables = {f"v{number}": size for number, size in enumerate(sizes)}
    return json.dumps({"problem": {"name": "a", "mustbe": "<1000"}, "variables": variables, "functions": functions})


@pytest.mark.parametrize("count", [33, 64, 65, 100])
def test_variables_of_one_state_do_not_count_towards_the_limit_of_a_scope(tmp_path, count):
    sizes, scope, rest = [2, 3, *[1] * (count - 2)], list(range(count)), [0] * (count - 2)
    tuples = [0, 0, *rest, 3, 1, 2, *rest, 2]
    whole = {"scope": scope, "costs": [3, 5, 5, 5, 5, 2]}
    for name, text, due in [
        ("a.wcsp", words("a", count, 3, 1, 1000, *sizes, count, *scope, 5, 2, *tuples), 2),
        ("a.cfn", cfn_text(sizes, f={"scope": scope, "defaultcost": 5, "costs": tuples}), 2),
        ("b.cfn", cfn_text(sizes, f=whole, g={"scope": scope, "costs": "f"}), 4),
    ]:
        best = bw.optimize(model := loaded(tmp_path, name, text))
        assert (best.cost, *[best.assignment[each] for each in model.names[:2]]) == (due, "1", "2")
    relation = bw.Relation(model.variables, [(0, 0, *rest), (1, 2, *rest)])
    assert bw.count(bw.ConstraintNetwork([relation])) == 2


def test_a_whole_table_takes_no_memory_for_the_states_of_its_entries(tmp_path):
    (path := tmp_path / "a.cfn").write_text(cfn_text([2] * 16, f={"scope": [*range(16)], "costs": [7] * 2**16}))
    loaded(tmp_path, "b.cfn", cfn_text([2], f={"scope": [0], "costs": [1, 2]}))
    tracemalloc.start()
    model = bw.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.cost(dict.fromkeys(model.names, "0")) == 7
    assert peak < 200 * 2**16
