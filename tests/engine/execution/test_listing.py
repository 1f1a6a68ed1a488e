"""Every solution once, by every route."""

import itertools

import pytest
from hypothesis import given
from routes import ROUTES, route
from strategies import randoms

import bucketwise as bw


@pytest.mark.parametrize("way", ROUTES)
@given(rng=randoms)
def test_solutions_agree_with_enumeration(way, rng):
    variables = [bw.Variable(f"v{n}", rng.randint(1, 3)) for n in range(6)]
    scopes = [rng.sample(variables, rng.randint(1, 3)) for _ in range(rng.randint(0, 7))]
    allowed = [[row for row in itertools.product(*(v.states for v in s)) if rng.random() < 0.75] for s in scopes]
    shown = rng.choice([None, [v.name for v in variables if rng.random() < 0.5]])
    model = bw.ConstraintNetwork(map(bw.Relation, scopes, allowed), variables, shown=shown)
    seen = {v.name: rng.choice(v.states) for v in variables if rng.random() < 0.15}
    listed = [name for name in (model.names if shown is None else shown) if name not in seen]

    expected = set()
    for states in itertools.product(*(v.states for v in variables)):
        world = dict(zip(model.names, states, strict=True))
        holds = all(tuple(world[v.name] for v in s) in rows for s, rows in zip(scopes, allowed, strict=True))
        if holds and seen.items() <= world.items():
            expected.add(tuple(world[name] for name in listed))
    with route(way, rng, model, "solutions", seen, shown or []) as options:
        found = [tuple(each[name] for name in listed) for each in bw.solutions(model, seen, **options)]
    assert sorted(found) == sorted(expected)
