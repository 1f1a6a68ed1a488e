import functools
import itertools
import math
import operator
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import constraint_oracle
import numpy as np
import oracle
import pytest
from hypothesis import given
from strategies import grid, random_evidence, random_network, random_table, random_variables, randoms

import bucketwise as bw

# Each semiring again in plain Python: add, multiply, zero and one.
PLAIN = {
    bw.SUM_PRODUCT: (operator.add, operator.mul, 0, 1),
    bw.MAX_PRODUCT: (max, operator.mul, 0, 1),
    bw.MIN_SUM: (min, operator.add, math.inf, 0),
    bw.MAX_SUM: (max, operator.add, -math.inf, 0),
    bw.OR_AND: (max, lambda a, b: bool(a and b), False, True),
    bw.COUNTING: (operator.add, lambda a, b: int(a) * int(b), 0, 1),
}
FRACTIONS = bw.Semiring(operator.add, operator.mul, Fraction(0), Fraction(1), lift=Fraction)


def random_case(rng, semiring):
    """A model, evidence, and the value of each assignment."""
    _, multiply, zero, one = PLAIN[semiring]
    if multiply is operator.add and rng.random() < 0.7:
        model, total = constraint_oracle.random_costs(rng, *rng.choice([(), (), (2**70, [0, 1, 2])]))

        def value(world):
            return zero if total(world) == math.inf else total(world)
    elif rng.random() < 0.3:
        variables = random_variables(rng)
        rules, holds = constraint_oracle.random_constraints(rng, variables, 4)
        model = bw.ConstraintNetwork(rules, variables)

        def value(world):
            return one if holds(world) else zero
    else:
        variables = random_variables(rng)
        palette = rng.choice(
            [[0, 1, 2, 7], [0, 3, 2**40 + 1], [1, 2**60]] if semiring is bw.COUNTING else [[0, 0.5, 3]]
        )
        scopes = [rng.sample(variables, rng.randint(0, min(len(variables), 3))) for _ in range(rng.randint(0, 7))]
        model = bw.MarkovNetwork([bw.Factor(s, random_table(rng, s, palette)) for s in scopes], variables)

        def value(world):
            return functools.reduce(multiply, constraint_oracle.entries(model.factors, world), one)

    evidence, agrees = constraint_oracle.hard_evidence(rng, list(model.variables))
    return (
        model,
        evidence,
        [(world, value(world) if agrees(world) else zero) for world in constraint_oracle.worlds(model.variables)],
    )


@pytest.mark.parametrize("executor", ["native", "arrays"])
@pytest.mark.parametrize("semiring", PLAIN, ids=lambda each: each.name)
@given(rng=randoms)
def test_every_semiring_on_both_executors_agrees_with_enumeration(semiring, executor, rng):
    add, _, zero, _ = PLAIN[semiring]
    model, evidence, values = random_case(rng, semiring)
    keep = rng.sample(model.names, rng.randint(0, min(2, len(model.names))))
    order = rng.choice([None, "min-width", rng.sample(model.names, len(model.names))])
    ring = semiring if executor == "native" else semiring.on_arrays()
    buckets = bw.eliminate(model, ring, keep, evidence, order=order)

    # The palettes are such that no sum or product rounds.
    assert buckets.value == functools.reduce(add, [value for _, value in values])
    assert buckets.result.names == tuple(keep)
    for labels in itertools.product(*(model.variable(name).states for name in keep)):
        agreeing = [value for world, value in values if tuple(world[name] for name in keep) == labels]
        assert buckets.result[labels] == functools.reduce(add, agreeing)

    seen = constraint_oracle.observed(evidence)
    listed = [sorted((seen | found).items()) for found in buckets.solutions()]
    assert sorted(listed) == sorted(sorted(world.items()) for world, value in values if value != zero)
    if add is not operator.add and listed:
        assert (seen | buckets.assignment(), buckets.value) in values


