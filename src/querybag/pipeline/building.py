"""`build`: files to a published index. Over an existing one, it replaces the catalog and keeps the evidence."""

from dataclasses import replace
from pathlib import Path

from querybag.encoders.encoder import Encoder
from querybag.engines.reading import catalog_from, clicks_from
from querybag.enrichment.filling import check_fields
from querybag.inputs.catalog import read_again, read_catalog, read_history
from querybag.inputs.feedback import read_feedback
from querybag.inputs.rules import read_rules
from querybag.inputs.sources import Source
from querybag.inputs.spans import read_spans
from querybag.inputs.toml import Toml
from querybag.pipeline.checkpoints import Checkpoints
from querybag.pipeline.cluster import Workers
from querybag.pipeline.corpus import Corpus, vectors_of
from querybag.pipeline.embedding import embed, make_space
from querybag.pipeline.enriching import with_values
from querybag.pipeline.intake import keep, outcome, take_in
from querybag.pipeline.learning import Learner
from querybag.pipeline.publishing import publishing, set_rules
from querybag.retrieval.generation import Generation, make_generation
from querybag.schema.progress import Progress
from querybag.schema.reports import Training
from querybag.schema.settings import Settings
from querybag.store.database import Database
from querybag.store.folder import Store


def build_index(
    store: Store,
    catalog: Source,
    judgments: Source,
    clicks: Source,
    history: Source,
    spans: Source,
    rules: Toml | None,
    settings: Settings,
    workers: Workers,
    progress: Progress,
) -> Training:
    listed, catalog_reports = read_catalog(catalog_from(catalog, settings), settings)
    former, history_reports = read_history(history, settings, listed)
    tables = read_feedback(judgments, clicks_from(clicks, settings), settings) + read_spans(spans, settings)
    read = None if rules is None else read_rules(rules, settings)

    with store.learning() as database:
        live, number = database.state(), database.next_number()
        stored = [document for document in database.each_document() if document.id not in listed]
        former = {document.id: document.fields for document in stored} | former
        evidence = take_in(database, tables, listed.keys() | former.keys(), number, settings)
        # A listing that has just left is kept without evidence too: its last clicks may be yet to come.
        kept = evidence.ids() | {document.id for document in stored if document.listed}
        departed = {id_: fields for id_, fields in former.items() if id_ in kept}

        before = store.load(Generation, "generation", live.generation) if live else None
        space = make_space(store, settings, _space_of_same_encoder(before, settings), progress)
        encoder = Encoder(store.part("space", space))
        checkpoints = Checkpoints(store)
        documents = embed(
            listed,
            departed,
            database.each_document(),
            space,
            encoder,
            settings,
            progress,
            checkpoints,
            workers.embedder,
        )
        vectors = vectors_of(documents[: len(listed)], encoder)
        generation = make_generation(number, space, sorted(listed.items()), vectors, settings, progress)
        if before and before.enriched:
            generation = with_values(generation, check_fields(generation, progress)[0], progress)

        corpus = Corpus.of(generation, documents[len(listed) :], encoder)
        feedback = corpus.feedback(evidence, workers.counter)
        learned = Learner(corpus, progress).learn(feedback, evidence.labelled(), number)

        with publishing(store, database, generation, learned.model, progress):
            database.run("DELETE FROM documents WHERE change <= ?", number)
            _carry_over(database, generation, encoder, progress)
            database.put_documents(documents, number, "IGNORE")
            keep(database, evidence, number, settings)
            if read is not None:
                set_rules(database, read)
        checkpoints.clear()
    inputs = [*catalog_reports, *history_reports, *(table.report() for table in tables)]
    return outcome(learned, feedback, inputs, generation)


def _carry_over(database: Database, generation: Generation, encoder: Encoder, progress: Progress) -> None:
    """What was upserted or deleted while the build ran is newer than its files, and stands."""
    late, settings = database.documents(), generation.settings
    fields = read_again({document.id: document.fields for document in late}, settings)
    documents = embed(fields, {}, late, generation.space, encoder, settings, progress)
    listed = {document.id for document in late if document.listed}
    database.put_documents((replace(d, listed=d.id in listed) for d in documents), generation.change + 1)


def _space_of_same_encoder(before: Generation | None, settings: Settings) -> str | None:
    """So that a rebuild needs no network. A folder is read again, as its model may have been replaced."""
    if before is None or Path(settings.encoder.name).is_dir():
        return None
    return before.space if before.settings.encoder == settings.encoder else None
