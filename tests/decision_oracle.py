"""Influence diagrams by enumeration, in Fractions, and random ones. It shares no code with the engine."""

import itertools
import math
from collections import defaultdict
from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from oracle import worlds
from strategies import PALETTES, random_table

import bucketwise as bw

STAKES = [[-3, -1, 0, 0, 2], [0, 1], [-70.5, -0.1, 0.2, 0.3, 50], [-2, -1]]


def random_diagram(rng, most=7, most_worlds=300):
    """Variables in the order of time. Each decision observes the one before it, and so their order is total."""
    sizes = [rng.choice([1, 2, 2, 2, 2, 2, 3, 3]) for _ in range(rng.randint(2, most))]
    while math.prod(sizes) > most_worlds:
        sizes.pop()
    variables = [bw.Variable(f"v{n}", [f"s{state}" for state in range(size)]) for n, size in enumerate(sizes)]
    palette, stakes = rng.choice(PALETTES[:3]), rng.choice(STAKES)
    chance, decisions = [], {}
    for at, variable in enumerate(variables):
        parents = rng.sample(variables[:at], rng.randint(0, min(at, 2)))
        if rng.random() < 0.35:
            decisions[variable] = parents
            continue
        values = random_table(rng, [*parents, variable], palette)
        for row in values.reshape(-1, variable.size):
            row[rng.randrange(variable.size)] += not row.any()
        chance.append(bw.Factor([*parents, variable], values / values.sum(axis=-1, keepdims=True)))
    scopes = [rng.sample(variables, rng.randint(0, min(len(variables), 3))) for _ in range(rng.choice([0, 1, 2, 3, 5]))]
    utilities = {f"u{n}": bw.Factor(s, random_table(rng, s, stakes) if s else 1.5) for n, s in enumerate(scopes)}
    shuffled = rng.sample(variables, len(variables))
    return bw.InfluenceDiagram(chance, decisions, utilities, list(decisions), shuffled)


def random_findings(rng, diagram, share=0.2):
    """States and lists anywhere, and likelihoods on chance variables."""
    evidence = {}
    for variable in diagram.variables:
        if rng.random() < share:
            kinds = [rng.choice(variable.states)] * 2 + [rng.sample(variable.states, min(2, variable.size))]
            if not diagram.is_decision(variable):
                kinds.append({state: rng.choice([0, 0.3, 1, 2]) for state in variable.states})
            evidence[variable.name] = rng.choice(kinds)
    return evidence


def outcomes(diagram, evidence=None):
    """Each assignment that the chance tables and the evidence allow, with its weight and its total utility."""
    return [
        (
            world,
            weight,
            sum(Fraction(u.factor[{name: world[name] for name in u.factor.names}]) for u in diagram.utilities),
        )
        for world, weight in worlds(diagram, evidence)
        if weight
    ]


def knowledge(diagram, informed=(), before=None):
    """What each decision knows, from the arcs alone."""
    if diagram.recall == "limited":
        return {decision.name: list(decision.observes) for decision in diagram.decisions}
    known, found = [], {}
    for decision in diagram.decision_order:
        known += [*diagram.parents(decision), *(informed if decision == before else ())]
        found[decision] = list(dict.fromkeys(known))
        known.append(decision)
    return found


def mean(chosen):
    total = sum(weight for _, weight, _ in chosen)
    return sum(weight * utility for _, weight, utility in chosen) / total if total else None


def strategy_count(diagram):
    rows = {d: math.prod(diagram.variable(name).size for name in known) for d, known in knowledge(diagram).items()}
    return math.prod(diagram.variable(decision).size ** min(count, 64) for decision, count in rows.items())


def brute_force(diagram, evidence=None, worth=mean):
    """The best conditional expectation over every strategy that takes only options which the evidence allows."""
    every, known = outcomes(diagram, evidence), knowledge(diagram)
    policies = []
    for decision, names in known.items():
        rows = list(itertools.product(*(diagram.variable(name).states for name in names)))
        allowed = (evidence or {}).get(decision, diagram.variable(decision).states)
        options = [allowed] if isinstance(allowed, str) else allowed
        policies.append(
            [dict(zip(rows, choices, strict=True)) for choices in itertools.product(options, repeat=len(rows))]
        )
    keyed = [([(tuple(o[0][name] for name in names), o[0][d]) for d, names in known.items()], o) for o in every]
    values = (
        worth([o for keys, o in keyed if all(p[row] == taken for p, (row, taken) in zip(strategy, keys, strict=True))])
        for strategy in itertools.product(*policies)
    )
    return max((value for value in values if value is not None), default=None)


