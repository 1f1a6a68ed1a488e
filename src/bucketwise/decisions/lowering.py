"""From the buckets of a stage to steps.

A utility message is a quotient, and the next bucket multiplies its divisor back in. So it is held as its dividend, with
the probability messages that are still to divide it. A run of buckets is then one sum of products, which is fused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bucketwise._native.planning import ONE, Builder, Op, Program
from bucketwise.decisions.parts import PartedTree
from bucketwise.decisions.problem import DecisionProblem
from bucketwise.models.factor_graph import Scope

MOST_FUSED = 40  # tables in one sum of products, whose regrouping is more than linear in them

# The slot of an original function, given the layout that its consumer would like.
Leaf = Callable[[int, Scope], int]


@dataclass(slots=True)
class _Pending:
    """A sum of products whose steps are not written yet."""

    factors: list[int]  # slots, and ~n for the original function n
    summed: list[int]
    scope: Sequence[int]
    divisors: frozenset[int] = frozenset()  # functions


class StageSteps:
    """Writes the steps that the results of one stage's buckets need."""

    def __init__(self, builder: Builder, parted: PartedTree, keep: Scope, leaf: Leaf) -> None:
        self.builder, self.tree, self.utilities, self.leaf = builder, parted.tree, parted.utilities, leaf
        order = [*(bucket.variable for bucket in self.tree.buckets), *keep]
        self.position = {variable: place for place, variable in enumerate(order)}.__getitem__
        self.functions = [_Pending([~n], [], self.tree.scopes[n]) for n in range(self.tree.originals)]
        for variable, _, sent in self.tree.buckets:
            self._send(variable, sent)

    def probability(self) -> int:
        """The product of the probability parts that reach no bucket."""
        return self._product([function for function in self.tree.rest if function not in self.utilities])

    def utility_terms(self) -> dict[int, int]:
        """The slot of each utility part that reaches no bucket. The expected utility is their sum."""
        terms = {}
        divisors: dict[frozenset[int], int] = {}
        for function in filter(self.utilities.__contains__, self.tree.rest):
            term = self.functions[function]
            terms[function] = slot = self._slot(term)
            if term.divisors:
                if term.divisors not in divisors:
                    divisors[term.divisors] = self._product(sorted(term.divisors))
                terms[function] = self.builder.step(Op.DIVIDE, slot, divisors[term.divisors], term.scope)
        return terms

    def _send(self, variable: int, sent: Sequence[tuple[int, tuple[int, ...]]]) -> None:
        functions, utilities = self.functions, self.utilities
        if not sent:
            return
        weights = [function for function in sent[0][1] if function not in utilities]
        own = frozenset(number for number, _ in sent if number not in utilities)
        terms = [self._sum(inputs[len(weights) :]) if number in utilities else None for number, inputs in sent]
        for weight in weights if len(sent) > 1 else ():
            shared = sum(term is None or weight not in term.divisors for term in terms) > 1
            if shared and functions[weight].summed:
                self._slot(functions[weight])

        for (number, _), term in zip(sent, terms, strict=True):
            message = _Pending([], [variable], self.tree.scopes[number])
            parts = [functions[weight] for weight in weights if term is None or weight not in term.divisors]
            if term is not None:
                parts.append(term)
                message.divisors = term.divisors.difference(weights) | own
            for part in parts:
                message.factors += part.factors
                message.summed += part.summed
            if len(message.factors) > MOST_FUSED:
                self._slot(message)
            functions.append(message)

    def _sum(self, numbers: Sequence[int]) -> _Pending:
        """Utility parts added, over a common divisor."""
        terms = [self.functions[number] for number in numbers]
        if len(terms) == 1:
            return terms[0]
        divisors = frozenset[int]().union(*(term.divisors for term in terms))
        slots = []
        for term in terms:
            missing = [self.functions[divisor] for divisor in sorted(divisors - term.divisors)]
            factors = [*term.factors, *map(self._slot, missing)]
            slots.append(self._slot(_Pending(factors, term.summed, self._union([term, *missing]))))
        scope = self._union(terms)
        return _Pending([added(self.builder, slots, scope)], [], scope, divisors)

    def _product(self, numbers: Sequence[int]) -> int:
        parts = [self.functions[number] for number in numbers]
        return self._slot(_Pending([*map(self._slot, parts)], [], self._union(parts))) if parts else ONE

    def _union(self, parts: Iterable[_Pending]) -> list[int]:
        return sorted(set[int]().union(*(part.scope for part in parts)), key=self.position)

    def _slot(self, pending: _Pending) -> int:
        slots = [slot if slot >= 0 else self.leaf(~slot, self.tree.scopes[~slot]) for slot in pending.factors]
        if len(slots) > 1 or pending.summed:
            order = sorted(pending.summed, key=self.position)
            slots = [self.builder.contract(Op.SUM_PRODUCT, slots, pending.scope, order)]
        pending.factors, pending.summed = slots, []
        return slots[0]


def added(builder: Builder, slots: Sequence[int], scope: Sequence[int]) -> int:
    """The sum of one or more tables, laid out as `scope`."""
    return builder.contract(Op.MAX_SUM, slots, scope)


def every_message(problem: DecisionProblem, parted: PartedTree) -> Program:
    """A program whose outputs are the messages of a `textbook_tree`, with nothing fused."""
    tree, builder, decisions = parted.tree, Builder(problem.sizes), set(problem.decisions)
    slots = [builder.load(n, problem.source_scopes[n], tree.scopes[n]) for n in range(tree.originals)]
    for variable, _, sent in tree.buckets:
        op = Op.MAX_PRODUCT if variable in decisions else Op.SUM_PRODUCT
        for number, inputs in sent:
            scope = tree.scopes[number]
            weights = [slots[function] for function in inputs if function not in parted.utilities]
            terms = [function for function in inputs if function in parted.utilities]
            span = sorted({v for function in terms for v in tree.scopes[function]})
            total = [added(builder, [slots[function] for function in terms], span)] if terms else []
            slot = builder.contract(op, weights + total, scope)
            slots.append(builder.step(Op.DIVIDE, slot, slots[-1], scope) if weights and terms else slot)
    return builder.finish(slots[tree.originals :])
