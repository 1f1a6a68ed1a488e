"""Making conditional tables from rules: noisy-OR, noisy-MAX, counting gates and deterministic functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bucketwise.algebra.factors import MAX_TABULATED, Factor, Table
from bucketwise.algebra.labels import Label, identity, labels_of
from bucketwise.algebra.names import listing, matches
from bucketwise.algebra.variables import Variable, repeated
from bucketwise.errors import ModelError, QueryError
from bucketwise.models.chains import Chain, NoisyMax, moves_commute, one_hot
from bucketwise.models.validation import conditionals

PRESENT = ("yes", "true", "present", "on", "1", "y", "t")
NOISY_ADVICE = " For a cause with other states give {state: probability}; for a child use noisy_max."


def noisy_max(
    child: Variable, effects: Mapping[Variable, ArrayLike], leak: ArrayLike | None = None, *, descending: bool = False
) -> Factor:
    """The table of a graded effect: each cause draws a state of `child` by itself, and the strongest draw holds.

    Args:
        child: Its states run from the weakest to the strongest.
        effects: For each cause, a row for each of its states: the child's distribution were that cause alone, with
            no leak.
        leak: The draw of all causes outside the model. By default it is always the weakest state.
        descending: The child's states run from the strongest to the weakest instead, as in GeNIe.

    Returns:
        A table with the axes `(*causes, child)`, whose size grows only with the number of causes.

    Raises:
        ModelError: A row does not sum to 1, or has the wrong length.

    >>> flu, cold = Variable("Flu", ["no", "yes"]), Variable("Cold", ["no", "yes"])
    >>> fever = Variable("Fever", ["none", "mild", "high"])
    >>> table = noisy_max(fever, {flu: [[1, 0, 0], [0.25, 0.25, 0.5]], cold: [[1, 0, 0], [0.5, 0.5, 0]]})
    >>> table.condition({"Flu": "yes", "Cold": "yes"}).to_dict()
    {'none': 0.125, 'mild': 0.375, 'high': 0.5}
    """
    scope = conditional_scope(child, effects)
    check_size(child, child.size**2 * sum(parent.size for parent in effects))
    if leak is None:
        leak = np.arange(child.size) == (child.size - 1 if descending else 0)
    *draws, leaking = conditionals([*(Factor([p, child], rows) for p, rows in effects.items()), Factor(child, leak)])
    for draw in draws:
        if not draw.values.any(axis=1).all():
            raise ModelError(f"an effect of {draw.names[0]} on {child.name} sums to 0, not 1", variable=child.name)
    return NoisyMax(scope, [draw.values for draw in draws], leaking.values, descending) if draws else leaking


def noisy_or(
    child: Variable,
    causes: Mapping[Variable, float | Mapping[str, float]],
    leak: float = 0.0,
    *,
    present: str | Sequence[str] = PRESENT,
) -> Factor:
    """The table of an effect that any one of its causes can bring about, each independently of the others.

    Args:
        child: A variable of two states.
        causes: For each cause, the probability that it brings about the child when it is present and alone. For a
            cause with any states, {state: probability}.
        leak: The probability of the child with no cause present.
        present: The label, or the labels, by which to find the state that means "present" among a variable's two.

    Returns:
        A table with the axes `(*causes, child)`, whose size grows only with the number of causes.

    Raises:
        ModelError: A probability is not from 0 to 1, or it is not clear which state means "present".

    >>> flu, cold, fever = (Variable(name, ["no", "yes"]) for name in ("Flu", "Cold", "Fever"))
    >>> noisy_or(fever, {flu: 0.75, cold: 0.5}, leak=0.5)["yes", "no", "yes"]
    0.875
    """
    conditional_scope(child, causes)
    labels = [present] if isinstance(present, str) else present
    descending = _present(child, labels, "a noisy-OR", NOISY_ADVICE) == 0

    def draw(probability: object, of: str) -> list[float]:
        if not isinstance(probability, Real) or not 0 <= (chance := float(probability)) <= 1:
            raise ModelError(f"{of} of {child.name} is {probability!r}; it must be from 0 to 1", variable=child.name)
        return [chance, 1 - chance] if descending else [1 - chance, chance]

    effects = {}
    for cause, strength in causes.items():
        if isinstance(strength, Mapping):
            chances = {state_position(cause, state): chance for state, chance in strength.items()}
        else:
            chances = {_present(cause, labels, "a noisy-OR", NOISY_ADVICE): strength}
        effects[cause] = [draw(chances.get(state, 0), f"the cause {cause.name}") for state in range(cause.size)]
    return noisy_max(child, effects, draw(leak, "the leak"), descending=descending)


def at_least(child: Variable, parents: Iterable[Variable], k: int, *, present: str | Sequence[str] = PRESENT) -> Factor:
    """The table of a gate: `child` is present exactly if at least `k` of its parents are.

    Args:
        child: A variable of two states.
        parents: The gate's inputs, each of two states. There may be thousands.
        k: From 1, which makes an OR gate, to the number of parents, which makes an AND gate.
        present: The label, or the labels, by which to find the state that means "present" among a variable's two.

    Returns:
        A table with the axes `(*parents, child)`, whose size is linear in the number of parents.

    Raises:
        ModelError: `k` is outside that range, or it is not clear which state means "present".

    >>> pumps = [Variable(f"Pump{number}", ["ok", "failed"]) for number in range(3)]
    >>> down = at_least(Variable("Down", ["no", "yes"]), pumps, 2, present=["failed", "yes"])
    >>> down["failed", "ok", "failed", "yes"], down["failed", "ok", "ok", "yes"]
    (1.0, 0.0)
    """
    scope = conditional_scope(child, parents)
    count, labels = len(scope) - 1, [present] if isinstance(present, str) else present
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= count:
        raise ModelError(
            f"{child.name} is to need at least {k!r} of its {count:,} parents; "
            + (f"k must be a whole number from 1 to {count:,}" if count else "a gate needs a parent"),
            variable=child.name,
        )
    *counted, reached = (_present(variable, labels, "a gate") for variable in scope)
    if (most := int(k)) > count - most + 1:  # then it takes fewer results to count the parents that are absent
        most, counted, reached = count - most + 1, [1 - state for state in counted], 1 - reached
    check_size(child, 2 * (most + 1) ** 2)
    results = np.arange(most + 1)
    links = {state: one_hot(np.minimum(results[:, None] + [1 - state, state], most), most + 1) for state in {*counted}}
    finish = one_hot(np.where(results == most, reached, 1 - reached), 2)
    return Chain(scope, [links[state] for state in counted], (results == 0).astype(float), finish)


def deterministic(child: Variable, parents: Iterable[Variable], function: Callable[..., object]) -> Factor:
    """The table of a child that is `function(*labels of the parents' states)`. It is written out in full.

    Each label equals its text. Arithmetic, ordering and truth follow the state's value, or else the number or the
    Boolean that its label spells.

    Args:
        child: The variable that the function gives.
        parents: The variables that it takes, in this order.
        function: Gives a label of the child, or a number that one of its intervals or values matches.

    Raises:
        ModelError: The function gives something that is no state of the child, or computes with a state that stands
            for no number, such as "low" or an interval.

    >>> a, b, same = Variable("a", 2), Variable("b", 2), Variable("same", ["false", "true"])
    >>> deterministic(same, [a, b], lambda x, y: x == y)["0", "1", "false"]
    1.0
    """
    scope = conditional_scope(child, parents)
    check_size(child, math.prod(variable.size for variable in scope), "; deterministic_fold takes many parents")
    keys = itertools.product(*map(labels_of, scope[:-1]))
    return Factor(scope, one_hot([state_position(child, function(*key)) for key in keys], child.size).ravel())


def deterministic_fold(
    child: Variable,
    parents: Iterable[Variable],
    step: Callable[[Any, Any], Hashable],
    start: Hashable,
    finish: Callable[[Any], object] = lambda result: result,
) -> Factor:
    """The table of a child that is `finish(functools.reduce(step, labels of the parents' states, start))`.

    Its size is linear in the number of parents as long as `step` has few different results: an OR, a parity, a count.
    The labels compute as in `deterministic`. To find out whether the order of the parents matters, `step` is also tried
    on results that only another order would give it.

    Args:
        child: The variable that the fold gives.
        parents: The variables that it takes, in this order.
        step: From the result so far and the next parent's label, the next result, which must be hashable.
        start: The result before any parent.
        finish: From the last result, a state of the child. By default that result is the state.

    Raises:
        ModelError: `finish` gives something that is no state of the child.

    >>> pumps = [Variable(f"pump{number}", ["ok", "failed"]) for number in range(400)]
    >>> alarm = Variable("alarm", ["false", "true"])
    >>> deterministic_fold(alarm, pumps, lambda n, pump: min(n + (pump == "failed"), 3), 0, lambda n: n == 3)
    <Chain table of alarm given 400 parents>
    """
    scope = conditional_scope(child, parents)
    if len(scope) == 1:
        return deterministic(child, [], lambda: finish(start))
    labels = list(map(labels_of, scope[:-1]))
    results, moves, entries = {identity(start): start}, [], 0
    reached, widest = dict(results), 1
    for own in labels:
        following = [step(result, label) for result in results.values() for label in own]
        keys = list(map(identity, following))
        results = dict(zip(keys, following, strict=True))
        positions = {key: position for position, key in enumerate(results)}
        moves.append(np.reshape([positions[key] for key in keys], (-1, len(own))))
        entries += len(keys) * (child.size if own is labels[-1] else len(results))
        check_size(child, entries, "; let the step have fewer different results")
        reached.update(results)
        widest = max(widest, len(results))
    states = {key: state_position(child, finish(result)) for key, result in results.items()}
    # A step that keeps track of its place has other results after each parent, and its order is its meaning.
    if len(reached) <= 2 * widest and (chain := _in_any_order(scope, labels, step, reached, states)) is not None:
        return chain
    ends, moves[-1] = np.unique(np.take(list(states.values()), moves[-1]), return_inverse=True)
    # A result of one state would count as known, and so cut the parents before it off from the child in a diagram.
    widths = [1, *(max(len(rows), 2) for rows in (*moves[1:], ends))]
    shapes = zip(widths, map(len, labels), strict=False)
    links = map(one_hot, map(np.resize, moves, shapes), widths[1:])
    return Chain(scope, links, finish=one_hot(np.resize(ends, widths[-1]), child.size))


def _in_any_order(
    scope: Sequence[Variable],
    labels: Sequence[Sequence[Label]],
    step: Callable[[Any, Any], Hashable],
    results: Mapping[Hashable, Hashable],
    states: Mapping[Hashable, int],
) -> Chain | None:
    """A fold with links over all of its `results`, the first of which is its start, if those links commute.

    One more result stands for all others, and for a step that fails. The parents' own order never reaches it, and so
    no order does where the links commute. `states` has the child's state for each result that the fold can end in.
    """
    positions, other = {key: position for position, key in enumerate(results)}, len(results)
    if (other + 1) * max((other + 1) * sum(map(len, labels)), scope[-1].size) > MAX_TABULATED:
        return None
    moves = np.full((other + 1, sum(map(len, labels))), other)
    for column, label in enumerate(itertools.chain.from_iterable(labels)):
        for row, result in enumerate(results.values()):
            with suppress(Exception):
                moves[row, column] = positions.get(identity(step(result, label)), other)
    if not moves_commute(moves.T):
        return None
    size = other + 1 if other == 1 or (moves[:-1] == other).any() else other
    links: dict[bytes, Table] = {}
    parts = np.split(moves[:size], np.cumsum(list(map(len, labels)))[:-1], axis=1)
    for part in parts:
        if part.tobytes() not in links:
            links[part.tobytes()] = one_hot(part, size)
    ends = [states.get(key, next(iter(states.values()))) for key in (*results, None)][:size]
    return Chain(scope, [links[part.tobytes()] for part in parts], one_hot([0], size)[0], one_hot(ends, scope[-1].size))


def conditional_scope(child: Variable, parents: Iterable[Variable]) -> tuple[Variable, ...]:
    scope = (*parents, child)
    if not all(isinstance(variable, Variable) for variable in scope):
        raise ModelError("a child and its parents must be Variable objects, such as Variable('Flu', ['no', 'yes'])")
    names = [variable.name for variable in scope]
    if len(set(names)) < len(names):
        raise ModelError(f"the table of {child.name} lists {repeated(names)} twice", variable=child.name)
    return scope


def check_size(child: Variable, entries: int, advice: str = "") -> None:
    if entries > MAX_TABULATED:
        raise ModelError(
            f"the table of {child.name} needs more than {MAX_TABULATED:,} entries, which is the limit{advice}",
            variable=child.name,
        )


def state_position(variable: Variable, state: object) -> int:
    if isinstance(state, Label):
        state = str(state) if state.meaning is None or matches(state, variable.states) else state.meaning
    try:
        return variable.index(state)
    except QueryError as error:
        raise ModelError(str(error), variable=variable.name) from None


def _present(variable: Variable, labels: Sequence[str], rule: str, advice: str = "") -> int:
    """Which of a variable's two states means that it is present."""
    found = {position for label in labels for position in matches(label, variable.states)}
    if variable.size != 2 or len(found) != 1:
        raise ModelError(
            f"{variable.name} has the states {listing(variable.states)}; {rule} needs two, and `present` must "
            f"name one of them.{advice}",
            variable=variable.name,
        )
    return found.pop()