def grouped(chosen, names):
    groups = defaultdict(list)
    for outcome in chosen:
        groups[tuple(outcome[0][name] for name in names)].append(outcome)
    return groups


def rolled_back(every, known, worth=mean):
    """The outcomes of a best strategy, by rolling back the decision tree."""
    for decision, names in reversed(known.items()):
        branches = grouped(every, names).values()
        every = [o for branch in branches for o in max(grouped(branch, [decision]).values(), key=worth)]
    return every


def option_values(every, known, decision):
    """For each history before a decision: each option's expected total utility, with later decisions taken well."""
    later = list(known)[list(known).index(decision) + 1 :]
    every = rolled_back(every, {name: known[name] for name in later})
    return {
        history: {option: mean(part) for (option,), part in grouped(branch, [decision]).items()}
        for history, branch in grouped(every, known[decision]).items()
    }


def distribution(chosen):
    total = sum(weight for _, weight, _ in chosen)
    found = defaultdict(Fraction)
    for _, weight, utility in chosen:
        found[round(float(utility), 9)] += weight / total
    return {utility: float(found[utility]) for utility in sorted(found)}


def value_iteration(transitions, rewards, horizon, discount=1.0):
    """Of an MDP with rewards[state, action]: the value of each first state."""
    values = np.zeros(len(rewards))
    for _ in range(horizon):
        values = (np.asarray(rewards) + discount * (np.asarray(transitions) @ values).T).max(axis=1)
    return values


def random_limid(rng, most=7, most_strategies=600):
    """Decisions see only their arcs, and need have no order. Each has something at stake."""
    while True:
        variables = [bw.Variable(f"v{n}", rng.choice([2, 2, 2, 2, 3])) for n in range(rng.randint(3, most))]
        chosen = rng.sample(variables, rng.randint(2, min(4, len(variables))))
        palette, stakes = rng.choice(PALETTES[:3]), rng.choice([STAKES[0], STAKES[2], range(-20, 20)])
        chance, decisions = [], {}
        for at, variable in enumerate(variables):
            parents = rng.sample(variables[:at], min(at, rng.choice([0, 1, 1, 1, 2])))
            if variable in chosen:
                decisions[variable] = parents
                continue
            values = random_table(rng, [*parents, variable], palette)
            values[..., 0] += ~values.any(axis=-1)
            chance.append(bw.Factor([*parents, variable], values / values.sum(axis=-1, keepdims=True)))
        scopes = [list(dict.fromkeys([d, *rng.sample(variables, rng.randint(1, 2))])) for d in chosen]
        scopes.append(rng.sample(variables, 1))
        utilities = {f"u{n}": bw.Factor(s, random_table(rng, s, stakes)) for n, s in enumerate(scopes)}
        shuffled = rng.sample(variables, len(variables))
        diagram = bw.InfluenceDiagram(chance, decisions, utilities, variables=shuffled, recall="limited")
        if strategy_count(diagram) <= most_strategies:
            return diagram


def certain_equivalent(tolerance):
    """A function like `mean`, for the utility -exp(-total / tolerance)."""

    def worth(chosen):
        if not chosen:
            return None
        with localcontext(prec=40, Emax=MAX_EMAX, Emin=MIN_EMIN):
            worst, total = min(utility for _, _, utility in chosen), sum(weight for _, weight, _ in chosen)
            weighed = sum(decimal(p / total) * decimal((worst - u) / Fraction(tolerance)).exp() for _, p, u in chosen)
            return worst - Fraction(tolerance) * Fraction(weighed.ln())

    return worth


def decimal(fraction):
    return Decimal(fraction.numerator) / fraction.denominator


def near(value):
    return pytest.approx(float(value), abs=1e-9)
