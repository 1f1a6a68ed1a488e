"""The commands about models as such: converting them, and listing the examples."""

from __future__ import annotations

from bucketwise.algebra.tabular import Sheet
from bucketwise.cli.command import DO, MODEL, RECALL, STEPS, Reply, argument, command
from bucketwise.cli.request import EXAMPLE, Request, noting
from bucketwise.examples import catalogue
from bucketwise.formats.files import save


@command(
    MODEL, argument("output", metavar="OUT", help="the file to write; its suffix gives the format"), DO, STEPS, RECALL
)
def convert(request: Request) -> Reply:
    model = request.model
    with noting():
        save(model, request.args.output)
    return Reply(lambda: {"written": request.args.output}, lambda: [f"Wrote {request.args.output}"])


@command()
def examples(request: Request) -> Reply:
    about = catalogue.examples()
    rows = [(EXAMPLE + name, line) for name, line in about.items()]
    return Reply(lambda: {"examples": about}, lambda: [Sheet(("model", "about"), rows, len(rows))])
