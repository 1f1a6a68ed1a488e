import itertools
import math
import pickle
from fractions import Fraction

import constraint_oracle
import oracle
import pytest
from hypothesis import given
from routes import ROUTES, route
from strategies import random_table, random_variables, randoms

import bucketwise as bw

WEIGHTS = [[], [], [0, 1, 2, 5], [3, 2**20 + 7, 2**45 + 1], [0, 0.3, 1, 2.5], [1e-200, 1, 1e200]]


def random_formula(rng, plain=False):
    """A network, evidence, and the solutions."""
    variables = random_variables(rng, most=8)
    rules, holds = constraint_oracle.random_constraints(rng, variables, 6)
    shown = None if plain or rng.random() < 0.5 else rng.sample(variables, rng.randint(0, len(variables)))
    palette = [] if plain else rng.choice(WEIGHTS)
    counted = variables if shown is None else shown
    scopes = [rng.sample(counted, rng.randint(1, min(2, len(counted)))) for _ in counted if palette]
    weights = [bw.Factor(scope, random_table(rng, scope, palette)) for scope in scopes]
    evidence, agrees = (None, lambda _: True) if plain else constraint_oracle.hard_evidence(rng, variables)
    found = [world for world in constraint_oracle.worlds(variables) if holds(world) and agrees(world)]
    return bw.ConstraintNetwork(rules, variables, weights, shown), evidence, found


def projected(model, worlds):
    names = model.names if model.shown is None else model.shown
    return sorted({tuple((name, world[name]) for name in names) for world in worlds})


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_the_count_agrees_with_enumeration(way, rng):
    model, evidence, worlds = random_formula(rng)
    with route(way, rng, model, "count", evidence, model.shown or ()) as options:
        found = bw.count(model, evidence, **options)
    entries = [constraint_oracle.entries(model.weights, dict(world)) for world in projected(model, worlds)]
    expected = Fraction(sum(math.prod(map(Fraction, each)) for each in entries))
    assert found.log10 == pytest.approx(oracle.log10(expected), abs=1e-10)
    if all(weight.is_integer() and weight < 1e99 for factor in model.weights for weight in factor.values.flat):
        assert found.count == expected
    else:
        assert found.count == (None if expected else 0)


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_a_solution_is_found_exactly_where_there_is_one(way, rng):
    model, evidence, worlds = random_formula(rng)
    with route(way, rng, model, "solve", evidence) as options:
        assert bw.satisfiable(model, evidence, **options | {"memory": None}) == bool(worlds)
        if worlds:
            assert constraint_oracle.observed(evidence) | bw.solution(model, evidence, **options) in worlds
        else:
            with pytest.raises(bw.ImpossibleEvidence):
                bw.solution(model, evidence, **options)


@given(rng=randoms)
def test_each_solution_is_listed_once(rng):
    model, evidence, worlds = random_formula(rng)
    listed = [constraint_oracle.observed(evidence) | found for found in bw.solutions(model, evidence)]
    assert len(listed) == len(projected(model, worlds))
    assert projected(model, listed) == projected(model, worlds)


@given(rng=randoms)
def test_the_reduction_turns_the_count_into_a_probability(rng):
    model, _, worlds = random_formula(rng, plain=True)
    network = bw.sat_network(model)
    assignments = math.prod(variable.size for variable in model.variables)
    assert float(bw.probability(network, {"satisfied": True})) == pytest.approx(len(worlds) / assignments)


def bits(count):
    return [bw.Variable(number, 2) for number in range(count)]


def test_a_count_of_thousands_of_digits_is_exact_and_prints():
    variables = [bw.Variable(number, 100) for number in range(2300)]
    model = bw.ConstraintNetwork((bw.Clause([(v, 0, False)]) for v in variables), [*variables, bw.Variable("free", 7)])
    found = bw.count(model)
    assert found == int(found) == 7 * 99**2300
    assert len(str(found)) == math.ceil(found.log10) > 4300
    assert int(str(found)[-50:]) == 7 * 99**2300 % 10**50
    assert pickle.loads(pickle.dumps(found)) == found > 10**400


