"""Influence diagrams as three files: .uai with the tables, .id with their kinds, and .pvo with the order in time."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sequence

from bucketwise.algebra.factors import Factor
from bucketwise.algebra.variables import Variable
from bucketwise.errors import ModelError
from bucketwise.formats import numbers, uai
from bucketwise.formats.notices import warn
from bucketwise.formats.numbers import Numbers
from bucketwise.formats.source import Source, compression, shown, split_suffix
from bucketwise.models.diagrams import Decision, InfluenceDiagram


def read(
    stream: Numbers,
    variables: Sequence[Variable],
    factors: Sequence[Factor],
    starts: Sequence[int],
    limited: bool = False,
) -> InfluenceDiagram:
    """The diagram whose variables and tables the .uai file holds. `starts` has the position of each table.

    `limited` is for the header LIMID, under which a decision sees the block just before its own, and nothing else.
    """
    kinds_file, order_file = _side_file(stream.source, ".id"), _side_file(stream.source, ".pvo")
    kinds, roles = _kinds(kinds_file, len(variables), len(factors))
    owners: dict[str, int] = {}
    for number, factor in enumerate(factors):
        if roles[number] == "P":
            child = factor.names[-1] if factor.variables else None
            if child is None or kinds[int(child)] == "D":
                raise kinds_file.error(f"table {number} is marked P, but its scope does not end in a chance variable")
            if owners.setdefault(child, number) != number:
                raise kinds_file.error(f"tables {owners[child]} and {number} are both marked P for variable {child}")
    for variable, kind in zip(variables, kinds, strict=True):
        if kind == "C" and variable.name not in owners:
            raise kinds_file.error(f"variable {variable.name} is marked C, but no table marked P ends in it")
    utilities = [number for number, role in enumerate(roles) if role == "U"]
    names = {f"U{rank}": number for rank, number in enumerate(utilities)}
    decisions = (_forgetful if limited else _decisions)(_blocks(order_file, kinds), variables, kinds)
    try:
        return InfluenceDiagram(
            [factors[number] for number in owners.values()],
            decisions,
            {name: factors[number] for name, number in names.items()},
            variables=variables,
            recall="limited" if limited else "perfect",
        )
    except ModelError as error:
        if error.row is None:
            raise stream.source.error(f"{error}; check the scopes, and the order in {order_file.path}") from None
        number = (owners | names)[error.variable or ""]
        raise stream.error(
            error, starts[number] + numbers.position_of(error.row, factors[number].values.shape)
        ) from None


def _side_file(source: Source, suffix: str) -> Source:
    stem = split_suffix(source.path)[0]
    # A compressed model goes with compressed side files first, as that is how it is saved.
    endings = (own, own.upper(), "") if (own := compression(source.path)) else ("", ".gz", ".GZ", ".xz")
    for ending, spelling in itertools.product(endings, (suffix, suffix.upper())):
        if os.path.exists(stem + spelling + ending):
            return Source.read(stem + spelling + ending)
    raise source.error(f"an influence diagram needs its .id and .pvo files beside it, and {stem}{suffix} is missing")


def _kinds(source: Source, variables: int, tables: int) -> tuple[list[str], list[str]]:
    """C or D for each variable, and P or U for each table."""
    words, found = numbers.WORD.finditer(uai.uncommented(source.text)), []
    for count, letters, what in ((variables, ("C", "D"), "variables"), (tables, ("P", "U"), "tables")):
        head, marks = next(words, None), list(itertools.islice(words, count))
        if head is None or head[0] != str(count):
            said, at = (head[0], head.start()) if head else ("", None)
            raise source.error(f"expected {count}, the model's number of {what}, and found {shown(said)}", at)
        for mark in marks:
            if mark[0].upper() not in letters:
                raise source.error(f"expected {' or '.join(letters)} and found {shown(mark[0])}", mark.start())
        if len(marks) < count:
            raise source.error(f"the file marks {len(marks)} of the model's {count} {what}")
        found.append([mark[0].upper() for mark in marks])
    for extra in words:
        raise source.error(f"the file marks more tables than the model's {tables}", extra.start())
    return found[0], found[1]


def _blocks(source: Source, kinds: Sequence[str]) -> list[list[int]]:
    """The blocks of a .pvo file, earliest first."""
    text = uai.uncommented(source.text)
    stream = Numbers(source, text.replace(";", " "))
    if (count := stream.integer("the number of variables")) != len(kinds):
        raise stream.error(f"the file orders {count} variables, and the model has {len(kinds)}")
    declared = stream.integer("the number of blocks")
    pieces = text[stream.place(2) :].split(";") if stream.left else []
    blocks, seen = [], set()
    for size in filter(None, (len(piece.split()) for piece in pieces)):
        blocks.append(stream.integers(size, "a variable", 0, count - 1))
        if len({kinds[number] for number in blocks[-1]}) > 1:
            raise stream.error("this block mixes decisions and chance variables, so their order in time is open")
        for number in blocks[-1]:
            if number in seen:
                raise stream.error(f"variable {number} is listed twice")
            seen.add(number)
    if len(seen) < count:
        raise source.error(f"variable {min(set(range(count)) - seen)} is in no block")
    if not len(blocks) <= declared <= max(len(blocks), text.count(";") - 2):  # a block may be empty
        raise stream.error(f"the file declares {declared} blocks and lists {len(blocks)}", 1)
    return blocks[::-1]


def _decisions(blocks: Iterable[list[int]], variables: Sequence[Variable], kinds: Sequence[str]) -> list[Decision]:
    """Each decision observes the one before it and the chance variables in between."""
    decisions, news = [], list[str]()
    for number in itertools.chain.from_iterable(blocks):
        if kinds[number] == "D":
            decisions.append(Decision(variables[number], tuple(news)))
            news.clear()
        news.append(variables[number].name)
    return decisions


def _forgetful(blocks: list[list[int]], variables: Sequence[Variable], kinds: Sequence[str]) -> list[Decision]:
    """Each decision observes the block before its own."""
    return [
        Decision(variables[number], tuple(variables[seen].name for seen in before))
        for before, block in itertools.pairwise([[], *blocks])
        for number in block
        if kinds[number] == "D"
    ]


def _limited_blocks(diagram: InfluenceDiagram) -> list[tuple[str, ...]]:
    """Blocks, earliest first, in which each decision follows exactly what it observes."""
    watchers: dict[frozenset[str], list[str]] = {}
    for name in sorted(diagram.decision_order, key=lambda name: bool(diagram.parents(name))):
        watchers.setdefault(frozenset(diagram.parents(name)), []).append(name)
    blocks: list[tuple[str, ...]] = []
    placed: set[str] = set()
    for seen, group in watchers.items():
        if seen and not (blocks and seen == set(blocks[-1])):
            if not placed.isdisjoint(seen) or any(map(diagram.is_decision, seen)):
                raise ModelError(
                    f"UAI cannot hold the arcs into {group[0]}: in a LIMID file, each decision sees one block of "
                    "variables, and blocks do not overlap. Save the diagram as .xdsl, .net or .bifxml"
                )
            blocks.append(diagram.parents(group[0]))
        blocks.append(tuple(group))
        placed.update(seen, group)
    return [*blocks, tuple(name for name in diagram.names if name not in placed)]


def files(diagram: InfluenceDiagram, path: str) -> dict[str, Iterable[str]]:
    """The text of each of the three files, by its path."""
    limited = diagram.recall == "limited"
    if diagram.recall == "unstated" and (forgotten := diagram.forgotten()):
        raise ModelError(
            "UAI must say whether {} remembers {}, and the diagram does not: ".format(*forgotten)
            + 'give --recall perfect or --recall limited (in Python, with_recall("perfect"))'
        )
    blocks = [block for block in reversed(_limited_blocks(diagram) if limited else diagram.blocks) if block]
    kinds = ["D" if diagram.is_decision(name) else "C" for name in diagram.names]
    roles = ["P"] * len(diagram.factors) + ["U"] * len(diagram.utilities)
    if uai.is_numbered(diagram) and any(term.name != f"U{rank}" for rank, term in enumerate(diagram.utilities)):
        warn("UAI cannot hold the names of utilities: they become U0, U1 and so on")
    stem, ending = split_suffix(path)[0], compression(path)
    return {
        path: uai.write_tables(
            "LIMID" if limited else "ID", diagram, [*diagram.factors, *(term.factor for term in diagram.utilities)]
        ),
        f"{stem}.id{ending}": [f"{len(kinds)}\n{' '.join(kinds)}\n{len(roles)}\n{' '.join(roles)}\n"],
        f"{stem}.pvo{ending}": [
            f"{len(kinds)};\n{len(blocks)};\n",
            *(" ".join(str(diagram.positions[name]) for name in block) + ";\n" for block in blocks),
        ],
    }
