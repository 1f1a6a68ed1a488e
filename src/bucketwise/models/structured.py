"""Conditional tables with a rule behind them: noisy-OR, noisy-MAX and deterministic functions.

Such a table takes in its parents one at a time, so its size grows with their number and not with their combinations.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from bucketwise.algebra.factors import MAX_AXES, MAX_TABULATED, Factor, Table
from bucketwise.algebra.labels import Label, identity, labels_of
from bucketwise.algebra.names import listing, matches
from bucketwise.algebra.variables import Variable, repeated
from bucketwise.caching import cached_property
from bucketwise.errors import ModelError, QueryError, TooLarge
from bucketwise.models.validation import conditional, conditionals

SMALL = 1 << 12  # the most entries of a table that inference takes whole, with no auxiliary variables
PRESENT = ("yes", "true", "present", "on", "1", "y", "t")


class Chain(Factor):
    """A conditional table that is stored as one link for each parent. `values` tabulates it on demand.

    `links[i][a, x, b]` is the probability that an intermediate result `a` becomes `b` when parent i is in state `x`.
    The first link starts from a single result, and the results of the last are the child's states.
    """

    links: tuple[Table, ...]

    def __init__(self, variables: Iterable[Variable], links: Iterable[Table]) -> None:
        self.__dict__.update(variables=tuple(variables), links=tuple(map(np.ascontiguousarray, links)))
        for link in self.links:
            link.flags.writeable = False

    @cached_property
    def entries(self) -> int:
        """The size of the whole table."""
        return math.prod(variable.size for variable in self.variables)

    @property
    def is_small(self) -> bool:
        """Whether the whole table serves inference as well as the links do."""
        return len(self.variables) <= MAX_AXES and self.entries <= max(SMALL, sum(link.size for link in self.links))

    @property
    def is_deterministic(self) -> bool:
        return all(np.count_nonzero(link) * link.shape[2] == link.size for link in self.links)

    @cached_property
    def values(self) -> Table:
        if len(self.variables) > MAX_AXES or (self.entries > MAX_TABULATED and not self.is_small):
            raise TooLarge(
                f"the table of {self.names[-1]}, with {len(self.links):,} parents, is too large to write out: "
                f"the limit is {MAX_TABULATED:,} entries"
            )
        table = np.ones((1, 1))
        for link in self.links:
            table = (table @ link.reshape(len(link), -1)).reshape(-1, link.shape[2])
        return conditional(Factor.wrap(self.variables, table.reshape([each.size for each in self.variables]))).values

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Factor):
            return NotImplemented
        if self.variables != other.variables:
            return False
        if isinstance(other, Chain) and all(map(np.array_equal, self.links, other.links)):
            return True
        return len(self.variables) <= MAX_AXES and self.entries <= MAX_TABULATED and super().__eq__(other)

    __hash__ = Factor.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain, (self.variables, self.links)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} table of {self.names[-1]} given {len(self.links):,} parents>"

    def _repr_html_(self) -> str:
        from html import escape

        return super()._repr_html_() if self.is_small else f"<pre>{escape(repr(self))}</pre>"


def is_split(factor: Factor) -> TypeGuard[Chain]:
    """Whether inference takes a table link by link, with auxiliary variables."""
    return isinstance(factor, Chain) and not factor.is_small


class NoisyMax(Chain):
    """Each parent and the leak draw a state of the child independently, and the strongest of them holds.

    `effects[i][x]` is the distribution that parent i draws from in its state `x`. The child's states run from the
    weakest to the strongest, or the other way where `descending` is true.
    """

    effects: tuple[Table, ...]
    leak: Table
    descending: bool

    def __init__(self, variables: Iterable[Variable], effects: Iterable[Table], leak: Table, descending: bool) -> None:
        self.__dict__.update(effects=tuple(effects), leak=leak, descending=descending)
        links = [self.link(effect) for effect in self.effects]
        links[0] = (leak[:, None, None] * links[0]).sum(axis=0, keepdims=True)
        super().__init__(variables, links)

    @property
    def weakest(self) -> int:
        return len(self.leak) - 1 if self.descending else 0

    @property
    def rising(self) -> slice:
        """Takes the child's states from the weakest to the strongest."""
        return slice(None, None, -1 if self.descending else 1)

    def link(self, effect: Table) -> Table:
        return _maximum(effect[:, self.rising])[self.rising, :, self.rising]

    def by_parameters(self, by_links: Sequence[Table]) -> list[Table]:
        """From flat derivatives by the links' entries, those by the leak and by each effect."""
        size, rising = len(self.leak), self.rising
        first = by_links[0].reshape(-1, size)
        found = [(self.link(self.effects[0]) * first).sum(axis=(1, 2))]
        for flat in (self.leak[:, None, None] * first, *by_links[1:]):
            link = flat.reshape(size, -1, size)[rising, :, rising]
            # A draw raises each weaker result to itself, and leaves the others as they are.
            raising = (link * np.tri(size, k=-1).T[:, None, :]).sum(axis=0)
            leaving = link.diagonal(axis1=0, axis2=2)[:, ::-1].cumsum(axis=1)[:, ::-1]
            found.append((raising + leaving)[:, rising])
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return NoisyMax, (self.variables, self.effects, self.leak, self.descending)


