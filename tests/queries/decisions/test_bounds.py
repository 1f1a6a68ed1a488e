"""Bounds on the maximum expected utility."""

import itertools

import decision_oracle as oracle
import numpy as np
import pytest
from hypothesis import given
from routes import ticking
from strategies import randoms

import bucketwise as bw
from bucketwise.decisions import minibuckets, solvers
from bucketwise.decisions.exact import attempted, expectations
from bucketwise.decisions.solutions import value_of
from bucketwise.decisions.strategies import informed
from bucketwise.engine.options import default_settings
from bucketwise.engine.planning.forecast import Forecast, Refusal
from bucketwise.queries.decisions.asking import build_problem


@given(randoms)
def test_every_relaxation_is_on_its_side_of_the_answer(rng):
    diagram = oracle.random_limid(rng) if rng.random() < 0.2 else oracle.random_diagram(rng, most=9, most_worlds=2000)
    roots = [table.variables[0] for table in diagram.factors if len(table.variables) == 1]
    evidence = {v.name: {state: rng.choice([0.3, 1, 2]) for state in v.states} for v in roots if rng.random() < 0.3}
    tolerance, settings = rng.choice([None, None, 5]), default_settings()
    truth = bw.meu(diagram, evidence, risk_tolerance=tolerance).value
    problem, entries = build_problem(diagram, evidence, True, tolerance).problem, rng.choice([1, 4, 16, 1000])
    upper, choices = minibuckets.upper_bound(problem, entries, settings)
    lower = minibuckets.lower_bound(problem, choices, entries, settings)
    relaxed = [expectations(informed(problem, delay), settings).value for delay in (2, 1, 0)]
    chain = [lower, value_of(problem, choices, settings), truth, *relaxed, upper]
    assert all(low <= high + 1e-9 for low, high in itertools.pairwise(chain)), chain


def coupled_machines(count, steps):
    """A process whose state has `count` parts, each of which depends on three of the step before."""
    rng = np.random.default_rng(0)
    parts = [[bw.Variable(f"s{t}_{n}", 2) for n in range(count)] for t in range(steps)]
    acts = [bw.Variable(f"a{t}", 2) for t in range(steps)]
    chance = [bw.Factor(part, [0.5, 0.5]) for part in parts[0]]
    for t in range(1, steps):
        for n, part in enumerate(parts[t]):
            scope = [acts[t - 1], *(parts[t - 1][(n + k) % count] for k in (0, 1, 3)), part]
            chance.append(bw.Factor(scope, rng.dirichlet([1, 1], (2, 2, 2, 2))))
    gains = {
        f"u{p.name}": bw.Factor([a, p], rng.random((2, 2))) for a, own in zip(acts, parts, strict=True) for p in own
    }
    return bw.InfluenceDiagram(chance, dict(zip(acts, parts, strict=True)), gains)


def test_intervals_nest_around_the_answer_and_their_policies_earn_the_lower_end():
    diagram = coupled_machines(12, 3)
    truth, found = bw.meu(diagram).value, list(bw.bounds(diagram, "meu", memory="64K"))
    assert not any(interval.exact for interval in found)
    for wider, narrower in itertools.pairwise(found):
        assert wider.meu_lower <= narrower.meu_lower <= truth <= narrower.meu_upper <= wider.meu_upper
    last = found[-1]
    assert (last.evaluated, max(map(len, last.policies.values()))) == (True, 32)
    assert bw.expected_utility(diagram, last.policies) == pytest.approx(last.meu_lower)
    assert last.meu_upper - last.meu_lower < 0.2 * truth


@pytest.mark.parametrize("name", ["tiger", "pig-farm", "oil-sales"])
def test_the_last_interval_of_a_small_diagram_is_exact(name):
    diagram = bw.example(name)
    *_, last = bw.bounds(diagram, "meu")
    assert last.exact
    assert last.meu_lower == last.meu_upper == pytest.approx(bw.meu(diagram).value)
    assert bw.expected_utility(diagram, last.policies) == pytest.approx(last.meu_lower)


def test_a_search_that_is_stopped_gives_an_interval_and_no_meu():
    rng = np.random.default_rng(0)
    state, signs = bw.Variable("State", 4), [bw.Variable(f"o{n}", 12) for n in range(6)]
    acts = [bw.Variable(f"d{n}", 3) for n in range(6)]
    chance = [bw.Factor(state, [0.25] * 4), *(bw.Factor([state, o], rng.dirichlet(np.ones(12), 4)) for o in signs)]
    gain = {"Gain": bw.Factor([state, *acts], rng.normal(size=[4] + [3] * 6))}
    team = bw.InfluenceDiagram(chance, dict(zip(acts, signs, strict=True)), gain, recall="limited")
    with pytest.raises(bw.TooLarge, match="did not prove") as stopped:
        bw.meu(team, time_limit=1000, clock=ticking(1))
    found = stopped.value.interval
    assert not found.exact
    assert found.meu_lower - 1e-9 <= bw.expected_utility(team, found.policies) < found.meu_upper

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stopped:
        bw.meu(team, progress=interrupt)
    assert stopped.value.interval.evaluated


def test_utilities_are_valued_one_by_one_where_together_they_are_refused(monkeypatch):
    def singly(problem, settings):
        return attempted(problem, settings) if len(problem.utility_tables) == 1 else Refusal(Forecast(0, 0, 0, 0))

    diagram, settings = bw.example("oil-sales"), default_settings()
    problem = build_problem(diagram, {"Market": {"weak": 2, "strong": 1}}).problem
    choices = minibuckets.upper_bound(problem, 4, settings)[1]
    monkeypatch.setattr(solvers, "attempted", singly)
    assert solvers._value_in_parts(problem, choices, settings) == pytest.approx(value_of(problem, choices, settings))
