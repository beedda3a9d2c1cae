"""What a mode makes of a query, with the rules that hold for it; and that as an `Understanding`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from querybag.engines.naming import Naming
from querybag.intent.analyst import Analyst, Intent
from querybag.intent.describer import Describer, spelling_only
from querybag.intent.equivalents import compare
from querybag.retrieval.nearest import Nearest
from querybag.schema.requests import Request
from querybag.schema.results import Action, Comparison, Hint, Understanding
from querybag.schema.rules import QueryRule
from querybag.search.clauses import clauses_of, rewrites_of
from querybag.search.head import Entry, Head
from querybag.search.snapshot import Snapshot
from querybag.search.steering import Steering
from querybag.understanding.interpreter import Interpreter, Meaning, Wording


@dataclass(frozen=True)
class Reading:
    wording: Wording
    rules: list[QueryRule]
    vector: np.ndarray | None = None  # none for `keyword`
    meaning: Meaning | None = None  # for `semantic` and `best`
    intent: Intent | None = None  # for `best`, where there are documents to read it off
    entry: Entry | None = None  # of a head query
    described: list[Understanding] = field(default_factory=list, init=False)  # once it has been


class Reader:
    def __init__(self, snapshot: Snapshot, encode: Callable[[str], np.ndarray] | None) -> None:
        generation, model = snapshot.generation, snapshot.model
        self.interpreter = Interpreter(
            model.queries,
            generation.statistics,
            snapshot.encoder,
            generation.settings.language,
            snapshot.rulebooks,
            model.head.encoding(encode or snapshot.encoder.query),
        )
        nearest = Nearest(generation, model.effort, snapshot.lane)
        self.analyst = Analyst(self.interpreter, nearest, model.taxonomy, model.calibration)
        self.has_documents = len(generation) > len(generation.unlisted)
        self._describer = Describer(self.analyst, model.usage, model.tagger, snapshot.encoder)
        self._tier = model.tier
        self._head = model.head if self.has_documents and not snapshot.lane else Head.of()
        self.steering = Steering(self.interpreter, self._describer, generation)

    def spelled(self, request: Request) -> tuple[Wording, Entry | None]:
        if request.mode == "best" and not request.without:
            entry = self._head.entry(request.query, request.language, self.interpreter, self.analyst.generation)
            if entry:
                return entry.wording, entry
        return self.interpreter.read(request.query, request.language, corrected="spelling" not in request.without), None

    def encoded_texts(self, request: Request, wording: Wording, entry: Entry | None) -> list[str]:
        """Those that `read` is likely to give the encoder."""
        if entry or not wording.tokens or request.mode == "keyword":
            return []
        return [wording.query] if request.mode == "base" else self.interpreter.encoded_texts(wording)

    def read(self, request: Request, wording: Wording | None = None, entry: Entry | None = None) -> Reading:
        if wording is None:
            wording, entry = self.spelled(request)
        if wording.tokens and self.has_documents and request.mode == "best":
            intent = self.analyst.analyse(wording, request.without)
            rules = self.steering.rules_for(wording, intent)
            return Reading(
                wording, rules, intent.meaning.vector, intent.meaning, self.steering.categorised(intent, rules), entry
            )
        rules = self.steering.rules_for(wording, None)
        if not wording.tokens or request.mode == "keyword":
            return Reading(wording, rules)
        if request.mode == "base":
            return Reading(wording, rules, self.interpreter.encode(wording.query))
        meaning = self.interpreter.understand(wording)
        return Reading(wording, rules, self._tier.semantic(wording.corrected, meaning.vector), meaning)

    def with_synonyms(self, reading: Reading, request: Request) -> list[tuple[Wording, Action]]:
        """Those of the rules."""
        return [] if "synonyms" in request.without else list(self.steering.rewritten(reading.wording))

    def rewrites(self, reading: Reading, request: Request) -> tuple[list[str], list[Action]]:
        wording, is_mined = reading.wording, "synonyms" not in request.without
        mined = reading.intent.synonyms if reading.intent else self.interpreter.synonyms(wording) * is_mined
        return rewrites_of(wording, self.with_synonyms(reading, request), mined, reading.intent)

    def understand(self, request: Request, naming: Naming, reading: Reading | None = None) -> Understanding:
        reading = reading or self.read(request)
        clauses = clauses_of(self.rewrites(reading, request)[0], reading.intent, self.analyst, naming)
        return replace(self.describe(reading), clauses=clauses)

    def describe(self, reading: Reading) -> Understanding:
        if not reading.described:
            reading.described.append(self._described(reading))
        return reading.described[0]

    def _described(self, reading: Reading) -> Understanding:
        if not reading.intent:
            return spelling_only(reading.wording, reading.vector)
        if reading.entry and not reading.rules:
            meaning = reading.entry.described(reading.intent.meaning.vector)
            if meaning.hint.kind != "hero" or not self.analyst.generation.is_changed:
                return meaning
        meaning = self._describer.describe(reading.intent)
        overruled = any(
            rule.pin[:1] not in ([], meaning.hint.options) or set(meaning.hint.options) & {*rule.hide, *rule.bury}
            for rule in reading.rules
        )
        return replace(meaning, hint=Hint("list", [])) if meaning.hint.kind == "hero" and overruled else meaning

    def compare(self, queries: tuple[str, str], language: str | None) -> Comparison:
        """As among a query's equivalents, the one with more evidence stands for its observed bag."""
        left, right = (self.interpreter.read(query, language) for query in queries)
        if not (left.tokens and right.tokens and self.has_documents):
            return Comparison(0.0, 1.0, False)
        intents = sorted(
            map(self.analyst.analyse, (left, right)), key=lambda i: (i.meaning.prediction.evidence, i.wording.query)
        )
        found = compare(self._describer.outline(intents[0]), self._describer.outline(intents[1], as_observed=True))
        is_apart = self.interpreter.rulebooks[left.language].apart(left.tokens, right.tokens)
        return replace(found, equivalent=found.equivalent and not is_apart)