@given(rng=randoms)
def test_each_message_eliminates_its_variable_from_its_bucket(rng):
    model = random_network(rng)
    buckets = bw.eliminate(model, FRACTIONS, evidence=(evidence := random_evidence(rng, model)))
    assert buckets.value == oracle.probability(model, evidence)
    native = bw.eliminate(model, "sum-product", evidence=evidence, order=buckets.order)
    for bucket in buckets:
        message = functools.reduce(operator.mul, bucket.functions).sum_out(bucket.variable)
        assert message.transpose(bucket.message.names) == bucket.message
        for found, exact in zip(native[bucket.variable].message.values.flat, bucket.message.values.flat, strict=True):
            assert abs(Fraction(found) - exact) <= exact / 10**11
        if bucket.receiver:
            assert bucket.variable.name in buckets[bucket.receiver].senders


@pytest.mark.parametrize("semiring", [bw.SUM_PRODUCT, FRACTIONS])
@given(rng=randoms)
def test_maximizing_last_is_marginal_map(semiring, rng):
    model = random_network(rng)
    asked = rng.sample(model.names, rng.randint(0, len(model.names)))
    table = oracle.table(model, asked)
    buckets = bw.eliminate(model, semiring, maximize=asked)
    best = max(table.values())
    assert abs(Fraction(buckets.value) - best) <= best / 10**11
    if best:
        assert table[tuple(buckets.assignment().values())] >= best * (1 - Fraction(1, 10**11))


def test_a_semiring_of_pairs_gives_an_expectation():
    pairs = bw.Semiring(
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        lambda a, b: (a[0] * b[0], a[0] * b[1] + a[1] * b[0]),
        (0.0, 0.0),
        (1.0, 0.0),
        lift=lambda p: (p, -p * math.log2(p) if p else 0.0),
    )
    model = bw.example("smoking")
    entropy = -sum(float(p) * math.log2(p) for _, p in oracle.worlds(model))
    assert bw.check_laws(pairs, [(0.3, 0.1), (0.5, 2.0)]) == []
    buckets = bw.eliminate(model, pairs)
    assert buckets.value == pytest.approx((1, entropy))
    assert len(list(buckets.solutions())) == 32


def test_max_min_finds_the_widest_assignment():
    model = grid(3, 3)
    buckets = bw.eliminate(model, bw.Semiring(max, min, 0, math.inf))
    assert buckets.value == max(
        min(constraint_oracle.entries(model.factors, world)) for world in constraint_oracle.worlds(model.variables)
    )
    assert min(constraint_oracle.entries(model.factors, buckets.assignment())) == buckets.value


def test_a_value_beyond_floats_is_a_decimal_and_still_decodes():
    coins = [bw.Variable(number, 2) for number in range(500)]
    model = bw.MarkovNetwork(bw.Factor(pair, [[1e-3, 1e-4], [1e-4, 2e-3]]) for pair in itertools.pairwise(coins))
    buckets = bw.eliminate(model, bw.MAX_PRODUCT)
    assert abs(buckets.value / Decimal("2e-3") ** 499 - 1) < 1e-11
    assert set(buckets.assignment().values()) == {"1"}
    with pytest.raises(bw.QueryError, match="left the range"):
        bw.eliminate(model, bw.MAX_PRODUCT.on_arrays())


def test_counting_keeps_every_message_exact():
    bits = [bw.Variable(number, 2) for number in range(300)]
    model = bw.ConstraintNetwork(bw.Relation(pair, [(1, 1)], negated=True) for pair in itertools.pairwise(bits))
    fibonacci = [1, 1]
    for _ in bits:
        fibonacci.append(sum(fibonacci[-2:]))
    buckets = pickle.loads(pickle.dumps(bw.eliminate(model, "counting", order=bits)))
    assert buckets.semiring is bw.COUNTING
    assert buckets.value == fibonacci[301]
    assert buckets["200"].message.values.tolist() == [fibonacci[202], fibonacci[201]]


