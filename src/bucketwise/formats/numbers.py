"""Runs of numbers in text: read in bulk, and written so that they read back bit for bit."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bucketwise._native import reading as native
from bucketwise.algebra.factors import Table
from bucketwise.errors import BucketwiseError
from bucketwise.formats.source import Source, shown

WORD = re.compile(r"\S+")
WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
TINY = re.compile(r"-(?<=[eE]-)0*+[1-9]\d\d")


def floats(text: str, words: Sequence[str] | None = None) -> Table:
    """The numbers of `text`, or these words of it. Raises ValueError where `fault` finds one."""
    words = text.split() if words is None else words
    if ("_" in text and "_" in "".join(words)) or (TINY.search(text) and any(map(fault, words))):
        raise ValueError(text)
    return np.fromiter(map(float, words), float, len(words))


def fault(word: str) -> str | None:
    """Why a word cannot be read as a number."""
    try:
        value = float(word.replace("_", "?"))
    except ValueError:
        return f"expected a number and found {shown(word)}"
    if value == 0 and word.lower().partition("e")[0].strip("+-.0"):
        return f"{shown(word)} is too small for a double, and would be read as 0"
    return None


def parse(text: str, error: Callable[[str, int], Exception], start: int = 0) -> Table:
    """The numbers of `text` from an offset on, between white space. `error` takes a message and an offset."""
    values, others = native.numbers(as_ascii(text), start, False)
    for _, begin, end in others.tolist():
        raise error(fault(text[begin:end]) or f"expected a number and found {shown(text[begin:end])}", begin)
    return values


def as_ascii(text: str) -> str:
    """The text for the native readers, with the same places: each other letter is a `?`, or a space if it is one."""
    return text if text.isascii() else WIDE_SPACE.sub(" ", text).encode("ascii", "replace").decode()


def place_of(text: str, position: int, start: int = 0) -> int:
    """The offset of the word at a position, counted from `start`, or of the last word where there are fewer."""
    word = next(itertools.islice(WORD.finditer(text, start), position, None), None)
    return len(text.rstrip()) if word is None else word.start()


def position_of(states: Sequence[int], shape: Sequence[int]) -> int:
    """The position in a flat table of the first entry whose leading axes have these states."""
    position = 0
    for state, size in zip(itertools.chain(states, itertools.repeat(0)), shape, strict=False):
        position = position * size + state
    return position


def blanked(comment: re.Pattern[str], text: str) -> str:
    """The text with spaces for its comments, so that every place stays where it is."""
    return comment.sub(lambda found: " " * len(found[0]), text)


def rows(values: Table, separator: str = " ") -> Iterator[str]:
    """The text of each run along the last axis, with the fewest digits that read back exactly."""
    for row in values.reshape(-1, values.shape[-1] if values.ndim else 1).tolist():
        yield separator.join(map(repr, row))


class Numbers:
    """A cursor over a file that holds only numbers. `position` counts the numbers taken so far."""

    def __init__(self, source: Source, text: str, at: int = 0, end: int | None = None, start: int = 0) -> None:
        """`text` starts at the place `at`. Its numbers lie between the offsets `start` and `end`."""
        self.source, self.text, self.at, self.start, self.end = source, text, at, start, end
        self.values, self.position = self._parsed(), 0

    def _parsed(self) -> Table:
        text, source, at = self.text[: self.end], self.source, self.at
        return parse(text, lambda message, offset: source.error(message, at + offset), self.start)

    @property
    def left(self) -> int:
        return len(self.values) - self.position

    def place(self, position: int) -> int:
        return self.at + place_of(self.text, position, self.start)

    def error(self, message: object, position: int | None = None) -> BucketwiseError:
        """An error on the line of a number, by default the last one taken."""
        return self.source.error(message, self.place(max(self.position - 1, 0) if position is None else position))

    def take(self, count: int, what: str) -> Table:
        start = self.position
        if start + count > len(self.values):
            word = "" if self.end is None else self.text[self.end :].split(maxsplit=1)[0]
            raise self.error(f"expected {what} and found {shown(word)}", len(self.values))
        self.position += count
        return self.values[start : self.position]

    def integers(self, count: int, what: str, low: int = 0, high: int = 1 << 53) -> list[int]:
        """The next whole numbers, each from `low` to `high`."""
        found = self.take(count, what).tolist()
        whole = [int(value) for value in found if low <= value <= high]
        if whole != found:
            wrong = next(n for n, value in enumerate(found) if not (low <= value <= high and value.is_integer()))
            span = f"from {low} to {high:,}" if high < 1 << 53 else f"from {low} to 2^53"
            raise self.error(
                f"found {found[wrong]:.15g} for {what}; expected a whole number {span}", self.position - count + wrong
            )
        return whole

    def integer(self, what: str, low: int = 0, high: int = 1 << 53) -> int:
        if self.position < len(self.values):
            value: float = self.values.item(self.position)
            if low <= value <= high and value.is_integer():
                self.position += 1
                return int(value)
        return self.integers(1, what, low, high)[0]

    def finish(self, what: str) -> None:
        if self.left:
            raise self.error(f"the file goes on after {what}; check the counts before this line", self.position)
