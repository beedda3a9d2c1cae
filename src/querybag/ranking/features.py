"""Features: a function of the query's meaning, a table of candidates and saved statistics, never of a lane's rank.

Some compare a candidate with the window: the leading rows of the table, which a search retrieved. Rows after
the window are measured against it and do not change it, so a document scores the same in `rerank` as in `search`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from querybag.encoders.encoder import unit
from querybag.intent.analyst import Intent
from querybag.ranking import columns
from querybag.ranking.columns import PLACE
from querybag.ranking.intent_features import intent_features
from querybag.ranking.matching import distinct_words, pool
from querybag.ranking.word_features import Columns, word_features
from querybag.retrieval.documents import TITLE, Documents
from querybag.retrieval.generation import Statistics
from querybag.store.tallies import Tally
from querybag.store.vectors import products, top
from querybag.understanding.interpreter import Meaning, QueryModel
from querybag.understanding.memory import Memory, link_weights
from querybag.understanding.neighbours import WAYS

LEADERS, LEADER_TEMPERATURE = 10, 0.4  # the window's best by words and vectors stand in for the query's bag
LINKED_QUERIES, LINK_TEMPERATURE = 30, 0.1

_LEADING = columns.weights_of(columns.TEXT_FORMULA | {"cosine": 6.0})
_BEHIND = columns.places(columns.BEHIND), columns.places(tuple(f"{name}_behind" for name in columns.BEHIND))
_WITHOUT_VECTOR = columns.places(("bm25", "cover_grams", "title_words_near"))


@dataclass(frozen=True)
class Candidates:
    documents: Documents
    rows: np.ndarray


def features(
    intent: Intent, tables: Sequence[Candidates], window: int, model: QueryModel, statistics: Statistics
) -> np.ndarray:
    """A row for each candidate of each table, and a column for each of `columns.NAMES`."""
    meaning, memory = intent.meaning, model.memory
    vectors = np.concatenate([table.documents.vectors[table.rows] for table in tables])
    numbers = memory.bags.numbers[np.concatenate([table.documents.keys[table.rows] for table in tables])]
    absent = np.flatnonzero(np.concatenate([table.documents.vectors.scales[table.rows] for table in tables]) == 0)
    matrix, start = np.zeros((len(vectors), len(PLACE)), np.float32, order="F"), 0

    def fill(values: Columns, rows: slice = slice(None)) -> None:
        for name, column in values.items():
            matrix[rows, PLACE[name]] = column

    for table in tables:
        rows, start = slice(start, start + len(table.rows)), start + len(table.rows)
        fill(word_features(meaning.wording, table.documents, table.rows, statistics), rows)
        fill(_title_words(meaning, table, model), rows)
        fill(intent_features(intent, table.documents, table.rows, statistics), rows)
    fill(_cosines(meaning, vectors))
    fill(_bags(meaning, numbers, memory))
    _impute(matrix, window, absent, columns.VECTORS)

    formula = matrix @ _LEADING
    leaders = top(formula[:window], LEADERS, -np.inf)
    say = np.exp((formula[leaders] - formula[leaders[0]]) / LEADER_TEMPERATURE)
    say /= say.sum()
    fill({"formula": formula} | _links(meaning, numbers, leaders, say, memory))
    fill(_agreement(matrix, vectors, window, leaders, say))
    _impute(matrix, window, absent, columns.AGREEMENT)

    best = matrix[:window].max(axis=0)
    matrix[:, _BEHIND[1]] = matrix[:, _BEHIND[0]] - best[_BEHIND[0]]
    matrix[:, -len(columns.QUERY) :] = (
        len(meaning.wording.tokens),
        meaning.wording.doubt,
        meaning.familiarity,
        meaning.prediction.evidence,
        meaning.prediction.nearest,
        np.count_nonzero(matrix[:window, PLACE["missed_words"]] == 0),
        best[PLACE["cover"]],
        best[PLACE["cosine_corrected"]],
    )
    return matrix


def _cosines(meaning: Meaning, vectors: np.ndarray) -> Columns:
    centroids = (meaning.prediction.centroid, meaning.prediction.own_centroid)
    own = (meaning.vector, meaning.typed, meaning.corrected, meaning.table, meaning.bridged, *centroids)
    return dict(zip(columns.VECTORS, products(np.array(own, np.float32), vectors), strict=True))


def _title_words(meaning: Meaning, table: Candidates, model: QueryModel) -> Columns:
    """A query such as "telephone" is near one word of "phone off", though not so near the whole."""
    documents, known = table.documents, model.catalog.title_words
    starts, lengths = documents.word_offsets[table.rows], documents.lengths[table.rows, TITLE]
    distinct, places = distinct_words(documents.words, starts, lengths, len(documents.lexicon.terms))
    rows = known.rows[documents.lexicon.terms[distinct]]
    rarity = known.rarity[rows]
    near = pool(known.vectors.dot(meaning.base, rows), rarity, places)
    sought = pool(model.memory.bridge.word_affinity(meaning.base, rows), rarity, places)
    names = ("title_word_nearest", "title_words_near", "title_word_sought", "title_words_sought")
    return dict(zip(names, (*near, *sought), strict=True))


def _bags(meaning: Meaning, numbers: np.ndarray, memory: Memory) -> Columns:
    """All are 0 for a document with no feedback, and only a rater's "not relevant" is less."""
    places, queries = memory.links.entries(numbers)
    cosines, nearest = meaning.prediction.cosines(queries), np.zeros(len(numbers), np.float32)
    total = np.bincount(places, cosines, len(numbers))
    np.maximum.at(nearest, places, cosines)
    popularity = np.log1p(memory.bags.popularity[numbers] * len(memory.bags.keys))
    return dict(zip(WAYS, meaning.prediction.votes(numbers), strict=True)) | {
        "queries_near": np.maximum(total, 0) / np.maximum(memory.spreads[numbers], 1e-6),
        "query_nearest": nearest,
        "popularity": popularity[:, 0],
        "popularity_recent": popularity[:, 1],
    }


