"""Results in the types that JSON has."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar


class Result:
    """Gives a result its `to_dict`."""

    __slots__ = ()

    # The attributes that go into it. By default they are the public fields of a dataclass, or else its items.
    _KEYS: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[Any, Any]:
        """The result in plain types, fit for `json.dumps`. A number that is not finite becomes None."""
        if keys := self._KEYS or [name for name in getattr(self, "__dataclass_fields__", ()) if name[0] != "_"]:
            return {key: plain(getattr(self, key)) for key in keys}
        items: Any = self
        return {
            str(key): plain(each)
            for key, each in (items.items() if isinstance(self, Mapping) else [("ranked", [*items])])
        }


def plain(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if hasattr(value, "aligned"):  # a factor
        return plain(value.to_dict(nested=True) if value.variables else value[()])
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "states"):  # a variable
        return value.name
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        items = value if isinstance(value, Mapping) else value._asdict()
        return {str(key): plain(each) for key, each in items.items()}
    return [*map(plain, value)] if isinstance(value, Iterable) else str(value)
