"""Sensitivity of a diagram, against finite differences and against solving edited diagrams."""

import math
import pickle

import decision_oracle as oracle
import numpy as np
import pytest
from hypothesis import given, settings
from strategies import randoms

import bucketwise as bw

OIL = bw.example("oil-wildcatter")


def edited(diagram, name, place, value):
    table = diagram.table(name)
    values = table.to_numpy()
    if name in diagram.utilities:
        values[place] = value
        return diagram.with_utility(name, bw.Factor(table.variables, values))
    values[place[:-1]] *= (1 - value) / (1 - values[place])
    values[place] = value
    return diagram.with_table(bw.Factor(table.variables, values))


def some_entries(rng, diagram, found, count):
    every = [(name, at) for name, t in found.derivatives.items() for at, d in np.ndenumerate(t.values) if d == d]
    for name, place in rng.sample(every, min(count, len(every))):
        states = {v: v.states[at] for v, at in zip(diagram.table(name).variables, place, strict=True)}
        yield name, place, found.entry(name, states)


def case(rng):
    """Utilities without ties, so that the maximum has derivatives, and evidence that no decision influences."""
    diagram = oracle.random_limid(rng, most=5) if rng.random() < 0.2 else oracle.random_diagram(rng)
    for term in diagram.utilities:
        noise = np.array([rng.uniform(-9, 9) for _ in range(term.factor.values.size)])
        diagram = diagram.with_utility(term.name, bw.Factor(term.factor.variables, noise))
    roots = [table.variables[0] for table in diagram.factors if len(table.variables) == 1]
    return diagram, {v.name: {state: rng.choice([0.3, 1, 2]) for state in v.states} for v in roots[:1]}


@settings(max_examples=settings.default.max_examples // 4)
@given(randoms)
def test_derivatives_are_finite_differences_and_ranges_end_where_the_choice_changes(rng):
    diagram, evidence = case(rng)
    found = bw.sensitivity(diagram, evidence=evidence)

    def regret(name, place, value):
        """What keeping the first policy loses in the rows that can occur now, with the later decisions adapting."""
        moved = edited(diagram, name, place, value)
        if found.policy is None:
            return 0
        table = found.policy.to_factor()
        rest = moved.decisions_without({found.decision})
        kept = bw.InfluenceDiagram([*moved.factors, table], rest, moved.utilities, recall=diagram.recall)
        return bw.meu(moved, evidence).value - bw.meu(kept, evidence).value

    for name, place, entry in some_entries(rng, diagram, found, 3):
        step = 1e-7
        slope = (bw.meu(edited(diagram, name, place, entry.value + step), evidence).value - found.value) / step
        if entry.high > entry.value + step:
            assert entry.derivative == pytest.approx(slope, abs=1e-3, rel=1e-3), entry
        assert entry.low <= entry.value <= entry.high
        if entry.value == 0 or (found.policy and found.policy.observes != diagram.parents(found.decision)):
            continue
        for end, option, outward in ((entry.low, entry.below, -1), (entry.high, entry.above, 1)):
            last = end if math.isfinite(end) else entry.value + outward * 1e4
            for share in (0.4, 0.999):
                assert regret(name, place, entry.value + share * (last - entry.value)) < 1e-8, entry
            beyond = end + outward * 1e-3
            if option and (name in diagram.utilities or 0 < beyond < 1):
                assert regret(name, place, beyond) > 1e-12, entry


def test_the_wildcatter_has_the_thresholds_worked_out_by_hand():
    found = bw.sensitivity(OIL)
    assert found["Payoff"]["yes", "dry"] == pytest.approx(0.2)
    assert math.isnan(found["Result"]["no", "dry", "none"])
    # Without a test, 20 + (x + 70) / 2; with one, 22.5 + (x + 70) / 5. Far below, drilling only if closed loses to 0.
    loss = found.entry("Payoff", {"Drill": "yes", "Oil": "dry"})
    assert (loss.high, loss.above) == (pytest.approx(-70 + 2.5 / 0.3), "no")
    assert (loss.low, loss.below) == (pytest.approx(-290), "no")
    assert found.closest()[0].label == "P(Oil=dry)"
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    with pytest.raises(bw.QueryError, match="needs the state of Oil"):
        found.entry("Payoff", {"Drill": "yes"})


def test_raising_a_zero_counts_what_the_new_news_would_be_used_for():
    state, sign, act = bw.Variable("State", 2), bw.Variable("Sign", 2), bw.Variable("Act", 2)
    chance = [bw.Factor(state, [0.75, 0.25]), bw.Factor([state, sign], [[1, 0], [1, 0]])]
    found = bw.sensitivity(bw.InfluenceDiagram(chance, {act: [sign]}, {"Gain": bw.Factor([state, act], 8 * np.eye(2))}))
    assert found["Sign"].values[:, 1] == pytest.approx([0, 2])


def test_a_swing_is_exact_and_says_where_the_choice_changes():
    swing = next(swing for swing in bw.sensitivity(OIL).swings(0.2) if swing.label == "P(Oil=dry)")
    assert swing.values == pytest.approx((0.4, 0.6))
    assert swing.utilities == pytest.approx([bw.meu(edited(OIL, "Oil", (0,), p)).value for p in (0.4, 0.6)])
    assert swing.changes == ("no", None)


def ranges(diagram, fixed):
    """The ends of every range, with a fixed cost in the first utility and then taken out of its own ranges again."""
    first = next(iter(diagram.utilities))
    found = bw.sensitivity(diagram.with_utility(first.name, first.factor - fixed))
    entries = sorted(found.ranked(), key=lambda entry: entry.label)
    shifts = [fixed * (entry.label.partition("(")[0] == first.name) for entry in entries]
    return [end + shift for entry, shift in zip(entries, shifts, strict=True) for end in (entry.low, entry.high)]


@pytest.mark.parametrize("fixed", [1e6, -1e9])
def test_a_fixed_cost_moves_no_threshold_under_limited_recall(fixed):
    rng = np.random.default_rng(3)
    for _ in range(2):
        a, b, x, y, c, d = (bw.Variable(name, 3 if name == "a" else 2) for name in "abxycd")
        chance = [bw.Factor(s, rng.dirichlet([1, 1], [v.size for v in s[:-1]])) for s in ([a, b, x], [b, x, y])]
        gains = {"U": bw.Factor([a, y], rng.integers(-50, 50, 6)), "V": bw.Factor([a, b, d], rng.integers(-50, 50, 12))}
        diagram = bw.InfluenceDiagram(chance, {a: [], b: [a], c: [x], d: [x, c]}, gains, recall="limited")
        assert ranges(diagram, fixed) == pytest.approx(ranges(diagram, 0), abs=1e-6)


def test_a_fixed_cost_moves_none_of_the_wildcatters_thresholds():
    assert ranges(OIL, 1e10) == pytest.approx(ranges(OIL, 0), abs=1e-5)
