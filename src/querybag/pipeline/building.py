"""`build`: files to a published index. Over an existing one, it replaces the catalog and keeps the evidence."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from querybag.encoders.encoder import Encoder
from querybag.encoders.space import is_tuned
from querybag.engines.reading import catalog_from, clicks_from
from querybag.inputs.catalog import read_again, read_catalog, read_history
from querybag.inputs.feedback import read_feedback
from querybag.inputs.joining import join
from querybag.inputs.rules import read_rules
from querybag.inputs.sources import Source
from querybag.inputs.spans import read_spans
from querybag.inputs.toml import Toml
from querybag.inputs.vectors import read_vectors
from querybag.pipeline.embedding.checkpoints import Checkpoints
from querybag.pipeline.embedding.cluster import Workers
from querybag.pipeline.embedding.drafting import Drafter
from querybag.pipeline.embedding.picturing import Pictures
from querybag.pipeline.embedding.space import embed, make_space
from querybag.pipeline.enriching import enriched
from querybag.pipeline.intake import keep, outcome, take_in
from querybag.pipeline.publishing import publishing, set_rules
from querybag.pipeline.tuning.spaces import SpaceChooser
from querybag.pipeline.tuning.tiers import check_tier, with_tier
from querybag.ranking.tier import Tier
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress
from querybag.schema.reports import Training
from querybag.schema.settings import Settings, TuningSettings
from querybag.store.database import Database
from querybag.store.folder import Store


@dataclass(frozen=True)
class Sources:
    catalog: Source
    judgments: Source
    clicks: Source
    history: Source
    spans: Source
    rules: Toml | None
    vectors: Source
    picture_vectors: Source


def build_index(store: Store, sources: Sources, settings: Settings, workers: Workers, progress: Progress) -> Training:
    listed, settings, inputs = read_catalog(catalog_from(sources.catalog, settings), settings)
    former, history_reports = read_history(sources.history, settings, listed)
    tables = read_feedback(sources.judgments, clicks_from(sources.clicks), settings)
    tables += read_spans(sources.spans, settings)
    rules = None if sources.rules is None else read_rules(sources.rules, settings)
    vectors, vector_reports = read_vectors(sources.vectors, listed, "vectors")
    picture_vectors, picture_reports = read_vectors(sources.picture_vectors, listed, "picture vectors")
    pictures = Pictures.find(listed, sources.catalog, settings.pictures, picture_vectors)
    chooser = SpaceChooser(settings, pictures)
    tier = Tier(settings.finetune if settings.finetune.sides == "query" else TuningSettings(), settings.rerank)
    check_tier(tier, is_space_tuned=chooser.has_towers)

    with store.learning() as database:
        live, number = database.state(), database.next_number()
        stored = [document for document in database.each_document() if document.id not in listed]
        former = {document.id: document.fields for document in stored} | former
        join(tables, known := listed.keys() | former.keys(), listed.items)
        evidence = take_in(database, tables, known, number, settings)
        # A listing that has just left is kept without evidence too: its last clicks may be yet to come.
        kept = evidence.ids() | {document.id for document in stored if document.listed}
        departed = {id_: fields for id_, fields in former.items() if id_ in kept}

        before = store.load(Generation, "generation", live.generation) if live else None
        space = make_space(store, settings, _reusable_space(store, before, settings), progress, is_given=bool(vectors))
        drafter = Drafter(store, listed, departed, settings, progress, workers.embedder)
        enrich = partial(enriched, database=database, progress=progress) if before and before.enriched else None
        draft = drafter.draft(number, space, database.each_document(), vectors, enrich)
        feedback = draft.corpus.feedback(evidence, workers.counter)
        draft, learner, fitted = chooser.choose(drafter, draft, feedback, evidence.labelled(), number)
        learned = learner.finish(with_tier(learner, fitted, tier, feedback, Checkpoints(store), progress), feedback)

        generation = draft.corpus.generation
        with publishing(store, database, generation, learned.model, progress):
            database.run("DELETE FROM documents WHERE change <= ?", number)
            _carry_over(database, generation, draft.corpus.encoder, progress)
            database.put_documents(draft.documents, number, "IGNORE")
            keep(database, evidence, number, settings)
            if rules is not None:
                set_rules(database, rules)
        Checkpoints(store).keep_only(chooser.reusable)
    inputs += [*history_reports, *vector_reports, *picture_reports, *chooser.reports]
    return outcome(learned, feedback, [*inputs, *(table.report() for table in tables)], draft.corpus)


def _carry_over(database: Database, generation: Generation, encoder: Encoder, progress: Progress) -> None:
    """What was upserted or deleted while the build ran is newer than its files, and stands."""
    late, settings = database.documents(), generation.settings
    fields = read_again({document.id: document.fields for document in late}, settings)
    documents = embed(fields, {}, late, generation.space, encoder, settings, progress)
    listed = {document.id for document in late if document.listed}
    database.put_documents((replace(d, listed=d.id in listed) for d in documents), generation.change + 1)


def _reusable_space(store: Store, before: Generation | None, settings: Settings) -> str | None:
    """So that a rebuild needs no network. A folder is read again, as its model may have been replaced."""
    if before is None or Path(settings.encoder.name).is_dir() or is_tuned(store.part("space", before.space)):
        return None
    return before.space if before.settings.encoder == settings.encoder else None
