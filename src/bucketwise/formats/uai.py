"""The model files of the UAI inference competitions."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bucketwise._native import reading as native
from bucketwise.algebra.factors import MAX_AXES, Factor, Table
from bucketwise.algebra.variables import MAX_STATES, Variable
from bucketwise.errors import ModelError
from bucketwise.formats import numbers, uai_dialects
from bucketwise.formats.numbers import Numbers
from bucketwise.formats.source import MAX_IMPLIED_ENTRIES, Source, amount, shown, split_suffix
from bucketwise.models.base import Model
from bucketwise.models.chains import Chain
from bucketwise.models.factor_graph import FactorGraph, Scope
from bucketwise.models.networks import BayesianNetwork, MarkovNetwork
from bucketwise.models.ragged import Ragged
from bucketwise.models.validation import check_weights

LARGEST_LOG = 700  # the exponential of this, and of its negative, is within the range of a double
TABLE_OVERHEAD = 64  # what a table costs however small it is, in entries
COMMENT = re.compile(r"#[^\r\n]*")


def read(source: Source) -> Model:
    text = uncommented(source.text)
    header = numbers.WORD.search(text)
    kind, at = (header[0], header.start()) if header else ("", 0)
    if kind.upper() not in ("MARKOV", "BAYES", "ID", "LIMID"):
        raise source.error(f"expected MARKOV, BAYES or ID and found {shown(kind)}", at)
    stream = Numbers(source, text, start=at + len(kind))
    sizes = tuple(read_sizes(stream))
    members = _read_scopes(stream, sizes)
    tables, starts = _read_tables(stream, members.with_items(np.array(sizes, np.int64)[members.items]).tuples())
    variables = np.arange(len(sizes)).astype(object)  # so that the scopes share their integers
    scopes = tuple(members.with_items(variables[members.items]).tuples())
    if split_suffix(source.path)[1] == ".lg":
        return _exponentiated(stream, sizes, scopes, tables, starts)
    network = MarkovNetwork.wrap(FactorGraph(sizes, scopes, tables))
    if kind.upper() in ("ID", "LIMID"):
        from bucketwise.formats import uai_diagrams

        return uai_diagrams.read(stream, network.variables, network.factors, starts, kind.upper() == "LIMID")
    if not 0 <= stream.values.min() <= stream.values.max() < np.inf:
        for factor, start in zip(network.factors, starts, strict=True):
            check_entries(stream, factor, start)
    if kind.upper() == "BAYES" and (reordered := uai_dialects.reordered(source, tables)):
        return MarkovNetwork.wrap(FactorGraph(sizes, scopes, [Factor.wrap((), table).values for table in reordered]))
    return network


def _exponentiated(
    stream: Numbers, sizes: Sequence[int], scopes: Sequence[Scope], tables: Sequence[Table], starts: Sequence[int]
) -> MarkovNetwork:
    """toulbar2's LG holds natural logarithms. A table whose weights a double cannot hold becomes several equal ones."""
    all_scopes, weights, implied = list[Scope](), list[Table](), 0
    for scope, logs, start in zip(scopes, tables, starts, strict=True):
        if not (logs < np.inf).all():
            raise stream.error("a logarithm must be a finite number or -inf", start + int(np.argmin(logs < np.inf)))
        count = max(math.ceil(np.abs(logs).max(where=logs > -np.inf, initial=0) / LARGEST_LOG), 1)
        implied += (count - 1) * max(logs.size, TABLE_OVERHEAD)
        if implied > MAX_IMPLIED_ENTRIES:
            raise stream.error("these logarithms are too far from 0; write -inf for what is forbidden", start)
        all_scopes += [scope] * count
        weights += [Factor.wrap((), np.asarray(np.exp(logs / count))).values] * count
    return MarkovNetwork.wrap(FactorGraph(sizes, tuple(all_scopes), weights))


def uncommented(text: str) -> str:
    return numbers.blanked(COMMENT, text) if "#" in text else text


def read_sizes(stream: Numbers) -> list[int]:
    sizes = stream.integers(stream.integer("the number of variables"), "the domain sizes", 1, MAX_STATES)
    stream.source.check_states(sum(sizes), stream.place(1))
    return sizes


def skip_table(stream: Numbers, number: int, entries: int) -> int:
    """Pass a table's count and its entries, and give the position of the first entry."""
    count = stream.integer("the size of a table")
    if count != entries:
        raise stream.error(f"table {number} declares {count:,} entries and its scope needs {amount(entries)}")
    stream.take(count, "the rest of a table")
    return stream.position - count


# These two read the numbers in bulk. The stream's own checks put a fault into words.


