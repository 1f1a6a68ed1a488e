"""Loading and saving a model in the format that its file's suffix names."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from bucketwise.errors import ModelError
from bucketwise.formats.notices import collecting, warn
from bucketwise.formats.source import MAX_BYTES, FilePath, Source, split_suffix

if TYPE_CHECKING:
    from bucketwise.models.base import Model
    from bucketwise.models.diagrams import Recall
    from bucketwise.models.kinds import AnyModel

# The module of this package for each suffix. It has `read(source)`.
FORMATS = {
    ".bif": "bif",
    ".bifxml": "xmlbif",
    ".cfn": "cfn",
    ".cnf": "cnf",
    ".dimacs": "cnf",
    ".dne": "netica",
    ".dnet": "netica",
    ".dsc": "dsc",
    ".erg": "ergo",
    ".fg": "libdai",
    ".gr": "pace",
    ".lg": "uai",
    ".mcc2020_cnf": "cnf",
    ".mcc2020_wcnf": "cnf",
    ".net": "hugin",
    ".oobn": "hugin",
    ".uai": "uai",
    ".wcnf": "maxsat",
    ".wcsp": "wcsp",
    ".xdsl": "xdsl",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
}
# The module that writes each format. It has `write(model)`, which yields text, or else `files(model, path)`, which
# gives the text of each file. If it writes some rules without a chain of nodes, `holds(model, rule)` says which.
WRITERS = {
    "bif": "bif_writer",
    "hugin": "hugin_writer",
    "netica": "netica_writer",
    "pace": "pace",
    "uai": "uai",
    "xdsl": "xdsl_writer",
    "xmlbif": "xmlbif_writer",
}
NETA_HEADER = b"// ~->[NETA"
NETA_ADVICE = "Netica's binary format has no public specification; in Netica, choose File > Save As and a name in .dne"


def load(path: FilePath, recall: Recall | None = None) -> AnyModel:
    """The model in a file, with its annotations and stored findings.

    Args:
        path: The file. Its suffix, in any letter case and perhaps followed by .gz or .xz, gives the format.
        recall: For an influence diagram, "perfect" or "limited", in place of what the file implies.

    Returns:
        A `BayesianNetwork`, `MarkovNetwork`, `DynamicNetwork`, `InfluenceDiagram`, `DynamicDiagram`, `CostNetwork`,
        `ConstraintNetwork` or `Graph`, as the file has it.

    A `FormatWarning` says if rows had to be scaled or tables filled in.

    Raises:
        ModelError: The file cannot be read or is not valid; the message gives the line and the cause. Or `recall` is
            given for a model that is no diagram.

    >>> load("alarm.bif.gz")  # doctest: +SKIP
    <BayesianNetwork of 37 variables and 46 arcs>
    """
    module, source = _module(_format(path)), Source.read(path)
    if source.data.startswith(NETA_HEADER):
        raise source.error(NETA_ADVICE)
    model = _parsed(module, source)
    if model.notes.rules:
        from bucketwise.formats.rules import gathered

        model = gathered(model)
    if recall is not None and not hasattr(model, "with_recall"):
        raise source.error(f"only an influence diagram has a recall, and this is a {type(model).__name__}")
    loaded: AnyModel = model if recall is None else model.with_recall(recall)
    return loaded


def _parsed(module: ModuleType, source: Source) -> Any:
    # A reader makes many objects and no cycles, so the collector's passes would take a third of the time for nothing.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return module.read(source)
    finally:
        if was_enabled:
            gc.enable()


def save(model: Model, path: FilePath) -> None:
    """Write a model to a file, which is replaced whole, and only by one that loads.

    In the format that the model was read from, the file keeps all that the original held, even attributes that
    bucketwise does not know. In another, a `FormatWarning` names what the format has no place for.

    Args:
        model: A network, an influence diagram, a graph, or for XDSL a dynamic network or diagram.
        path: The file: .bif, .xmlbif, .bifxml, .xml, .net, .oobn, .xdsl, .dne, .dnet, .uai or .gr, perhaps followed
            by .gz or .xz.

    Raises:
        ModelError: The format is only read, or cannot hold this kind of model.
        BucketwiseError: The file cannot be written.

    >>> save(load("alarm.bif"), "alarm.xdsl")  # doctest: +SKIP
    """
    from bucketwise.formats.atomic import write_files

    name = os.fspath(path)
    texts = _texts(model, name)
    if any(map(os.path.exists, texts)):
        texts = {each: ["".join(pieces)] for each, pieces in texts.items()}
        _check_readable(texts, name)
    write_files(texts)


def _check_readable(texts: Mapping[str, Iterable[str]], path: str) -> None:
    """A file is replaced only by one that loads. The parts of a diagram in UAI can be read only from the disk."""
    try:
        source = Source(path, "".join(texts[path]).encode("utf-8", "surrogateescape"))
        if len(source.data) > MAX_BYTES:
            raise source.error(f"it would hold more than {MAX_BYTES >> 20} MiB, which is the limit")
        if len(texts) == 1:
            with collecting():
                _parsed(_module(_format(path)), source)
    except (ModelError, UnicodeEncodeError) as error:
        raise ModelError(f"{path} is left as it was, because the new file would not load: {error}") from None


def rendered(model: Model, name: str) -> tuple[dict[str, bytes], list[str]]:
    """What `save` would write under a name, by file and before any compression, and what it would warn of."""
    with collecting() as losses:
        texts = {path: "".join(pieces) for path, pieces in _texts(model, name).items()}
    return {path: text.encode("utf-8", "surrogateescape") for path, text in texts.items()}, losses


def _texts(model: Model, path: str) -> Mapping[str, Iterable[str]]:
    from bucketwise.formats.rules import spelled_out
    from bucketwise.models.base import Model

    if not isinstance(model, Model):
        raise ModelError(f"save takes a model and then a path, not a {type(model).__name__}")
    name, written = _format(path), [suffix for suffix, each in FORMATS.items() if each in WRITERS and suffix != ".lg"]
    if split_suffix(path)[1] not in written:
        raise ModelError(f"{path}: this format is only read; the formats written are {', '.join(written)}")
    if not model.node_names and name not in ("pace", "uai"):
        raise ModelError(f"{path}: this format cannot hold a model without variables")
    module = _module(WRITERS[name])
    model = spelled_out(
        model, split_suffix(path)[1][1:].upper(), partial(getattr(module, "holds", lambda *_: False), model)
    )
    texts = dict(module.files(model, path)) if hasattr(module, "files") else {path: module.write(model)}
    if name in ("pace", "uai"):
        texts[path] = _without_annotations(texts[path], name.upper(), model)
    return texts


def _without_annotations(text: Iterable[str], title: str, model: Model) -> Iterator[str]:
    from bucketwise.formats.losses import warn_of_annotations

    yield from text
    if title == "PACE" and model.names != tuple(map(str, range(1, len(model.names) + 1))):
        warn("PACE cannot hold names: vertices are numbered from 1, in the model's order")
    warn_of_annotations(title, model)


def _format(path: FilePath) -> str:
    suffix = split_suffix(path)[1]
    if suffix == ".neta":
        raise ModelError(f"{os.fspath(path)}: {NETA_ADVICE}")
    if suffix not in FORMATS:
        raise ModelError(
            f"{os.fspath(path)}: the name must end in one of {', '.join(FORMATS)}, perhaps with .gz or .xz"
        )
    return FORMATS[suffix]


def _module(name: str) -> ModuleType:
    return import_module(f"bucketwise.formats.{name}")