def _links(meaning: Meaning, numbers: np.ndarray, leaders: np.ndarray, say: np.ndarray, memory: Memory) -> Columns:
    """The other members of the bags that hold the leaders, whatever those bags' queries say, and if they are near."""
    members, (sharing, (overlap,), _) = memory.bags.members, Tally.of(memory.links, numbers[leaders], say[None])
    if not len(sharing):
        return {}
    scale, near = link_weights(members.sizes(sharing)), np.exp(meaning.prediction.cosines(sharing) / LINK_TEMPERATURE)
    factors = np.zeros((2, len(sharing)), np.float32)
    for own, weights, loudness in zip(factors, (overlap**2, overlap * near), (scale**-2, 1 / scale), strict=True):
        best = top(weights, LINKED_QUERIES)
        own[best] = weights[best] * loudness[best] / weights[best].sum()
    voting = factors.any(axis=0)
    return dict(
        zip(columns.LINKS, Tally.of(members, sharing[voting], factors.compress(voting, 1)).at(numbers), strict=True)
    )


def _agreement(matrix: np.ndarray, vectors: np.ndarray, window: int, leaders: np.ndarray, say: np.ndarray) -> Columns:
    """Relevant documents are alike. So a new one gains from the leaders, and from the feedback of its like."""
    contrast = vectors - vectors[:window].mean(axis=0)
    contrast *= (np.einsum("ij,ij->i", contrast, contrast)[:, None] + np.float32(1e-9)) ** -0.5
    likeness = np.maximum(products(contrast, contrast[:window]), 0)
    likeness *= likeness * likeness
    sources = matrix[:window, columns.places(("topic_sharp", "linked_near", "queries_near"))]
    spread = likeness @ sources / np.maximum(likeness.sum(axis=1, keepdims=True), 1e-6)
    own = (vectors @ unit(say @ vectors[leaders]), contrast @ (say @ contrast[leaders]), *spread.T)
    return dict(zip(columns.AGREEMENT, own, strict=True))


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