@pytest.mark.parametrize("semiring", [bw.SUM_PRODUCT, bw.MAX_PRODUCT, bw.MIN_SUM, FRACTIONS])
def test_a_noisy_node_of_many_parents_means_its_whole_table(semiring):
    rng = random.Random(1)
    causes = [bw.Variable(f"c{number}", ["no", "yes"]) for number in range(12)]
    effect = bw.noisy_or(bw.Variable("e", ["no", "yes"]), {cause: rng.random() for cause in causes})
    model = bw.BayesianNetwork([*(bw.Factor(cause, [0.7, 0.3]) for cause in causes), effect])
    whole = bw.MarkovNetwork(bw.Factor(factor.variables, factor.values) for factor in model.factors)
    found, expected = (bw.eliminate(each, semiring, "e").result.values.astype(float) for each in (model, whole))
    np.testing.assert_allclose(found, expected)


def test_kept_variables_can_be_given_when_decoding():
    buckets = bw.eliminate(model := bw.example("smoking"), "max-product", keep="Cancer")
    assert buckets.assignment({"Cancer": "yes"}) == {"Cancer": "yes"} | bw.mpe(model, {"Cancer": "yes"}).assignment


@pytest.mark.parametrize("semiring", [bw.SUM_PRODUCT, FRACTIONS])
@pytest.mark.parametrize("side", [30, 80])
def test_buckets_that_do_not_fit_are_refused_with_their_forecast(semiring, side):
    with pytest.raises(bw.TooLarge) as refusal:
        bw.eliminate(grid(side, side), semiring, order="min-fill", memory="64M")
    assert refusal.value.forecast.induced_width >= side


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda net: bw.eliminate(net, "sum-prod"), "Did you mean 'sum-product'"),
        (lambda net: bw.eliminate(net, "counting"), "whole numbers"),
        (lambda net: bw.eliminate(net, "sum-product").assignment(), "no one assignment"),
        (lambda net: bw.eliminate(net, "min-sum", evidence={"XRay": {"no": 0.5}}), "no likelihoods"),
        (lambda net: bw.eliminate(net, "or-and").assignment({"XRay": "no"}), "only kept"),
        (lambda net: bw.eliminate(bw.CostNetwork(net.factors), "or-and"), "costs add up"),
        (lambda net: bw.eliminate(bw.primal_graph(net), "or-and"), "Try order"),
    ],
)
def test_a_question_without_meaning_is_refused(ask, message):
    with pytest.raises(bw.QueryError, match=message):
        ask(bw.example("smoking"))


@pytest.mark.parametrize("semiring", PLAIN, ids=lambda each: each.name)
def test_the_built_in_semirings_keep_the_laws(semiring):
    assert bw.check_laws(semiring, [2, 3, 7] if semiring is bw.COUNTING else [0.1, 0.7, 3]) == []


def test_the_law_checker_names_what_is_broken():
    broken = bw.check_laws(bw.Semiring(lambda a, b: (a + b) / 2, operator.sub, 0, 0), [1, 4])
    assert [line.partition(",")[0] for line in broken] == [
        "zero is neutral for add",
        "zero absorbs in multiply",
        "multiply commutes",
        "add is associative",
        "multiply is associative",
    ]


def test_a_total_at_the_upper_bound_is_forbidden():
    a, b = bw.Variable("a", 2), bw.Variable("b", 2)
    costs = bw.CostNetwork([bw.Factor(a, [1, 4]), bw.Factor(b, [1, 3])], upper_bound=5)
    buckets = bw.eliminate(costs, "min-sum", keep="a")
    assert buckets.result.values.tolist() == [2, math.inf]
    assert [found["b"] for found in buckets.solutions()] == ["0", "1"]
    assert bw.eliminate(costs, "min-sum", evidence={"a": "1"}).value == math.inf


def test_a_projection_is_not_ignored():
    formula = bw.ConstraintNetwork([bw.Clause.parse("a=1|b=1")], [bw.Variable(n, 2) for n in "ab"], shown=["a"])
    with pytest.raises(bw.QueryError, match="use count"):
        bw.eliminate(formula, "counting")
