"""What each policy adds to the user's query."""

from dataclasses import replace

import numpy as np

from querybag.front.asking import Plan, Question
from querybag.schema.results import Action
from querybag.search.clauses import clauses_of
from querybag.search.identifying import identified
from querybag.search.matches import Matches
from querybag.search.paging import Pager
from querybag.search.plausibility import COSINE_MARGIN, Plausibility
from querybag.search.searcher import Searcher

FAVOURED, FROM_BAGS = 30, 10  # of the engine's window; the rest is left to its own best, which querybag may not know
MIN_BAG_VOTE = 0.01  # from its own bag and its equivalents', for a match on a replica
ROUTED_EVIDENCE, ROUTED_LIKENESS = 1.0, 0.75  # a query with this much of its own, or a known one this near


class Planner:
    def __init__(self, searcher: Searcher, question: Question) -> None:
        self.searcher, self._question, self.request = searcher, question, replace(question.request, mode="best")
        reading = self.reading = searcher.reader.read(self.request)
        rewrites, self.actions = searcher.reader.rewrites(reading, self.request)
        clauses = clauses_of(rewrites, reading.intent, searcher.analyst, question.naming)
        pinned, hidden = ([id_ for rule in reading.rules for id_ in getattr(rule, name)] for name in ("pin", "hide"))
        named = identified(Matches(), reading.wording, searcher.generation).rows[:FAVOURED]
        joining = [*pinned, *searcher.generation.documents.ids.take(named)]
        reranked = bool(reading.wording.tokens and self.request.k) and not question.is_sorted
        self.by_words = Plan(clauses, joining + self._leading()[len(joining) :], joining, hidden, reranked)
        self._matches: Matches | None = None

    @property
    def matches(self) -> Matches:
        """querybag's own. Not a `cached_property`, whose one lock would make all requests queue."""
        if self._matches is None:
            self._matches = self.searcher.matches(self.reading, self.request)
        return self._matches

    def prepare(self) -> None:
        """What the reply will need, and does not depend on it."""
        if self.by_words.reranked:
            _ = self.matches
        self.searcher.reader.describe(self.reading)

    def first(self, policy: str) -> tuple[Plan, bool]:
        """The plan to begin with, and whether it has the matches by meaning."""
        is_blended = policy == "blend" or (policy == "route" and self._is_understood())
        return (self.by_meaning(self.by_words), True) if is_blended else (self.by_words, False)

    def by_meaning(self, plan: Plan) -> Plan:
        """With querybag's own best matches, whatever words they lack."""
        ids = self._own_matches() if self.searcher.reader.has_documents else self._remote_matches()
        if added := [id_ for id_ in ids if id_ not in plan.joining]:
            self.actions.append(Action("blended", str(len(added))))
        return replace(
            plan, favoured=[*plan.joining, *added] if added else plan.favoured, joining=[*plan.joining, *added]
        )

    def _is_understood(self) -> bool:
        """A head query, or one near it, has a bag to go by. A tail query has its words, which the engine knows."""
        if not self.reading.meaning:
            return False
        prediction = self.reading.meaning.prediction
        return prediction.evidence >= ROUTED_EVIDENCE or prediction.nearest >= ROUTED_LIKENESS

    def _leading(self) -> list[str]:
        """Before the ranker has run, so that the engine can work while it does."""
        intent, ids = self.reading.intent, self.searcher.generation.documents.ids
        leading = ids.take(intent.found.leading[: FAVOURED - FROM_BAGS // 2]) if intent else []
        bags, meaning = self.searcher.interpreter.model.memory.bags, self.reading.meaning
        voted = bags.ids.take(meaning.prediction.most_voted(FROM_BAGS)) if meaning else []
        return list(dict.fromkeys([*voted, *leading]))

    def _own_matches(self) -> list[str]:
        pager = Pager(replace(self.request, sort=(), facets=(), collapse=False), self.searcher.generation)
        passed = np.flatnonzero(pager.passes(self.matches.rows))
        rows = self.matches.rows[passed]
        return self.searcher.generation.documents.ids.take(rows[pager.ordered(self.matches, passed, None, FAVOURED)])

    def _remote_matches(self) -> list[str]:
        """A replica's: from the bags, and from the vector lane if it has one."""
        searcher, meaning = self.searcher, self.reading.meaning
        plausibility = Plausibility.of(self.reading.wording, searcher.interpreter, searcher.analyst.nearest)
        if not meaning or not plausibility.has_word:
            return []
        voted, lane = meaning.prediction.surely_meant(FAVOURED, MIN_BAG_VOTE), searcher.snapshot.lane
        ids = searcher.interpreter.model.memory.bags.ids.take(voted)
        if lane and (found := lane(searcher.generation.space, meaning.vector, FAVOURED, self._question.condition)):
            least = max(plausibility.match, np.max(list(found.values())) - COSINE_MARGIN)
            ids += [id_ for id_, cosine in found.items() if cosine >= least]
        return list(dict.fromkeys(ids))[:FAVOURED]
