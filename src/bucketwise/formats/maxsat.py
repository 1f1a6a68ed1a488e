"""Weighted MaxSAT formulas, with the header of the evaluations up to 2021 or in the style of 2022."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from bucketwise.algebra.factors import Table
from bucketwise.formats import cnf
from bucketwise.formats.source import Source, shown
from bucketwise.models.base import Model
from bucketwise.models.clauses import normalised
from bucketwise.models.cost_tables import CostTables, narrowed
from bucketwise.models.costs import CostNetwork
from bucketwise.models.ragged import Ragged

LITERAL_WEIGHTS = re.compile(r"(?:w|c[ \t]+p[ \t]+weight)[ \t]", re.IGNORECASE)
HEADER = re.compile(r"(?:\s*+c[^\r\n]*+)*+\s*+(p[^\r\n]*)", re.IGNORECASE)
FIELDS = re.compile(r"p (w?cnf) ([0-9]{1,15}) ([0-9]{1,15})(?: (\S+))?")
WEIGHT = re.compile(r"[-+]?(?:([0-9]{1,200})|(?=\.?[0-9])[0-9]{,100}(?:\.[0-9]{,100})?(?:[eE][-+]?[0-9]{1,2})?)")


class Header(NamedTuple):
    """What the `p` line says. The defaults stand for a file that has none."""

    weighted: bool = True
    variables: int | None = None
    clauses: int | None = None
    top: int | float = math.inf  # the least weight of a hard clause


def read(source: Source) -> Model:
    text = source.text
    line = HEADER.match(text)
    header, at = (_header(source, line[1], line.start(1)), line.start(1)) if line else (Header(), -1)
    scanned = cnf.Scanned.of(source, header.weighted)
    places = scanned.lines[:, 0].tolist()
    if any(LITERAL_WEIGHTS.match(text, place) for place in places):  # the model counters use the same suffix
        return cnf.read(source)
    weights = _weights(source, scanned, header.top) if header.weighted else np.ones(len(scanned.starts) - 1)
    span = "" if header.variables is None else f" of a variable from 1 to {header.variables:,}"
    clauses = scanned.clauses(
        source, header.weighted, header.variables, lambda word: f"expected a literal{span} and found {shown(word)}"
    )
    for place in (place for place in places if place != at and text[place] not in "cC"):
        raise _no_weight(source, place)
    if header.clauses is not None:
        cnf.check_clause_count(source, header.clauses, len(clauses), at)
    count = header.variables or scanned.variables
    source.check_states(2 * count, max(at, 0))
    is_hard = weights == math.inf
    is_soft = ~is_hard & (weights != 0)
    return CostNetwork.wrap([2] * count, _soft(clauses.taken(is_soft), weights[is_soft], count), clauses.taken(is_hard))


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


def _no_weight(source: Source, at: int) -> Exception:
    return source.error(
        f"expected a clause's weight, or h for a hard one, and found {shown(cnf.word_at(source, at))}", at
    )


def _weights(source: Source, scanned: cnf.Scanned, top: int | float) -> Table:
    """Infinity for each hard clause. They are doubles, unless those would round."""
    weights = np.where(scanned.weights >= min(top, 1e16), math.inf, scanned.weights)
    if not len(scanned.others):
        return weights
    exact = weights.astype(object)
    for clause, start, end in scanned.others.tolist():
        if (weight := _weight(source.text[start:end])) is None:
            raise _no_weight(source, start)
        exact[clause] = math.inf if weight >= top else weight
    return narrowed(exact)


def _soft(clauses: Ragged, weights: Table, count: int) -> CostTables:
    """Each clause that can fail, as a function that lists the one tuple at which it does."""
    clauses, always = normalised(clauses, count)
    clauses, costs = clauses.taken(~always), weights[~always]
    scopes = clauses.with_items(np.abs(clauses.items) - 1)
    states = clauses.with_items((clauses.items < 0).astype(np.int8))
    return CostTables(
        scopes, np.arange(len(costs)), states, Ragged(costs, np.arange(len(costs) + 1)), np.zeros(len(costs))
    )
