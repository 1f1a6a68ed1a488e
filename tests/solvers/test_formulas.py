"""All that a count allows, by the search and by a decision diagram, held to enumeration."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction

import constraint_oracle
import numpy as np
import oracle
import pytest
from formulas import formula, pigeons, queens, random_circuit, random_clauses, random_fault_tree, random_formula
from routes import CHECKING_ONLY, DIAGRAM_ONLY, SEARCH_ONLY, ticking
from strategies import random_bayesian_network, random_evidence, random_network, random_rule_tables, random_variables

import bucketwise as bw
from bucketwise.engine.parameters import Parameters
from bucketwise.solvers.formulas import counting, satisfying

ELIMINATING = Parameters(search=False)
METHODS = {"Counting": SEARCH_ONLY, "Compiling": DIAGRAM_ONLY}


@pytest.fixture
def provers(monkeypatch):
    """How often each of the formula solvers has given the answer."""
    seen = Counter()
    for kind in (counting.Summing, satisfying.Satisfying):

        def steps(self, own=kind.steps):
            yield from own(self)
            seen[type(self).__name__] += self.shared.answer is not None

        monkeypatch.setattr(kind, "steps", steps)
    return seen


def assert_drawn_from(rows, weights):
    """No row is impossible, and no count is further off than one in 10^9 would be, by Bernstein's inequality."""
    drawn, total = Counter(rows), sum(weights.values())
    assert all(weights.get(row) for row in drawn)
    for row, weight in weights.items():
        due = float(weight / total) * drawn.total()
        assert abs(drawn[row] - due) < 14 + math.sqrt(42 * due), row


@pytest.mark.parametrize("method", METHODS)
def test_counts_with_any_projection_and_weights(method, provers):
    for seed in range(400):
        model, solutions = random_formula(rng := random.Random(seed))
        found = bw.count(model, parameters=METHODS[method], threads=rng.choice([1, 1, 3]))
        assert found.log10 == pytest.approx(oracle.log10(Fraction(sum(solutions.values()))), abs=1e-9), seed
        assert found.count in (None, sum(solutions.values())), seed
    assert provers[method] > 350


@pytest.mark.parametrize("seed", range(12))
def test_blocked_clauses_leave_a_projection_as_it_is(seed):
    """Large enough for hidden gates to outlast preprocessing. Each shown assignment is put to elimination."""
    rng = random.Random(seed)
    clauses = random_circuit(rng, 20, 50) + random_clauses(rng, list(range(1, 71)), 30, [2, 3, 3, 4], 16)
    model = formula(70, clauses, shown=[f"x{number}" for number in rng.sample(range(1, 71), 9)])
    rows = itertools.product("01", repeat=9)
    due = {row for row in rows if bw.satisfiable(model, dict(zip(model.shown, row, strict=True)), order="min-fill")}
    assert [bw.count(model, parameters=each) for each in METHODS.values()] == [len(due)] * 2
    assert sorted(tuple(each.values()) for each in bw.solutions(model, parameters=SEARCH_ONLY)) == sorted(due)


def test_listed_solutions(provers):
    for seed in range(200):
        rng = random.Random(seed)
        variables = random_variables(rng, 8)
        shown = [v.name for v in variables if rng.random() < 0.8] or None
        rules, holds = constraint_oracle.random_constraints(rng, variables, 5)
        evidence, agrees = constraint_oracle.hard_evidence(rng, variables)
        model = bw.ConstraintNetwork(rules, variables, shown=shown)
        listed = [name for name in shown or model.names if name not in constraint_oracle.observed(evidence)]
        worlds = (world for world in constraint_oracle.worlds(variables) if holds(world) and agrees(world))
        due = {tuple((name, world[name]) for name in listed) for world in worlds}
        found = bw.solutions(model, evidence, parameters=SEARCH_ONLY._replace(longest_turn=rng.choice([1e-7, 0.1])))
        assert sorted(tuple(each.items()) for each in found) == sorted(due), seed
    assert provers["Satisfying"] > 150


