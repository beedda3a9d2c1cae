"""`train`: add evidence and learn again, publishing only what is no worse than what is live."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from querybag.bags.feedback import Feedback
from querybag.encoders.space import TowerEncoder
from querybag.engines.reading import clicks_from
from querybag.evaluation.cases import cases_of
from querybag.evaluation.experiment import experiment, system_of
from querybag.inputs.feedback import read_feedback
from querybag.inputs.joining import join
from querybag.inputs.sources import Source
from querybag.inputs.spans import read_spans
from querybag.learning.corpus import Corpus, departed_from
from querybag.learning.learner import CHOICE_END, MAX_REPORT_QUERIES, MIN_REPORT_QUERIES, Learned, Learner
from querybag.pipeline.embedding.checkpoints import Checkpoints
from querybag.pipeline.intake import keep, outcome, take_in
from querybag.pipeline.publishing import publishing
from querybag.pipeline.tuning.tiers import check_tier, with_tier
from querybag.ranking.tier import Tier
from querybag.retrieval.generation import compacted
from querybag.schema.progress import Progress
from querybag.schema.reports import Scores, Training
from querybag.search.following import Follower
from querybag.search.snapshot import Model

# Two equally good models differ by chance, and a nightly job must not cry wolf. So "worse" is a fall in nDCG@10
# that its interval confirms and that is more than a seed's worth, or one too large to wait for confirmation.
SEED_NOISE, LARGE_FALL = 0.005, 0.03


def train_index(
    follower: Follower,
    judgments: Source,
    clicks: Source,
    spans: Source,
    tier: Callable[[Tier], Tier],
    progress: Progress,
    *,
    publish: bool,
    force: bool,
) -> Training:
    """`tier` turns the live model's slower tier into the one that is asked for."""
    with follower.store.learning() as database:
        number, live = database.next_number(), follower.searcher().snapshot
        settings, is_stale = live.generation.settings, live.generation.change != live.model.catalog_change
        asked, checkpoints = tier(live.model.tier), Checkpoints(follower.store)
        is_both = settings.finetune.sides == "both" and live.encoder.recipe.taught_until > 0
        check_tier(asked, is_space_tuned=is_both or isinstance(live.encoder, TowerEncoder))
        tables = read_feedback(judgments, clicks_from(clicks), settings) + read_spans(spans, settings)
        generation = compacted(live.generation, progress) if is_stale else live.generation
        corpus = Corpus.of(generation, departed_from(generation, database), live.encoder)
        join(tables, corpus.ids, generation.each_listed)
        evidence = take_in(database, tables, corpus.ids, number, settings)
        feedback = corpus.feedback(evidence)

        learner = Learner(corpus, progress, live.model.queries.catalog)
        fitted = learner.fit(feedback, evidence.labelled(), number)
        learned = learner.finish(with_tier(learner, fitted, asked, feedback, checkpoints, progress), feedback)
        checkpoints.drop_tunings()
        # A model that knows what has been erased must go, however good it is.
        must_go = live.model.change < follower.view().state.erased
        contest = None if must_go else _contest(learner, learned, live.model, feedback, progress)
        report = outcome(learned, feedback, [table.report() for table in tables], corpus, contest)

        refused = contest is not None and _is_worse(contest) and not force
        if publish:
            model = None if refused else learned.model
            with publishing(follower.store, database, generation if is_stale else None, model, progress):
                keep(database, evidence, number, settings)
    if refused:
        kept = " The new evidence is kept." if publish else ""
        return replace(
            report, published=False, refused=True, message=f"The new model is worse than the live one.{kept}"
        )
    return replace(report, published=publish)


def _contest(learner: Learner, new: Learned, live: Model, feedback: Feedback, progress: Progress) -> Scores | None:
    """Both models on the report's part, which neither was fitted on, each with its own evidence less that part."""
    before, after = feedback.between(0, CHOICE_END), feedback.between(CHOICE_END, 1)
    if live.fitted_until is not None:  # older clicks that are added late move the cut back
        after = replace(after, votes=after.votes.filter((pl.col("timestamp") >= live.fitted_until).fill_null(True)))
    cases = cases_of(after, learner.corpus.ids, MAX_REPORT_QUERIES)
    if len(cases) < MIN_REPORT_QUERIES:
        return None
    reported = new.held_out.results if new.held_out else []
    pages = {result.query: result.rankings["best"] for result in reported}  # the new model has answered these already
    is_reported = len(pages) == len(reported) and all(case.query in pages for case in cases)
    systems = {
        "live": system_of(learner.searcher(live, before.as_of(live.change)), "best"),
        "new": (lambda case: pages[case.query])
        if is_reported
        else system_of(learner.searcher(new.model, before), "best"),
    }
    result = experiment(cases, systems, "new", lambda *_: (), "Comparing with the live model", progress)
    return Scores(result.queries, result.metrics, result.differences)


def _is_worse(contest: Scores) -> bool:
    change = contest.differences["live"]["ndcg@10"]
    return change.mean < -LARGE_FALL or (change.high < 0 and change.mean < -SEED_NOISE)
