"""`enrich`: infer what the catalog lacks, and learn again with it. An index that was enriched stays so."""

from dataclasses import replace

import numpy as np

from querybag.enrichment.duplicates import find_duplicates
from querybag.enrichment.filling import check_fields
from querybag.inputs.labels import Label, read_labels
from querybag.inputs.sources import Source
from querybag.learning.corpus import Corpus, departed_from
from querybag.learning.learner import Learner
from querybag.pipeline.publishing import publishing
from querybag.retrieval.generation import Generation, remade
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Enrichment, Filled, InferredQuery, Suspect
from querybag.search.following import Follower
from querybag.store.database import Database
from querybag.store.ledger import read_evidence
from querybag.understanding.adoption import Adopted


def enrich_index(follower: Follower, labels: Source, progress: Progress, *, publish: bool) -> Enrichment:
    with follower.store.learning() as database:
        live = follower.searcher().snapshot
        own, model = remade(live.generation, progress, None), live.model
        new = read_labels(labels, own.settings)
        if new and not len(own.rows_of(id_ for id_, _, _ in new)):
            raise InputError(f"labels: none of the ids, such as {new[0][0][:60]!r}, is in the catalog.")
        filled, suspects = _fill(own, [*_stored(database), *new], progress)
        generation = with_values(own, filled, progress)
        duplicates = find_duplicates(generation, progress)
        if publish:
            corpus = Corpus.of(generation, departed_from(generation, database), live.encoder)
            # Only the evidence of the live model: what came with a refused one must not slip in here.
            taught = read_evidence(database, model.change)
            learner = Learner(corpus, progress, model.queries.catalog)
            fitted = learner.fit(feedback := corpus.feedback(taught), taught.labelled(), model.change)
            model = learner.finish(replace(fitted, model=replace(fitted.model, tier=model.tier)), feedback).model
            with publishing(follower.store, database, generation, model, progress):
                database.insert("labels", ("id", "field", "value"), new, "REPLACE")
    bags = model.queries.memory.bags
    adopted = model.queries.memory.adopted if publish else Adopted.of(bags, own.documents, np.arange(len(own)))
    ids = own.documents.ids.take(own.rows[adopted.keys])
    inferred = [InferredQuery(id_, *entry) for id_ in ids for entry in adopted.queries_of(id_, bags).items()]
    return Enrichment(filled, suspects, duplicates, inferred)


def enriched(generation: Generation, database: Database, progress: Progress) -> Generation:
    return with_values(generation, _fill(generation, _stored(database), progress)[0], progress)


def _stored(database: Database) -> list[Label]:
    return database.run("SELECT id, field, value FROM labels ORDER BY id, field").fetchall()


def _fill(generation: Generation, labels: list[Label], progress: Progress) -> tuple[list[Filled], list[Suspect]]:
    """A label fills a field that its document lacks, and is learned from as the catalog's own values are."""
    given = []
    for (id_, field), value in {(id_, field): value for id_, field, value in labels}.items():
        if any(field not in fields for fields in generation.fields_of(generation.rows_of([id_]))):
            given.append(Filled(id_, generation.title_of(id_), field, value, None, True))
    filled, suspects = check_fields(with_values(generation, given, progress) if given else generation, progress)
    return [*given, *filled], suspects


def with_values(generation: Generation, filled: list[Filled], progress: Progress) -> Generation:
    """The same catalog with inferred values."""
    inferred: dict[str, dict[str, str]] = {}
    for value in filled:
        if value.used:
            inferred.setdefault(value.id, {})[value.field] = value.value
    return remade(generation, progress, inferred)
