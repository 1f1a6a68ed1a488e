"""Numbers as pictures show them. The explorer's page/numbers.js follows the same rules."""

from __future__ import annotations


def percent(probability: float) -> str:
    """Only what is certain reads as 0% or 100%, and a rare event keeps two digits.

    >>> [percent(p) for p in (0, 3.51e-8, 1e-4, 0.0005, 0.256, 0.9995, 0.99999, 1)]
    ['0%', '3.5e-8', '0.01%', '0.05%', '25.6%', '99.95%', '>99.99%', '100%']
    """
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability < 0.0000995:
        return f"{probability:.2g}".replace("e-0", "e-")
    if probability < 0.00995:
        return f"{100 * probability:.2g}%"
    return f"{probability:.1%}" if probability < 0.999 else f"{probability:.2%}" if probability < 0.99995 else ">99.99%"


def amount(number: float, digits: int = 6) -> str:
    """A utility or an entry of a table. Like money, it keeps all its whole digits.

    >>> [amount(x) for x in (22.5, 261_900.4, -12_345_678.9, 1 / 3)], amount(261_912, 4)
    (['22.5', '261,900', '-12,345,679', '0.333333'], '261,912')
    """
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"
