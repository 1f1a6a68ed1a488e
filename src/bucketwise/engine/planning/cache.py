"""Bounded caches of plans. Each goes as soon as the model that it belongs to does.

There is no lock, which a forked child could inherit while it is held. Two threads may make the same plan twice.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from bucketwise.models.factor_graph import FactorGraph, Structure

Kept = TypeVar("Kept")

MOST_PLANS = 64
MOST_STEPS = 300_000  # in all plans of an owner but the newest; a step takes a few hundred bytes


class Cache(Generic[Kept]):
    """The owner of a plan is a `Structure`, or a `FactorGraph` if it reads the numbers. It must not refer to it."""

    def __init__(self) -> None:
        self._entries: WeakKeyDictionary[Structure | FactorGraph, dict[Hashable, tuple[Kept, int]]]
        self._entries = WeakKeyDictionary()

    def find(self, owner: Structure | FactorGraph, key: Hashable) -> Kept | None:
        entries = self._entries.get(owner)
        entry = entries and entries.get(key)
        return entry[0] if entry else None

    def keep(self, owner: Structure | FactorGraph, key: Hashable, kept: Kept, steps: int) -> None:
        """Add a plan, and drop the oldest ones that are over the bounds."""
        entries = self._entries.setdefault(owner, {})
        held = 0
        for count, (older, (_, size)) in enumerate(reversed(entries.copy().items()), 1):
            held += size
            if count >= MOST_PLANS or held > MOST_STEPS:
                entries.pop(older, None)
        entries[key] = kept, steps

    def count(self, owner: Structure | FactorGraph) -> int:
        return len(self._entries.get(owner, ()))

    def clear(self) -> None:
        self._entries.clear()
