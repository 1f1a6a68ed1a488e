"""Weighted mini-buckets, WMB(i), with moment matching (Dechter and Rish 2003; Liu and Ihler 2011).

A bucket that is too large is split, and each part sends a message of its own. The value is then an upper bound.
"""

from __future__ import annotations

from collections.abc import Sequence

from bucketwise._native.planning import ONE, Builder, Op, Partitioner
from bucketwise.engine.planning.buckets import Rule
from bucketwise.engine.problems.problem import SUM, MiniBuckets
from bucketwise.models.factor_graph import Scope


def partition(sizes: Sequence[int], limits: MiniBuckets) -> Rule:
    """The bucket rule that sends a message from each mini-bucket."""
    split = Partitioner(sizes, limits.entries, limits.i_bound).split

    def rule(variable: int, functions: list[int], scopes: Sequence[Scope]) -> list[list[int]]:
        return [[functions[at] for at in part] for part in split([scopes[function] for function in functions])]

    return rule


def matched_messages(builder: Builder, op: Op, variable: int, groups: list[tuple[list[int], Scope]]) -> list[int]:
    """The messages of a split bucket, given each mini-bucket's slots and its message's scope. They need logarithms.

    By Hölder's inequality, a sum of a product of n parts is at most the product of their n-norms. The parts first
    trade weight, which keeps their product, until they agree on the variables that they share.
    """
    power = len(groups) if op is SUM else 1
    shared = (variable, *(other for other in groups[0][1] if all(other in scope for _, scope in groups)))

    def raised(slot: int, exponent: float) -> int:
        return slot if exponent == 1 else builder.power(slot, exponent)

    parts = [raised(builder.contract(op, slots, (variable, *scope)), power) for slots, scope in groups]
    moments = [builder.step(op, part, ONE, shared) for part in parts]
    mean = raised(builder.contract(op, moments, shared), 1 / len(groups))
    return [
        raised(builder.step(op, part, builder.step(Op.DIVIDE, mean, moment, shared), scope), 1 / power)
        for part, moment, (_, scope) in zip(parts, moments, groups, strict=True)
    ]
