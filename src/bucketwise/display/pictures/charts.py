"""The charts: a risk profile, and the tornado of a posterior or of a maximum expected utility."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from math import ceil, floor, log10
from textwrap import shorten, wrap
from typing import NamedTuple

import numpy as np

from bucketwise.display.pictures import dot
from bucketwise.display.pictures.dot import AMBER, BLUE, INK, MUTED, Canvas, text
from bucketwise.display.pictures.numbers import amount, percent
from bucketwise.display.pictures.picture import Picture
from bucketwise.queries.decisions.risk import RiskProfile
from bucketwise.queries.decisions.sensitivity import DecisionSensitivity
from bucketwise.queries.diagnosis.sensitivity import Sensitivity

WIDTH, HEIGHT, ROW = 400, 170, 22  # in points: the plot, and one bar of a tornado
MOST_BARS, MOST_SWINGS, MOST_LINES = 40, 12, 4
LABEL_WIDTH, LABEL_HEIGHT = 30, 28  # of a short total over its percentage


@dataclass(frozen=True)
class Axis:
    """A range of values along `length` points, with round ticks."""

    low: float
    high: float
    length: float
    step: float

    @staticmethod
    def over(low: float, high: float, length: float, margin: float = 0.06) -> Axis:
        """
        >>> Axis.over(-80, 190, 400).ticks
        [-50.0, 0.0, 50.0, 100.0, 150.0, 200.0]
        """
        extra = margin * (high - low) if high - low > 1e-12 * abs(high) else (abs(high) or 1) / 2
        low, high = low - extra, high + extra
        unit = 10.0 ** floor(log10((high - low) / 6))
        return Axis(low, high, length, next(m * unit for m in (1, 2, 5, 10) if high - low <= 6.5 * m * unit))

    @property
    def ticks(self) -> list[float]:
        return [n * self.step for n in range(ceil(self.low / self.step), floor(self.high / self.step) + 1)]

    def at(self, value: float) -> float:
        return float((value - self.low) / (self.high - self.low) * self.length)

    def label(self, tick: float) -> str:
        plain = f"{tick:,.{max(0, -floor(log10(self.step) + 1e-9))}f}"
        return plain if len(plain) <= 12 else f"{tick:.10g}"


def binned(profile: RiskProfile, most: int) -> list[tuple[float, float, float]]:
    """The least total, the greatest and the probability of each bar: of one total, or else of `most` equal ranges."""
    if len(profile) <= most:
        return [(total, total, p) for total, p in profile.items()]
    chances, edges = np.histogram(profile.utilities, most, weights=profile.probabilities)
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), chances.tolist(), strict=True))


def risk_profile(profile: RiskProfile) -> Picture:
    """One bar for each total, or for each range of them where they are many or close."""
    ranges, caption = np.array(binned(profile, MOST_BARS)), []
    totals, chances = ranges[:, :2].mean(axis=1), ranges[:, 2]
    across = Axis.over(profile.utilities[0], profile.utilities[-1], WIDTH)
    gap = float(np.diff([across.at(total) for total in totals]).min(initial=WIDTH))
    if len(profile) > MOST_BARS:
        caption = [f"{len(profile):,} totals, in ranges of {amount(ranges[0, 1] - ranges[0, 0], 4)}"]
    up, canvas, half = Axis.over(0, 120 * chances.max(), HEIGHT, 0), Canvas(), min(max(gap - 1.5, 3), 18) / 2
    for tick in up.ticks:
        canvas.curve([(0, up.at(tick)), (WIDTH, up.at(tick))], color=dot.TRACK if tick else dot.LINE, penwidth=1)
        if tick <= 100:
            canvas.write((-6, up.at(tick)), text(f"{up.label(tick)}%", MUTED, 10), "right", 36)
    _ticks(canvas, across, "total utility")

    _bars(
        canvas, [(across.at(t), up.at(100 * p), t, p) for t, p in zip(totals, chances, strict=True)], half, not caption
    )
    mean = across.at(profile.mean)
    canvas.curve([(mean, 0), (mean, HEIGHT + 4)], color=INK, style="dashed", penwidth=1)
    canvas.write((mean, HEIGHT + 12), text(f"mean {amount(profile.mean)}", size=10))
    canvas.write((WIDTH / 2, HEIGHT + 36), text("Risk profile", size=13, bold=True))
    loss = profile.below(0)
    return canvas.picture("a risk profile", [f"Chance of a loss: {percent(min(loss, 1))}"] * bool(loss) + caption)


def _bars(canvas: Canvas, bars: list[tuple[float, float, float, float]], half: float, labelled: bool) -> None:
    """Each is (x, y, total, probability). A label needs the air beside it to be free of taller bars and labels."""
    taken: list[tuple[float, float, float]] = []  # centre, half the width, and foot
    for x, y, total, p in sorted((bar for bar in bars if bar[3]), key=lambda bar: -bar[1]):
        canvas.bar((x - half, 0), (x + half, y), AMBER if total < 0 else BLUE)
        name = amount(total)
        reach = max(LABEL_WIDTH, dot.text_width(name, 10) + 4) / 2
        if labelled and all(
            abs(x - centre) > reach + extent for centre, extent, foot in taken if foot < y + LABEL_HEIGHT
        ):
            canvas.write((x, y + 15), dot.stacked([text(name, size=10, bold=True), text(percent(p), MUTED, 9)]))
            taken.append((x, reach, y))
        taken.append((x, half, 0))


class Bar(NamedTuple):
    """One row of a tornado."""

    label: str
    values: tuple[float, float]  # of the entry, lowered and raised
    ends: tuple[float, float]  # of what it moves
    remark: str = ""  # where the first decision changes, if it does between the two values


def decision_bars(found: DecisionSensitivity, spread: float, most: int) -> list[Bar]:
    """The bars of a diagram's tornado, the longest first."""
    bars = []
    for label, values, ends, changes in islice(found.swings(spread), most):
        remarks = []
        if any(changes):
            entry = found.labelled(label)
            sides = zip(changes, ("below", "above"), (entry.low, entry.high), (entry.below, entry.above), strict=True)
            remarks = [f"{found.decision}={new} {side} {amount(at, 4)}" for met, side, at, new in sides if met and new]
        bars.append(Bar(label, values, ends, "; ".join(remarks)))
    return sorted(bars, key=lambda bar: min(*bar.ends, found.value) - max(*bar.ends, found.value))


