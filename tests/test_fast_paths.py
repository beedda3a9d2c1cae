"""Each compiled loop against a plain, slow way to the same answer."""

import subprocess
import sys

import bm25s
import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from querybag.ranking.ranker import MAX_DEPTH, Trees
from querybag.retrieval import documents
from querybag.retrieval.generation import make_generation
from querybag.retrieval.words import Words
from querybag.schema.progress import silent
from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists, among, union
from querybag.store.sketches import Sketches
from querybag.store.tallies import Tally
from querybag.store.vectors import Vectors, products, top, unit_rows
from querybag.text.analyzer import analyze
from querybag.understanding.spelling.vocabulary import Vocabulary


@given(st.lists(st.integers(-3, 3)), st.integers(0, 12))
def test_top_is_a_stable_sort(scores, count):
    expected = sorted((place for place, score in enumerate(scores) if score > 0), key=lambda place: -scores[place])
    assert top(np.array(scores), count).tolist() == expected[:count]


@given(st.dictionaries(st.integers(0, 30), st.integers(0, 99)), st.lists(st.text()))
def test_lookups_and_strings(table, texts):
    lookup = Lookup.of(np.array(list(table), np.int64), np.array(list(table.values()), np.int64), -1)
    assert (
        lookup[np.arange(32)].tolist()
        == [lookup.get(key) for key in range(32)]
        == [table.get(k, -1) for k in range(32)]
    )
    assert Strings.of(texts).take(np.arange(len(texts))) == texts


