"""The native executor: the one driver of the kernels, and the one retry in logarithms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bucketwise._native.batches import Feed
from bucketwise._native.planning import Program
from bucketwise._native.runtime import Domain, Run
from bucketwise.algebra.factors import Table
from bucketwise.engine.execution.progress import Report
from bucketwise.engine.options import Settings
from bucketwise.engine.problems.problem import Arithmetic, Question
from bucketwise.models.factor_graph import FactorGraph

if TYPE_CHECKING:
    from bucketwise.engine.execution.cuda import CudaArenas

LINEAR, LOGARITHMIC, ADDITIVE, MODULAR = Domain.LINEAR, Domain.LOGARITHMIC, Domain.ADDITIVE, Domain.MODULAR


def first_domain(question: Question, settings: Settings) -> Domain:
    """How a run stores its numbers, unless they leave the range of a double."""
    if question.arithmetic is Arithmetic.SCORES:
        return ADDITIVE
    exact = question.arithmetic is Arithmetic.INTEGERS
    return LOGARITHMIC if question.mini_buckets or (settings.parameters.logarithms and not exact) else LINEAR


class NativeExecutor:
    """An `Executor`. `results` reads the outputs of its last run, and the assignments that they lead to.

    The steps that the program has on a GPU go to `gpu`.
    """

    __slots__ = ("_has_run", "domain", "gpu", "modulus", "results", "threads")

    def __init__(self, program: Program, threads: int, domain: Domain = LINEAR, modulus: int = 0) -> None:
        """With a `modulus`, the outputs are residues."""
        self.gpu: CudaArenas | None = None
        if program.device_bytes:
            from bucketwise.engine.execution import cuda

            self.gpu = cuda.CudaArenas(program)
        self.results = Run(program, self.gpu.host) if self.gpu else Run(program)
        self.threads, self.modulus = threads, modulus
        self.domain = MODULAR if modulus else domain
        self._has_run = False

    def run(
        self,
        graph: FactorGraph,
        more_tables: Sequence[Table],
        states: dict[int, int],
        report: Report | None = None,
        next_slice: bool = False,
        feed: Feed | None = None,
        shifted: Callable[[], Sequence[Table]] | None = None,
        masks: bool = False,
        wanted: int = -1,
    ) -> None:
        """A run that leaves the range of a double is made again in logarithms.

        With `next_slice`, only the states of the cutset, or of a repeated query's observed variables, have changed.
        What the runs share is then not computed again, and one that needed logarithms is taken as a sign that the
        others will. With a `feed`, the program runs once for each block of its rows, and the feed reads the outputs.
        Where `more_tables` have negative entries, `shifted` gives those that take their place in logarithms.
        `Run.execute` explains `masks` and `wanted`.
        """
        again = next_slice and self._has_run
        domain, self._has_run = self.results.domain if again else self.domain, False
        while not self.results.execute(
            graph.sources,
            shifted() if shifted and domain is LOGARITHMIC else more_tables,
            states,
            domain,
            self.threads,
            report,
            self.modulus,
            feed,
            again,
            self.gpu,
            masks,
            wanted,
        ):
            domain, again = LOGARITHMIC, False
        self._has_run = True

    def table(self, slot: int) -> tuple[Table, float]:
        return self.results.table(slot)