def _maximum(effect: Table) -> Table:
    """The link for b = max(a, a draw from `effect`). It only adds, so a tiny probability keeps all its digits."""
    states = np.arange(effect.shape[1])
    link = np.where(states[:, None, None] < states, effect, 0.0)
    link[states, :, states] = effect.cumsum(axis=1).T
    return link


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
    scope = _scope(child, effects)
    _check_size(child, child.size**2 * sum(parent.size for parent in effects))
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
    _scope(child, causes)
    labels = [present] if isinstance(present, str) else present
    descending = _present(child, labels) == 0

    def draw(probability: object, of: str) -> list[float]:
        if not isinstance(probability, Real) or not 0 <= (chance := float(probability)) <= 1:
            raise ModelError(f"{of} of {child.name} is {probability!r}; it must be from 0 to 1", variable=child.name)
        return [chance, 1 - chance] if descending else [1 - chance, chance]

    effects = {}
    for cause, strength in causes.items():
        if isinstance(strength, Mapping):
            chances = {_position(cause, state): chance for state, chance in strength.items()}
        else:
            chances = {_present(cause, labels): strength}
        effects[cause] = [draw(chances.get(state, 0), f"the cause {cause.name}") for state in range(cause.size)]
    return noisy_max(child, effects, draw(leak, "the leak"), descending=descending)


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
    scope = _scope(child, parents)
    _check_size(child, math.prod(variable.size for variable in scope), "; deterministic_fold takes many parents")
    keys = itertools.product(*map(labels_of, scope[:-1]))
    return Factor(scope, one_hot([_position(child, function(*key)) for key in keys], child.size).ravel())


def deterministic_fold(
    child: Variable,
    parents: Iterable[Variable],
    step: Callable[[Any, Any], Hashable],
    start: Hashable,
    finish: Callable[[Any], object] = lambda result: result,
) -> Factor:
    """The table of a child that is `finish(functools.reduce(step, labels of the parents' states, start))`.

    Its size is linear in the number of parents as long as `step` has few different results: an OR, a parity, a count.
    The labels compute as in `deterministic`.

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
    scope = _scope(child, parents)
    if len(scope) == 1:
        return deterministic(child, [], lambda: finish(start))
    results, links, entries = [start], [], 0
    for parent in scope[:-1]:
        labels = labels_of(parent)
        following = [step(result, label) for result in results for label in labels]
        if parent is scope[-2]:
            targets, width = [_position(child, finish(result)) for result in following], child.size
        else:
            keys = list(map(identity, following))
            different = dict(zip(keys, following, strict=True))
            positions = {key: position for position, key in enumerate(different)}
            targets, width, results = [positions[key] for key in keys], len(positions), list(different.values())
        entries += len(targets) * width
        _check_size(child, entries, "; let the step have fewer different results")
        links.append(one_hot(targets, width).reshape(-1, parent.size, width))
    return Chain(scope, links)


def one_hot(states: Sequence[int], size: int) -> Table:
    """A row for each of `states`, in which that state has probability 1."""
    table = np.zeros((len(states), size))
    table[np.arange(len(states)), states] = 1
    return table


def _scope(child: Variable, parents: Iterable[Variable]) -> tuple[Variable, ...]:
    scope = (*parents, child)
    if not all(isinstance(variable, Variable) for variable in scope):
        raise ModelError("a child and its parents must be Variable objects, such as Variable('Flu', ['no', 'yes'])")
    names = [variable.name for variable in scope]
    if len(set(names)) < len(names):
        raise ModelError(f"the table of {child.name} lists {repeated(names)} twice", variable=child.name)
    return scope


def _check_size(child: Variable, entries: int, advice: str = "") -> None:
    if entries > MAX_TABULATED:
        raise ModelError(
            f"the table of {child.name} needs more than {MAX_TABULATED:,} entries, which is the limit{advice}",
            variable=child.name,
        )


def _position(variable: Variable, state: object) -> int:
    if isinstance(state, Label):
        state = str(state) if state.meaning is None or matches(state, variable.states) else state.meaning
    try:
        return variable.index(state)
    except QueryError as error:
        raise ModelError(str(error), variable=variable.name) from None


def _present(variable: Variable, labels: Sequence[str]) -> int:
    """Which of a variable's two states means that it is present."""
    found = {position for label in labels for position in matches(label, variable.states)}
    if variable.size != 2 or len(found) != 1:
        raise ModelError(
            f"{variable.name} has the states {listing(variable.states)}; a noisy-OR needs two, and `present` must "
            "name one of them. For a cause with other states give {state: probability}; for a child use noisy_max.",
            variable=variable.name,
        )
    return found.pop()
