"""The parts of a reduced problem that share no variable."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from bucketwise._native.ordering import ABSENT
from bucketwise.engine.problems.reduced import ReducedProblem


def components(reduced: ReducedProblem) -> list[int]:
    """For each variable, the first variable of its connected component. The kept variables count as connected."""
    levels = reduced.levels
    return connected(
        len(levels), ([v for v in scope if levels[v] != ABSENT] for scope in (*reduced.scopes, reduced.keep))
    )


def connected(count: int, scopes: Iterable[Iterable[int]]) -> list[int]:
    """For each of so many variables, the first one that the scopes connect it with."""
    leaders = list(range(count))

    def leader(variable: int) -> int:
        while leaders[variable] != variable:
            leaders[variable] = variable = leaders[leaders[variable]]
        return variable

    for scope in scopes:
        joined = set(map(leader, scope))
        for each in joined:
            leaders[each] = min(joined)
    return [leader(variable) for variable in range(count)]


def part_of(reduced: ReducedProblem, variables: Collection[int], constants: bool) -> ReducedProblem:
    """Whole components alone. With `constants`, it has the tables in which every variable is assigned too."""
    levels = [level if variable in variables else ABSENT for variable, level in enumerate(reduced.levels)]
    own = [
        at
        for at, scope in enumerate(reduced.scopes)
        if any(levels[v] != ABSENT for v in scope) or (constants and all(reduced.levels[v] == ABSENT for v in scope))
    ]
    keep = tuple(variable for variable in reduced.keep if variable in variables)
    scopes, sources = [reduced.scopes[at] for at in own], [reduced.sources[at] for at in own]
    return replace(reduced, scopes=scopes, sources=sources, levels=levels, keep=keep, is_part=True)
