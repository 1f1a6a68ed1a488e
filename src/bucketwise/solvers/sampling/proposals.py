"""The weighted mini-buckets that a sampler draws from, its proposal: their order and their size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from math import inf
from typing import NamedTuple

from bucketwise._native.sampling import Layout, MiniBuckets, Tables
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import follow, greedy, reverse_cuthill_mckee
from bucketwise.engine.ordering.search import quick
from bucketwise.solvers.sampling.target import Target

# How many orders are compared, and how many passes a trial and a proposal are sized for.
ORDERS, ORDER_PASSES, PROPOSAL_PASSES, MOST_PASSES = 5, 3, 8, 30
BACKWARD_PASS = 0.4  # the cost of the backward messages, against the forward ones. The first pass sends none
LEAST_GAIN = 1e-3  # in the logarithm of the bound, for another pass
MESSAGE_ENTRY_BYTES = 12  # a double on the way up, and a float on the way back
MOST_ENTRIES = 1 << 30  # of one mini-bucket, so that a sampler's offsets fit 32 bits
MOST_TRIALS = 5  # of sizes, for one layout


class Proposal(NamedTuple):
    layout: Layout
    messages: MiniBuckets
    entry_seconds: float  # what an entry took in a pass

    @property
    def is_exact(self) -> bool:
        """Whether its bound is the sum itself."""
        return not self.layout.is_split or self.messages.bound == -inf


def forward_proposal(target: Target) -> Proposal:
    """One without messages, along which each variable of a Bayesian network is drawn after its parents."""
    model, reduced = target.problem.model, target.reduced
    parents = {child: model.scopes[table][:-1] for table, child in model.children.items()}
    drawn = [*TopologicalSorter(parents).static_order(), *range(len(model.sizes), len(reduced.sizes))]
    tables = Tables(reduced.sizes, reduced.scopes, reduced.tables(target.problem))
    layout = Layout(tables, [variable for variable in reversed(drawn) if reduced.levels[variable] >= 0], 1)
    return Proposal(layout, MiniBuckets(tables, layout), 0)


class Proposals:
    """Makes the proposal of each stage. Tests fix `most_entries` for a mini-bucket, so as to split small models."""

    def __init__(self, target: Target, settings: Settings, most_entries: float | None) -> None:
        reduced = target.reduced
        self.target, self.settings, self.most_entries = target, settings, most_entries
        self.budget, self.parameters = settings.budget, settings.parameters
        self.tables = Tables(reduced.sizes, reduced.scopes, reduced.tables(target.problem))
        self.memory = (settings.budget.memory - target.table_bytes) * self.parameters.proposal_memory
        self.entry_seconds = COSTS.proposal_entry

    def within(self, seconds: float, end: float) -> Proposal | None:
        """The proposal for a stage of this length, or None at the deadline.

        `end` is on the budget's clock. If it is infinite, the proposal does not depend on the clock.
        """
        best = self._best_order(
            self.parameters.proposal_orders_share * seconds, end - (1 - self.parameters.proposal_orders_share) * seconds
        )
        if best is None or best.is_exact or self.most_entries is not None:
            return best
        if end < inf:
            self.entry_seconds, seconds = best.entry_seconds, end - self.budget.elapsed
        work = self.parameters.proposal_share * seconds / (PROPOSAL_PASSES * self.entry_seconds)
        memory = self.memory - best.layout.entries * MESSAGE_ENTRY_BYTES
        layout = self._fitted(best.layout, work, memory)
        if _room(layout, work, memory) < 1:
            return best
        passes = min(round(PROPOSAL_PASSES * work / layout.work), MOST_PASSES)
        larger = self._tightened(
            layout, passes, end - (1 - self.parameters.proposal_share) * seconds, end - seconds / 3
        )
        return larger if larger and larger.messages.bound <= best.messages.bound else best

    def _best_order(self, seconds: float, until: float) -> Proposal | None:
        """A small proposal along the order whose bound is least. That is often not the narrowest order."""
        work, memory, best = seconds / (ORDERS * ORDER_PASSES * self.entry_seconds), self.memory / 2, None
        for order in self._orders(min(until, self.budget.seconds)):
            if self.most_entries is None:
                most_entries = 2 * min(work, memory / MESSAGE_ENTRY_BYTES) / max(len(order), 1)
                layout = self._fitted(self._layout(order, most_entries), work, memory)
            else:
                layout = self._layout(order, self.most_entries)
            self.target.require_memory(layout.entries * MESSAGE_ENTRY_BYTES, self.settings)
            trial = self._tightened(layout, ORDER_PASSES, inf if best else until, inf)
            if trial and (best is None or trial.is_exact or trial.messages.bound < best.messages.bound):
                best = trial
            if trial is None or trial.is_exact or self.budget.elapsed > until:
                break
        return best

    def _orders(self, until: float) -> Iterator[Sequence[int]]:
        target, chosen = self.target, self.settings.order
        graph, levels = target.reduced.graph(), target.reduced.levels
        if isinstance(chosen, str):
            yield greedy(graph, chosen, seconds=until - self.budget.elapsed).order
        elif chosen is not None:
            yield follow(graph, chosen, target.problem.names).order
        else:
            narrow = [variable for variable in target.narrow_order if levels[variable] >= 0]
            yield narrow if len(narrow) == graph.eliminated else quick(graph, seconds=until - self.budget.elapsed).order
            yield greedy(graph, "max-cardinality", seconds=until - self.budget.elapsed).order
            yield (sweep := reverse_cuthill_mckee(graph).order)
            yield greedy(graph, "weighted-min-fill", seconds=until - self.budget.elapsed).order
            yield sweep[::-1]

    def _layout(self, order: Sequence[int], most_entries: float) -> Layout:
        return Layout(self.tables, order, min(max(most_entries, 1), MOST_ENTRIES))

    def _fitted(self, layout: Layout, work: float, memory: float) -> Layout:
        """About the largest layout along the same order that is within both limits, or the smallest if none is."""
        order, best, too_large = layout.order, None, inf
        for _ in range(MOST_TRIALS):
            if (room := _room(layout, work, memory)) < 1:
                too_large = layout.most_entries
            else:
                best = layout
            # The entries grow a little more slowly than the limit on a mini-bucket.
            most_entries = layout.most_entries * (room if room >= 1 else 0.8 * room**1.3)
            if best and not best.most_entries < most_entries < too_large:
                most_entries = (best.most_entries * min(too_large, MOST_ENTRIES)) ** 0.5
            if too_large <= 1 or (best and (most_entries < 1.4 * best.most_entries or not best.is_split)):
                break
            layout = self._layout(order, most_entries)
        return best or (
            layout if layout.most_entries <= 1 or _room(layout, work, memory) >= 1 else self._layout(order, 1)
        )

    def _tightened(self, layout: Layout, passes: int, until: float, given_up: float) -> Proposal | None:
        """After at most `passes` passes, or fewer so as to end by `until`. None if one lasts beyond `given_up`."""
        messages, seconds = MiniBuckets(self.tables, layout), 0.0
        for done in range(passes if layout.is_split else 1):
            began, before = self.budget.elapsed, messages.bound
            if not messages.tighten(min(given_up, self.budget.seconds) - began):
                return None
            seconds = (self.budget.elapsed - began) * (1 if done else 1 + BACKWARD_PASS)
            if (
                messages.bound == -inf
                or abs(before - messages.bound) < LEAST_GAIN
                or self.budget.elapsed + seconds > until
            ):
                break
        return Proposal(layout, messages, max(seconds, 1e-6) / max(layout.work, 1))


def _room(layout: Layout, work: float, memory: float) -> float:
    """The factor by which a layout could grow within the limits on both time and memory."""
    return max(min(work / max(layout.work, 1), memory / max(layout.entries * MESSAGE_ENTRY_BYTES, 1)), 0)