def _read_scopes(stream: Numbers, sizes: Sequence[int]) -> Ragged:
    count = stream.integer("the number of tables")
    heads = native.counted_lists(stream.values, stream.position, count)
    scopes = Ragged.gathered(stream.values, heads[:-1] + 1, np.diff(heads) - 1)
    members = scopes.items
    if len(scopes) == count and scopes.lengths.max(initial=0) <= MAX_AXES:
        are_known = ((members >= 0) & (members < len(sizes)) & (members == np.floor(members))).all()
        if are_known and np.diff(np.sort(scopes.owners * len(sizes) + members.astype(np.int64))).all():
            stream.position = int(heads[-1])
            return scopes.with_items(members.astype(np.int32))
    checked = []
    for _ in range(count):
        scope = stream.integers(stream.integer("the size of a scope"), "a variable of a scope", 0, len(sizes) - 1)
        checked.append(checked_scope(stream, scope, [sizes[member] for member in scope]))
    return Ragged.of(checked)


def _read_tables(stream: Numbers, shapes: Sequence[tuple[int, ...]]) -> tuple[list[Table], Sequence[int]]:
    """The tables that end the file, and the position of each one's first entry."""
    heads, entries = native.counted_lists(stream.values, stream.position, len(shapes)), [*map(math.prod, shapes)]
    if (np.diff(heads) - 1).tolist() != entries:
        for number, count in enumerate(entries):
            skip_table(stream, number, count)
    # The tables are views, which would keep the numbers of the scopes alive. Where those are many, they view a copy.
    skipped = stream.position if 4 * stream.position > len(stream.values) else 0
    values = stream.values[skipped:].copy() if skipped else stream.values
    values.setflags(write=False)
    stream.position, starts = int(heads[-1]), heads[:-1] + 1
    stream.finish("the last table")
    offsets = (values.itemsize * (starts - skipped)).tolist()
    tables: list[Table] = [np.ndarray(shape, float, values, at) for shape, at in zip(shapes, offsets, strict=True)]
    return tables, starts.tolist()


def checked_scope(stream: Numbers, members: Sequence[int], sizes: Sequence[int]) -> Scope:
    """The scope that was read last. If no array has that many axes, its variables of one state are left out."""
    if len(set(members)) < len(members):
        raise stream.error("this scope lists a variable twice")
    if len(members) > MAX_AXES:
        members = [*(member for member, size in zip(members[:-1], sizes, strict=False) if size > 1), members[-1]]
    if len(members) > MAX_AXES:
        raise stream.error(f"this scope has {len(members):,} variables of several states; the limit is {MAX_AXES}")
    return tuple(members)


def check_entries(stream: Numbers, factor: Factor, start: int) -> None:
    """Refuse a negative or infinite entry on its own line."""
    try:
        check_weights(factor)
    except ModelError as error:
        wrong = np.argmin(np.isfinite(factor.values) & (factor.values >= 0))
        raise stream.error(error, start + int(wrong)) from None


def write(model: Model) -> Iterator[str]:
    from bucketwise.formats.writing import cannot_hold

    if not isinstance(model, BayesianNetwork | MarkovNetwork):
        raise cannot_hold("UAI", model)
    return write_tables("BAYES" if isinstance(model, BayesianNetwork) else "MARKOV", model, model.factors)


def holds(model: Model, rule: Chain) -> bool:
    """A file cannot mark the nodes of a chain, so a rule is written out wherever that is within the limit."""
    return rule.can_be_tabulated


def files(model: Model, path: str) -> Mapping[str, Iterable[str]]:
    from bucketwise.models.diagrams import InfluenceDiagram

    if isinstance(model, InfluenceDiagram):
        from bucketwise.formats import uai_diagrams

        return uai_diagrams.files(model, path)
    return {path: write(model)}


def is_numbered(model: Model) -> bool:
    return all(variable == Variable(number, variable.size) for number, variable in enumerate(model.variables))


def write_tables(header: str, model: Model, factors: Sequence[Factor]) -> Iterator[str]:
    if not is_numbered(model):
        from bucketwise.formats.notices import warn

        warn("UAI cannot hold names: variables and states are numbered from 0, in the model's order")
    yield f"{header}\n{len(model.variables)}\n{' '.join(str(variable.size) for variable in model.variables)}\n"
    yield f"{len(factors)}\n"
    for factor in factors:
        yield " ".join(map(str, [len(factor.variables), *(model.positions[name] for name in factor.names)])) + "\n"
    for factor in factors:
        yield f"\n{factor.values.size}\n"
        yield from (f"{row}\n" for row in numbers.rows(factor.values))
