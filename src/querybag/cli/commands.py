"""The command line. Results go to standard output; progress and errors go to standard error."""

import gc
import io
import sys

import typer

from querybag.cli import asking, connecting, demo, inspecting, labelling, learning, printing, running
from querybag.cli.arguments import MISTAKE
from querybag.schema.errors import QuerybagError

COLLECT_AFTER = 100_000  # new objects; with Python's 700, a short command spends a tenth of its time collecting

app = typer.Typer(
    help="Learn what a site's queries mean from its catalog and clicks, and search better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(demo.demo)
app.command()(inspecting.inspect)
for command in (learning.build, learning.train, learning.evaluate, learning.bench, learning.enrich, learning.insights):
    app.command()(command)
for labeller in (labelling.readiness, labelling.judge, labelling.invent, labelling.describe):
    app.command()(labeller)
for question in (asking.search, asking.similar, asking.explain, asking.understand, asking.suggest):
    # A query may start with a minus.
    app.command(context_settings={"ignore_unknown_options": True})(question)
for batch in (asking.search_many, asking.understand_many, asking.rerank):
    app.command()(batch)
for change in (
    running.serve,
    running.upsert,
    running.delete,
    running.forget,
    running.rules,
    running.rollback,
    running.status,
    connecting.sync,
    connecting.export,
):
    app.command()(change)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a title may have letters that the terminal lacks
    gc.set_threshold(COLLECT_AFTER)
    try:
        app()
    except QuerybagError as error:
        print(f"error: {printing.plain(error)}", file=sys.stderr)
        sys.exit(MISTAKE)
    finally:
        gc.freeze()  # or leaving would look through all that was imported
