"""Policy files: CSV for a spreadsheet, and JSON that can be edited and followed."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from bucketwise.algebra.variables import repeated
from bucketwise.errors import QueryError
from bucketwise.formats.atomic import write_files
from bucketwise.formats.source import FilePath, Source, split_suffix
from bucketwise.formats.spreadsheets import csv_text

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
JSON_FORM = '{"decision": "option"} or {"decision": [{"when": {"variable": "state"}, "choose": "option"}, ...]}'


def save_policies(policies: Mapping[str, Any], path: FilePath) -> None:
    """Write every row of some policies to a file, which is replaced whole or not at all.

    Args:
        policies: A `Policy` for each decision, by name, as `meu` gives them.
        path: A .csv or .tsv file gets a line for each row and option. A .json file can be edited, and read back by
            `read_policies`.

    Raises:
        QueryError: The suffix is none of these.
        BucketwiseError: The file cannot be written.

    For example, `save_policies(meu(diagram).policies, "plan.json")`.
    """
    suffix = policy_suffix(path)
    pieces = _json_text(policies) if suffix == ".json" else csv_text(_lines(policies), SEPARATORS[suffix])
    write_files({os.fspath(path): pieces})


def policy_suffix(path: FilePath) -> str:
    if (suffix := split_suffix(path)[1]) not in (".json", *SEPARATORS):
        raise QueryError(f"cannot write {path}: policies are written as .csv, .tsv or .json")
    return suffix


def _lines(policies: Mapping[str, Any]) -> Iterator[list[object]]:
    yield ["decision", "when", "option", "expected utility", "best"]
    for name, policy in policies.items():
        for rule in policy.listing().rules:
            when = ", ".join(f"{variable}={state}" for variable, state in rule["when"].items())
            nodes = [
                f"{words} {rule[key]}" for key, words in (("after", "after node"), ("node", "to node")) if key in rule
            ]
            for option, utility in rule.get("utilities", {rule["choose"]: ""}).items():
                is_best = option in rule.get("best", [option])
                yield [name, "; ".join(filter(None, [when, *nodes])), option, utility, "yes" if is_best else "no"]


def _json_text(policies: Mapping[str, Any]) -> Iterator[str]:
    """One row to a line, so that millions of them are never held at once."""
    yield "{"
    for at, (name, policy) in enumerate(policies.items()):
        yield f"{',' if at else ''}\n{json.dumps(name)}: {{"
        observes, count, rules, _ = policy.listing()
        yield f'"observes": {json.dumps(observes)}, "row_count": {count}, "rows": ['
        for number, rule in enumerate(rules):
            yield f"{',' if number else ''}\n  {json.dumps(rule)}"
        yield "\n]}"
    yield "\n}\n"


def read_policies(path: FilePath) -> dict[str, Any]:
    """The policies in a JSON file, as `expected_utility` and `InfluenceDiagram.following` take them.

    Args:
        path: A file from `save_policies`, or one that maps each decision to an option or to a list of rules such as
            `{"when": {"Result": "closed"}, "choose": "yes"}`.

    Raises:
        QueryError: The file cannot be read, or has another form.

    For example, `expected_utility(diagram, read_policies("plan.json"))`.
    """
    source = Source.read(path, QueryError)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise source.error(f"{repeated(key for key, _ in pairs)!r} is given twice")
        return found

    try:
        # A number stays text, so 0.50 finds the state "0.50".
        document = json.loads(source.text, object_pairs_hook=unique, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise source.error(f"policies are read from JSON, and this is not valid: {error.msg}", error.pos) from None
    except RecursionError:
        document = None
    if not isinstance(document, dict):
        raise source.error(f"policies must have the form {JSON_FORM}")
    for name, each in document.items():
        if isinstance(each, dict) and each.get("rows", ()) is None:
            raise source.error(f"the rows of {name} are left out; --policies FILE.json writes them all")
    return {name: each.get("rows", each) if isinstance(each, dict) else each for name, each in document.items()}
