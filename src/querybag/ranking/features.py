"""Features: a function of the query's meaning, a table of candidates and saved statistics, never of a lane's rank.

Some compare a candidate with the window: the leading rows of the table, which a search retrieved. Rows after
the window are measured against it and do not change it, so a document scores the same in `rerank` as in `search`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from querybag.intent.analyst import Intent
from querybag.intent.softmax import softmax
from querybag.ranking import bag_features, columns
from querybag.ranking.agreement import agreement
from querybag.ranking.columns import PLACE, span
from querybag.ranking.intent_features import intent_features
from querybag.ranking.matching import distinct_words, pool
from querybag.ranking.word_features import word_features
from querybag.retrieval.documents import Documents
from querybag.retrieval.generation import Statistics
from querybag.store.compiled import compiled
from querybag.store.vectors import products, top
from querybag.understanding.interpreter import Meaning, QueryModel
from querybag.understanding.neighbours import VOTES

LEADERS, LEADER_TEMPERATURE = 10, 0.4  # the window's best by words and vectors stand in for the query's bag

_LEADING = columns.weights_of(columns.TEXT_FORMULA | {"cosine": 6.0})
_WORDS = np.array(columns.places((*columns.MATCHES, *columns.LAYOUT)))
_SPREAD = np.array(columns.places(("topic_sharp", "linked_near", "queries_near")))
_BEHIND = np.array([[PLACE[name], PLACE[f"{name}_behind"]] for name in columns.BEHIND])
_WITHOUT_VECTOR = columns.places(("bm25", "cover_grams", "title_words_near"))
_QUERY, _MISSED, _COVER, _COSINE = columns.places(("words", "missed_words", "cover", "cosine_corrected"))


class Candidates(NamedTuple):
    documents: Documents
    rows: np.ndarray


def features(
    intent: Intent, tables: Sequence[Candidates], window: int, model: QueryModel, statistics: Statistics
) -> np.ndarray:
    """A row for each candidate of each table, and a column for each of `columns.NAMES`."""
    meaning, memory, prediction = intent.meaning, model.memory, intent.meaning.prediction
    parts = [(own.vectors[rows], own.keys[rows], own.vectors.scales[rows]) for own, rows in tables]
    vectors, keys, scales = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    numbers, absent = memory.bags.numbers[keys], (scales == 0).nonzero()[0]
    found, start = np.zeros((len(PLACE), len(vectors)), np.float32), 0  # a row for each feature
    centroids = (prediction.centroid, prediction.own_centroid)
    asked = np.array((meaning.vector, meaning.typed, meaning.corrected, meaning.table, meaning.bridged, *centroids))
    found[span(columns.VECTORS)] = products(asked, vectors, False)

    for documents, rows in tables:
        own, start = found[:, start : start + len(rows)], start + len(rows)
        own[_WORDS] = word_features(meaning.wording, documents, rows, statistics)
        own[span(columns.TITLE_WORDS)] = _title_words(meaning, documents, rows, own[_COSINE], model)
        for name, column in intent_features(intent, documents, rows, statistics).items():
            own[PLACE[name]] = column
    found[span(VOTES)] = prediction.votes(numbers)
    found[span(columns.HISTORY)] = bag_features.history(prediction, numbers, memory)
    _impute(found.T, window, absent, columns.VECTORS)

    formula = found[PLACE["formula"]] = _LEADING @ found
    leaders = top(formula[:window], LEADERS, -np.inf)
    say = softmax(formula[leaders] / LEADER_TEMPERATURE)
    found[span(columns.LINKS)] = bag_features.links(prediction, numbers, leaders, say, memory)
    found[span(columns.AGREEMENT)] = agreement(vectors, window, leaders, say, found.take(_SPREAD, 0))
    _impute(found.T, window, absent, columns.AGREEMENT)

    words, doubt = len(meaning.wording.tokens), meaning.wording.doubt
    _compare(
        found, window, _BEHIND, np.array((words, doubt, meaning.familiarity, prediction.evidence, prediction.nearest))
    )
    return found.T


def _title_words(
    meaning: Meaning, documents: Documents, rows: np.ndarray, cosines: np.ndarray, model: QueryModel
) -> np.ndarray:
    """A query such as "telephone" is near one word of "phone off", though not so near the whole.

    A word that came after the training is taken to be as near as its document.
    """
    known, titles = model.catalog.title_words, (documents.words, documents.word_offsets, documents.lengths)
    terms, places = distinct_words(*titles, documents.lexicon.terms, rows)
    words = known.rows[terms]
    rarity, near = known.rarity[words], known.vectors.dot(meaning.base, words)
    sought = model.memory.bridge.word_affinity(meaning.base, words)
    return np.concatenate([pool(near, rarity, places, cosines), pool(sought, rarity, places, 0 * cosines)])


@compiled
def _compare(found: np.ndarray, window: int, behind: np.ndarray, query: np.ndarray) -> None:
    """Fill in how far each candidate is behind the window's best, and `columns.QUERY`, which starts with `query`."""
    best, complete = np.full(len(found), -np.inf, np.float32), 0
    for feature, target in behind:
        for value in found[feature, :window]:
            best[feature] = max(best[feature], value)
        for place in range(found.shape[1]):
            found[target, place] = found[feature, place] - best[feature]
    for missed in found[_MISSED, :window]:
        complete += missed == 0
    for place, value in enumerate(query):
        found[_QUERY + place] = value
    found[-3], found[-2], found[-1] = complete, best[_COVER], best[_COSINE]


def _impute(matrix: np.ndarray, window: int, absent: np.ndarray, names: tuple[str, ...]) -> None:
    """A candidate with no vector gets the values that go with its words, as the window shows them."""
    if len(absent):
        wanted = columns.places(names)
        words = matrix[:, _WITHOUT_VECTOR] - matrix[:window, _WITHOUT_VECTOR].mean(axis=0)
        known = matrix[:window, wanted]
        slopes = np.linalg.solve(
            words[:window].T @ words[:window] + 0.05 * np.eye(words.shape[1]), words[:window].T @ known
        )
        matrix[absent[:, None], wanted] = known.mean(axis=0) + words[absent] @ slopes
