"""Buckets with a probability part and a utility part (Elim-meu-id).

The bucket of a chance variable X, with probability functions P and utility functions U, sends

    the probability message    sum over X of product(P)
    the utility message        sum over X of product(P) * sum(U), divided by the probability message; 0 / 0 is 0.

The bucket of a decision D sends the maximum over D of product(P), which does not depend on D, and that of sum(U).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from bucketwise.decisions.problem import DecisionProblem
from bucketwise.engine.planning.buckets import BucketTree, Rule, bucket_tree
from bucketwise.models.factor_graph import Scope

EVIDENCE = -1  # stands for a child that is never summed out
# Utilities are added in a bucket if their sum has at most this many entries, or twice those of the smaller one.
SMALL_SUM = 128
RIVALS = 4  # how many of a bucket's sums a utility is tried with


@dataclass(frozen=True, eq=False)
class PartedTree:
    """A bucket tree in which each function, original or message, is a probability part or a utility part."""

    tree: BucketTree
    utilities: Collection[int]  # the functions that are utility parts


def textbook_tree(problem: DecisionProblem, order: Sequence[int]) -> PartedTree:
    """One bucket for each variable of the whole diagram, with at most one message of each part.

    The original functions are the problem's tables. A utility message of a chance variable lists the bucket's
    probability functions among its inputs.
    """
    utilities = set(range(problem.first_utility, len(problem.scopes)))
    return PartedTree(bucket_tree(problem.scopes, order, rule=two_parts(utilities, set(problem.decisions))), utilities)


def two_parts(utilities: set[int], decisions: Collection[int]) -> Rule:
    """The rule that sends at most one message of each part. It adds the utility messages to `utilities`."""

    def rule(variable: int, functions: list[int], scopes: Sequence[Scope]) -> Iterator[list[int]]:
        weights, terms = _split(functions, utilities)
        if weights:
            yield weights
        if terms:
            utilities.add(len(scopes))
            yield terms if variable in decisions else functions

    return rule


def stage_tree(
    scopes: Sequence[Scope], children: Sequence[int], order: Scope, keep: Scope, sizes: Sequence[int]
) -> PartedTree:
    """The buckets of chance variables alone. The first functions are conditional tables of `children`, or EVIDENCE.

    A probability message that is 1 everywhere is not sent. Utilities travel apart where their sum would cost more.
    """
    utilities = set(range(len(children), len(scopes)))
    unsummed = {function: {child} for function, child in enumerate(children)}

    def entries(variables: Iterable[int]) -> int:
        return prod(map(sizes.__getitem__, variables))

    def rule(variable: int, functions: list[int], scopes: Sequence[Scope]) -> Iterator[list[int]]:
        weights, terms = _split(functions, utilities)
        if left := set[int]().union(*map(unsummed.pop, weights)) - {variable}:
            unsummed[len(scopes)] = left
            yield weights
        for group in _sums(terms, weights, scopes, entries) if len(terms) > 1 else filter(None, [terms]):
            utilities.add(len(scopes))
            yield weights + group

    return PartedTree(bucket_tree(scopes, order, keep, rule), utilities)


def _split(functions: list[int], utilities: set[int]) -> tuple[list[int], list[int]]:
    return [f for f in functions if f not in utilities], [f for f in functions if f in utilities]


def _sums(
    terms: list[int], weights: list[int], scopes: Sequence[Scope], entries: Callable[[set[int]], int]
) -> list[list[int]]:
    shared = set[int]().union(*(scopes[function] for function in weights))
    spans = {term: shared.union(scopes[term]) for term in terms}
    groups: list[tuple[list[int], set[int]]] = []
    for size, term in sorted(((entries(span), term) for term, span in spans.items()), reverse=True):
        for members, span in groups[-RIVALS:]:
            if entries(span | spans[term]) <= max(SMALL_SUM, 2 * size):
                members.append(term)
                span |= spans[term]
                break
        else:
            groups.append(([term], spans[term]))
    return [members for members, _ in groups]
