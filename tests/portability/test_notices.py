import sys
from pathlib import Path

import pytest

from bucketwise import _native

FOLDER = Path(_native.__file__).parent


@pytest.mark.skipif("site-packages" not in FOLDER.parts, reason="the module was not installed from a wheel")
def test_the_wheel_carries_the_notices_of_what_is_compiled_into_it():
    holders = {"nanobind": ["Wenzel Jakob"], "robin-map": ["Goetghebuer-Planchon"]}
    if sys.platform == "win32":
        holders["winpthreads"] = ["mingw-w64 project", "Lockless Inc."]
    for name, each in holders.items():
        text = (FOLDER / "notices" / f"{name}.txt").read_text(encoding="utf-8")
        assert [words for words in (*each, "AS IS") if words not in text] == []
