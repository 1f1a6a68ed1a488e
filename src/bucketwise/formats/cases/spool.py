"""Parts of a table of cases that are kept for another pass: in memory while they are few, and then on disk."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Generic, TypeVar

from bucketwise.errors import BucketwiseError

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """A list that grows at its end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, list[int]()

    def append(self, item: Item) -> None:
        try:
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise BucketwiseError(
                f"cannot keep the cases in a temporary file: {error.strerror or error}. Set TMPDIR to another folder."
            ) from None

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> Item:
        self._file.seek(self._starts[number])
        item: Item = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


@contextmanager
def spool(held_bytes: int) -> Iterator[Spool[Any]]:
    """An empty one. Its file has no name, and is gone when the block ends."""
    with SpooledTemporaryFile(held_bytes) as file:
        yield Spool(file)
