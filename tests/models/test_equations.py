import math
import statistics

import numpy as np
import pytest

import bucketwise as bw

UNIT, OTHER = bw.Variable("A", edges=[0, 1]), bw.Variable("B", edges=[0, 1])
EVERYWHERE = bw.Variable("X", edges=[-math.inf, 0, 1, math.inf])
LEVEL = bw.Variable("Level", ["low", "high"], values=[0, 1])


@pytest.mark.parametrize(
    ("function", "cdf"),
    [
        (lambda a, b: a * b, lambda z: z - z * math.log(z)),
        (lambda a, b: max(a, b), lambda z: z * z),
        (lambda a, b: np.max([a, b]), lambda z: z * z),  # with arrays it would give one number for all points
        (lambda a, b: (a + b) / 2, lambda z: 2 * z * z if z < 0.5 else 1 - 2 * (1 - z) ** 2),
        (lambda a, b: abs(a - b), lambda z: 1 - (1 - z) ** 2),
        (lambda a, b: math.sqrt(b), lambda z: z * z),
    ],
)
def test_a_formula_of_even_intervals_has_its_known_distribution(function, cdf):
    edges = [0, 0.07, 0.3, 0.5, 0.81, 1]
    table = bw.equation(bw.Variable("Z", edges=edges), [UNIT, OTHER], function)
    assert table.values.ravel() == pytest.approx(np.diff([0, *map(cdf, edges[1:])]), abs=0.003)


def test_four_parents_give_the_irwin_hall_distribution():
    parents = [bw.Variable(n, edges=[0, 1]) for n in range(4)]
    table = bw.equation(bw.Variable("Z", edges=range(5)), parents, lambda *xs: sum(xs))
    assert table.values.ravel() == pytest.approx(np.array([1, 11, 11, 1]) / 24, abs=0.005)


def test_edges_may_fall_be_open_or_hold_one_number():
    falling, open_ended = bw.Variable("F", edges=[4, 2, 0, 0]), bw.Variable("O", edges=[-math.inf, 0, 2, 3, math.inf])
    table = bw.equation(falling, [open_ended], lambda x: min(max(x + 1, 0), 4) if x < 3.5 else 0)
    assert table.values.tolist() == [[0, 0.5, 0.5], [0.5, 0.5, 0], [1, 0, 0], [0.5, 0, 0.5]]


def test_values_labels_and_rounding():
    a, b = bw.Variable("a", values=[0.1]), bw.Variable("b", ["0.2", "0.7"])
    assert bw.equation(bw.Variable("s", values=[0.3, 0.8]), [a, b], lambda a, b: a + b).values.tolist() == [
        [[1, 0], [0, 1]]
    ]
    assert bw.equation(bw.Variable("s", edges=[0, 0.8, 1]), [a, b], lambda a, b: a + b)["0.1", "0.7", "0.8 to 1"] == 1
    season, verdict = bw.Variable("Season", ["dry", "wet"]), bw.Variable("Flood", ["false", "true"])
    table = bw.equation(verdict, [season, UNIT], lambda season, x: x > (0.25 if season == "wet" else 0.9))
    assert table.values[:, 0, 1] == pytest.approx([0.1, 0.75])
    table = bw.equation(season, [UNIT], lambda x: "wet" if x < 0.2 else "dry")
    assert table.values.ravel() == pytest.approx([0.8, 0.2])


def test_a_distribution_is_averaged_over_the_interval():
    def integral(z):  # of the standard normal cdf
        return z * statistics.NormalDist().cdf(z) + statistics.NormalDist().pdf(z)

    below = integral(0) - integral(-1)
    table = bw.equation(EVERYWHERE, [UNIT], lambda mean: statistics.NormalDist(mean, 1))
    assert table.values.ravel() == pytest.approx([below, 1 - 2 * below, below], abs=1e-6)
    stats = pytest.importorskip("scipy.stats")
    assert bw.equation(EVERYWHERE, [UNIT], stats.norm).values == pytest.approx(table.values)


def test_a_rare_tail_keeps_its_digits_and_a_count_falls_in_the_interval_that_starts_at_it():
    stats = pytest.importorskip("scipy.stats")
    table = bw.equation(bw.Variable("T", edges=[0, 100, math.inf]), [], stats.expon)
    assert table.values[1] == pytest.approx(math.exp(-100), rel=1e-12, abs=0)
    table = bw.equation(bw.Variable("N", edges=[0, 1, 2, math.inf]), [LEVEL], lambda level: stats.poisson(1 + level))
    assert table.values[:, :2] == pytest.approx(np.exp([[-1], [-2]]) * [[1, 1], [1, 2]])
    table = bw.equation(bw.Variable("N", 3), [UNIT], lambda p: stats.binom(2, p))
    assert table.values.ravel() == pytest.approx([1 / 3] * 3, abs=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda level, x: math.nan if level else x, "Level=high, A=0 to 1: it gives NaN"),
        (lambda level, x: np.sqrt(x - level / 2), "Level=high, A=0 to 1: it gives NaN"),
        (lambda level, x: math.sqrt(x - level / 2), "Level=high, A=0 to 1: math domain|expected a nonneg"),
        (lambda level, x: (x - 1) ** 0.5, "Level=low, A=0 to 1: .* no real number"),
        (lambda level, x: x / level, "Level=low, A=0 to 1: .*by zero"),
        (lambda level, x: x + level, "Level=high, A=0 to 1: .* outside the intervals of Z"),
        (lambda level, x: x * 1.0001, "Level=low, A=0 to 1: .* outside the intervals of Z"),
        (lambda level, x: statistics.NormalDist(x, 0.1), "Level=low, A=0 to 1: .* outside the intervals of Z"),
        (lambda level, x: statistics.NormalDist(math.nan), "Level=low, A=0 to 1: .*NaN"),
        (lambda level, x: None, "Level=low, A=0 to 1: None is a gap"),
    ],
)
def test_a_fault_names_the_variable_and_the_parents_states(function, message):
    with pytest.raises(bw.ModelError, match=f"equation of Z fails, where {message}"):
        bw.equation(bw.Variable("Z", edges=[0, 0.5, 1]), [LEVEL, UNIT], function)


def test_too_many_combinations_are_refused_at_once():
    with pytest.raises(bw.ModelError, match="the limit is 262,144"):
        bw.equation(UNIT, [bw.Variable(n, edges=range(101)) for n in range(3)], max)