@pytest.mark.parametrize("memory", [None, "8K"])
def test_the_independent_sets_of_a_grid_are_counted_also_in_slices(memory):
    side = 10
    cells = bits(side * side)
    pairs = [(n, n + 1) for n in range(len(cells)) if (n + 1) % side] + [
        (n, n + side) for n in range(len(cells) - side)
    ]
    model = bw.ConstraintNetwork((bw.Clause([(a, 0), (b, 0)]) for a, b in pairs), cells)
    rows = [row for row in range(1 << side) if not row & row >> 1]
    ways = dict.fromkeys(rows, 1)
    for _ in range(side - 1):
        ways = {row: sum(ways[above] for above in rows if not above & row) for row in rows}
    assert (bw.plan(model, "count", memory=memory).slices > 1) == bool(memory)
    assert bw.count(model, memory=memory) == sum(ways.values()) > 2**53


def test_a_long_clause_stays_small_under_a_projection():
    variables = bits(200)
    clause = bw.Clause([(variable, 1) for variable in variables])
    assert bw.count(bw.ConstraintNetwork([clause], variables)) == 2**200 - 1
    shown = bw.ConstraintNetwork([clause], variables, shown=variables[1::2])
    assert bw.count(shown) == 2**100
    assert bw.count(shown, dict.fromkeys(variables[::2], 0)) == 2**100 - 1
    assert bw.count(bw.ConstraintNetwork([], variables, shown=variables[1::2]), clause) == 2**100


def test_a_wide_relation_of_few_tuples_stays_small():
    variables = bits(90)
    one_hot = [[int(at == chosen) for at in range(90)] for chosen in range(90)]
    assert bw.count(bw.ConstraintNetwork([bw.Relation(variables, one_hot)])) == 90
    assert bw.count(bw.ConstraintNetwork([bw.Relation(variables, one_hot, negated=True)])) == 2**90 - 90


def test_solutions_come_lazily_and_meet_no_dead_end():
    variables = bits(2000)
    # Read from either end, a search with backtracking would try 2^999 ways before it mends its first choice.
    rules = [bw.Clause([(999, 1), (1000, state)]) for state in (0, 1)]
    rules += [bw.Clause([(999, 0), (end, 1)]) for end in (0, 1999)]
    found = list(itertools.islice(bw.solutions(bw.ConstraintNetwork(rules, variables)), 5))
    assert len({tuple(each.values()) for each in found}) == 5
    assert all(each["0"] == each["999"] == each["1999"] == "1" for each in found)


def test_a_weighted_count_is_no_integer():
    [bit] = bits(1)
    found = bw.count(bw.ConstraintNetwork([], weights=[bw.Factor(bit, [0.25, 0.5])]))
    assert (found.count, float(found), str(found), found == 0.75) == (None, 0.75, "0.75", True)
    with pytest.raises(TypeError, match="no integer"):
        int(found)


def test_the_forecast_of_an_exact_count_covers_a_run_for_each_prime():
    """Wide steps are quickest modulo primes, and a chain's in long integers, with vectors of any width."""
    variables = bits(120)
    rules = [
        bw.Clause([(a, 1), (b, 1)]) for gap in range(1, 19) for a, b in zip(variables, variables[gap:], strict=False)
    ]

    def runs(rules):
        exact, options = bw.ConstraintNetwork(rules, variables), {"order": variables}
        rounded = bw.ConstraintNetwork(rules, variables, [bw.Factor(variables[0], [0.5, 1])])
        return bw.plan(exact, "count", **options).operations / bw.plan(rounded, "count", **options).operations

    assert runs(rules) > 2.9  # a rounded run, and at least two primes
    assert runs(rules[:119]) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("query", [bw.count, bw.satisfiable, bw.solution, bw.solutions])
def test_a_formula_that_is_too_wide_is_refused_without_a_word_of_bounds(query):
    variables = bits(90)
    rules = [bw.Clause([(a, 0), (b, 0)]) for a, b in itertools.combinations(variables, 2)]
    with pytest.raises(bw.TooLarge, match="Observe more variables"):
        query(bw.ConstraintNetwork(rules, variables), order="min-fill")


def test_a_network_without_variables_has_the_empty_solution():
    nothing = bw.ConstraintNetwork([])
    assert (bw.count(nothing), bw.solution(nothing), list(bw.solutions(nothing))) == (1, {}, [{}])
    assert bw.optimize(bw.CostNetwork([bw.Factor([], 4)])) == bw.Optimum(4, {})
    assert float(bw.probability(bw.sat_network(nothing), {"satisfied": True})) == 1
    assert not bw.satisfiable(nothing, bw.Clause([]))


@pytest.mark.parametrize("name", ["smoking", "oil-wildcatter"])
def test_counting_another_kind_of_model_names_the_query_to_try(name):
    with pytest.raises(bw.QueryError, match=r"needs a constraint network.* Try "):
        bw.count(bw.example(name))
