"""The textbook's bucket tree: scopes only, with no numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bucketwise.models.factor_graph import Scope


class Message(NamedTuple):
    number: int  # as a function: messages are numbered after the original functions
    inputs: tuple[int, ...]  # the functions that are combined


class Bucket(NamedTuple):
    variable: int
    functions: list[int]  # original ones first, and then the messages received
    sent: list[Message]


# Given a bucket's variable, its functions and every scope so far: the functions that go into each message it sends.
Rule = Callable[[int, list[int], Sequence[Scope]], Iterable[Sequence[int]]]


@dataclass(frozen=True, eq=False)
class BucketTree:
    """Each scope lists its variables in elimination order, which is also the layout that the kernels like."""

    scopes: list[Scope]  # of the original functions, and then of the messages
    originals: int
    buckets: list[Bucket]  # first eliminated first
    rest: list[int]  # the functions that reach no bucket: constants, and tables over kept variables

    @property
    def induced_width(self) -> int:
        return max(map(len, self.scopes[self.originals :]), default=0)


def one_message(variable: int, functions: list[int], scopes: Sequence[Scope]) -> list[list[int]]:
    return [functions] if functions else []


def bucket_tree(
    scopes: Iterable[Sequence[int]], order: Sequence[int], keep: Sequence[int] = (), rule: Rule = one_message
) -> BucketTree:
    """Put each function in the bucket of its first variable in `order`, and pass the messages on.

    A variable that is in neither `order` nor `keep` is assigned, and leaves the scopes.

    >>> tree = bucket_tree([(0,), (0, 1), (0, 2), (1, 2, 3)], order=[3, 2, 1, 0])
    >>> [(bucket.functions, tree.scopes[bucket.sent[0].number]) for bucket in tree.buckets]
    [([3], (2, 1)), ([2, 4], (1, 0)), ([1, 5], (0,)), ([0, 6], ())]
    """
    position = {variable: place for place, variable in enumerate([*order, *keep])}
    tree_scopes: list[Scope] = []
    buckets = [Bucket(variable, [], []) for variable in order]
    rest: list[int] = []

    def place(variables: Iterable[int]) -> int:
        scope = tuple(sorted(variables, key=position.__getitem__))
        first = position[scope[0]] if scope else len(buckets)
        (buckets[first].functions if first < len(buckets) else rest).append(len(tree_scopes))
        tree_scopes.append(scope)
        return len(tree_scopes) - 1

    for scope in scopes:
        place(filter(position.__contains__, scope))
    originals = len(tree_scopes)
    for variable, functions, sent in buckets:
        for inputs in rule(variable, functions, tree_scopes):
            others = set[int]().union(*(tree_scopes[function] for function in inputs)) - {variable}
            sent.append(Message(place(others), tuple(inputs)))
    return BucketTree(tree_scopes, originals, buckets, rest)