def test_a_search_lists_what_elimination_cannot_hold():
    assert len({tuple(each.values()) for each in bw.solutions(queens(9), memory="1M")}) == 352


def test_the_wait_for_a_later_solution_has_the_time_limit():
    """Either all the other variables are 0, or eleven pigeons sit in ten holes."""
    clauses = [[-1, *(n + (1 if n > 0 else -1) for n in clause)] for clause in pigeons(10)]
    model = formula(111, clauses + [[1, -n] for n in range(2, 112)], shown=["x1"])
    parameters = SEARCH_ONLY._replace(longest_turn=1e-6)
    found = bw.solutions(model, parameters=parameters, time_limit=1, clock=ticking(1e-4))
    assert next(found) == {"x1": "0"}
    with pytest.raises(bw.TooLarge, match="no further solution"):
        next(found)


@pytest.mark.parametrize("method", [*METHODS, "Elimination"])
def test_samples_of_a_formula_follow_its_weights(method, provers):
    options = {"parameters": METHODS.get(method, ELIMINATING)}
    for seed in range(100):
        model, solutions = random_formula(random.Random(seed))
        if not any(solutions.values()):
            with pytest.raises(bw.ImpossibleEvidence, match="no solution"):
                bw.sample(model, 5, **options)
            continue
        drawn = bw.sample(model, 3000, seed=seed, **options)
        assert drawn.names == list(model.shown)
        assert_drawn_from(drawn.rows(), solutions)
        first = Counter()
        for row, weight in solutions.items():
            first[row[:2]] += weight
        assert_drawn_from((row[:2] for row in drawn.rows()), first)
    assert provers[method] > 80 or method == "Elimination"


def test_a_hidden_variable_cannot_be_sampled():
    with pytest.raises(bw.QueryError, match="x2 is not among the variables shown"):
        bw.sample(formula(2, [[1, 2]], shown=["x1"]), 5, variables=["x2"])


def test_samples_of_a_network_follow_its_posterior(provers):
    for seed in range(100):
        model = random_network(rng := random.Random(seed))
        evidence = random_evidence(rng, model)
        if oracle.probability(model, evidence):
            drawn = bw.sample(model, 3000, evidence, seed=seed, parameters=SEARCH_ONLY)
            assert_drawn_from(drawn.rows(), oracle.posterior(model, model.names, evidence))
    assert provers["Counting"] > 50


@pytest.mark.parametrize("seed", range(4))
def test_samples_pass_through_components_that_the_kernels_counted_and_repeat(seed):
    rng = random.Random(seed)
    model = formula(90, random_clauses(rng, list(range(1, 91)), 170, [3, 3, 3, 4, 8], 12))
    weights = [bw.Factor(variable, [1, rng.uniform(0.2, 5)]) for variable in model.variables]
    network, rules = bw.MarkovNetwork(weights), [*model.constraints]
    drawn, again = (bw.sample(network, 4000, rules, seed=1, parameters=SEARCH_ONLY, threads=n) for n in (1, 3))
    assert (drawn.to_numpy() == again.to_numpy()).all()
    assert all(bw.satisfiable(model, row) for row in itertools.islice(drawn, 20))
    for names in itertools.pairwise(model.names):
        due = bw.posterior(network, names, rules, parameters=ELIMINATING)
        pairs = itertools.product("01", repeat=2)
        assert_drawn_from(zip(drawn[names[0]], drawn[names[1]], strict=True), {pair: due[pair] for pair in pairs})


def moved(model, number, place, value):
    """The network's tables in Fractions, with one entry moved and the rest of its row in proportion."""
    tables = [np.vectorize(Fraction)(factor.values) for factor in model.factors]
    row = tables[number][place[:-1]]
    row *= (1 - value) / (row.sum() - row[place[-1]])
    row[place[-1]] = value
    return tables


