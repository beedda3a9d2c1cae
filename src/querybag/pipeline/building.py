"""`build`: files to a published index. Over an existing one, it replaces the catalog and keeps the evidence."""

from pathlib import Path

from querybag.encoders.encoder import Encoder
from querybag.enrichment.filling import check_fields
from querybag.inputs.catalog import read_catalog, read_history
from querybag.inputs.feedback import read_feedback
from querybag.inputs.sources import Source
from querybag.inputs.spans import read_spans
from querybag.pipeline.corpus import Corpus, vectors_of
from querybag.pipeline.embedding import embed, make_space
from querybag.pipeline.enriching import with_values
from querybag.pipeline.intake import outcome, take_in
from querybag.pipeline.learning import Learner
from querybag.retrieval.generation import make_generation
from querybag.schema.progress import Progress
from querybag.schema.reports import Training
from querybag.schema.settings import Settings
from querybag.store.database import Change
from querybag.store.folder import Store
from querybag.store.records import load_record, save_record


def build_index(
    store: Store,
    catalog: Source,
    judgments: Source,
    clicks: Source,
    history: Source,
    spans: Source,
    settings: Settings,
    progress: Progress,
) -> Training:
    listed, catalog_reports = read_catalog(catalog, settings)
    former, history_reports = read_history(history, settings, listed)
    tables = read_feedback(judgments, clicks, settings) + read_spans(spans, settings)

    with store.writing() as database:
        live = next(iter(database.changes()), None)
        number = live.number + 1 if live else 1
        stored = database.documents()
        former = {document.id: document.fields for document in stored if document.id not in listed} | former
        evidence = take_in(database, tables, listed.keys() | former.keys(), number)
        # A listing that has just left is kept without evidence too: its last clicks may be yet to come.
        kept = evidence.ids() | {document.id for document in stored if document.listed}
        departed = {id_: fields for id_, fields in former.items() if id_ in kept}

        space = make_space(store, settings, _space_of_same_encoder(store, live, settings), progress)
        encoder = Encoder(store.part("space", space))
        documents = embed(listed, departed, stored, space, encoder, settings, progress)
        vectors = vectors_of(documents[: len(listed)], encoder)
        generation = make_generation(number, space, sorted(listed.items()), vectors, settings, progress)
        if any(change.kind == "enrich" for change in database.changes()):
            generation = with_values(generation, check_fields(generation, progress)[0], progress)

        corpus = Corpus.of(generation, documents[len(listed) :], encoder)
        feedback = corpus.feedback(evidence)
        learned = Learner(corpus, progress).learn(feedback, evidence.labelled(), number)

        change = Change(number, "build", space, generation=str(number), model=str(number))
        save_record(generation, store.new_part("generation", change.generation))
        save_record(learned.model, store.new_part("model", change.model))
        store.publish(database, change, evidence, documents)
    inputs = [*catalog_reports, *history_reports, *(table.report() for table in tables)]
    return outcome(learned, feedback, inputs, len(listed))


def _space_of_same_encoder(store: Store, live: Change | None, settings: Settings) -> str | None:
    """So that a rebuild needs no network. A folder is read again, as its model may have been replaced."""
    if live is None or Path(settings.encoder.name).is_dir():
        return None
    with store.explained("read", ValueError, TypeError):
        before = load_record(Settings, store.part("generation", live.generation) / "settings")
    return live.space if before.encoder == settings.encoder else None