def tornado(found: Sensitivity | DecisionSensitivity, spread: float) -> Picture:
    """A bar for each of the entries that move a posterior or a maximum expected utility most."""
    moves = f"moves by {100 * spread:g}% of its distance from 0 or 1, and the rest of its row in proportion."
    if isinstance(found, Sensitivity):
        bars = [Bar(*swing) for swing in islice(found.swings(spread), MOST_SWINGS)]
        title = f"P({found.target} | evidence) = {found.probability:.4g}"
        caption = [f"Each entry {moves}" if bars else "No entry moves this posterior."]
        return _tornado(bars, found.probability, title, "posterior", caption)
    bars = decision_bars(found, spread, MOST_SWINGS)
    caption = (
        [f"Each utility moves by {100 * spread:g}%.", f"Each probability {moves}"] if bars else ["Nothing moves it."]
    )
    return _tornado(bars, found.value, f"Maximum expected utility = {amount(found.value)}", "expected utility", caption)


def _tornado(swings: list[Bar], base: float, title: str, measure: str, caption: list[str]) -> Picture:
    canvas, ends = Canvas(), [base, *(end for swing in swings for end in swing.ends)]
    labels = [wrap(swing.label, dot.MOST_CHARACTERS, max_lines=MOST_LINES, placeholder=" …") for swing in swings]
    pitch = ROW + 11 * (max(map(len, labels), default=1) - 1)
    across, top = Axis.over(min(ends), max(ends), 0.8 * WIDTH), pitch * len(swings) + 4
    for tick in across.ticks:
        canvas.curve([(across.at(tick), 0), (across.at(tick), top)], color=dot.TRACK, penwidth=1)
    _ticks(canvas, across, measure)
    room = max((dot.text_width(line, 10) for lines in labels for line in lines), default=0)
    ranges = [" to ".join(amount(value, 4) for value in swing.values) for swing in swings]
    column = max([100, *(dot.text_width(each, 10) for each in ranges)])
    for row, (swing, lines) in enumerate(zip(swings, labels, strict=True)):
        y = top - pitch * (row + 0.5)
        for at, line in enumerate(lines):
            canvas.write((-10, y + 11 * ((len(lines) - 1) / 2 - at)), text(line, size=10), "right", room)
        for end, colour in zip(swing.ends, (AMBER, BLUE), strict=True):
            canvas.bar((across.at(base), y - 7), (across.at(end), y + 7), colour)
        canvas.write((across.length + 10, y), text(ranges[row], MUTED, 10), "left", column)
        if remark := shorten(swing.remark, dot.MOST_CHARACTERS, placeholder=" …"):
            place = across.length + column + 15, y
            canvas.write(place, text(remark, size=10, bold=True), "left", dot.text_width(remark, 11))
    canvas.bar((across.at(base), 0), (across.at(base), top + 4), INK)
    canvas.write((across.length + 10, top + 8), text("range of the entry", MUTED, 10, bold=True), "left", 100)
    canvas.write((across.length / 2, top + 40), text(title, size=13, bold=True))
    for x, colour, words in ((-100, AMBER, "entry lowered"), (10, BLUE, "entry raised")):
        canvas.bar((across.length / 2 + x, top + 14), (across.length / 2 + x + 9, top + 23), colour)
        canvas.write((across.length / 2 + x + 14, top + 18), text(words, MUTED, 10), "left", 80)
    return canvas.picture("a tornado", caption)


def _ticks(canvas: Canvas, axis: Axis, title: str) -> None:
    canvas.curve([(0, 0), (axis.length, 0)], penwidth=1)
    for tick in axis.ticks:
        canvas.curve([(axis.at(tick), 0), (axis.at(tick), -4)], penwidth=1)
        canvas.write((axis.at(tick), -13), text(axis.label(tick), MUTED, 10))
    canvas.write((axis.length / 2, -30), text(title, MUTED))
