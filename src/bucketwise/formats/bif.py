"""BIF, the Bayesian Interchange Format, as bnlearn, JavaBayes, aGrUM and pgmpy write it."""

from __future__ import annotations

import re

from bucketwise.formats.parsing import rows
from bucketwise.formats.parsing.draft import Draft
from bucketwise.formats.parsing.properties import Properties, key_and_value
from bucketwise.formats.parsing.scanner import C_COMMENTS, STRING, Scanner, Syntax, prose
from bucketwise.formats.source import Source
from bucketwise.models.base import Model

SYNTAX = Syntax(C_COMMENTS, ("//", "/*"), "{}(),;|")
DISCRETE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{", re.IGNORECASE)
PROPERTY = re.compile(rf'\bproperty\b((?:[^";]++|{STRING})*+)', re.DOTALL | re.IGNORECASE)
# An empty network block without its closing brace, which one library writes.
UNCLOSED = re.compile(rb"(?:\xef\xbb\xbf)?\s*+network\s[^{}]*+\{(?=\s*+variable\s)", re.IGNORECASE)


def read(source: Source) -> Model:
    return read_with_draft(source)[0]


def read_with_draft(source: Source) -> tuple[Model, Draft]:
    if unclosed := UNCLOSED.match(source.data):
        source = Source(source.path, unclosed[0] + b"}" + source.data[unclosed.end() :])
    scanner, draft, blocks = Scanner(source, SYNTAX), Draft(source), []
    while scanner.token:
        if scanner.token.lower() == "probability":
            blocks.append(rows.Block.scan(scanner))
        elif scanner.accept("variable"):
            _variable(scanner, draft)
        elif scanner.accept("network"):
            draft.name = " ".join(scanner.names(scanner.until("{")))
            body = scanner.until("}")
            if re.search(r"\bvariable\s++[^\s{]++\s*+\{", PROPERTY.sub("", body.text)):
                raise scanner.error("this network block is not closed before the first variable; add a '}'", body.at)
            draft.private = Properties(map(property_of, PROPERTY.findall(body.text))).private
        elif not scanner.accept(";"):
            raise scanner.unexpected("'network', 'variable' or 'probability'")
    for block in blocks:
        rows.define(draft, scanner, block, lambda parent: draft.nodes[parent.name].written or parent)
    if scanner.text != source.text or any(word in scanner.text for word in ("property", "Property", "PROPERTY")):
        draft.keep_file(__name__)
    return draft.build(), draft


def _variable(scanner: Scanner, draft: Draft) -> None:
    at, name, states, found = scanner.at, scanner.name(), None, []
    scanner.expect("{")
    while scanner.token != "}":
        if states is None and (header := DISCRETE.match(scanner.text, scanner.at)):
            states = rows.declared_states(scanner, name, header)
        elif statement := PROPERTY.match(scanner.text, scanner.at):
            found.append(property_of(statement[1]))
            if scanner.text[statement.end() : statement.end() + 1] != ";":
                raise scanner.error("the file ends before the ';' that closes this")
            scanner.seek(statement.end() + 1)
        elif scanner.token.lower() == "type":
            raise scanner.error(f"{name} needs one type, of the form 'type discrete [ 2 ] {{ no, yes }};'")
        else:
            raise scanner.unexpected("'type', 'property' or '}'")
    scanner.take()
    if found:
        Properties(found).declare(draft, name, states or [], at)
    else:
        draft.declare(name, states or [], at)


def property_of(text: str) -> tuple[str, str]:
    """The key and the value in what follows the word `property`. The whole, or the value, may be one string."""
    key, value = key_and_value(_bare(text.strip()))
    return key, _bare(value)


def _bare(text: str) -> str:
    return prose(text[1:-1]) if len(text) > 1 and text[0] == text[-1] == '"' else text
