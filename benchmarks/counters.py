"""Other model counters. Each takes a `Formula`, and gives an integer or, for a weighted one, a log10."""

import os
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import py_d4
import pyganak
import tididi_cnf


class Formula(NamedTuple):
    """As in DIMACS: variables count from 1, and a negative number is a negated one."""

    variables: int
    clauses: list[tuple[int, ...]]
    weights: dict[int, float]  # by literal
    shown: list[int] | None
    path: Path  # of the same in the competition's syntax, which d4 and tididi read for themselves

    @staticmethod
    def of(model, path):
        weights = {}
        for (variable,), (if_false, if_true) in model.weight_tables:
            weights |= {variable + 1: float(if_true), -variable - 1: float(if_false)}
        shown = [variable + 1 for variable in sorted(model.counted)] if model.is_projected else None
        clauses = model.factor_graph.clauses.literals.tuples()
        lines = [f"c t {'p' * bool(shown)}{'w' * bool(weights)}mc", f"p cnf {len(model.sizes)} {len(clauses)}"]
        lines += [f"c p show {' '.join(map(str, shown))} 0"] if shown else []
        lines += [f"c p weight {literal} {Decimal(repr(weight)):f} 0" for literal, weight in weights.items()]
        path.write_text("\n".join([*lines, *(" ".join(map(str, [*each, 0])) for each in clauses), ""]))
        return Formula(len(model.sizes), clauses, weights, shown, path)


def silence():
    """They print from C++."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _answer(count, formula):
    if not formula.weights:
        return int(count)
    return float(Decimal(count).log10())


def ganak(formula):
    """It has no reader, so it is spared that time."""
    counter = pyganak.WeightedCounter() if formula.weights else pyganak.Counter()
    counter.new_vars(formula.variables)
    counter.add_clauses(list(map(list, formula.clauses)))
    for literal, weight in formula.weights.items():
        counter.set_lit_weight(literal, weight)
    if formula.shown:
        counter.set_sampling_set(formula.shown)
    return _answer(counter.count(), formula)


def d4(formula):
    return _answer(Decimal(py_d4.Solver(str(formula.path)).count().getResult()), formula)


def tididi(formula):
    count = tididi_cnf.count_file(str(formula.path)).count
    return _answer(count if isinstance(count, int | float) else Decimal(count.numerator) / count.denominator, formula)


COUNTERS = {"Ganak": ganak, "d4": d4, "tididi": tididi}
