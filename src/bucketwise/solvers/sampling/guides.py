"""The weighted mini-buckets that guide a sampler: their order and their size, for some time and memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from math import inf
from time import monotonic
from typing import NamedTuple

from bucketwise._native.sampling import Layout, MiniBuckets, Tables
from bucketwise.engine.cost_model import COSTS
from bucketwise.engine.options import Settings
from bucketwise.engine.ordering.heuristics import follow, greedy, reverse_cuthill_mckee
from bucketwise.engine.ordering.search import quick
from bucketwise.solvers.sampling.target import Target

# The shares of a stage for comparing orders and for the guide, and the passes that those are sized for.
ORDERS_SHARE, GUIDE_SHARE = 0.15, 0.3
ORDERS, ORDER_PASSES, GUIDE_PASSES, MOST_PASSES = 5, 3, 8, 30
BACKWARD_SHARE = 0.4  # what the way back adds to a pass. The first pass has none
LEAST_GAIN = 1e-3  # in the logarithm of the bound, for another pass
MESSAGE_ENTRY_BYTES = 12  # a double on the way up, and a float on the way back
MEMORY_SHARE = 0.8  # the rest is for the particles
MOST_ENTRIES = 1 << 30  # of one mini-bucket, so that a sampler's offsets fit 32 bits
MOST_TRIALS = 5  # of caps, for one layout


class Guide(NamedTuple):
    layout: Layout
    messages: MiniBuckets
    entry_seconds: float  # what an entry took in a pass

    @property
    def is_exact(self) -> bool:
        """Whether its bound is the sum itself."""
        return not self.layout.is_split or self.messages.bound == -inf


def forward_guide(target: Target) -> Guide:
    """One without messages, along which each variable of a Bayesian network is drawn after its parents."""
    model, reduced = target.problem.model, target.reduced
    parents = {child: model.scopes[table][:-1] for table, child in model.children.items()}
    drawn = [*TopologicalSorter(parents).static_order(), *range(len(model.sizes), len(reduced.sizes))]
    tables = Tables(reduced.sizes, reduced.scopes, reduced.tables(target.problem))
    layout = Layout(tables, [variable for variable in reversed(drawn) if reduced.levels[variable] >= 0], 1)
    return Guide(layout, MiniBuckets(tables, layout), 0)


class Guides:
    """Makes the guide of each stage. `cap` fixes the entries of a mini-bucket, so that tests can split small models."""

    def __init__(self, target: Target, settings: Settings, deadline: float, cap: float | None) -> None:
        reduced = target.reduced
        self.target, self.settings, self.deadline, self.cap = target, settings, deadline, cap
        self.tables = Tables(reduced.sizes, reduced.scopes, reduced.tables(target.problem))
        self.memory = (settings.memory - target.table_bytes) * MEMORY_SHARE
        self.entry_seconds = COSTS.guide_entry

    def within(self, seconds: float, end: float) -> Guide | None:
        """The guide of a stage of this length, or None at the deadline. An infinite `end` leaves the clock out."""
        best = self._best_order(ORDERS_SHARE * seconds, end - (1 - ORDERS_SHARE) * seconds)
        if best is None or best.is_exact or self.cap is not None:
            return best
        if end < inf:
            self.entry_seconds, seconds = best.entry_seconds, end - monotonic()
        work = GUIDE_SHARE * seconds / (GUIDE_PASSES * self.entry_seconds)
        memory = self.memory - best.layout.entries * MESSAGE_ENTRY_BYTES
        layout = self._fitted(best.layout, work, memory)
        if _room(layout, work, memory) < 1:
            return best
        passes = min(round(GUIDE_PASSES * work / layout.work), MOST_PASSES)
        larger = self._tightened(layout, passes, end - (1 - GUIDE_SHARE) * seconds, end - seconds / 3)
        return larger if larger and larger.messages.bound <= best.messages.bound else best

    def _best_order(self, seconds: float, until: float) -> Guide | None:
        """A small guide along the order whose bound is least. That is often not the narrowest order."""
        work, memory, best = seconds / (ORDERS * ORDER_PASSES * self.entry_seconds), self.memory / 2, None
        for order in self._orders(min(until, self.deadline)):
            if self.cap is None:
                cap = 2 * min(work, memory / MESSAGE_ENTRY_BYTES) / max(len(order), 1)
                layout = self._fitted(self._layout(order, cap), work, memory)
            else:
                layout = self._layout(order, self.cap)
            self.target.require_memory(layout.entries * MESSAGE_ENTRY_BYTES, self.settings)
            trial = self._tightened(layout, ORDER_PASSES, inf if best else until, inf)
            if trial and (best is None or trial.is_exact or trial.messages.bound < best.messages.bound):
                best = trial
            if trial is None or trial.is_exact or monotonic() > until:
                break
        return best

    def _orders(self, until: float) -> Iterator[Sequence[int]]:
        target, chosen = self.target, self.settings.order
        graph, levels = target.reduced.graph(), target.reduced.levels
        if isinstance(chosen, str):
            yield greedy(graph, chosen, seconds=until - monotonic()).order
        elif chosen is not None:
            yield follow(graph, chosen, target.problem.names).order
        else:
            narrow = [variable for variable in target.narrow_order if levels[variable] >= 0]
            yield narrow if len(narrow) == graph.eliminated else quick(graph, seconds=until - monotonic()).order
            yield greedy(graph, "max-cardinality", seconds=until - monotonic()).order
            yield (sweep := reverse_cuthill_mckee(graph).order)
            yield greedy(graph, "weighted-min-fill", seconds=until - monotonic()).order
            yield sweep[::-1]

    def _layout(self, order: Sequence[int], cap: float) -> Layout:
        return Layout(self.tables, order, min(max(cap, 1), MOST_ENTRIES))

    def _fitted(self, layout: Layout, work: float, memory: float) -> Layout:
        """About the largest layout along the same order that is within both limits, or the smallest if none is."""
        order, best, too_large = layout.order, None, inf
        for _ in range(MOST_TRIALS):
            if (room := _room(layout, work, memory)) < 1:
                too_large = layout.cap
            else:
                best = layout
            # The entries grow a little more slowly than the cap.
            cap = layout.cap * (room if room >= 1 else 0.8 * room**1.3)
            if best and not best.cap < cap < too_large:
                cap = (best.cap * min(too_large, MOST_ENTRIES)) ** 0.5
            if too_large <= 1 or (best and (cap < 1.4 * best.cap or not best.is_split)):
                break
            layout = self._layout(order, cap)
        return best or (layout if layout.cap <= 1 or _room(layout, work, memory) >= 1 else self._layout(order, 1))

    def _tightened(self, layout: Layout, passes: int, until: float, given_up: float) -> Guide | None:
        """After at most `passes` passes, or fewer so as to end by `until`. None if one lasts beyond `given_up`."""
        messages, seconds = MiniBuckets(self.tables, layout), 0.0
        for done in range(passes if layout.is_split else 1):
            began, before = monotonic(), messages.bound
            if not messages.tighten(min(given_up, self.deadline) - began):
                return None
            seconds = (monotonic() - began) * (1 if done else 1 + BACKWARD_SHARE)
            if messages.bound == -inf or abs(before - messages.bound) < LEAST_GAIN or monotonic() + seconds > until:
                break
        return Guide(layout, messages, max(seconds, 1e-6) / max(layout.work, 1))


def _room(layout: Layout, work: float, memory: float) -> float:
    """How many times over a layout fits both limits."""
    return max(min(work / max(layout.work, 1), memory / max(layout.entries * MESSAGE_ENTRY_BYTES, 1)), 0)