def posterior_of(model, tables, target, evidence):
    sums = [Fraction(0), Fraction(0)]
    for states in itertools.product(*(range(variable.size) for variable in model.variables)):
        world = {variable.name: variable.states[s] for variable, s in zip(model.variables, states, strict=True)}
        weight = math.prod(
            t[tuple(states[n] for n in model.indices(f.names))] for t, f in zip(tables, model.factors, strict=True)
        )
        weight *= math.prod(oracle.likelihood(finding, world[name]) for name, finding in evidence.items())
        sums[target.items() <= world.items()] += weight
    return sums[1] / sum(sums)


def test_derivatives_are_those_of_enumeration_even_at_zeros(provers):
    tiny = Fraction(1, 10**1000)
    for seed in range(60):
        model = random_bayesian_network(rng := random.Random(seed), 4)
        evidence, variable = random_evidence(rng, model), rng.choice(model.variables)
        target = {variable.name: rng.choice(variable.states)}
        if not oracle.probability(model, evidence) or min(f.values[f.values > 0].min() for f in model.factors) < 1e-9:
            continue
        found = bw.sensitivity(model, target, evidence, parameters=SEARCH_ONLY._replace(zero_derivatives=math.inf))
        for number, factor in enumerate(model.factors):
            place = tuple(rng.randrange(size) for size in factor.values.shape)
            if (value := Fraction(factor.values[place])) < 1:
                low, high = (
                    posterior_of(model, moved(model, number, place, value + d), target, evidence) for d in (0, tiny)
                )
                assert found[factor.names[-1]].values[place] == pytest.approx(
                    float((high - low) / tiny), rel=1e-7, abs=1e-9
                )
    assert provers["Counting"] > 40


