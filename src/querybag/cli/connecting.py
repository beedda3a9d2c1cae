"""The commands that move data between an index and other systems."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Option

import querybag
from querybag.cli import printing
from querybag.cli.arguments import Folder, Json
from querybag.schema.errors import EngineError


def sync(
    folder: Folder,
    engine: Annotated[str, Option(metavar="URL", help="The index, such as http://localhost:9200/products.")],
    every: Annotated[float | None, Option(metavar="SECONDS", min=1, help="Go on, with this pause.")] = None,
    force: Annotated[bool, Option("--force", help="Even if it deletes more than half of the catalog.")] = False,
    as_json: Json = False,
) -> None:
    """Take over an engine's new, changed and deleted documents."""
    index = querybag.open(folder, engine=engine)
    while True:
        try:
            done = index.sync(force=force, progress=sys.stderr.isatty() and not every)
            said = f"{done.changed:,} changed, {done.embedded:,} of them embedded; {done.deleted:,} deleted."
            printing.print_json(done) if as_json else printing.say(said)
        except EngineError as error:
            if not every or error.status in (401, 403):
                raise
            print(f"{printing.plain(error)} It will be tried again.", file=sys.stderr)
        if not every:
            return
        sys.stdout.flush()
        time.sleep(every)


def export(
    folder: Folder,
    opensearch: Annotated[str | None, Option(metavar="URL", help="An alias, on OpenSearch or Elasticsearch.")] = None,
    shards: Annotated[int, Option(metavar="N", min=1, help="For --opensearch.")] = 1,
    postgres: Annotated[str | None, Option(metavar="URL", help="postgresql://user@host/database#table")] = None,
    synonyms: Annotated[Path | None, Option(metavar="FILE", help="Synonyms in Solr's format.")] = None,
    parquet: Annotated[Path | None, Option(metavar="DIR", help="Head queries, bags and vectors.")] = None,
    bundle: Annotated[Path | None, Option(metavar="DIR", help="The model without documents, for replicas.")] = None,
) -> None:
    """Send documents, vectors and what was learned to other systems."""
    targets = {"synonyms": synonyms, "parquet": parquet, "bundle": bundle}
    querybag.open(folder).export(opensearch=opensearch, shards=shards, postgres=postgres, progress=True, **targets)
    printing.say(*(f"Exported to {target}" for target in (*targets.values(), postgres, opensearch) if target))
