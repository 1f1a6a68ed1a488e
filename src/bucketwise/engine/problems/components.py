"""The parts of a reduced problem that share no variable."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from bucketwise._native.ordering import ABSENT
from bucketwise.engine.problems.reduced import ReducedProblem


def components(reduced: ReducedProblem) -> list[int]:
    """For each variable, the first variable of its connected component. The kept variables count as connected."""
    leaders = list(range(len(reduced.sizes)))

    def leader(variable: int) -> int:
        while leaders[variable] != variable:
            leaders[variable] = variable = leaders[leaders[variable]]
        return variable

    for scope in (*reduced.scopes, reduced.keep):
        joined = {leader(variable) for variable in scope if reduced.levels[variable] != ABSENT}
        for each in joined:
            leaders[each] = min(joined)
    return [leader(variable) for variable in range(len(leaders))]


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
