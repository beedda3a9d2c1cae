"""`querybag demo`: the bundled Tabler icons, with their makers' tags as queries."""

import gzip
import json
import os
import secrets
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from csv import DictReader
from itertools import zip_longest
from pathlib import Path
from socket import create_connection
from typing import Annotated
from urllib.parse import quote, urlsplit

from typer import Option

import querybag
from querybag.cli.arguments import Port
from querybag.cli.printing import print_table, print_training, say

ICONS = Path(__file__).with_name("icons")
_MODES = ("keyword", "base", "best")
_QUERIES = ("pet", "breakfast", "shoping cart")
_DRAWING = (
    "<svg xmlns='http://www.w3.org/2000/svg' width='28' height='28' viewBox='0 0 24 24' fill='none' color='#222' "
    "stroke='#222' stroke-width='1.75' stroke-linecap='round' stroke-linejoin='round'>{}</svg>"
)


def demo(
    serve: Annotated[bool, Option("--serve", help="Then open the workbench on it.")] = False,
    port: Port = 8000,
    keep: Annotated[Path | None, Option(metavar="DIR", help="Build the index here, to try it afterwards.")] = None,
) -> None:
    """Build the bundled icon catalog, and compare the modes on it."""
    from querybag.server import running

    port = running.free_port("127.0.0.1", port) if serve else port  # before the build, not after
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = keep or Path(scratch)
        _compare(querybag.build(folder, list(_catalog()), judgments=ICONS / "judgments.csv.gz", progress=True))
        if serve:
            token = os.environ["QUERYBAG_TOKEN"] = secrets.token_urlsafe(24)
            running.serve(
                running.Setup(folder), "127.0.0.1", port, 1, lambda at: _open(f"{at}#q=breakfast&token={token}")
            )


def _catalog() -> Iterator[dict[str, str]]:
    drawings = json.loads(gzip.decompress((ICONS / "drawings.json.gz").read_bytes()))
    for row in DictReader(gzip.decompress((ICONS / "catalog.csv.gz").read_bytes()).decode().splitlines()):
        shapes = (f"<{tag} {' '.join(f'{k}={v!r}' for k, v in own.items())}/>" for tag, own in drawings[row["id"]])
        yield row | {"image": "data:image/svg+xml," + quote(_DRAWING.format("".join(shapes)), " '=/:")}


def _open(address: str) -> None:
    """Once the service listens. The token stands after the #, which a browser sends to no one."""

    def wait() -> None:
        while True:
            with suppress(OSError), create_connection(("127.0.0.1", urlsplit(address).port or 80)):
                break
            time.sleep(0.2)
        print(f"\nThe workbench is at {address}\nPress Ctrl+C to stop.", flush=True)
        webbrowser.open(address)

    threading.Thread(target=wait, daemon=True).start()


def _compare(index: querybag.Index) -> None:
    for query in _QUERIES:
        results = [index.search(query, k=5, mode=mode) for mode in _MODES]
        corrected = results[-1].understanding.corrected
        reading = f", read as {corrected!r}" if corrected != query else ""
        say()
        say(f"{query!r}{reading} ({'a tag that it was trained on' if index.bag(query) else 'not trained on'})")
        titles = zip_longest(*([hit.fields["title"] for hit in found.hits] for found in results), fillvalue="-")
        print_table(list(_MODES), [list(row) for row in titles], text_columns=len(_MODES))
    say()
    if index.training:
        print_training(index.training)
