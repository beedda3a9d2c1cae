"""Train the query table to find a document, among frozen vectors, from a few of its words or from a real query.

The loss is a sampled softmax over the catalog. Encoders leave their vectors in a narrow cone, so training runs
where the documents are whitened, and starts each part at the mean of the documents that have it.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from querybag.bags.bags import Bags
from querybag.retrieval.documents import BODY, Documents
from querybag.schema.progress import Progress, tracked
from querybag.store.columns import Lookup, offsets_of
from querybag.store.compiled import compiled
from querybag.store.lists import union
from querybag.store.vectors import Vectors
from querybag.text.analyzer import Token
from querybag.understanding.bridge import whitening
from querybag.understanding.table import QueryTable, pair_parts, query_parts, stem_parts

MAX_ROWS = 2**17  # from the catalog, and as many again from the log
BATCH = 1024  # each query meets the others' documents and as many random ones; more were slower and no better
SCALE = 20.0  # of the logits
RATE = 0.1
RIDGE = 0.3  # keeps whitening from blowing up directions that hold only noise
DOCUMENTS_PER_STEP, MIN_STEPS, MAX_STEPS = 180, 20, 800  # about six passes over the catalog
BAG_STEPS, BAG_BATCH, REAL_QUERIES = (
    40,
    640,
    320,
)  # real queries share each batch with the catalog's: alone they undo it
MIN_WORDS, MAX_WORDS = 2, 5  # drawn from a document to make a query
TITLE_SHARE = 0.5  # of those queries, the share drawn from the title and labels alone
MINOR_PART = 0.3  # the starting length of a trigram or pair, beside a stem's 1
SAMPLE = 100_000  # documents behind the whitening and the starting point

Batch = tuple[Any, np.ndarray]  # queries x the table's rows, and the document that each should find


class Teacher:
    """`vectors` are those of `documents`, followed by the departed documents'."""

    def __init__(self, documents: Documents, vectors: Vectors, seed: int) -> None:
        self._documents, self._seed = documents, seed
        self._sample = np.sort(np.random.default_rng(seed).permutation(len(documents))[:SAMPLE])
        sample = vectors[self._sample]
        mean = sample.mean(axis=0)
        whiten = whitening(sample - mean, RIDGE)
        self._whiten = whiten / max(float(np.linalg.norm((sample - mean) @ whiten, axis=1).mean()), 1.0)
        self._targets = vectors.mapped(lambda block: (block - mean) @ self._whiten)
        self._word_parts = _flat([stem_parts(stem) for stem in documents.lexicon.stems])

    def from_catalog(self, progress: Progress) -> QueryTable:
        random = np.random.default_rng(self._seed)
        keys, table = self._starting_point()
        rows = Lookup.of_rows(keys)
        words = _matrix(self._word_parts, rows)
        steps = int(np.clip(len(self._documents) / DOCUMENTS_PER_STEP, MIN_STEPS, MAX_STEPS)) if len(keys) else 0
        batches = (
            self._invented(BATCH, words, rows, random) for _ in tracked(range(steps), "Learning the catalog", progress)
        )
        return QueryTable(rows, self._trained(table, batches, steps, random))

    def from_bags(self, start: QueryTable, bags: Bags, queries: list[list[Token]], members: np.ndarray) -> QueryTable:
        """Go on from the catalog's table. `members` gives each of the bags' documents its place in `vectors`."""
        owners = bags.members.owners()
        if not len(owners) or not len(start.rows):
            return start
        random = np.random.default_rng(self._seed)
        chances = bags.members.weights * np.sqrt(bags.evidence[owners], dtype=np.float64)
        real = min(REAL_QUERIES, len(owners) // 10 + 1)
        draws = random.choice(len(owners), (BAG_STEPS, real), p=chances / chances.sum())
        drawn, places = np.unique(owners[draws], return_inverse=True)
        parts = [query_parts(queries[row]) for row in drawn]
        known = start.rows.keys_by_value()
        new = np.setdiff1d(np.concatenate(parts), known)[:MAX_ROWS]
        rows = Lookup.of_rows(np.concatenate([known, new]))
        words, asked = _matrix(self._word_parts, rows), _matrix(_flat(parts), rows)

        def batch(step: int) -> Batch:
            inputs, wanted = self._invented(BAG_BATCH - real, words, rows, random)
            found = members[bags.members.items[draws[step]]]
            return vstack([inputs, asked[places[step]]], format="csr"), np.concatenate([wanted, found])

        batches = list(map(batch, range(BAG_STEPS)))
        used = union(*(inputs.indices for inputs, _ in batches))  # the other rows stay as they are
        vectors = Vectors.joined([start.vectors, Vectors.of(np.zeros((len(new), len(self._whiten))))])
        table = vectors[used] @ np.linalg.inv(self._whiten.T)
        taught = self._trained(table, ((inputs[:, used], wanted) for inputs, wanted in batches), BAG_STEPS, random)
        vectors.codes[used], vectors.scales[used] = taught.codes, taught.scales
        return QueryTable(rows, vectors)

    def _starting_point(self) -> tuple[np.ndarray, np.ndarray]:
        """The commonest parts, each at the mean of its documents. A pair has to occur twice."""
        documents, terms = self._documents, self._documents.lexicon.terms
        if not len(terms):
            return np.empty(0, np.int64), np.empty((0, len(self._whiten)), np.float32)
        pairs = pair_parts(terms[documents.words])
        occurrences = np.repeat(3 * np.bincount(documents.words), np.diff(self._word_parts[1]))
        counts = Lookup.of_sums(
            np.concatenate([self._word_parts[0], pairs]), np.append(occurrences, np.ones(len(pairs)))
        )
        commonest = np.argsort(-counts.values, kind="stable")[:MAX_ROWS]
        keys = counts.keys[commonest[counts.values[commonest] > 1]]
        rows = Lookup.of_rows(keys)
        words = _incidence(documents.words, documents.word_offsets, len(terms))[self._sample]
        paired = _incidence(np.append(rows[pairs], -1), documents.word_offsets, len(rows))[self._sample]
        has = (words @ _matrix(self._word_parts, rows) + paired).sign().T.tocsr()
        scale = np.where(np.isin(keys, terms), 1, MINOR_PART) / (has.sum(axis=1) + 1)
        return keys, has @ self._targets[self._sample] * scale[:, None].astype(np.float32)

    def _invented(self, count: int, words: Any, rows: Lookup, random: np.random.Generator) -> Batch:
        """Queries made of a few of a document's own words, in their order."""
        documents = self._documents
        wanted = random.integers(len(documents), size=count)
        lengths = documents.lengths[wanted]
        reach = np.where(random.random(count) < TITLE_SHARE, lengths[:, :BODY].sum(axis=1), lengths.sum(axis=1))
        places = (random.random((count, MAX_WORDS)) * reach[:, None]).astype(np.int64)
        unused = np.arange(MAX_WORDS) >= random.integers(MIN_WORDS, MAX_WORDS + 1, (count, 1))
        places = np.sort(np.where(unused, places[:, :1], places))
        used = (np.diff(places, prepend=-1) > 0) & (reach > 0)[:, None]
        chosen = documents.words.take(documents.word_offsets[wanted, None] + places, mode="clip")
        pairs = np.where(used[:, 1:], rows[pair_parts(documents.lexicon.terms[chosen])], -1)
        starts = np.arange(count + 1)
        inputs = _incidence(np.where(used, chosen, -1).ravel(), starts * MAX_WORDS, words.shape[0]) @ words
        return inputs + _incidence(pairs.ravel(), starts * (MAX_WORDS - 1), len(rows)), wanted

    def _trained(self, table: np.ndarray, batches: Iterable[Batch], steps: int, random: np.random.Generator) -> Vectors:
        squares = np.zeros(len(table), np.float32)
        for step, (inputs, wanted) in enumerate(batches):
            negatives = random.integers(len(self._documents), size=len(wanted))
            choices, places = np.unique(np.append(wanted, negatives), return_inverse=True)
            targets, queries = self._targets[choices], inputs @ table
            lengths = np.maximum(np.linalg.norm(queries, axis=1, keepdims=True), 1e-2)
            queries /= lengths
            odds = (SCALE * queries) @ targets.T
            odds -= odds.max(axis=1, keepdims=True)
            np.exp(odds, out=odds)
            slopes = odds @ targets / odds.sum(axis=1, keepdims=True) - targets[places[: len(wanted)]]
            slopes = (slopes - queries * (slopes * queries).sum(axis=1, keepdims=True)) / lengths
            users = inputs.T.tocsr()
            offsets, uses = users.indptr.astype(np.int64), users.indices.astype(np.int64)
            _adagrad(table, squares, offsets, uses, slopes, np.float32(RATE * (1 - step / steps)))
        return Vectors.of(table @ self._whiten.T)


def _incidence(columns: np.ndarray, offsets: np.ndarray, width: int) -> Any:
    """A sparse matrix with a 1 for each entry of `columns` that is not -1."""
    matrix = csr_array(((columns >= 0).astype(np.float32), columns.clip(0), offsets.copy()), (len(offsets) - 1, width))
    matrix.eliminate_zeros()
    return matrix


def _flat(parts: Sequence[Sequence[int] | np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All the keys, and where each text's start."""
    return np.fromiter(chain.from_iterable(parts), np.int64), offsets_of(map(len, parts))


def _matrix(parts: tuple[np.ndarray, np.ndarray], rows: Lookup) -> Any:
    return _incidence(rows[parts[0]], parts[1], len(rows))


@compiled
def _adagrad(
    table: np.ndarray, squares: np.ndarray, offsets: np.ndarray, users: np.ndarray, slopes: np.ndarray, rate: np.float32
) -> None:
    """One step for each row that the batch used, scaled by that row's history of gradients."""
    gradient = np.empty(table.shape[1], np.float32)
    for row in range(len(table)):
        if offsets[row] < offsets[row + 1]:
            gradient[:] = 0
            for entry in range(offsets[row], offsets[row + 1]):
                slope = slopes[users[entry]]  # as a row of its own, or the next loop is not vectorised
                for column in range(len(gradient)):
                    gradient[column] += slope[column]
            square = np.float32(0)
            for column in range(len(gradient)):
                square += gradient[column] * gradient[column]
            squares[row] += square
            own, step = table[row], rate / np.sqrt(squares[row] + np.float32(1e-3))
            for column in range(len(gradient)):
                own[column] -= step * gradient[column]
