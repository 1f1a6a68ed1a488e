"""DIMACS formulas, with the weights and projections of the model counters."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bucketwise._native import reading as native
from bucketwise.algebra.factors import Factor, Table
from bucketwise.formats.notices import warn
from bucketwise.formats.numbers import WORD, as_ascii, fault
from bucketwise.formats.source import Source, shown
from bucketwise.models.base import Model
from bucketwise.models.constraints import ConstraintNetwork
from bucketwise.models.factor_graph import Scope
from bucketwise.models.ragged import Ragged

HEADER = re.compile(r"p (w?cnf) ([0-9]{1,15}) ([0-9]{1,15})")
INTEGER = re.compile(r"[-+]?[0-9]{1,15}")
WEIGHT = re.compile(
    r"[-+]?(?:[0-9]{1,400}/0*+[1-9][0-9]{0,400}|(?=\.?[0-9])[0-9]{,400}(?:\.[0-9]{,400})?(?:e[-+]?0*[0-9]{1,3})?)"
)
POWER = re.compile(r"(?:1\*)?2(?:\*\*|\^)([0-9]{1,6})")
LONG = re.compile(r"[0-9]{1,4000}")
EXACT_BITS = 50  # a whole weight up to this many bits keeps a count exact
LIGHTEST, HEAVIEST = Fraction(1, 10**307), 10**308
ONE, HALF = Fraction(1), Fraction(1, 2)


class Scanned(NamedTuple):
    """What a DIMACS file holds. Without weights, it ends at any line that starts with %. A missing place is -1."""

    literals: Table
    starts: Table  # of each clause among the literals, and then the end of the last
    weights: Table  # if the clauses have any. NaN for each of `others`
    others: Table  # for each weight that is neither h nor a short whole number: its clause, its place and its end
    lines: Table  # the place and the end of each line that starts with c, p or w
    first: int  # the place of the first clause
    fault: int  # that of the first word that should be a literal and is none
    is_cut: bool  # whether the last clause lacks its 0

    @staticmethod
    def of(source: Source, weighted: bool, most: int = (1 << 31) - 1) -> Scanned:
        return Scanned(*native.clauses(as_ascii(source.text), weighted, most))

    @property
    def variables(self) -> int:
        return max(int(self.literals.max(initial=0)), -int(self.literals.min(initial=0)))

    def clauses(self, source: Source, weighted: bool, most: int | None, problem: Callable[[str], str]) -> Ragged:
        """The clauses, if they are all whole and in range. `problem` says what is wrong with a word."""
        if self.fault >= 0 or (most is not None and self.variables > most):
            at = self.fault if most is None else Scanned.of(source, weighted, most).fault
            raise source.error(problem(word_at(source, at)), at)
        if self.is_cut:
            raise source.error("the last clause does not end in 0; is the file cut short?", len(source.text.rstrip()))
        return Ragged(self.literals, self.starts)


def word_at(source: Source, at: int) -> str:
    return next(WORD.finditer(source.text, at))[0]


def read(source: Source) -> Model:
    scanned, text = Scanned.of(source, False), source.text
    lines = [(text[start:end].lower().split(), start) for start, end in scanned.lines.tolist()]
    formula = Directives(source, lines, WORD.search(text, scanned.first) if scanned.first >= 0 else None)
    count = formula.variables

    def problem(word: str) -> str:
        return fault(word) or f"found {word[:40]} for a literal; expected a whole number from {-count} to {count:,}"

    clauses = scanned.clauses(source, False, count, problem)
    is_whole = len(clauses) < formula.clauses and _looks_whole(source, formula, clauses)
    check_clause_count(source, formula.clauses, len(clauses), formula.at, is_whole)
    shown = None if formula.shown is None else [variable - 1 for variable in formula.shown]
    return ConstraintNetwork.wrap(count, clauses, formula.tables() + _constants(formula.multiplier), shown)


def _looks_whole(source: Source, header: Directives, clauses: Ragged) -> bool:
    """Cachet's encoder of networks counts the variables and clauses of certain table rows, and then leaves them out.

    So a whole file of its kind declares variables that have no weight, uses each that has one, and ends on no comment.
    """
    if header.syntax != "w VARIABLE" or source.text.rstrip().splitlines()[-1].lstrip()[0] in "cC":
        return False
    weighted = set(map(abs, header.weights))
    return len(weighted) < header.variables and bool(np.isin([*weighted], np.abs(clauses.items)).all())


def check_clause_count(source: Source, promised: int, found: int, at: int, is_whole: bool = False) -> None:
    problem = f"the header promises {promised:,} clauses and the file has {found:,}"
    if found < promised and not is_whole:
        raise source.error(f"{problem}; is the file cut short?", at)
    if found != promised:
        warn(f"{source.path}: {problem}, which are all read.")


def _constants(multiplier: Fraction | None) -> list[tuple[Scope, Table]]:
    """Tables of no variables whose product is the multiplier. Its powers of two go into tables of their own."""
    if multiplier is None or multiplier == 1:
        return []
    parts: list[Fraction | int] = [multiplier]
    if multiplier.denominator == 1 and (whole := multiplier.numerator):
        twos = max((whole & -whole).bit_length() - 1, whole.bit_length() - 1000)
        parts = [whole >> twos, 1 << twos % EXACT_BITS, *[1 << EXACT_BITS] * (twos // EXACT_BITS)]
    return [((), _weights([part]).reshape(())) for part in parts if part != 1]


def _weights(weights: Sequence[Fraction | int]) -> Table:
    # Doubles would turn a weight that is nearly whole into a whole one, and the count into an integer.
    rounded = [weight.numerator / weight.denominator for weight in weights]
    misleads = any(
        double.is_integer() and weight != int(double) for weight, double in zip(weights, rounded, strict=True)
    )
    return Factor.wrap((), np.array(weights, dtype=object) if misleads else np.array(rounded)).values


def _in_range(weight: Fraction) -> bool:
    """Comparing fractions is slow, so that is left for those whose lengths leave a doubt."""
    is_moderate = abs(weight.numerator.bit_length() - weight.denominator.bit_length()) < 1000
    return weight.numerator >= 0 and (is_moderate or LIGHTEST < weight < HEAVIEST)


class Directives:
    """What the lines that hold no clause say. `at` is the place of the header, and `line` that of the line in hand."""

    def __init__(self, source: Source, lines: Sequence[tuple[list[str], int]], first: re.Match[str] | None) -> None:
        self.source = source
        self.weights: dict[int, tuple[Fraction, int]] = {}  # of each literal, with its place
        self.syntax = ""
        self.shown: set[int] | None = None
        self.optional: set[int] | None = None  # from 'c p optshow'
        self.support: set[int] | None = None  # from 'c ind'
        self.multiplier: Fraction | None = None
        self.task: tuple[str, int] | None = None

        words, self.at = next((line for line in lines if line[0][0][0] != "c"), ([], len(source.text)))
        if first and first.start() < self.at:
            words, self.at = [first[0]], first.start()
        if not (header := HEADER.fullmatch(" ".join(words))):
            raise source.error(
                f"expected the header 'p cnf VARIABLES CLAUSES' and found {shown(' '.join(words))}", self.at
            )
        self.kind, self.variables, self.clauses = header[1], int(header[2]), int(header[3])
        source.check_states(2 * self.variables, self.at)

        for words, self.line in lines:
            if self.line != self.at:
                self.take(words)
        if self.kind == "wcnf" and not self.syntax:
            raise source.error("a wcnf without weights of literals is MaxSAT; end its name in .wcnf", self.at)
        self.check_task()
        self.project_on_support()
        if self.optional is not None:
            self.shown = self.optional | (self.shown or set())

    def error(self, message: str) -> Exception:
        return self.source.error(message, self.line)

    def take(self, words: list[str]) -> None:
        match words:
            case ["c", "p", "show", *listed]:
                self.shown = self.extended(self.shown, listed)
            case ["c", "p", "optshow", *listed]:  # more variables, which those of 'c p show' determine
                self.optional = self.extended(self.optional, listed)
            case ["c", "ind", *listed] if listed and listed[0][0] in "+-0123456789":
                self.support = self.extended(self.support, listed)
            case ["c", "must", "multiply", "by", *rest]:
                self.multiply(rest)
            case ["c", "p", "weight", *rest]:
                self.weigh("c p weight", *self.pair(rest))
            case ["w", *rest] if self.kind == "wcnf":
                self.weigh("w LITERAL", *self.pair(rest))
            case ["w", *rest]:
                variable, chance = self.pair(rest, signed=False)
                true, false = (ONE, ONE) if chance == -1 else (chance, ONE - chance)
                self.weigh("w VARIABLE", variable, true)
                self.weigh("w VARIABLE", -variable, false)
            case ["c", "weights", *listed] if listed and listed[0][0] in "+-.0123456789":
                if len(listed) != 2 * self.variables:
                    raise self.error(
                        f"expected {2 * self.variables:,} weights, two a variable, and found {len(listed):,}"
                    )
                for at, word in enumerate(listed):
                    self.weigh("c weights", (at // 2 + 1) * (-1 if at % 2 else 1), self.weight(word))
            case ["c", "t", "mc" | "wmc" | "pmc" | "pwmc" | "wpmc" as task]:
                self.task = task, self.line
            case ["p", *_]:
                raise self.error("this is a second header")
            case [word, *_] if word[0] != "c":
                raise self.error(f"expected a clause or a comment and found {shown(word)}")

    def extended(self, variables: set[int] | None, words: list[str]) -> set[int]:
        variables = variables or set()
        variables.update(self.literal(word, signed=False) for word in (words[:-1] if words[-1:] == ["0"] else words))
        return variables

    def multiply(self, words: list[str]) -> None:
        """Arjun's note of the solutions that its preprocessing took out."""
        if self.multiplier is not None or not words or words[1:] not in ([], ["0"]):
            raise self.error("expected 'c MUST MULTIPLY BY' at most once, with one number such as 8 or 2**40")
        if power := POWER.fullmatch(words[0]):
            self.multiplier = Fraction(1 << int(power[1]))
        elif LONG.fullmatch(words[0]):
            self.multiplier = Fraction(int(words[0]))
        else:
            self.multiplier = self.weight(words[0])
            if not _in_range(self.multiplier):
                raise self.error("the multiplier is outside the range from 1e-307 to 1e308")

    def project_on_support(self) -> None:
        """'c ind' is a projection to Ganak and ApproxMC, unless the file says that its task has none."""
        if self.support is None or (self.task and "p" not in self.task[0]):
            return
        if self.shown not in (None, self.support):
            raise self.source.error("'c ind' and 'c p show' list different variables; remove one of them")
        for literal, (weight, line) in self.weights.items():
            if self.shown is None and weight != 1 and abs(literal) not in self.support:
                self.line = line
                raise self.error(
                    f"variable {abs(literal)} has a weight but is not in 'c ind'. Remove 'c ind' to count every "
                    "variable, or write it as 'c p show' to leave this weight out"
                )
        self.shown = self.support

    def literal(self, word: str, signed: bool) -> int:
        if not INTEGER.fullmatch(word) or not 1 <= (abs(int(word)) if signed else int(word)) <= self.variables:
            what = "a literal of a variable" if signed else "a variable"
            raise self.error(f"expected {what} from 1 to {self.variables:,} and found {shown(word)}")
        return int(word)

    def weight(self, word: str) -> Fraction:
        if not WEIGHT.fullmatch(word):
            raise self.error(f"expected a weight such as 0.25, 2.5e-3 or 1/3 and found {shown(word)}")
        return Fraction(word) if "/" in word else Fraction(*Decimal(word).as_integer_ratio())

    def pair(self, words: list[str], signed: bool = True) -> tuple[int, Fraction]:
        if len(words) < 2 or words[2:] not in ([], ["0"]):
            raise self.error(f"expected a {'literal' if signed else 'variable'} and its weight")
        return self.literal(words[0], signed), self.weight(words[1])

    def weigh(self, syntax: str, literal: int, weight: Fraction) -> None:
        if self.syntax not in ("", syntax):
            raise self.error(f"weights are given both as '{self.syntax}' and as '{syntax}'; keep one form")
        self.syntax = syntax
        if weight.numerator < 0:
            raise self.error(f"this makes the weight of literal {literal} negative, which is not supported")
        if not _in_range(weight):
            raise self.error(f"the weight of literal {literal} is outside the range from 1e-307 to 1e308")
        if (known := self.weights.setdefault(literal, (weight, self.line))[0]) is not weight and known != weight:
            raise self.error(
                f"literal {literal} has another weight on line {self.source.line(self.weights[literal][1])}"
            )

    def check_task(self) -> None:
        if self.task:
            task, self.line = self.task
            if "w" not in task and any(weight != 1 for weight, _ in self.weights.values()):
                raise self.error(f"the task {task} has no weights, but the file gives some; remove this line or those")
            # Arjun keeps the task, and shows a set of variables over which the count is the same.
            is_reduced = self.optional is not None or self.multiplier is not None
            if "p" not in task and not is_reduced and self.shown is not None and len(self.shown) < self.variables:
                raise self.error(f"the task {task} has no projection, but the file has 'c p show'; remove one of them")

    def tables(self) -> list[tuple[Scope, Table]]:
        """One for each variable that is counted and whose weights are not both 1."""
        if self.syntax == "c p weight":
            for literal, (weight, line) in list(self.weights.items()):
                if -literal not in self.weights:
                    self.line = line
                    self.weigh(self.syntax, -literal, 1 - weight)
        weighs_all = self.syntax == "w VARIABLE"  # there, a variable without a line has a half for each value
        missing = HALF if weighs_all else ONE, 0
        tables: list[tuple[Scope, Table]] = []
        for number in range(1, self.variables + 1) if weighs_all else sorted({*map(abs, self.weights)}):
            pair = self.weights.get(-number, missing)[0], self.weights.get(number, missing)[0]
            if (pair[0] != 1 or pair[1] != 1) and (self.shown is None or number in self.shown):
                tables.append(((number - 1,), _weights(pair)))
        return tables
