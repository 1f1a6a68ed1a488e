"""Matching what a person typed to a name or a label."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterable, Sequence
from unicodedata import normalize

from bucketwise.errors import QueryError

MOST_LISTED = 12
GAP_WORDS = frozenset(["", "none", "null", "nil", "nan", "nat", "na", "n/a", "<na>", "#n/a", "unknown", "missing"])
NEGATION = re.compile(r"[!~^¬≠<>-]|(?:not?|non|un|in|im|ir|il|ab|dis|anti|a)")


def folded(label: object) -> str:
    """A label apart from its case, its outer spaces and how its accents are encoded."""
    return normalize("NFD", str(label).strip()).casefold()


def hyphenated(typed: object) -> str:
    """The name of an example, a task or a semiring as it is listed.

    >>> hyphenated("Max_Product")
    'max-product'
    """
    return folded(typed).replace("_", "-")


def matches(typed: object, labels: Sequence[str]) -> list[int]:
    """The position of the label equal to `typed`, or else of every label that differs only in case and outer spaces.

    >>> matches(True, ["false", "true"]), matches("A", ["a", "A"]), matches(" A", ["a", "A"])
    ([1], [1], [0, 1])
    """
    text = str(typed)
    if text in labels:
        return [labels.index(text)]
    wanted = folded(text)
    return [position for position, label in enumerate(labels) if folded(label) == wanted]


def listing(labels: Iterable[object], last: str = "and") -> str:
    """Labels as a phrase, cut short where there are many.

    >>> listing(["low", "mid", "high"])
    "'low', 'mid' and 'high'"
    """
    words = [repr(label) for label in labels]
    if len(words) > MOST_LISTED:
        words[MOST_LISTED - 1 :] = [f"{len(words) - MOST_LISTED + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def suggestion(typed: object, labels: Sequence[str]) -> str:
    """A sentence, led by a space, that offers the nearest labels. Empty where none is near.

    A gap is near no label, and neither is a label's opposite, however alike they are spelled.

    >>> suggestion("nomral", ["normal"]), suggestion("abnormal", ["normal"]), suggestion(None, ["no"])
    (" Did you mean 'normal'?", '', '')
    """
    from difflib import get_close_matches

    nearest = [labels[position] for position in matches(typed, labels)]
    if not nearest and (word := folded(typed)) not in GAP_WORDS:
        by_folded = {folded(label): label for label in labels}
        nearest = [by_folded[near] for near in get_close_matches(word, by_folded, n=1) if not _opposed(word, near)]
    return f" Did you mean {listing(nearest, 'or')}?" if nearest else ""


def _opposed(one: str, other: str) -> bool:
    """Whether the longer word is the shorter with a negation before it, or after it as in "rain!"."""
    short, long = sorted([one, other], key=len)
    before, found, after = long.partition(short)
    return bool(found and any(NEGATION.fullmatch(part.strip(" _=").rstrip("-") or part) for part in (before, after)))


def parse_literal(text: str, names: Collection[str]) -> tuple[str, str, bool]:
    """VAR=STATE or VAR!=STATE, as the variable, the state and whether they are equal.

    Either may hold an equals sign, so the first one that ends a name divides them. A name that ends in "!" wins.

    >>> parse_literal("a!=b", ["a"]), parse_literal("a!=b", ["a", "a!"]), parse_literal("x=1=>2", ["x=1"])
    (('a', 'b', False), ('a!', 'b', True), ('x=1', '>2', True))
    """
    readings = []
    for sign in re.finditer("=", text):
        name, state = text[: sign.start()], text[sign.end() :]
        readings.append((name, state, True))
        if name.endswith("!"):
            readings.append((name[:-1], state, False))
    for reading in readings:
        if reading[0] in names:
            return reading
    loose = set(map(folded, names))
    for reading in readings:
        if folded(reading[0]) in loose:
            return reading
    if not readings or not readings[0][0].strip("! ") or readings[0][0].endswith(tuple("<>~^")):
        raise QueryError(f"expected VAR=STATE or VAR!=STATE, not {text!r}")
    return readings[readings[0][0].endswith("!")]


def unused(name: str, taken: Container[object]) -> str:
    """The name, with as many underscores after it as make it new."""
    while name in taken:
        name += "_"
    return name


def told_apart(names: Iterable[str]) -> list[str]:
    """The names, with underscores added to any that repeats an earlier one."""
    found: dict[str, None] = {}
    for name in names:
        found[unused(name, found)] = None
    return list(found)
