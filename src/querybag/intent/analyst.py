"""Wording to intent: predict the query's bag, find its entities there, and let them sharpen its categories."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from querybag.intent import categories, mentions, specificity
from querybag.intent.categories import Classifier, Guess
from querybag.intent.forecast import Forecast, observed_weight
from querybag.intent.guardrail import Guardrail
from querybag.intent.mentions import Mention, Surroundings
from querybag.intent.sources import category_doubts, category_sources
from querybag.intent.taxonomy import Taxonomy
from querybag.intent.wants import Wants
from querybag.retrieval.lanes import BAG_DEPTH, Retrieved, retrieve
from querybag.retrieval.nearest import Nearest
from querybag.retrieval.values import Values
from querybag.text.conditions import PriceLimit, negations, price_limit
from querybag.text.folding import fold, unfolded
from querybag.text.terms import key_of
from querybag.understanding.interpreter import Interpreter, Meaning, Wording
from querybag.understanding.names import Name, head_place
from querybag.understanding.synonyms import Synonym

MAX_PHRASE_WORDS = 10  # a longer query is prose: its last noun is no product type, and its "not" excludes nothing
# What an entity adds to a document's first-stage score in the predicted bag.
VALUE_BONUS, KIND_BONUS, RULED_OUT = 0.05, 0.3, -0.3
SURE_HEADNESS, KIND_DEPTH = 0.5, 15


@dataclass(frozen=True)
class Calibration:
    """The weights of each reading, fitted on held-out bags."""

    specificity: np.ndarray
    categories: Classifier
    mentions: np.ndarray
    filters: list[float]  # per field, the probability from which a category filters

    @classmethod
    def default(cls, fields: int) -> Self:
        return cls(
            specificity.DEFAULT_WEIGHTS, categories.DEFAULT, mentions.DEFAULT_WEIGHTS, [categories.NEVER] * fields
        )


@dataclass(frozen=True)
class Intent:
    wording: Wording  # with its price limit; `meaning` is that of the rest
    meaning: Meaning
    found: Retrieved
    forecast: Forecast
    sense: float  # 0 for gibberish, 1 for words
    names: list[Name]
    candidates: list[Mention]
    wants: Wants
    guesses: list[Guess]
    categories: np.ndarray  # each value's probability; 0 for a keyword's
    observed: np.ndarray  # each value's share of the query's own bag, times that bag's weight
    synonyms: list[Synonym]
    values: Values
    taxonomy: Taxonomy

    @cached_property
    def guardrail(self) -> Guardrail:
        return Guardrail.around(self.categories, self.values, self.taxonomy)


class Analyst:
    def __init__(
        self,
        interpreter: Interpreter,
        nearest: Nearest,
        taxonomy: Taxonomy,
        calibration: Calibration,
    ) -> None:
        self.interpreter, self.nearest, self.generation = interpreter, nearest, nearest.generation
        self.taxonomy, self.calibration = taxonomy, calibration
        self._memory, self._values = interpreter.model.memory, self.generation.statistics.values

    def analyse(self, wording: Wording, without: Collection[str] = ()) -> Intent:
        """The query must have a word. `without` names the `PARTS` to leave out."""
        limit = None if "entities" in without else price_limit(fold(wording.corrected))
        meaning = self.interpreter.understand(_less(wording, limit), pooled="pooling" not in without)
        tokens, prediction, documents = meaning.wording.tokens, meaning.prediction, self.generation.documents
        voted = self._memory.bags.keys[prediction.most_voted(2 * BAG_DEPTH)]  # deeper, as some will have departed
        near = wording.shortlists.documents if wording.shortlists else None
        found = retrieve(self.nearest, tokens, meaning.vector, voted, near)
        predicted = Forecast.of(documents, found)

        own, worth = prediction.own
        worth = worth * self._memory.bags.evidence[own]
        observed = self._memory.labels.total(own, worth * observed_weight(prediction.evidence) / (worth.sum() + 1e-9))
        named = list(self.interpreter.model.catalog.names.find(tokens))
        names = [] if "entities" in without else named
        keywords = [name for name in names if not self._is_category(name)]
        candidates = []
        if keywords:
            around = Surroundings(predicted.labels, self._memory.labels.total(*prediction.by_wording), observed)
            weights = self.calibration.mentions
            candidates = [mentions.weigh(name, around, weights, self._values, self.taxonomy) for name in keywords]
        wants = (
            Wants(tokens, [], -1, 0.0, [], None) if "entities" in without else self._wants(meaning, candidates, limit)
        )
        found, predicted = self._sharpened(found, predicted, wants)

        sense = self.interpreter.sense(meaning)
        guesses = [] if "categories" in without else self._guesses(meaning, predicted, observed, names, wants, sense)
        probabilities = np.zeros(len(self._values), np.float32)
        for guess in guesses:
            probabilities += guess.probabilities(self.calibration.categories, self._values)
        return Intent(
            wording=wording,
            meaning=meaning,
            found=found,
            forecast=predicted,
            sense=sense,
            names=named,
            candidates=candidates,
            wants=wants,
            guesses=guesses,
            categories=probabilities,
            observed=observed,
            synonyms=[] if "synonyms" in without else self.interpreter.synonyms(meaning.wording),
            values=self._values,
            taxonomy=self.taxonomy,
        )

    def _is_category(self, name: Name) -> bool:
        return self._values.categorical[self._values.field[name.value]]

    def _wants(self, meaning: Meaning, candidates: list[Mention], limit: PriceLimit | None) -> Wants:
        tokens, language = meaning.wording.tokens, meaning.wording.language
        if len(tokens) > MAX_PHRASE_WORDS:
            return Wants(tokens, mentions.choose(candidates), -1, 0.0, [], limit)
        negated = negations(tokens, language)
        denied = {negation.negated for negation in negated}
        chosen = mentions.choose([mention for mention in candidates if mention.name.first not in denied])
        taken = frozenset(place for m in chosen for place in range(m.name.first, m.name.last + 1))
        before = min((negation.first for negation in negated if negation.excludes and negation.first), default=None)
        head = head_place(tokens[:before], language, self.generation.statistics, taken | denied)
        head = -1 if head in denied else head
        headness = self.generation.statistics.heads.get(key_of(tokens[head].stem)) if head >= 0 else 0.0
        return Wants(tokens, chosen, head, headness, negated, limit)

    def _sharpened(self, found: Retrieved, predicted: Forecast, wants: Wants) -> tuple[Retrieved, Forecast]:
        """Favour the documents that have the entities. If other words crowded out the kind of thing, fetch it."""
        documents, fit = predicted.documents, wants.fit(predicted.documents, predicted.rows, self._values)
        if wants.headness >= SURE_HEADNESS and fit.kind.sum() < KIND_DEPTH:
            stem = wants.tokens[wants.head].stem
            rows = self.generation.having([stem])
            found = found.adding("product type", rows[documents.heads[rows] == key_of(stem)], KIND_DEPTH)
            predicted = Forecast.of(documents, found, found.lanes[-1][1])
            fit = wants.fit(documents, predicted.rows, self._values)
        bonus = (
            VALUE_BONUS * fit.values
            + KIND_BONUS * wants.headness * fit.kind
            + RULED_OUT * (fit.excluded | fit.overpriced)
        )
        return found, Forecast(documents, predicted.rows, predicted.scores + bonus.astype(np.float32), predicted.counts)

    def _guesses(
        self, meaning: Meaning, predicted: Forecast, observed: np.ndarray, names: list[Name], wants: Wants, sense: float
    ) -> list[Guess]:
        fields = self._values.category_fields()
        if not fields:
            return []
        named = np.zeros(len(self._values), np.float32)
        for name in filter(self._is_category, names):
            named[name.value] = (name.last - name.first + 1) / len(wants.tokens) * (self._values.counts[name.value] > 0)
        sources = category_sources(meaning, predicted, wants.mentions, self._memory, self.taxonomy)
        doubts = category_doubts(meaning, predicted, sense)
        return [categories.guess(field, sources, named, observed, doubts, self._values) for field in fields]


def _less(wording: Wording, limit: PriceLimit | None) -> Wording:
    """The query without its price limit, which is not a thing to match. Its tokens keep their places."""
    tokens = [token for token in wording.tokens if not limit or token.end <= limit.start or token.start >= limit.end]
    if not limit or not tokens:
        return wording
    start, end = unfolded(wording.corrected, limit.start, limit.end)
    return replace(wording, corrected=(wording.corrected[:start] + wording.corrected[end:]).strip(), tokens=tokens)