@pytest.mark.parametrize("allowed", [0, math.inf])
def test_derivatives_through_rules(allowed):
    """With no time for the entries of zero, those are left out and the others are right."""
    left_out = 0
    for seed in range(60):
        model = bw.BayesianNetwork(random_rule_tables(rng := random.Random(seed))[0])
        evidence, variable = random_evidence(rng, model), rng.choice(model.variables)
        if not bw.probability(model, evidence):
            continue
        ways = SEARCH_ONLY._replace(zero_derivatives=allowed), ELIMINATING
        found, due = (bw.sensitivity(model, {variable.name: "s0"}, evidence, parameters=each) for each in ways)
        missing = np.isnan(found.to_numpy()) & ~np.isnan(due.to_numpy())
        assert found.to_numpy()[~missing] == pytest.approx(due.to_numpy()[~missing], rel=1e-7, abs=1e-9, nan_ok=True)
        kept = {entry.label for entry in found.ranked()}
        assert all(entry.value == 0 for entry in due.ranked() if entry.label not in kept)
        assert ("entries of 0 are left out" in str(found)) == missing.any()
        left_out += missing.any()
    assert (left_out > 3) if allowed == 0 else (left_out == 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_diagram_answers_a_fault_tree_as_elimination_does(seed, provers):
    model = random_fault_tree(rng := random.Random(seed), 25, 30)
    top, gate = {model.names[-1]: rng.choice("01")}, {model.names[-9]: "1"}
    found, due = (bw.marginals(model, top, parameters=each) for each in (DIAGRAM_ONLY, ELIMINATING))
    assert found.log10 == pytest.approx(due.log10, abs=1e-11)
    assert found.to_numpy() == pytest.approx(due.to_numpy(), rel=1e-9, abs=1e-300)
    found, due = (bw.posterior(model, [*gate, "e0"], top, parameters=each) for each in (DIAGRAM_ONLY, ELIMINATING))
    assert found.values == pytest.approx(due.values, rel=1e-9, abs=1e-300)
    ways = DIAGRAM_ONLY._replace(zero_derivatives=0), ELIMINATING
    found, due = (bw.sensitivity(model, gate, top, parameters=each) for each in ways)
    for name in model.names[:25]:
        assert found[name].values == pytest.approx(due[name].values, rel=1e-6, abs=1e-12)
    assert provers["Compiling"] >= 4


def test_a_diagram_that_outgrows_its_memory_leaves_the_answer_to_the_search(provers):
    rng = random.Random(1)
    model = formula(60, random_clauses(rng, list(range(1, 61)), 230, [3]))
    parameters = SEARCH_ONLY._replace(deferred=("Elimination",), specialist_share=1e6)
    assert bw.count(model, memory="2M", parameters=parameters) == len(list(bw.solutions(model)))
    assert (provers["Counting"], provers["Compiling"]) == (1, 0)


def test_variables_that_nothing_mentions_are_counted_without_being_planned(tmp_path):
    lines = ["p cnf 300000 2", "c p show 7 9 200000 299999 5 6 0", "c p weight 5 2 0", "c p weight -5 3 0"]
    (path := tmp_path / "f.cnf").write_text("\n".join([*lines, "7 -250000 0", "9 250000 0"]))
    model = bw.load(path)
    assert bw.count(model) == 3 * 5 * 2**3
    assert "factor_graph" not in vars(model)


@pytest.mark.parametrize("shown", [None, [f"x{n}" for n in range(1, 3001, 2)]])
def test_a_long_count_takes_one_run_in_long_integers(shown, monkeypatch):
    """No two neighbours are both 1, or both 2. Each hidden variable can always take its third state."""
    from bucketwise.engine.execution import integers

    monkeypatch.setattr(integers, "primes_for", None)
    variables = [bw.Variable(f"x{n}", 3) for n in range(1, 3001)]
    rules = [bw.Relation(pair, [(1, 1), (2, 2)], negated=True) for pair in itertools.pairwise(variables)]
    free, taken = 0, 1  # the ways to end in state 0, and in any other, after x1 = 1
    for _ in rules:
        free, taken = free + taken, 2 * free + taken
    model = bw.ConstraintNetwork(rules, shown=shown)
    assert bw.count(model, {"x1": 1}, order=variables[1::2] + variables[::2]) == (3**1499 if shown else free + taken)


def test_a_trace_that_outgrows_its_memory_is_made_in_parts(monkeypatch):
    rng, cuts, cut = random.Random(5), [], counting.cut
    monkeypatch.setattr(counting, "cut", lambda *arguments: cuts.append(arguments) or cut(*arguments))
    model = formula(80, random_clauses(rng, list(range(1, 81)), 270, [3]))
    network = bw.MarkovNetwork([bw.Factor(variable, [1, rng.random()]) for variable in model.variables])
    found, due = (bw.marginals(network, [*model.constraints], memory=each) for each in ("4M", "1G"))
    assert found.to_numpy() == pytest.approx(due.to_numpy(), rel=1e-9)
    assert cuts


def random_puzzle(rng):
    """Constraints between pairs: as relations, or as clauses with a literal for each value or with its bits.

    It returns the model, and the weight of each of its solutions by the states of the variables shown.
    """
    sizes = [rng.choice([3, 4, 5, 6]) for _ in range(rng.randint(2, 4))] + [rng.choice([3, 5, 7, 20, 40])]
    pairs = [pair for pair in itertools.combinations(range(len(sizes)), 2) if rng.random() < 0.8]
    clashes = {(i, j): {ab for ab in np.ndindex(sizes[i], sizes[j]) if rng.random() < 0.3} for i, j in pairs}
    if (kind := rng.choice(["relations", "one-hot", "bits"])) == "relations":
        variables = [bw.Variable(f"v{number}", size) for number, size in enumerate(sizes)]
        rules = [bw.Relation([variables[i], variables[j]], rows, negated=True) for (i, j), rows in clashes.items()]
        codes = [[{variable.name: state} for state in variable.states] for variable in variables]
    else:
        widths = sizes if kind == "one-hot" else [size.bit_length() for size in sizes]
        names = [[f"v{number}_{at}" for at in range(width)] for number, width in enumerate(widths)]
        variables, rules, codes = [bw.Variable(name, 2) for own in names for name in own], [], []
        for own, size in zip(names, sizes, strict=True):
            numbers = [1 << value for value in range(size)] if kind == "one-hot" else range(1 << len(own))
            codes.append([{name: str(number >> at & 1) for at, name in enumerate(own)} for number in numbers])
            if kind == "one-hot":
                rules += [bw.Clause([(a, 0), (b, 0)]) for a, b in itertools.combinations(own, 2)]
                rules.append(bw.Clause([(name, 1) for name in own]))
            rules += [bw.Clause([(*each, False) for each in code.items()]) for code in codes[-1][size:]]
        for (i, j), rows in clashes.items():
            for a, b in rows:
                both = (codes[i][a] | codes[j][b]).items()
                rules.append(bw.Clause([(*each, False) for each in both if kind == "bits" or each[1] == "1"]))
    shown = [variable for variable in variables if rng.random() < 0.6] if rng.random() < 0.6 else []
    shown = shown or variables
    weighted = rng.sample(shown, rng.choice([0, 0, 1, len(shown)]))
    weights = {v.name: bw.Factor(v, [rng.choice([0.5, 1, 3]) for _ in v.states]) for v in weighted}
    solutions = {}
    for values in np.ndindex(*sizes):
        if not any((values[i], values[j]) in rows for (i, j), rows in clashes.items()):
            world = {name: state for code, at in zip(codes, values, strict=True) for name, state in code[at].items()}
            solutions[tuple(world[v.name] for v in shown)] = math.prod(f[world[n]] for n, f in weights.items())
    return bw.ConstraintNetwork(rules, variables, weights.values(), shown), solutions


def test_forward_checking_counts_draws_and_gives_marginals(provers):
    for seed in range(50):
        model, solutions = random_puzzle(rng := random.Random(seed))
        options, total = {"parameters": CHECKING_ONLY, "threads": rng.choice([1, 3])}, sum(solutions.values())
        assert float(bw.count(model, **options)) == pytest.approx(total, rel=1e-12), seed
        if not total:
            continue
        first = Counter()
        for row, weight in solutions.items():
            first[row[:2]] += weight
        drawn = list(bw.sample(model, 1000, seed=seed, **options).rows())
        assert solutions.keys() >= set(drawn)
        assert_drawn_from((row[:2] for row in drawn), first)
        if not model.is_projected:
            network = bw.MarkovNetwork(model.weights, model.variables)
            found = bw.posterior(network, model.names[:2], [*model.constraints], **options)
            assert {row: found[row] for row in first} == pytest.approx({row: w / total for row, w in first.items()})
    assert provers["ForwardChecking"] > 80


@pytest.mark.parametrize("threads", [1, 3])
def test_forward_checking_begins_again_where_it_meets_the_same_solutions(threads, provers):
    """Loose constraints leave each assignment of the two shown variables with millions of solutions."""
    variables = [bw.Variable(f"v{number}", 10) for number in range(16)]
    rules = [bw.Relation(pair, [(0, 0), (1, 2)], negated=True) for pair in itertools.combinations(variables[2:], 2)]
    rules += [bw.Relation([shown, variables[-1]], [(3, 3)], negated=True) for shown in variables[:2]]
    model = bw.ConstraintNetwork(
        [*rules, bw.Relation(variables[:2], [(4, 5)], negated=True)], variables, shown=variables[:2]
    )
    assert bw.count(model, parameters=CHECKING_ONLY, threads=threads) == 99
    assert provers["ForwardChecking"] == 1


def test_twelve_queens():
    assert bw.count(queens(12), memory="16M") == 14_200
