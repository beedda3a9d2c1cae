"""The query path: text -> intent -> match set -> rules -> page -> results."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from querybag.intent.analyst import Intent
from querybag.retrieval.conditions import read_filter
from querybag.schema.requests import Request
from querybag.schema.results import Action, Explanation, Hit, Results
from querybag.schema.variants import new_query_id
from querybag.search import modes
from querybag.search.explaining import explain_hit, explain_row
from querybag.search.highlights import Highlighter
from querybag.search.identifying import identified
from querybag.search.matches import Matches
from querybag.search.paging import Page, Pager
from querybag.search.plausibility import Plausibility
from querybag.search.reading import Reader, Reading
from querybag.search.snapshot import Snapshot
from querybag.understanding.interpreter import Wording


class Searcher:
    def __init__(self, snapshot: Snapshot, encode: Callable[[str], np.ndarray] | None = None) -> None:
        self.snapshot, self.generation, self.reader = snapshot, snapshot.generation, Reader(snapshot, encode)
        self.interpreter, self.analyst = self.reader.interpreter, self.reader.analyst

    def search(self, request: Request) -> Results:
        pager = Pager(request, self.generation)
        reading = self.reader.read(request)
        return self.paged(request, pager, reading, self.matches(reading, request))

    def paged(self, request: Request, pager: Pager, reading: Reading, matches: Matches) -> Results:
        page = pager.page(matches)
        hits = self._hits(page, matches, request)
        return self.results(request, reading, hits, page.total, matches.actions, page.facets)

    def rank(self, wording: Wording, request: Request) -> list[str]:
        """The ids on the page, and nothing else."""
        matches = self.matches(self.reader.read(request, wording), request)
        return self.generation.documents.ids.take(Pager(request, self.generation).page(matches).rows)

    def explain(self, request: Request, id_: str) -> Explanation:
        pager, rows = Pager(request, self.generation), self.generation.rows_of([id_])
        if not len(rows):
            return Explanation("catalog", "No document has this id: it was never added, or was deleted.", None, [], {})
        matches = self.matches(self.reader.read(request), request)
        return explain_row(matches, pager, pager.page(matches), request.offset, int(rows[0]), self.generation)

    def matches(self, reading: Reading, request: Request) -> Matches:
        if not request.query.strip():
            return self.steered(modes.browse(self.generation, self.interpreter.model.memory.bags), reading)
        matches = self._by_mode(reading, request)
        for other, action in self.reader.with_synonyms(reading, request):
            matches = matches.merged(self._by_mode(self.reader.read(request, other), request)).noting(action)
        if reading.intent and self.snapshot.model.tier.is_used and "rerankers" not in request.without:
            matches = self._reranked(matches, reading.intent)
        return self.steered(matches, reading)

    def steered(self, matches: Matches, reading: Reading) -> Matches:
        """With what the query names outright, and with the rules."""
        return self.reader.steering.steered(identified(matches, reading.wording, self.generation), reading.rules)

    def results(
        self,
        request: Request,
        reading: Reading,
        hits: list[Hit],
        total: int,
        actions: Sequence[Action],
        facets: dict[str, dict[str, int]],
    ) -> Results:
        if request.highlight:
            wordings = [reading.wording, *(other for other, _ in self.reader.with_synonyms(reading, request))]
            mined = [stem for synonym in (reading.intent.synonyms if reading.intent else ()) for stem in synonym.stems]
            highlighter = Highlighter(wordings, mined, self.generation.settings)
            hits = [replace(hit, highlights=highlighter.spans(hit.fields)) for hit in hits]
        is_corrected, version = bool(reading.wording.changes) and request.mode != "base", self.snapshot.version
        return Results(
            hits=hits,
            total=total,
            understanding=self.reader.describe(reading),
            actions=[*[Action("corrected", reading.wording.corrected)] * is_corrected, *actions],
            facets=facets,
            redirect=next((rule.redirect for rule in reading.rules if rule.redirect), None),
            model=version,
            query_id=new_query_id(request.mode, version),
        )

    def _by_mode(self, reading: Reading, request: Request) -> Matches:
        if not reading.wording.tokens or not self.reader.has_documents:
            return Matches()
        plausibility = Plausibility.of(reading.wording, self.interpreter, self.analyst.nearest)
        if self.snapshot.lane:
            plausibility = replace(plausibility, condition=read_filter(request.filter, self.generation.columns))
        if reading.intent:
            ranker = self.snapshot.model.ranker
            return modes.match_best(reading.intent, self.analyst, ranker, plausibility, request.without)
        if reading.vector is None:
            return modes.match_keywords(reading.wording, plausibility)
        base = reading.meaning.corrected if reading.meaning else reading.vector
        return modes.match_vector(reading.wording, reading.vector, base, plausibility)

    def _reranked(self, matches: Matches, intent: Intent) -> Matches:
        """The best of the matches that the ranker has scored."""
        (rows, scores), generation = matches.window, self.generation
        standing = np.where(np.isin(rows, matches.rows), scores, -np.inf)
        places, amounts = self.snapshot.model.tier.lifts(
            intent, rows, standing, lambda places: generation.fields_of(rows[places]), generation
        )
        return matches.lifted("rerankers", rows[places], amounts)

    def _hits(self, page: Page, matches: Matches, request: Request) -> list[Hit]:
        generation, rows, variants = self.generation, page.rows, page.variants.tolist()
        related = [place >= len(variants) for place in range(len(rows))]
        ids, fields = generation.documents.ids.take(rows), generation.fields_of(rows)
        variants += [1] * sum(related)
        hits = list(
            map(Hit, ids, page.scores.tolist(), fields, generation.inferred_of(rows), related, variants, strict=True)
        )
        if not request.explain:
            return hits
        ranked = enumerate(zip(hits, rows.tolist(), strict=True), request.offset + 1)
        return [
            replace(hit, explanation=explain_hit(matches, row, rank, related=hit.related))
            for rank, (hit, row) in ranked
        ]
