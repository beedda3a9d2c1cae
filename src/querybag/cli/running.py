"""The commands that change or serve a live index."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import querybag
from querybag.cli import printing
from querybag.cli.arguments import Engine, EngineQuery, Folder, Host, Json, Policy, Port, Vectors, connections, lines_of
from querybag.schema.errors import InputError
from querybag.schema.settings import ENGINE_SECONDS

Ids = list[str] | None
MAX_USUAL_WORKERS = 4  # each takes memory of its own


def serve(
    folder: Folder,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, max=256, help="By default one for each core, up to 4.")
    ] = None,
    pictures: Annotated[Path | None, Option(metavar="DIR", help="Where the catalog's image paths start.")] = None,
    engine: Engine = None,
    policy: Policy = "first",
    engine_query: EngineQuery = None,
    vectors: Vectors = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long the engine may take.")] = ENGINE_SECONDS,
) -> None:
    """Serve an index or a bundle over HTTP, with a workbench at /. Writes need the token in QUERYBAG_TOKEN."""
    from querybag.encoders.hardware import cores
    from querybag.server.running import Setup, serve

    def announce(address: str) -> None:
        writes = (
            "" if os.environ.get("QUERYBAG_TOKEN", "").strip() else " Writes are refused: QUERYBAG_TOKEN is not set."
        )
        print(f"Serving on {address}{writes}", file=sys.stderr, flush=True)

    opening = connections(engine, policy, engine_query, vectors) | {"timeout": timeout}
    serve(Setup(folder, pictures, opening), host, port, workers or min(cores(), MAX_USUAL_WORKERS), announce)


def upsert(
    folder: Folder,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Rows as in a catalog.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Add or replace documents. A row with no title changes only the fields that it gives."""
    update = querybag.open(folder).upsert(files, progress=sys.stderr.isatty())
    done = f"{update.changed:,} changed, {update.embedded:,} of them embedded; {update.unchanged:,} needed no change."
    done += f" {update.unread_pictures:,} have a picture that cannot be read." * bool(update.unread_pictures)
    printing.print_json(update) if as_json else printing.say(done)


def delete(
    folder: Folder,
    ids: Annotated[Ids, Argument(metavar="ID...", show_default=False)] = None,
    file: Annotated[
        Path | None, Option("--ids", metavar="FILE", help="An id on each line; - for standard input.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Take documents out of the catalog. Their clicks still teach."""
    if not ids and not file:
        raise InputError("Give the ids after the folder, or with --ids FILE.")
    update = querybag.open(folder).delete([*(ids or ()), *(lines_of(file) if file else ())])
    done = f"{update.changed:,} deleted; {update.unchanged:,} were not in the catalog."
    printing.print_json(update) if as_json else printing.say(done)


def forget(
    folder: Folder,
    user: Annotated[Ids, Option(metavar="ID", help="Erase this user's events. May be repeated.")] = None,
    session: Annotated[Ids, Option(metavar="ID", help="Erase this session's events. May be repeated.")] = None,
    document: Annotated[Ids, Option(metavar="ID", help="Erase it with its evidence. May be repeated.")] = None,
    as_json: Json = False,
) -> None:
    """Erase users' events, or documents, for good. The next train unlearns them."""
    index = querybag.open(folder)
    gone = index.forget(user=user or (), session=session or (), document=document or (), progress=sys.stderr.isatty())
    done = f"Erased {gone.events:,} events, {gone.judgments:,} judgments and {gone.documents:,} documents."
    left = ["The models know them until you run `querybag train`."] if gone.events or gone.documents else []
    printing.print_json(gone) if as_json else printing.say(done, *left)


def rules(folder: Folder, file: Annotated[Path, Argument(metavar="FILE.toml", show_default=False)]) -> None:
    """Replace the index's rules. An empty file removes them all."""
    unknown = querybag.open(folder).set_rules(file)
    printing.say("The rules are live.", *(f"  not in the catalog now: {id_}" for id_ in unknown))


def rollback(
    folder: Folder, version: Annotated[int | None, Argument(metavar="[VERSION]", show_default=False)] = None
) -> None:
    """Make the previous model live, or any that is kept. The catalog stays as it is."""
    printing.say(f"Model {querybag.open(folder).rollback(version)} is live.")


def status(folder: Folder, as_json: Json = False) -> None:
    """Show the catalog's size and fields, and the kept models."""
    found = querybag.open(folder).status()
    models = (f"Model {v}, from {when}{' (live)' * (v == found.model)}" for v, when in found.models.items())
    fields = ", ".join(f"{name} ({kind})" for name, kind in found.fields.items() if name not in ("id", "title"))
    lines = (f"{found.documents:,} documents", f"Fields: {fields or 'none to filter by'}", *models)
    printing.print_json(found) if as_json else printing.say(*lines)
