"""Each compiled loop against a plain, slow way to the same answer."""

import bm25s
import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from querybag.ranking.ranker import MAX_DEPTH, Trees
from querybag.retrieval import documents, lanes
from querybag.retrieval.generation import make_generation
from querybag.schema.progress import silent
from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists
from querybag.store.sketches import Sketches
from querybag.store.vectors import Vectors, top, unit_rows
from querybag.text.analyzer import analyze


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


@given(st.integers(0, 1000))
def test_lists_are_a_sparse_matrix(seed):
    random = np.random.default_rng(seed)
    dense = random.random((6, 9)) * (random.random((6, 9)) < 0.6)
    lists, owners = Lists.of(*dense.nonzero(), dense[dense > 0], dense.shape), random.permutation(6)[:2]
    assert lists.total(np.append(owners, -1), np.array([2, 3, 5])) == pytest.approx([2, 3] @ dense[owners], abs=1e-5)
    assert lists.common(owners).tolist() == np.flatnonzero(dense[owners].all(axis=0)).tolist()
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
        shortlist = sketches.shortlist(query, 500, np.ones(len(floats), bool))
        assert 500 <= len(shortlist) < 800
        kept.append(np.isin(np.argsort(-floats @ query)[:10], shortlist).mean())
    assert np.mean(kept) > 0.93


def test_the_words_lane_is_bm25():
    random = np.random.default_rng(0)
    titles = [list(random.choice(["drill", "saw", "hat", "lamp", "fan"], random.integers(1, 8))) for _ in range(50)]
    catalog = [(str(number), {"title": " ".join(title)}) for number, title in enumerate(titles)]
    generation = make_generation(1, "", catalog, Vectors.of(np.ones((50, 4))), Settings(), silent)
    oracle = bm25s.BM25(k1=documents.SATURATION, b=documents.ZONE_NORMALISATION[documents.TITLE])
    oracle.index(titles, show_progress=False)
    assert lanes.word_scores(generation, analyze("lamps", "en")) == pytest.approx(oracle.get_scores(["lamp"]), abs=1e-5)


def test_trees_predict_as_lightgbm_does():
    matrix = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32).round(1)
    labels = matrix[:, 0] * matrix[:, 1] + np.sin(3 * matrix[:, 2])
    booster = lightgbm.train({"max_depth": MAX_DEPTH, "verbose": -1}, lightgbm.Dataset(matrix, labels), 30)
    assert Trees.of(booster.dump_model()["tree_info"]).predict(matrix) == pytest.approx(booster.predict(matrix))
