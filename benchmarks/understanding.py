"""What `understand` says of held-out queries, beside a peer for each reading."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from spellchecker import SpellChecker

from benchmarks.checks import Check, Table
from benchmarks.datasets import Dataset, plain
from benchmarks.peers import ENCODER
from querybag import Index

NEAR_RATIO, NEAR_QUERIES = 70, 5  # a dev query's near train queries, by RapidFuzz's token sort ratio
CALIBRATION_BINS = 10


def tables(data: Dataset, index: Index, cold: Index, folder: Path) -> Iterator[Table]:
    """`cold` has the same catalog and no feedback."""
    ours = {"querybag, no feedback": cold, "querybag": index}
    if data.name == "homedepot":  # its corrections are for measuring only, so tuning leaves them out
        yield spelling(data, ours, folder / "homedepot" / "spelling.dev.csv")
    if data.name.startswith("homedepot"):
        yield from (specificity(data, ours), brands(data, ours))
    if data.name.startswith("icons"):
        yield categories(data, ours)
    if data.name.startswith(("homedepot", "icons")):
        yield equivalence(data, index)


@cache
def _model() -> SentenceTransformer:
    return SentenceTransformer(ENCODER, device="cpu")


def _encode(texts: list[str]) -> np.ndarray:
    return _model().encode(texts, normalize_embeddings=True, batch_size=128)


def _bags(judgments: pl.DataFrame, least: int = 1) -> dict[str, list[str]]:
    bags = judgments.filter(pl.col("grade") != "0").group_by("query").agg("id").sort("query")
    return {query: ids for query, ids in bags.iter_rows() if len(ids) >= least}


def spelling(data: Dataset, ours: dict[str, Index], file: Path) -> Table:
    pairs = [(query, plain(right)) for query, right in pl.read_csv(file, infer_schema=False).iter_rows()]
    checker = SpellChecker(language=None)
    checker.word_frequency.load_words(word for title in data.catalog["title"] for word in plain(title).split())

    @cache
    def checked(word: str) -> str:
        return (checker.correction(word) if word.isalpha() else None) or word

    spellers: dict[str, Callable[[str], str]] = {"pyspellchecker": lambda q: " ".join(map(checked, plain(q).split()))}
    spellers |= {name: lambda query, index=index: index.understand(query).corrected for name, index in ours.items()}
    figures = {}
    for name, correct in spellers.items():
        rows = np.array([(plain(query) != right, plain(correct(query)) == right) for query, right in pairs])
        misspelled, agreed = rows.T
        figures[name] = {"put right": agreed[misspelled].mean(), "others changed": 1 - agreed[~misspelled].mean()}
    own = figures["querybag"]
    checks = [
        Check("spelling: put right", own["put right"], 0.7),
        Check("spelling: others changed", own["others changed"], 0.06, at_most=True),
    ]
    return Table("spelling", figures, checks)


def specificity(data: Dataset, ours: dict[str, Index]) -> Table:
    titles, train, dev = dict(data.catalog.select("id", "title").rows()), _bags(data.train, 5), _bags(data.dev, 5)
    ids = sorted({id_ for bag in (train | dev).values() for id_ in bag})
    vectors = dict(zip(ids, _encode([titles[id_] for id_ in ids]), strict=True))

    def cohesion(bag: list[str]) -> float:
        total = np.sum([vectors[id_] for id_ in bag], axis=0)
        return (total @ total - len(bag)) / (len(bag) * (len(bag) - 1))

    ridge = Ridge().fit(_encode(list(train)), list(map(cohesion, train.values())))
    predicted = {"ridge on the base encoder": ridge.predict(_encode(list(dev)))}
    predicted |= {name: [meaning.specificity for meaning in index.understand_many(dev)] for name, index in ours.items()}
    truth = list(map(cohesion, dev.values()))
    figures = {name: {"Spearman": spearmanr(own, truth).statistic} for name, own in predicted.items()}
    return Table("specificity", figures, [Check("specificity", figures["querybag"]["Spearman"], 0.55)])


def categories(data: Dataset, ours: dict[str, Index]) -> Table:
    filed = dict(data.catalog.select("id", "category").rows())
    train, dev = _bags(data.train), _bags(data.dev, 3)
    labels = [Counter(map(filed.get, bag)).most_common(1)[0][0] for bag in train.values()]
    peer = LogisticRegression(C=5, max_iter=500).fit(_encode(list(train)), labels)
    chances = peer.predict_proba(_encode(list(dev)))
    guesses = {
        "base encoder + logistic regression": list(zip(peer.classes_[chances.argmax(1)], chances.max(1), strict=True))
    }
    for name, index in ours.items():
        firsts = (next(iter(meaning.categories), None) for meaning in index.understand_many(dev))
        guesses[name] = [(first.value, first.probability) if first else (None, 0.0) for first in firsts]
    counts, figures = [Counter(map(filed.get, bag)) for bag in dev.values()], {}
    for name, own in guesses.items():
        right = np.array([held[value] == max(held.values()) for (value, _), held in zip(own, counts, strict=True)])
        sure = np.array([probability for _, probability in own])
        bins = np.minimum(sure * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        figures[name] = {
            "accuracy": right.mean(),
            "calibration error": np.abs(np.bincount(bins, sure - right)).sum() / len(own),
        }
    own = figures["querybag"]
    checks = [
        Check("categories: accuracy", own["accuracy"], 0.57),
        Check("categories: calibration error", own["calibration error"], 0.05, at_most=True),
    ]
    return Table("categories", figures, checks)


def brands(data: Dataset, ours: dict[str, Index]) -> Table:
    """An error is a query with a missing, wrong or needless brand. Its true brand is the one that most of its branded
    documents have, if the query names it: word for word (against `exact` entities), or in any spelling.
    """
    brand_of = {id_: plain(brand) for id_, brand in data.catalog.select("id", "brand").drop_nulls().iter_rows()}
    names, dev = set(brand_of.values()), _bags(data.dev)
    strict, lenient, matched = [], [], []
    for query, bag in dev.items():
        words = plain(query).split()
        stretches = {" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
        held = Counter(brand_of[id_] for id_ in bag if id_ in brand_of)
        most = {brand for brand in held if 2 * held[brand] > held.total()}
        strict.append(most & stretches)
        lenient.append({brand for brand in most if any(_spells(stretch, brand) for stretch in stretches)})
        matched.append(set(sorted(stretches & names, key=lambda brand: (-len(brand), brand))[:1]))

    def errors(found: list[set[str]], truth: list[set[str]]) -> int:
        return sum(guess != true for guess, true in zip(found, truth, strict=True))

    found = {"exact dictionary match": (matched, matched)}
    for name, index in ours.items():
        entities = [[e for e in meaning.entities if e.type == "brand"] for meaning in index.understand_many(dev)]
        found[name] = (
            [{plain(e.value) for e in own if e.exact} for own in entities],
            [{plain(e.value) for e in own} for own in entities],
        )
    figures = {
        name: {
            "errors, word for word": errors(exact, strict),
            "errors, any spelling": errors(every, lenient),
            "all entities against word for word": errors(every, strict),
        }
        for name, (exact, every) in found.items()
    }
    peer, own = figures["exact dictionary match"], figures["querybag"]
    return Table(
        "brands",
        figures,
        [Check(f"brands: share avoided of {kind}", 1 - own[kind] / peer[kind], 1 / 3) for kind in list(own)[:2]],
    )


def _spells(stretch: str, brand: str) -> bool:
    """Whatever the spaces and "and": its first words, or the whole name with an edit for every five letters."""
    typed, words = "".join(word for word in stretch.split() if word != "and"), [w for w in brand.split() if w != "and"]
    starts = ["".join(words[:count]) for count in range(1, len(words) + 1)]
    return typed in starts or OSA.distance(typed, "".join(words)) <= min(len("".join(words)) // 5, 2)


def equivalence(data: Dataset, index: Index) -> Table:
    """Overlap is the Jaccard index of two queries' relevant documents. A pair is true if they have any in common."""
    train, dev = _bags(data.train), _bags(data.dev)
    known, pairs = list(train), []
    for query, ratios in zip(
        dev, process.cdist(list(dev), known, scorer=fuzz.token_sort_ratio, processor=plain), strict=True
    ):
        nearest = np.argsort(-ratios, kind="stable")[:NEAR_QUERIES]
        pairs += [(query, known[place]) for place in nearest if ratios[place] >= NEAR_RATIO]
    overlaps = np.array([len({*dev[a]} & {*train[b]}) / len({*dev[a], *train[b]}) for a, b in pairs])
    left, right = (_encode(list(side)) for side in zip(*pairs, strict=True))
    similarities = {
        "base encoder's cosine": (left * right).sum(axis=1),
        "querybag": np.array([index.compare(*pair).similarity for pair in pairs]),
    }
    figures = {}
    for name, own in similarities.items():
        found = np.cumsum(overlaps[np.argsort(-own, kind="stable")] > 0)
        precision = found / np.arange(1, len(found) + 1)
        figures[name] = {"Spearman": spearmanr(own, overlaps).statistic}
        figures[name] |= {
            f"pairs at {level:.0%} precision": int(found[precision >= level].max(initial=0)) for level in (0.95, 0.8)
        }
    peer, own = figures.values()
    checks = [
        Check(f"{data.name}: equivalence, Spearman", own["Spearman"], peer["Spearman"]),
        Check(
            f"{data.name}: equivalence, pairs at 95%", own["pairs at 95% precision"], peer["pairs at 95% precision"] + 1
        ),
    ]
    return Table(f"{data.name} equivalence, {len(pairs):,} pairs", figures, checks)
