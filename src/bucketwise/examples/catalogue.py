"""The examples by name."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, overload

from bucketwise.algebra.names import hyphenated, listing, suggestion
from bucketwise.errors import QueryError

if TYPE_CHECKING:
    from bucketwise.models.constraints import ConstraintNetwork
    from bucketwise.models.diagrams import InfluenceDiagram
    from bucketwise.models.networks import BayesianNetwork

# The module beside this one that builds each example, in a function of the same name.
EXAMPLES = {
    "smoking": "networks",
    "textbook": "networks",
    "student": "networks",
    "circuit": "circuits",
    "map-colouring": "applications",
    "pedigree": "applications",
    "coding": "applications",
    "oil-wildcatter": "decisions",
    "oil-sales": "decisions",
    "used-car": "decisions",
    "pig-farm": "decisions",
    "machine-repair": "decisions",
    "tiger": "decisions",
}


@overload
def example(name: Literal["smoking", "textbook", "student", "circuit", "pedigree", "coding"]) -> BayesianNetwork: ...
@overload
def example(
    name: Literal["oil-wildcatter", "oil-sales", "used-car", "pig-farm", "machine-repair", "tiger"],
) -> InfluenceDiagram: ...
@overload
def example(name: Literal["map-colouring"]) -> ConstraintNetwork: ...
@overload
def example(name: str) -> BayesianNetwork | InfluenceDiagram | ConstraintNetwork: ...
def example(name: str) -> Any:
    """A model that ships with the package. The command `bucketwise examples` has a line about each.

    Args:
        name: A network: "smoking", "textbook", "student", "circuit", "pedigree" or "coding". An influence diagram:
            "oil-wildcatter", "oil-sales", "used-car", "pig-farm", "machine-repair" or "tiger". Or the constraint
            network "map-colouring".

    Raises:
        QueryError: There is no such example.

    >>> example("smoking").parents("XRay")
    ('Cancer', 'Smoking')
    """
    return _built(_known(name))


def examples() -> dict[str, str]:
    """The name of each example, with a line about it."""
    return {name: (_builder(name).__doc__ or "").partition("\n")[0] for name in EXAMPLES}


def _known(name: str) -> str:
    known = hyphenated(name)
    if known not in EXAMPLES:
        hint = suggestion(name, list(EXAMPLES)) or f" The examples are {listing(EXAMPLES)}."
        raise QueryError(f"there is no example {name!r}.{hint}")
    return known


def _builder(name: str) -> Any:
    return getattr(import_module(f"{__package__}.{EXAMPLES[name]}"), name.replace("-", "_"))


@cache
def _built(name: str) -> Any:
    return _builder(name)()
