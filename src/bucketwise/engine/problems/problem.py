"""What a query asks of the engine."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from enum import Enum
from math import inf, log
from typing import TYPE_CHECKING, NamedTuple

from bucketwise._native.planning import Op
from bucketwise.models.evidence import Findings
from bucketwise.models.factor_graph import FactorGraph, Scope

if TYPE_CHECKING:
    from bucketwise.algebra.semirings import Semiring
    from bucketwise.engine.rules import BucketRule

SUM, MAX = Op.SUM_PRODUCT, Op.MAX_PRODUCT


class Arithmetic(Enum):
    WEIGHTS = "weights"  # the tables are multiplied, to rounding
    INTEGERS = "integers"  # the tables hold whole numbers, and their sum of products is exact at any size
    SCORES = "scores"  # the tables are added, with minus infinity for "forbidden"; whole numbers stay exact

    @property
    def zero(self) -> float:
        """The entry that forbids."""
        return -inf if self is Arithmetic.SCORES else 0.0


class MiniBuckets(NamedTuple):
    """How large a mini-bucket may grow. One function alone is always allowed."""

    i_bound: float = inf  # variables
    entries: float = inf


class Question(NamedTuple):
    """Which operator eliminates each variable, and what is read from the result.

    The variables lie in blocks, which are eliminated one after another by sums and by maxima in turn.
    """

    inner: Op = SUM  # eliminates the first block: the variables that are listed in no other
    outer: Sequence[int] = ()  # the last block
    between: tuple[Sequence[int], ...] = ()  # any further blocks, first eliminated first
    keep: Scope = ()  # not eliminated: the result is a table over these

    marginals: Sequence[int] = ()
    derivatives: Sequence[int] = ()  # of the value, by these tables: the model's, and then the findings'
    needs_zeros: bool = True  # False if a search may leave out the derivatives by entries of 0, which cost it most
    best: int = 0  # how many assignments of the `outer` variables to decode, best first
    draws: int = 0  # how many assignments to sample, of all variables but the barren ones
    listed: bool = False  # whether to enumerate the assignments of the summed variables whose value is not zero
    messages: bool = False  # whether the message of each plain bucket is wanted
    weighs: bool = True  # False if the value matters only in that it is not zero

    arithmetic: Arithmetic = Arithmetic.WEIGHTS
    on_arrays: Semiring | None = None  # the semiring, where the kernels do not have it
    mini_buckets: MiniBuckets | None = None  # asks for an upper bound in place of the value
    rule: BucketRule | None = None  # for a question that no one semiring answers, such as an expected utility
    has_bounds: bool = True  # False if no interval can stand in for the answer, so that none is sought or advised
    repeated: bool = False  # whether one plan is to serve many queries, with any states of the observed variables
    log_factor: float = 0.0  # the query multiplies the value by e to this power, and so must a search's bounds
    runs: int = 1  # how many times the query runs the program, for its forecast

    @property
    def blocks(self) -> tuple[Sequence[int], ...]:
        """All but the first."""
        return *self.between, self.outer

    @property
    def operators(self) -> tuple[Op, ...]:
        """For each block. Where messages are wanted, the outer block is always maximised."""
        pair = (SUM, MAX) if self.inner is SUM else (MAX, MAX if self.messages else SUM)
        return tuple(pair[level % 2] for level in range(2 + len(self.between))) if self.between else pair

    @property
    def simplifies(self) -> bool:
        """Whether the tables may be rewritten. Derivatives and messages refer to them as they are."""
        return not (self.derivatives or self.messages or self.between)

    @property
    def is_plain(self) -> bool:
        """Whether it has at most two blocks, under the exact bucket rule of a semiring that the kernels have."""
        return not (self.between or self.messages or self.mini_buckets or self.on_arrays or self.rule)

    @property
    def is_projected(self) -> bool:
        """Whether it sums over the outer variables, and asks of the others only that they have some assignment."""
        return self.inner is MAX and bool(self.outer) and not self.messages

    @property
    def is_bounded(self) -> bool:
        """Whether it asks for one value, or one best assignment, which an interval could stand in for."""
        asks_more = self.keep or self.marginals or self.derivatives or self.draws or self.best > 1 or self.runs > 1
        return self.has_bounds and self.is_plain and not asks_more

    @property
    def checkpoints(self) -> bool:
        """Whether the second pass can compute tables again. Several assignments or draws need them all at once."""
        return self.best == 1 or bool(self.marginals or self.derivatives)

    @property
    def suits_device(self) -> bool:
        """Whether a GPU can run its large steps. Messages stay there, so the CPU must not need to read them."""
        reads_messages = self.messages or self.draws or self.listed or self.best > (0 if self.keep else 1)
        return not (reads_messages or self.mini_buckets or self.rule)

    @property
    def passes(self) -> int:
        """About how many times as long as the first pass the whole program takes."""
        return 3 if self.marginals or self.derivatives or self.arithmetic is Arithmetic.INTEGERS else 1

    @property
    def advice(self) -> str:
        """What a refusal can offer in place of the exact answer."""
        if not self.has_bounds or self.keep or self.derivatives or self.draws or self.messages or self.runs > 1:
            return ""
        if self.marginals:
            return "Try --estimate for marginals with standard errors"
        return "Try --bounds for an interval" + ("" if self.outer else ", --estimate for a value with a standard error")


class Problem(NamedTuple):
    """A question about the product of a model's tables and those of some findings."""

    model: FactorGraph
    findings: Findings
    question: Question = Question()
    names: Sequence[str] = ()  # of the model's own variables, for messages

    def shape(self) -> Hashable:
        """All that a program depends on, beside the model's structure."""
        findings, question = self.findings, self.question
        if question.rule:
            return question.rule.shape()
        # Where the value does not matter, the parts that have no zero can be pruned.
        zeros = question.weighs or self.model.sources.with_zeros()
        return frozenset(findings.states), tuple(findings.scopes), tuple(findings.auxiliary_sizes), question, zeros

    def data(self) -> Hashable:
        """The observed states and the findings' numbers: a program's inputs, beside the model's tables."""
        findings = self.findings
        return frozenset(findings.states.items()), b"".join([table.tobytes() for table in findings.tables])

    def unobserved(self) -> Problem:
        """The problem without its observed states."""
        return self._replace(findings=replace(self.findings, states={}))

    def log_ceiling(self) -> float:
        """An upper bound on the value's logarithm where each variable has a conditional table, and else infinity."""
        model = self.model
        if not 0 < len(model.children) == len(model.sizes):
            return inf
        others = [table for number, table in enumerate(model.tables) if number not in model.children]
        largest = [float(table.max()) for table in (*others, *self.findings.tables)]
        return self.question.log_factor + sum(map(log, largest)) if all(largest) else -inf
