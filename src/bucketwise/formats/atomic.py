"""Writing files so that each is replaced whole or not at all."""

from __future__ import annotations

import io
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from bucketwise.errors import BucketwiseError
from bucketwise.formats.source import FilePath, through_compression

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_unfinished: set[str] = set()


@contextmanager
def replacing(path: FilePath) -> Iterator[str]:
    """The path of a new file beside `path`, which takes its place if the block ends without an error.

    A link is followed, and the old file's permissions are kept.
    """
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".bucketwise-{os.urandom(8).hex()}.tmp")
    try:
        exists = os.path.exists(target)
        if exists and not (os.path.isfile(target) and os.access(target, os.W_OK)):
            raise BucketwiseError(f"cannot write {os.fspath(path)}: it is read-only, or not an ordinary file")
        if exists and _is_own_output(target):
            raise BucketwiseError(f"cannot write {os.fspath(path)}: it is this program's standard output or error")
        with _removed_if_killed(temporary), open(temporary, "xb") as file:
            if exists:
                shutil.copymode(target, temporary)
            yield temporary
            os.fsync(file.fileno())
        try:
            os.replace(temporary, target)  # only now, since Windows cannot rename an open file
        except PermissionError as error:
            hint = ". If it is open in another program, close it there." if os.name == "nt" else ""
            raise BucketwiseError(f"cannot write {os.fspath(path)}: {error.strerror}{hint}") from None
    except OSError as error:
        raise BucketwiseError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            os.remove(temporary)


@contextmanager
def _removed_if_killed(path: str) -> Iterator[None]:
    """By default these signals end Python at once, with no `finally` run. A program's own handlers stay."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    _unfinished.add(path)
    for number in taken:
        signal.signal(number, _clean_up_and_end)
    try:
        yield
    finally:
        _unfinished.discard(path)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _clean_up_and_end(number: int, frame: object) -> None:
    for path in list(_unfinished):
        with suppress(OSError):
            os.remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _is_own_output(path: str) -> bool:
    """/dev/stdout leads to the file that the shell redirects to. Replacing that would lose what it holds."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return True
    return False


def write_files(files: Mapping[str, Iterable[str]], encoding: str = "utf-8") -> None:
    """Write pieces of text, compressed as their names say. None is replaced until all are written."""
    with ExitStack() as replacements:
        for path, pieces in files.items():
            with open(replacements.enter_context(replacing(path)), "wb") as file:
                binary = through_compression(file, path, "wb")
                with io.TextIOWrapper(binary, encoding=encoding, errors="surrogateescape", newline="") as text:
                    try:
                        text.writelines(pieces)
                    except UnicodeEncodeError as error:
                        raise BucketwiseError(f"cannot write {path}: a name is not valid text ({error})") from None
