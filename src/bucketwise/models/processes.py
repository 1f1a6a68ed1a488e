"""Markov decision processes of a finite horizon, unrolled as influence diagrams."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bucketwise.algebra.factors import Factor, Table, real
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.models.diagrams import InfluenceDiagram, Utility, checked_utilities
from bucketwise.models.unrolling import Process
from bucketwise.models.validation import conditional, first, row_text

Labels: TypeAlias = Iterable[object] | None

MOST_STEPS = 100_000
UNIT_BITS = 500  # a reward that is discounted by more than this power of two keeps its exponent apart


def mdp(
    transitions: ArrayLike,
    rewards: ArrayLike,
    horizon: int,
    *,
    initial: ArrayLike | str | None = None,
    discount: float = 1.0,
    states: Labels = None,
    actions: Labels = None,
    name: str = "",
) -> InfluenceDiagram:
    """A process whose state is seen before each of `horizon` actions: State0, Action0, State1, and so on.

    Args:
        transitions: The probabilities `[action, state, next]`.
        rewards: By `[state]`, `[state, action]` or `[action, state, next]`.
        horizon: The number of actions, from 1 to 100,000.
        initial: The first state's label, or its distribution. By default it is uniform.
        discount: The reward of step t counts `discount ** t` times.
        states: Labels for the states. By default they are "0", "1" and so on.
        actions: Labels for the actions.
        name: The diagram's name in files.

    Raises:
        ModelError: A shape does not fit, a row does not sum to 1, or the horizon or the discount is out of range.

    >>> mdp([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [0, 1], horizon=2, actions=["stay", "switch"]).decision_order
    ('Action0', 'Action1')
    """
    return _process(transitions, None, rewards, horizon, initial, discount, states, actions, None, name)


def pomdp(
    transitions: ArrayLike,
    observations: ArrayLike,
    rewards: ArrayLike,
    horizon: int,
    *,
    initial: ArrayLike | str | None = None,
    discount: float = 1.0,
    states: Labels = None,
    actions: Labels = None,
    signals: Labels = None,
    name: str = "",
) -> InfluenceDiagram:
    """A process whose state is hidden. Each action but the last is followed by a signal: Action0, Signal1, Action1...

    `observations` is `[action, next state, signal]` or `[next state, signal]`. The rest is as for `mdp`.

    >>> pomdp([[[1, 0], [0, 1]]] * 2, [[0.9, 0.1], [0.2, 0.8]], [[1, 0], [0, 1]], horizon=2).information("Action1")
    ('Action0', 'Signal1')
    """
    sensor = _array("observations", observations)
    return _process(transitions, sensor, rewards, horizon, initial, discount, states, actions, signals, name)


def _process(
    transitions: ArrayLike,
    sensor: Table | None,
    rewards: ArrayLike,
    horizon: int,
    initial: ArrayLike | str | None,
    discount: float,
    states: Labels,
    actions: Labels,
    signals: Labels,
    name: str,
) -> InfluenceDiagram:
    if not (isinstance(horizon, Integral) and 1 <= horizon <= MOST_STEPS):
        raise ModelError(f"the horizon must be a whole number of steps from 1 to {MOST_STEPS:,}, not {horizon!r}")
    discount = checked_discount(discount)
    moves, gains = _array("transitions", transitions), _array("rewards", rewards)
    if moves.ndim != 3 or moves.shape[1] != moves.shape[2]:
        raise ModelError(f"the transitions have shape {moves.shape}, and need (actions, states, states)")
    action, state = _variable("Action", actions, moves.shape[0]), _variable("State", states, moves.shape[1])
    following = Variable("Next state", state.states)
    step, sensing = _rows(Factor([action, state, following], moves)), None
    reward = _fitting("rewards", gains, [[state], [state, action], [action, state, following]])
    checked_utilities({"Reward": reward})
    if sensor is not None:
        signal = _variable("Signal", signals, sensor.shape[-1] if sensor.ndim else 1)
        sensing = _rows(_fitting("observations", sensor, [[following, signal], [action, following, signal]]))
    unrolled = partial(_unrolled, _initial(state, initial), step, sensing, reward, discount)
    process = Process(unrolled, int(horizon), discount, margin=2, decisions=int(action.size > 1), opening=2)
    return InfluenceDiagram._of_process(process, name)


def _unrolled(
    initial: Factor, step: Factor, sensing: Factor | None, reward: Factor, discount: float, horizon: int
) -> InfluenceDiagram:
    """All steps share the numbers of the tables."""
    action, state, following = step.variables
    templates = [action, state] if sensing is None else [action, state, sensing.variables[-1]]
    copies = [{v.name: v.renamed(f"{v.name}{t}") for v in templates} for t in range(horizon + 1)]

    def at(time: int, table: Factor) -> Factor:
        later = copies[time + 1]
        own = copies[time] | {following.name: later["State"], "Signal": later.get("Signal", state)}
        return Factor.wrap(tuple([own[name] for name in table.names]), table.values)

    moving = horizon if following in reward.variables else horizon - 1
    chance = [at(0, initial), *(at(time, step) for time in range(moving))]
    if sensing is None:
        decisions = {copies[t]["Action"]: [copies[t]["State"]] for t in range(horizon)}
    else:
        chance += [at(time, sensing) for time in range(horizon - 1)]
        decisions = {copies[t]["Action"]: [copies[t]["Signal"]] if t else [] for t in range(horizon)}
    utilities = [
        discounted(f"Reward{time}", at(time, reward), power, f"Action{time - 1}" if time else None)
        for time, power in zip(range(horizon), powers(discount), strict=False)
    ]
    present = {table.variables[-1] for table in chance} | decisions.keys()
    in_time = [v for copy in copies for v in (*list(copy.values())[1:], copy["Action"]) if v in present]
    return InfluenceDiagram(chance, decisions, utilities, list(decisions), in_time)


def checked_discount(discount: object) -> float:
    if not (isinstance(discount, Real) and 0 <= float(discount) <= 1):
        raise ModelError(f"the discount must be a number from 0 to 1, not {discount!r}")
    return float(discount)


def powers(discount: float) -> Iterator[tuple[float, int]]:
    """1, discount, discount squared and so on, each as a weight and a power of two, so that none rounds to 0."""
    (factor, step), mantissa, exponent = math.frexp(discount), 1.0, 0
    while True:
        unit = -UNIT_BITS * (max(0, -exponent) // UNIT_BITS)
        yield math.ldexp(mantissa, exponent - unit), unit
        mantissa, more = math.frexp(mantissa * factor)
        exponent += step + more


def discounted(name: str, table: Factor, power: tuple[float, int], after: str | None) -> Utility:
    """A utility times one of the `powers`."""

    def times(weight: float) -> Factor:
        return table if weight == 1 else Factor.wrap(table.variables, np.asarray(table.values * weight))

    weight, exponent = power
    return Utility(name, times(math.ldexp(weight, exponent)), (times(weight), exponent) if exponent else None, after)


def _array(what: str, values: ArrayLike) -> Table:
    try:
        return np.asarray(real(values), dtype=float)
    except (TypeError, ValueError, OverflowError, ModelError):
        raise ModelError(f"the {what} must be an array of real numbers, with rows of equal length") from None


def _variable(name: str, labels: Labels, size: int) -> Variable:
    variable = Variable(name, size if labels is None else labels)
    if variable.size != size:
        raise ModelError(f"{variable.size} {name.lower()}s are named, but the arrays have {size}")
    return variable


def _fitting(what: str, values: Table, scopes: list[list[Variable]]) -> Factor:
    shapes = [tuple(variable.size for variable in scope) for scope in scopes]
    if values.shape not in shapes:
        axes = (", ".join(variable.name.lower() for variable in scope) for scope in scopes)
        forms = " or ".join(f"{shape} for [{names}]" for shape, names in zip(shapes, axes, strict=True))
        raise ModelError(f"the {what} have shape {values.shape}, and need {forms}")
    return Factor(scopes[shapes.index(values.shape)], values)


def _rows(table: Factor) -> Factor:
    if (empty := np.asarray(~table.values.any(axis=-1))).any():
        raise ModelError(f"{row_text(table.variables, first(empty))} sums to 0; a row must sum to 1")
    return conditional(table)


def _initial(state: Variable, initial: ArrayLike | str | None) -> Factor:
    if initial is None:
        return Factor([state], np.full(state.size, 1 / state.size))
    if isinstance(initial, str | Integral):
        return Factor([state], np.arange(state.size) == state.index(initial))
    return _rows(_fitting("initial probabilities", _array("initial probabilities", initial), [[state]]))
