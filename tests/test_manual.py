"""What the manual says of the code, apart from its examples."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import bucketwise as bw

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rows(page):
    return re.findall(r"^\| (.*) \|$", (DOCS / "reference" / page).read_text(encoding="utf-8"), re.MULTILINE)


def test_each_algorithm_is_named_in_its_file():
    missing = []
    for row in [row for row in rows("algorithms.md") if row.endswith(("py)", "pp)"))]:
        names, *_, link = row.split(" | ")
        source = (DOCS / "reference" / link.partition("](")[2][:-1]).read_text(encoding="utf-8").lower()
        missing += [name for name in names.split(", ") if name.lower() not in source]
    assert missing == []


def test_the_calls_in_the_api_reference_have_the_real_parameters():
    calls = re.findall(r"`(\w+)\(([\w, =]+)\)`", " ".join(rows("api.md")))
    others = {("save", "path"), ("sensitivity", "diagram, evidence=")}  # a method, and one use of a function
    checked = [call for call in calls if call[0] in bw.__all__ and call not in others]
    assert len(checked) > 50
    for name, shown in checked:
        real, given = list(inspect.signature(getattr(bw, name)).parameters), shown.split(", ")
        positional = [each for each in given if not each.endswith("=")]
        assert positional == real[: len(positional)], name
        assert {each.rstrip("=") for each in given} <= set(real), name


@pytest.mark.parametrize("name", [name for name in bw.__all__ if inspect.isclass(getattr(bw, name))])
def test_a_class_has_the_attributes_that_its_docstring_lists(name):
    kind = getattr(bw, name)
    assert kind.__doc__
    assert not kind.__doc__.startswith(f"{name}(")  # what a dataclass gets by default
    listed = inspect.getdoc(kind).partition("Attributes:\n")[2].partition("\n\n")[0]
    fields = {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    assigned = re.findall(r"self\.(\w+)", inspect.getsource(kind))
    known = {*dir(kind), *fields, *inspect.get_annotations(kind), *assigned}
    assert set(re.findall(r"^    (\w+):", listed, re.MULTILINE)) <= known
