"""Train the towers to find a product from its bags' queries, from a few of its own words, and from its picture.

The words' table starts at random, so that two texts are as near as the rare words that they share. That is what a
sentence encoder loses, and how much it should count is chosen for each catalog.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.nn import Parameter
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from querybag.encoders.tower import Layer, Parts, Tower, attribute_values, product_parts, word_parts
from querybag.finetune.fitting import BARRED, SCALE, Fitter, quick_precision, tensor
from querybag.finetune.lessons import SAMPLE, Lessons
from querybag.store.columns import Lookup
from querybag.store.lists import union
from querybag.store.vectors import Vectors
from querybag.text.analyzer import analyze
from querybag.text.terms import keys_of
from querybag.understanding.bridge import whitening
from querybag.understanding.composing import phrase_of

MAX_ROWS = 2**16
BALANCES, DEFAULT_BALANCE = (0.5, 0.7, 1.0, 1.4, 2.0, 3.0), 1.0  # the length of a text's vector, beside its words' 1
PICTURE_SHARE = 1.1  # beside both together; with more, a picture outweighs what the text says
EPOCHS, STEPS = 4, 30  # longer fits the catalog's own phrases, and finds less
BATCH, REAL_QUERIES = 1024, 384
TABLE_RATE, LAYER_RATE, PICTURE_RATE = 3e-4, 3e-4, 1e-3
RIDGE, PICTURE_RIDGE = 1.0, 15.0
MAX_PHRASES, PHRASES_EACH, PHRASE_WORDS, LEADING_WORDS = 24_000, 6, (2, 5), 30


def train_tower(
    lessons: Lessons, attributes: list[str], pictures: np.ndarray, widths: list[int], fitter: Fitter
) -> Tower:
    """`pictures` has the features of each document's, or zeros; `widths` are those of their groups."""
    trainer = _Trainer(lessons, attributes, pictures, np.random.default_rng(fitter.seed))
    score = trainer.score if lessons.checks else None
    with torch.no_grad():
        trainer.balance = max(BALANCES, key=score) if score else DEFAULT_BALANCE
        trainer.start_pictures(widths)
    key = lessons.digest(trainer.parts.rows.keys.tobytes(), pictures.sum(axis=1).tobytes())
    fitter.fit("Training the towers", key, trainer.rates, trainer.epoch, score, EPOCHS, trainer.steps)
    return trainer.tower()