@given(st.sets(st.integers(0, 2**63 - 2)), st.integers(0, 99))
def test_lookups_of_hashes(keys, seed):
    keys = np.unique(np.append(np.random.default_rng(seed).integers(2**63 - 1, size=300), np.array([*keys], np.int64)))
    lookup = Lookup.of_rows(keys[::2])
    assert lookup[keys].tolist() == [-1 if place % 2 else place // 2 for place in range(len(keys))]


@given(st.lists(st.integers(0, 60)), st.lists(st.integers(0, 60)))
def test_among_and_union(left, right):
    items, others = np.array(left, np.int64), np.array(right, np.int32)
    assert union(items, others).tolist() == sorted({*left, *right})
    assert among(items, union(others)).tolist() == [item in right for item in left]


@given(st.integers(0, 1000))
def test_lists_are_a_sparse_matrix(seed):
    random = np.random.default_rng(seed)
    dense = random.random((6, 9)) * (random.random((6, 9)) < 0.6)
    lists, owners = Lists.of(*dense.nonzero(), dense[dense > 0], dense.shape), random.permutation(6)[:2]
    assert lists.total(np.append(owners, -1), np.array([2, 3, 5])) == pytest.approx([2, 3] @ dense[owners], abs=1e-5)
    assert lists.common(owners).tolist() == np.flatnonzero(dense[owners].all(axis=0)).tolist()
    tally = Tally.of(lists, np.append(owners, -1), np.array([[2, 3, 5], [0, 1, 7]]))
    assert tally.at(np.arange(-1, 9))[:, 1:] == pytest.approx([[2, 3], [0, 1]] @ dense[owners], abs=1e-5)
    assert lists.leading(2).matrix().toarray() == pytest.approx(dense * ((dense > 0).cumsum(axis=1) <= 2), abs=1e-6)
    held = (dense[owners] > 0) * np.arange(9)
    assert lists.summarise(owners, np.arange(9, dtype=np.float32)).tolist() == [
        held.sum(1).tolist(),
        held.max(1).tolist(),
    ]


@pytest.mark.parametrize("dimensions", [100, 384])
def test_int8_products_and_the_shortlist(dimensions):
    random = np.random.default_rng(0)
    floats = unit_rows(random.normal(size=(5000, dimensions)) + 0.5).astype(np.float32)
    vectors = Vectors.of(floats)
    sketches, kept = Sketches.of(vectors), []
    for query in unit_rows(random.normal(size=(20, dimensions))).astype(np.float32):
        assert vectors.dot(query) == pytest.approx(floats @ query, abs=0.005)
        even, order = np.arange(len(floats)) % 2 == 0, np.argsort(-floats @ query)
        shortlist, allowed = (sketches.shortlist(query, 500, 1.0, mask) for mask in (None, even))
        given = sketches.among(query, 500, np.flatnonzero(even))
        assert all(500 <= len(set(rows)) == len(rows) < 800 for rows in (shortlist, allowed, given))
        assert even[allowed].all() and even[given].all()
        best = order[even[order]][:10]
        kept.append([np.isin(order[:10], shortlist).mean(), np.isin(best, allowed).mean(), np.isin(best, given).mean()])
    assert (np.mean(kept, axis=0) > 0.93).all()


def test_the_words_lane_is_bm25():
    random = np.random.default_rng(0)
    titles = [list(random.choice(["drill", "saw", "hat", "lamp", "fan"], random.integers(1, 8))) for _ in range(50)]
    catalog = [(str(number), {"title": " ".join(title)}) for number, title in enumerate(titles)]
    generation = make_generation(1, "", catalog, Vectors.of(np.ones((50, 4))), Settings(), silent)
    oracle = bm25s.BM25(k1=documents.SATURATION, b=documents.ZONE_NORMALISATION[documents.TITLE])
    oracle.index(titles, show_progress=False)
    words, expected = Words(generation, analyze("lamps", "en")), oracle.get_scores(["lamp"])
    assert words.scores(np.arange(50)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_words_lane_finds_the_best_of_all_rows(seed):
    random, size = np.random.default_rng(seed), 9000
    words = ["drill", "saw", "hat", "lamp", "fan", "red", "big"]
    catalog = [(str(n), {"title": " ".join(random.choice(words, random.integers(1, 8)))}) for n in range(size)]
    generation = make_generation(1, "", catalog, Vectors.of(np.ones((size, 4))), Settings(), silent)
    lane, allowed = Words(generation, analyze("big red lamp nowhere", "en")), random.random(size) < 0.7
    wanted, expected = random.integers(size, size=60), lane.scores(np.arange(size))
    rows, scores = lane.best(25, allowed, wanted)
    assert (np.diff(rows) > 0).all() and set(wanted) <= set(rows) and len(rows) <= 85
    assert scores == pytest.approx(expected[rows], abs=1e-5)
    assert np.sort(scores[allowed[rows]])[-25:] == pytest.approx(np.sort(expected[allowed])[-25:], abs=1e-5)


@given(st.text("abcdé", min_size=3, max_size=9), st.lists(st.text("abcdé", min_size=3, max_size=9), max_size=10))
def test_near_words_are_those_within_the_edits(word, others):
    vocabulary, edits = Vocabulary.of({("en", other): 1 for other in (*others, word[1:] + "a")}), 1 + (len(word) > 4)
    found = vocabulary.near(word, "en", 2)
    assert all(OSA.distance(word, other) <= edits for other in found)
    assert {other for other in vocabulary.words if OSA.distance(word, other) == 1} <= found.keys()


@given(st.integers(1, 11), st.integers(0, 3))
def test_products(rows, more):
    left = np.random.default_rng(rows).normal(size=(rows + more, 37)).astype(np.float32)
    for mirrored in (False, True):
        assert products(left, left[:rows], mirrored) == pytest.approx(left @ left[:rows].T, abs=1e-4)


def test_a_cached_loop_follows_a_constant_of_another_file(tmp_path):
    loop = "from querybag.store.compiled import compiled\nfrom constant import N\nloop = compiled(lambda: N)\n"
    (tmp_path / "loop.py").write_text(loop + "print(loop(), sum(loop.stats.cache_hits.values()))")
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "constant.py").write_text(f"N = {value}")
        printed.append(subprocess.check_output([sys.executable, "-B", tmp_path / "loop.py"], text=True).strip())
    assert printed == ["1 0", "1 1", "22 0"]


def test_trees_predict_as_lightgbm_does():
    matrix = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32).round(1)
    labels = matrix[:, 0] * matrix[:, 1] + np.sin(3 * matrix[:, 2])
    booster = lightgbm.train({"max_depth": MAX_DEPTH, "verbose": -1}, lightgbm.Dataset(matrix, labels), 30)
    assert Trees.of(booster.dump_model()["tree_info"]).predict(matrix) == pytest.approx(booster.predict(matrix))
