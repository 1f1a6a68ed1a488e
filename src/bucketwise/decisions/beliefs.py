"""Beliefs about a hidden state, and the alpha vectors that give their values.

An alpha vector is the value, in each hidden state, of one plan for the remaining steps (Smallwood and Sondik 1973). The
value of a belief is that of its best vector. All that follows works on every belief or vector of a step at once.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.decisions.expectations import TIE
from bucketwise.decisions.markov import Step

DROPPED_BITS = np.uint64(11)  # beliefs count as equal if each entry is, to a relative 5e-13
CHUNK = 1 << 20  # entries of a temporary array


class Beliefs(NamedTuple):
    known: Table  # the known state of each
    hidden: Table  # its distribution over the hidden states


class Layer(NamedTuple):
    """Plans that begin at one step. There is at least one for each known state."""

    known: Table
    vectors: Table  # (plan, hidden)
    options: Table  # the one that each takes now
    successors: Table  # (plan, outcome): the plan of the next layer that it goes on with


START = Beliefs(np.zeros(1, np.intp), np.ones((1, 1)))
END = Layer(np.zeros(1, np.intp), np.zeros((1, 1)), np.zeros(1, np.intp), np.zeros((1, 1), np.intp))


def by_known(known: Table, count: int) -> Iterator[tuple[int, Table | slice]]:
    """Each known state that occurs, and where."""
    if count == 1:
        yield 0, slice(None)
        return
    order = np.argsort(known, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(known[order])) + 1):
        yield int(known[places[0]]), places


def expanded(step: Step, beliefs: Beliefs) -> Table:
    """P(outcome, next hidden state), with the axes (option, belief, outcome, next hidden)."""
    options, states, hidden, *after = step.moves.shape
    joint = np.empty((options, len(beliefs.known), after[0] * after[1]))
    for known, rows in by_known(beliefs.known, states):
        joint[:, rows] = beliefs.hidden[rows] @ step.moves[:, known].reshape(options, hidden, -1)
    return joint.reshape(options, -1, *after)


def merged(step: Step, joint: Table) -> tuple[Beliefs, Table]:
    """The different beliefs that follow, and which each option and outcome leads to: -1 where it cannot occur."""
    rows = joint.reshape(-1, joint.shape[-1])
    chances = rows @ np.ones(rows.shape[1])
    places = np.flatnonzero(chances)
    hidden, known = rows[places] / chances[places, None], places % step.ahead
    keys = (hidden.view(np.uint64) + (np.uint64(1) << DROPPED_BITS >> np.uint64(1))) >> DROPPED_BITS
    # Sorting by a hash brings equal beliefs together. Where two others share a hash, some just stay unmerged.
    mixers = np.arange(1, 2 * keys.shape[1], 2, dtype=np.uint64) ** np.uint64(21) + np.uint64(0x9E3779B97F4A7C14)
    order = np.argsort(keys @ mixers + known.astype(np.uint64))
    keys, ordered = keys[order], known[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (keys[1:] != keys[:-1]).any(axis=1) | (ordered[1:] != ordered[:-1])
    edges = np.full(len(rows), -1, np.int32)
    edges[places[order]] = is_new.cumsum() - 1
    return Beliefs(ordered[is_new], hidden[order[is_new]]), edges.reshape(joint.shape[:-1])


def best_plans(layer: Layer, beliefs: Beliefs) -> Table:
    """The number of the best plan for each belief, which need not sum to 1."""
    best = np.empty(len(beliefs.known), np.intp)
    for known, rows in by_known(beliefs.known, int(layer.known.max()) + 1):
        plans, own = np.flatnonzero(layer.known == known), beliefs.hidden[rows]
        vectors, length = layer.vectors[plans].T, max(1, CHUNK // len(plans))
        found = [(own[start : start + length] @ vectors).argmax(axis=1) for start in range(0, len(own), length)]
        best[rows] = plans[np.concatenate(found)]
    return best


def best_successors(step: Step, joint: Table, later: Layer) -> Table:
    """For each option, belief and outcome of `joint`, the best plan to go on with."""
    rows = joint.reshape(-1, joint.shape[-1])
    return best_plans(later, Beliefs(np.arange(len(rows)) % step.ahead, rows)).reshape(joint.shape[:-1])


def option_vectors(step: Step, known: Table, successors: Table, later: Layer) -> Table:
    """The vectors of the plans that take each option and go on with `successors`: (option, plan, hidden)."""
    options, states, hidden = step.rewards.shape
    ahead, vectors = later.vectors[successors].reshape(options, len(known), -1), step.rewards[:, known]
    for state, rows in by_known(known, states):
        moves = step.moves[:, state].reshape(options, hidden, -1)
        vectors[:, rows] += step.discount * (ahead[:, rows] @ moves.transpose(0, 2, 1))
    return vectors


def backed_up(step: Step, beliefs: Beliefs, successors: Table, later: Layer) -> Layer:
    """A plan for each known state, and then the best for each belief. A successor of -1 is any that fits."""
    (options, states, hidden), outcomes = step.rewards.shape, step.moves.shape[3]
    known = np.concatenate([np.arange(states), beliefs.known])
    weights = np.concatenate([np.full((states, hidden), 1 / hidden), beliefs.hidden])
    successors = np.concatenate([np.full((options, states, outcomes), -1, np.int32), successors], axis=1)
    spare = np.arange(outcomes, dtype=np.int32) % step.ahead  # each layer begins with a plan for each known state
    successors = np.where(successors < 0, spare, successors)
    vectors = option_vectors(step, known, successors, later)
    values = np.einsum("oph,ph->op", vectors, weights)
    top = values.max(axis=0)
    chosen, plans = (values >= top - TIE / 100 * np.abs(top)).argmax(axis=0), np.arange(len(known))
    return Layer(known, vectors[chosen, plans], chosen, successors[chosen, plans])


def informed_bound(step: Step, later: Table) -> Table:
    """Hauskrecht's fast informed bound, by (option, known, hidden): as if hidden states were shown a step late."""
    *start, outcomes, hidden = step.moves.shape
    moves = step.moves.reshape(-1, outcomes // step.ahead, step.ahead, hidden).transpose(2, 0, 1, 3)
    values = moves @ later.transpose(1, 2, 0)[:, None]
    return np.asarray(step.rewards + step.discount * values.max(axis=3).sum(axis=(0, 2)).reshape(start))


def upper_values(informed: Table, points: Beliefs, values: Table, beliefs: Beliefs) -> Table:
    """Upper bounds at some beliefs, which need not sum to 1, from the informed bound and from `values` at `points`.

    The value is convex, so it lies below the sawtooth through those and the informed bound at the corners.
    """
    upper = np.empty(len(beliefs.known))
    for known, rows in by_known(beliefs.known, informed.shape[1]):
        own, corners, near = beliefs.hidden[rows], informed[:, known].max(axis=0), points.known == known
        drops, lowest = np.minimum(values[near] - points.hidden[near] @ corners, 0), np.zeros(len(own))
        length = max(1, CHUNK // max(1, len(drops)))
        for start in range(0, len(own), length):
            shares = np.full((len(part := own[start : start + length]), len(drops)), np.inf)
            with np.errstate(all="ignore"):
                for asked, given in zip(part.T, points.hidden[near].T, strict=True):
                    np.fmin(shares, asked[:, None] / given, out=shares)
            lowest[start : start + length] = (shares * drops).min(axis=1, initial=0)
        upper[rows] = np.minimum(own @ corners + lowest, (own @ informed[:, known].T).max(axis=1))
    return upper
