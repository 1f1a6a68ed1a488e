"""MDPs against backward induction in NumPy, and the tiger problem against a recursion that merges equal beliefs.

Our time includes making the model.

    python benchmarks/processes.py
"""

from functools import cache, partial

import numpy as np
from harness import best_of, table, target

import bucketwise as bw

RESET = np.full((2, 2), 0.5)
TIGER = (
    np.array([np.eye(2), RESET, RESET]),
    np.array([[[0.85, 0.15], [0.15, 0.85]], RESET, RESET]),
    np.array([[-1, -100, 10], [-1, 10, -100]]),
)


def backward_induction(moves, rewards, steps):
    values, policies = np.zeros(len(rewards)), []
    for _ in range(steps):
        options = rewards.T + moves @ values
        policies.append(options.argmax(axis=0))
        values = options.max(axis=0)
    return values.mean()


def merged_beliefs(moves, signals, rewards, steps):
    @cache
    def value(belief, left):
        totals = belief @ rewards
        for action in range(len(moves) if left > 1 else 0):
            for joint in belief @ moves[action] * signals[action].T:
                totals[action] += joint.sum() * value(tuple((joint / joint.sum()).round(12)), left - 1)
        return totals.max()

    return value((0.5, 0.5), steps)


def row(name, make, peer, *arrays):
    ours, found = best_of(lambda: bw.meu(make(*arrays)).value, 1)
    theirs, expected = best_of(partial(peer, *arrays), 1)
    np.testing.assert_allclose(found, expected, rtol=1e-8)
    return name, ours * 1e3, theirs * 1e3, ours / theirs


def rows():
    rng = np.random.default_rng(1)
    for states, steps in (10, 10_000), (100, 1000), (1000, 100):
        arrays = rng.dirichlet(np.ones(states), (4, states)), rng.normal(size=(states, 4)), steps
        yield row(f"MDP, {states:,} states by {steps:,} steps", bw.mdp, backward_induction, *arrays)
    for steps in (10, 20):
        yield row(f"tiger, {steps} steps", bw.pomdp, merged_beliefs, *TIGER, steps)


if __name__ == "__main__":
    for name, *_, ratio in table(["process", "bucketwise (ms)", "peer (ms)", "times its time"], rows()):
        target(name, ratio, at_most=2)
