"""`enrich`: infer what the catalog lacks, and learn again with it. An index that was enriched stays so."""

from dataclasses import replace

import numpy as np
import polars as pl

from querybag.enrichment.duplicates import find_duplicates
from querybag.enrichment.filling import check_fields
from querybag.pipeline.corpus import Corpus
from querybag.pipeline.learning import Learner
from querybag.retrieval.generation import Generation, make_generation
from querybag.schema.progress import Progress
from querybag.schema.reports import Enrichment, Filled, InferredQuery
from querybag.search.snapshot import Snapshot
from querybag.store.folder import Store
from querybag.store.records import save_record
from querybag.understanding.adoption import Adopted


def enrich_index(store: Store, progress: Progress, *, publish: bool) -> Enrichment:
    store.live()
    with store.writing() as database:
        live = database.changes()[0]
        snapshot, number = Snapshot.load(store, live), live.number + 1
        own = with_values(snapshot.generation, None, progress) if snapshot.generation.enriched else snapshot.generation
        filled, suspects = check_fields(own, progress)
        generation, model = replace(with_values(own, filled, progress), change=number), snapshot.model
        duplicates = find_duplicates(generation, progress)
        if publish:
            corpus = Corpus.of(generation, database.documents(departed_only=True), snapshot.encoder)
            evidence = database.evidence()
            learner = Learner(corpus, progress, model.queries.catalog)
            # Only the evidence of the live model: what came with a refused one must not slip in here.
            taught = evidence.where(pl.col("change") <= model.change)
            model = learner.learn(corpus.feedback(taught), taught.labelled(), model.change).model
            change = replace(live, number=number, kind="enrich", generation=str(number), model=str(number))
            save_record(generation, store.new_part("generation", change.generation))
            save_record(model, store.new_part("model", change.model))
            store.publish(database, change, evidence)
    bags = model.queries.memory.bags
    adopted = model.queries.memory.adopted if publish else Adopted.of(bags, own.documents, np.arange(len(own)))
    ids = own.documents.ids.take(own.rows[adopted.keys])
    inferred = [InferredQuery(id_, *entry) for id_ in ids for entry in adopted.queries_of(id_, bags).items()]
    return Enrichment(filled, suspects, duplicates, inferred)


def with_values(generation: Generation, filled: list[Filled] | None, progress: Progress) -> Generation:
    """The same catalog with other inferred values, or with none."""
    documents = generation.documents
    catalog = list(zip(documents.ids, generation.fields_of(np.arange(len(generation))), strict=True))
    inferred: dict[str, dict[str, str]] = {id_: {} for id_, _ in catalog}
    for value in filled or ():
        if value.used:
            inferred[value.id][value.field] = value.value
    guesses = None if filled is None else list(inferred.values())
    return make_generation(
        generation.change, generation.space, catalog, documents.vectors, generation.settings, progress, guesses
    )
