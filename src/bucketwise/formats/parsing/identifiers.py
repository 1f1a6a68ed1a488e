"""Plain words that stand in for the names and texts that a format, or a program that reads it, cannot take."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from bucketwise.algebra.quantities import with_repeats_numbered

ANY_LENGTH = 1 << 30
IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def identifier(name: str) -> str:
    """The nearest thing to a name that is an ASCII letter and then letters, digits and underscores."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return plain if IDENTIFIER.fullmatch(plain) else f"x{plain}"


def identifiers(
    names: Sequence[str],
    reserved: frozenset[str] = frozenset(),
    longest: int = ANY_LENGTH,
    allowed: Collection[str] = (),
) -> list[str]:
    """A different identifier for each name. A name that is one stays, and so does one in `allowed`.

    >>> identifiers(["a b", "a_b", "<5", ">5"])
    ['a_b_2', 'a_b', 'x_5', 'x_5_2']
    """
    kept = {name for name in names if IDENTIFIER.fullmatch(name) and len(name) <= longest} - reserved
    kept.update(name for name in names if name in allowed)
    taken = kept | reserved
    tried: dict[str, int] = {}
    found = []
    for name in names:
        base = candidate = name if name in kept else identifier(name)[:longest]
        while name not in kept and candidate in taken:
            tried[base] = tried.get(base, 1) + 1
            candidate = f"{base[: longest - len(str(tried[base])) - 1]}_{tried[base]}"
        taken.add(candidate)
        found.append(candidate)
    return found


def restored(key: str, name: object, longest: int = ANY_LENGTH) -> str:
    """The name that was saved beside an identifier, unless another program has renamed the node since."""
    if not isinstance(name, str):
        return key
    plain, stems = identifier(name), (key, re.sub(r"_\d+\Z", "", key))
    return name if plain in stems or (len(key) == longest and plain.startswith(stems)) else key


def restored_labels(written: list[str], saved: object, spell: Callable[[list[str]], list[str]]) -> list[str]:
    """The labels that were saved beside their stand-ins, unless another program has renamed the states since."""
    labels = list(map(str, saved)) if isinstance(saved, list) else written
    return labels if labels is written or spell(labels) == written else written


def without_quotes(text: str) -> str:
    return text.replace('"', "'")


def labels_without_quotes(labels: Sequence[str]) -> list[str]:
    return list(with_repeats_numbered(map(without_quotes, labels)))


def restored_text(written: str, saved: object) -> str:
    """The text that was saved privately, unless another program has written one of its own since."""
    return saved if isinstance(saved, str) and written in ("", without_quotes(saved)) else written
