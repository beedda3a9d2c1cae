"""Make new folders live, go back to a kept model, or change the rules: each in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from querybag.retrieval.generation import Generation
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.rules import Rules
from querybag.search.snapshot import Model
from querybag.store.database import Database
from querybag.store.folder import Store

PUBLISHING = "Publishing"


@contextmanager
def publishing(
    store: Store, database: Database, generation: Generation | None, model: Model | None, progress: Progress
) -> Iterator[None]:
    """What is written to the database within becomes live together with them."""
    progress(PUBLISHING, 0, 1)
    documents = None if generation is None else store.save("generation", generation)
    learned = None if model is None else store.save("model", model)
    with database.changing() as number:
        yield
        if generation is not None and documents:
            database.set_generation(generation.space, documents, generation.change)
        if model is not None and learned:
            database.add_model(learned, model.change, number)
    database.empty_log()
    progress(PUBLISHING, 1, 1)


def roll_back(store: Store, version: int | None) -> int:
    with store.database("write") as database, database.changing() as number:
        live, *others = (model.version for model in store.state(database).models)
        if version is None and not (version := max((other for other in others if other < live), default=0)):
            raise InputError(
                f"{store.path}: no model older than version {live} is kept, so there is none to go back to."
            )
        if version not in (live, *others):
            raise InputError(
                f"{store.path}: version {version!r} is not kept. Those that are: {sorted([live, *others])}."
            )
        database.run("UPDATE models SET made_live = ? WHERE version = ?", number, int(version))
    return int(version)


def set_rules(database: Database, rules: Rules) -> None:
    database.run("UPDATE state SET rules = ?", rules.dumps())