class _Trainer:
    def __init__(
        self, lessons: Lessons, attributes: list[str], pictures: np.ndarray, random: np.random.Generator
    ) -> None:
        corpus, language = lessons.corpus, lessons.corpus.generation.settings.language
        self._lessons, self._attributes, self._language, self._pictures = lessons, attributes, language, pictures
        values = [attribute_values(fields, attributes) for fields in lessons.fields]
        phrases, self._sources = _phrases(lessons.texts, values, lessons.sample, random)
        self.steps = min(STEPS, len(phrases) // 100 + 1)

        # The queries are the real ones, then the phrases, then the checks.
        made = [*phrases, *(case.query for case in lessons.checks)]
        self._asked = np.concatenate([lessons.vectors, corpus.encoder.queries(made)])
        words = [product_parts(text, own, language) for text, own in zip(lessons.texts, values, strict=True)]
        asked = [word_parts(analyze(text, language)) for text in (*lessons.queries, *made)]
        self.parts = _parts(words, asked[: len(lessons)])
        self._words, self._asked_words = (self.parts.of(own).matrix() for own in (words, asked))

        self._has_picture = np.count_nonzero(pictures, axis=1) > 0
        self._text = _evened(corpus.vectors[lessons.sample])
        self._picture = Layer(
            np.zeros(pictures.shape[1], np.float32), np.zeros((pictures.shape[1], len(self._text.mean)), np.float32)
        )
        size = len(self._text.mean)
        self._table = Parameter(tensor(random.normal(0, size**-0.5, (len(self.parts.weights) + 1, size))))
        layers = (Parameter(tensor(np.eye(size))) for _ in range(4))
        self._query_layer, self._text_layer, self._picture_layer, self._last = layers
        self.balance = DEFAULT_BALANCE
        self.rates = [(self._table, TABLE_RATE), (self._picture_layer, PICTURE_RATE)][: 1 + bool(pictures.shape[1])]
        self.rates += [(own, LAYER_RATE) for own in (self._query_layer, self._text_layer, self._last)]

    def start_pictures(self, widths: list[int]) -> None:
        """At a ridge regression to the rest of the product. Descent from a random start would learn each by heart."""
        rows = np.flatnonzero(self._has_picture)
        if not len(rows := rows[:: len(rows) // SAMPLE + 1]):
            return
        mean = self._pictures[rows].sum(axis=0, dtype=np.float32) / np.float32(len(rows) + 1)
        seen, wanted = self._pictures[rows] - mean, self._described(rows).cpu().numpy()
        spreads = [np.sqrt(np.square(own).sum(axis=1).mean()) for own in np.hsplit(seen, np.cumsum(widths[:-1]))]
        seen *= (scales := 1 / np.repeat(spreads, widths))  # each group has the same say
        wanted -= wanted.sum(axis=0) / (len(rows) + 1)
        matrix = np.linalg.solve(seen.T @ seen + PICTURE_RIDGE * np.eye(len(mean)), seen.T @ wanted)
        self._picture = Layer(mean, (scales[:, None] * matrix).astype(np.float32))

    def epoch(self, random: np.random.Generator) -> Iterator[torch.Tensor]:
        lessons, chances = self._lessons, np.sqrt(self._lessons.evidence, dtype=np.float64)
        count = min(REAL_QUERIES, lessons.members.nnz // 10 + bool(len(lessons)))
        for _ in range(self.steps):
            real = random.choice(len(lessons), count, p=chances / chances.sum()) if count else np.empty(0, np.int64)
            invented = random.integers(len(self._sources), size=BATCH - count)
            wanted = np.append(lessons.draw_members(real, random), self._sources[invented])
            rows = union(wanted, random.choice(lessons.sample, BATCH))
            places, barred = rows.searchsorted(wanted), np.zeros((BATCH, len(rows)), bool)
            barred[:count] = lessons.barred[real][:, rows].toarray()
            barred[np.arange(BATCH), places] = False
            with quick_precision():
                queries, products = self._queries(np.append(real, len(lessons) + invented)), self._products(rows)
                loss = _loss(queries, products, places, barred)
                if (shown := self._has_picture[rows])[places].any():
                    # The text alone would explain most queries, so the picture has to find them by itself too.
                    pictures, asking = self._out(self._pictured(rows[shown])), shown[places]
                    own = shown.cumsum()[places[asking]] - 1
                    loss = loss + _loss(queries[tensor(asking)], pictures, own, barred[asking][:, shown])
                    loss = loss + _loss(pictures, products, np.flatnonzero(shown), None)
            yield loss

    def score(self, balance: float | None = None) -> float:
        lessons, self.balance = self._lessons, balance or self.balance
        rows, checks = union(lessons.sample, *lessons.answers()), np.arange(len(self._asked))[-len(lessons.checks) :]
        return lessons.score(self._queries(checks).cpu().numpy(), self._products(rows).cpu().numpy(), rows)

    def tower(self) -> Tower:
        def folded(first: Layer, second: torch.Tensor) -> Layer:
            return replace(first, matrix=first.matrix @ second.detach().cpu().numpy())

        return Tower(
            self._language,
            self._attributes,
            self.parts,
            Vectors.of(self._table.detach().cpu().numpy()),
            folded(self._text, self.balance * self._query_layer),
            folded(self._text, self.balance * self._text_layer),
            folded(self._picture, self._picture_layer),
            self._picture_share,
            self._last.detach().cpu().numpy(),
        )

    @property
    def _picture_share(self) -> float:
        return PICTURE_SHARE * (1 + self.balance**2) ** 0.5

    def _queries(self, rows: np.ndarray) -> torch.Tensor:
        vectors = tensor(self._text(self._asked[rows])) @ self._query_layer
        return self._out(self.balance * vectors + self._summed(self._asked_words[rows]))

    def _described(self, rows: np.ndarray) -> torch.Tensor:
        vectors = tensor(self._text(self._lessons.corpus.vectors[rows])) @ self._text_layer
        return self.balance * vectors + self._summed(self._words[rows])

    def _products(self, rows: np.ndarray) -> torch.Tensor:
        joined = self._described(rows)
        if self._pictures.shape[1]:
            joined = joined + self._picture_share * self._pictured(rows) * tensor(self._has_picture[rows, None])
        return self._out(joined)

    def _pictured(self, rows: np.ndarray) -> torch.Tensor:
        return normalize(tensor(self._picture(self._pictures[rows])) @ self._picture_layer)

    def _summed(self, matrix: Any) -> torch.Tensor:
        items, starts = (tensor(own.astype(np.int64)) for own in (matrix.indices, matrix.indptr[:-1]))
        return embedding_bag(items, self._table, starts, mode="sum", per_sample_weights=tensor(matrix.data))

    def _out(self, joined: torch.Tensor) -> torch.Tensor:
        return normalize(joined @ self._last)


def _loss(left: torch.Tensor, right: torch.Tensor, wanted: np.ndarray, barred: np.ndarray | None) -> torch.Tensor:
    logits = ((SCALE * left) @ right.T).float()
    return cross_entropy(logits if barred is None else logits.masked_fill(tensor(barred), BARRED), tensor(wanted))


def _evened(rows: np.ndarray) -> Layer:
    """Centred and whitened, to about unit length. The mean is drawn to 0, or a lone row would vanish."""
    mean = rows.sum(axis=0) / (len(rows) + 1)
    matrix = whitening(rows - mean, RIDGE)
    return Layer(mean, matrix / np.float32(np.linalg.norm((rows - mean) @ matrix, axis=1).mean()))


def _parts(documents: list[set[str]], queries: list[set[str]]) -> Parts:
    """Those that occur twice, the commonest first."""
    held = Counter(chain.from_iterable(documents))
    counts = held + Counter(chain.from_iterable(queries))
    parts = sorted((part for part, count in counts.items() if count > 1), key=lambda part: (-counts[part], part))
    rarity = np.log((len(documents) + 1) / np.array([held[part] + 0.5 for part in parts[:MAX_ROWS]]))
    return Parts(Lookup.of_rows(keys_of(parts[:MAX_ROWS])), np.sqrt(rarity, dtype=np.float32))


def _phrases(
    texts: list[str], values: list[list[tuple[str, str]]], sample: np.ndarray, random: np.random.Generator
) -> tuple[list[str], np.ndarray]:
    """Queries made of a few of a product's own words and attribute values, and the product behind each."""
    sources, phrases = np.resize(random.permutation(sample), min(PHRASES_EACH * len(sample), MAX_PHRASES)), []
    for number, row in enumerate(sources):
        words = texts[row].lower().split(maxsplit=LEADING_WORDS)[:LEADING_WORDS]
        words += [own for _, value in values[row] if (own := value.lower()) not in texts[row].lower()]
        phrases.append(phrase_of(words, PHRASE_WORDS, random, is_run=bool(number % 2)))
    return phrases, sources
