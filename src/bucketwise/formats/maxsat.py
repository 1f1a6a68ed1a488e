"""Weighted MaxSAT formulas, with the header of the evaluations up to 2021 or in the style of 2022."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Factor, Table
from bucketwise.algebra.variables import Variable
from bucketwise.formats import cnf
from bucketwise.formats.numbers import blanked, place_of
from bucketwise.formats.source import Source, shown
from bucketwise.models.automata import Automaton
from bucketwise.models.base import Model
from bucketwise.models.constraints import Clause, Literal
from bucketwise.models.costs import CostNetwork

COMMENT = re.compile(cnf.START + r"c[^\r\n]*", re.IGNORECASE)
LITERAL_WEIGHTS = re.compile(cnf.START + r"(?:w|c[ \t]+p[ \t]+weight)[ \t]", re.IGNORECASE)
HEADER = re.compile(r"\s*+(p[^\r\n]*)", re.IGNORECASE)
FIELDS = re.compile(r"p (w?cnf) ([0-9]{1,15}) ([0-9]{1,15})(?: (\S+))?")
WEIGHT = re.compile(r"[-+]?(?:([0-9]{1,200})|(?=\.?[0-9])[0-9]{,100}(?:\.[0-9]{,100})?(?:[eE][-+]?[0-9]{1,2})?)")
MOST_TABULATED = 6  # variables of a soft clause that is one table; a longer one becomes a chain
EXACT = 1 << 53


class Header(NamedTuple):
    """What the `p` line says. The defaults stand for a file that has none."""

    weighted: bool = True
    variables: int | None = None
    clauses: int | None = None
    top: int | float = math.inf  # the least weight of a hard clause


def read(source: Source) -> Model:
    if LITERAL_WEIGHTS.search(source.text):  # the model counters use the same suffix
        return cnf.read(source)
    text, header, at = blanked(COMMENT, source.text), Header(), 0
    if line := HEADER.match(text):
        header, at = _header(source, line[1], line.start(1)), line.start(1)
        text = " " * line.end() + text[line.end() :]
    clauses = list(_clauses(source, text, header))
    if header.clauses is not None:
        cnf.check_clause_count(source, header.clauses, len(clauses), at)
    used = {literal for _, literals in clauses for literal in literals}
    count = header.variables or max(map(abs, used), default=0)
    source.check_states(2 * count, at)
    variables = [Variable(number, 2) for number in range(1, count + 1)]
    named = {literal: Literal(str(abs(literal)), "01"[literal > 0]) for literal in used}
    hard = [Clause([named[each] for each in literals]) for weight, literals in clauses if weight >= header.top]
    soft = [_soft(variables, literals, weight) for weight, literals in clauses if 0 != weight < header.top]
    return CostNetwork([factor for factor in soft if factor is not None], variables, hard)


def _header(source: Source, line: str, at: int) -> Header:
    fields = FIELDS.fullmatch(" ".join(line.lower().split()))
    top = _weight(fields[4]) if fields and fields[4] else math.inf
    if not fields or top is None or top < 0 or (fields[1] == "cnf" and fields[4]):
        raise source.error(f"expected the header 'p wcnf VARIABLES CLAUSES TOP' and found {shown(line)}", at)
    return Header(fields[1] == "wcnf", int(fields[2]), int(fields[3]), top)


def _weight(word: str) -> int | float | None:
    if word in ("h", "H"):
        return math.inf
    found = WEIGHT.fullmatch(word)
    return None if not found else int(word) if found[1] else float(word)


def _clauses(source: Source, text: str, header: Header) -> Iterator[tuple[int | float, list[int]]]:
    """The weight and the literals of each clause."""
    most = math.inf if header.variables is None else header.variables
    span = "" if header.variables is None else f" of a variable from 1 to {most:,}"
    start = None if header.weighted else 1
    weight: int | float | None = start
    literals: list[int] = []
    for position, word in enumerate(text.split()):
        if weight is None:
            if (weight := _weight(word)) is None:
                problem = f"expected a clause's weight, or h for a hard one, and found {shown(word)}"
                raise source.error(problem, place_of(text, position))
        elif not cnf.INTEGER.fullmatch(word) or abs(literal := int(word)) > most:
            raise source.error(f"expected a literal{span} and found {shown(word)}", place_of(text, position))
        elif literal:
            literals.append(literal)
        else:
            yield weight, literals
            weight, literals = start, []
    if literals or weight != start:
        raise source.error("the last clause does not end in 0; is the file cut short?", len(text.rstrip()))


def _soft(variables: Sequence[Variable], literals: Sequence[int], weight: int | float) -> Factor | None:
    """The cost of leaving a clause unsatisfied, or None if it always holds."""
    distinct = dict.fromkeys(literals)
    if any(-literal in distinct for literal in distinct):
        return None
    scope = tuple([variables[abs(literal) - 1] for literal in distinct])
    failing = tuple([int(literal < 0) for literal in distinct])
    if len(scope) <= MOST_TABULATED:
        return Factor.wrap(scope, _table(failing, weight))
    # Node 0 says that no literal so far holds.
    moves = [np.array([[state, 1 - state], [1, 1]]) for state in failing[:-1]]
    return Automaton(scope, [moves[0][:1], *moves[1:], _table((0, failing[-1]), weight)])


@lru_cache(maxsize=4096)
def _table(failing: tuple[int, ...], weight: int | float) -> Table:
    table = np.zeros((2,) * len(failing), dtype=float if abs(weight) < EXACT else object)
    table[failing] = weight
    return table
