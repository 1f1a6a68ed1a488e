import numpy as np
import pytest
from decision_oracle import value_iteration

import bucketwise as bw

RNG = np.random.default_rng(4)
MOVES, SIGNALS = RNG.dirichlet(np.ones(3), (2, 3)), RNG.dirichlet(np.ones(4), (2, 3))
INITIAL = np.array([0.2, 0.5, 0.3])
REWARDS = {"state": RNG.normal(size=3), "action": RNG.normal(size=(3, 2)), "move": RNG.normal(size=(2, 3, 3))}
EXPECTED = {
    "state": np.stack([REWARDS["state"]] * 2, axis=1),
    "action": REWARDS["action"],
    "move": (MOVES * REWARDS["move"]).sum(axis=2).T,
}


def belief_value(belief, moves, signals, rewards, horizon, discount):
    """Beliefs stay unnormalised, since the value is linear in their scale."""
    return horizon and max(
        belief @ rewards[:, action]
        + discount
        * sum(
            belief_value(belief @ moves[action] * likelihood, moves, signals, rewards, horizon - 1, discount)
            for likelihood in signals[action].T
        )
        for action in range(len(moves))
    )


@pytest.mark.parametrize("kind", REWARDS)
@pytest.mark.parametrize("horizon", [1, 4])
def test_processes_agree_with_dynamic_programming(kind, horizon):
    seen = bw.mdp(MOVES, REWARDS[kind], horizon, initial=INITIAL, discount=0.9)
    assert bw.meu(seen).value == pytest.approx(INITIAL @ value_iteration(MOVES, EXPECTED[kind], horizon, 0.9))
    hidden = bw.pomdp(MOVES, SIGNALS, REWARDS[kind], horizon, initial=INITIAL, discount=0.9)
    assert bw.meu(hidden).value == pytest.approx(belief_value(INITIAL, MOVES, SIGNALS, EXPECTED[kind], horizon, 0.9))


def test_signals_that_show_the_state_make_an_mdp():
    hidden = bw.pomdp(MOVES, np.eye(3), REWARDS["action"], 4, initial=1)
    assert bw.meu(hidden).value == pytest.approx(value_iteration(MOVES, REWARDS["action"], 4)[1])


def test_the_examples_agree_with_dynamic_programming():
    machine, tiger = bw.example("machine-repair"), bw.example("tiger")
    moves, rewards = machine.table("State1").values, machine.utilities[0].factor.values
    assert bw.meu(machine).value == pytest.approx(value_iteration(moves, rewards, 6)[0])
    arrays = tiger.table("State1").values, tiger.table("Signal1").values, tiger.utilities[0].factor.values
    assert bw.meu(tiger).value == pytest.approx(belief_value(np.array([0.5, 0.5]), *arrays, 4, 1))


def test_the_cost_of_an_mdp_is_linear_in_its_horizon():
    short, long = (bw.mdp(MOVES, REWARDS["action"], horizon, discount=0.5) for horizon in (200, 1200))
    costs = bw.plan(short, "meu"), bw.plan(long, "meu")
    assert costs[1].operations / costs[0].operations == pytest.approx(6, rel=0.02)
    assert costs[1].peak_bytes / costs[0].peak_bytes < 6.1
    assert bw.meu(long).value == pytest.approx(value_iteration(MOVES, REWARDS["action"], 1200, 0.5).mean())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": MOVES.transpose(1, 0, 2)}, r"need \(actions, states, states\)"),
        ({"transitions": [[[1], [1, 0]]]}, "rows of equal length"),
        ({"transitions": MOVES / 2}, r"P\(Next state \| Action=0, State=0\) sums to 0.5"),
        ({"transitions": MOVES * [[1], [0], [1]]}, r"State=1\) sums to 0;"),
        ({"observations": SIGNALS[:, :2]}, "the observations have shape"),
        ({"rewards": REWARDS["action"].T}, r"\(3, 2\) for \[state, action\]"),
        ({"rewards": [0, np.nan, 1]}, "finite"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**9}, "horizon"),
        ({"discount": 1.5}, "discount"),
        ({"initial": [0.5, 0.5]}, "initial probabilities have shape"),
        ({"states": ["a", "b"]}, "2 states are named, but the arrays have 3"),
    ],
)
def test_bad_arrays_are_named(changes, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.pomdp(**{"transitions": MOVES, "observations": SIGNALS, "rewards": [0, 1, 2], "horizon": 2} | changes)
