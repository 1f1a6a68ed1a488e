"""What the counter gives for a job, and how that is found in parts: cubes, each with some variables fixed."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bucketwise._native.counting import Answer, Wish
from bucketwise.algebra.factors import Table
from bucketwise.algebra.scaled import Scaled
from bucketwise.algebra.wide import Wide
from bucketwise.engine.budget import Budget
from bucketwise.engine.execution.outcome import NOTHING
from bucketwise.engine.options import Settings
from bucketwise.solvers.formulas.jobs import Call, Job

Cube = dict[int, int]  # states of some variables
PARTS = 4  # into which a cube is cut when it is too long for one task, or too large for the memory


class Sum(NamedTuple):
    value: Any  # an int or a `Scaled`
    entries: Wide  # for each entry of the asked tables, end to end: the weight of the assignments that have it
    draws: Table = NOTHING

    @staticmethod
    def of(answer: Answer, wish: Wish) -> Sum:
        (mantissa, exponent), (chances, exponents) = answer.weight, answer.chances
        value = answer.integer if wish.is_whole else Scaled.of(mantissa, exponent)
        return Sum(value, Wide(chances * mantissa, exponents + exponent), answer.take_states().T)

    def plus(self, other: Sum) -> Sum:
        value = self.value + other.value if isinstance(self.value, int) else self.value.plus(other.value)
        return Sum(value, self.entries.plus(other.entries))

    def of_tables(self, job: Job) -> dict[int, Wide]:
        ends = np.cumsum([job.tables[at].size for at in job.asked])[:-1]
        return dict(zip(job.asked, map(Wide, *(np.split(each, ends) for each in self.entries)), strict=False))


def remote_sum(job: Job, wish: Wish, pivots: Sequence[int], settings: Settings) -> Generator[float, None, Sum | None]:
    """Cube and conquer, in rounds. A cube that its task does not finish is cut again, and the next round is longer."""
    from bucketwise.engine.execution.cluster import TASKS_FOR_WORKER, map_tasks

    budget, work, total = settings.budget, settings.parameters.solving_task, None
    cubes = cut(job, {}, pivots, TASKS_FOR_WORKER * settings.workers)
    task = partial(_conquered, job, wish.is_whole, budget.memory)
    while cubes:
        arguments, cubes = [(cube, min(work, budget.left)) for cube in cubes], []
        with closing(map_tasks(task, arguments, settings)) as results:
            for found, left, spent in results:
                if not (found or left):
                    return None
                total, cubes = total.plus(found) if total and found else total or found, cubes + left
                budget.spend(spent / settings.workers)
                yield 0.0
        work *= PARTS
    return total


def cut(job: Job, cube: Cube, pivots: Sequence[int], parts: int = PARTS) -> list[Cube]:
    """About so many cubes that together make up this one. The list is empty if no pivot is left."""
    chosen: dict[int, range] = {}
    for variable in pivots:
        if variable not in cube and variable not in chosen and parts > 1:
            chosen[variable] = range(job.sizes[variable])
            parts = -(-parts // job.sizes[variable])
    return [cube | dict(zip(chosen, states, strict=True)) for states in product(*chosen.values()) if chosen]


def within(job: Job, cube: Cube) -> Job:
    return job.times(
        [(variable,) for variable in cube], [np.eye(1, job.sizes[v], state)[0] for v, state in cube.items()]
    )


def _conquered(
    job: Job, is_whole: bool, memory: float, cube: Cube, work: float
) -> tuple[Sum | None, list[Cube], float]:
    """A worker's task: the cube's sum or its parts, and the work that it took. Neither if the memory is too small."""
    counter, wish = within(job, cube).counter(memory, 1), Wish(is_whole, 0, 0)
    call = Call(counter, lambda native: native.search(wish))
    if not call.advance(work, Budget(), 1.0):
        return None, cut(job, cube, counter.pivots) or [cube], counter.spent
    if answer := call.answer():
        return Sum.of(answer, wish), [], counter.spent
    return None, cut(job, cube, counter.pivots), counter.spent
