"""What only a large catalog or log uses, on a small one with the thresholds lowered."""

import json
import random
import shutil

import numpy as np
import pytest
from hypothesis import given

import querybag
from querybag.encoders import hardware
from querybag.encoders.encoder import Encoder
from querybag.learning.precomputing import head_queries
from querybag.pipeline.embedding.installing import install_encoder
from querybag.retrieval.conditions import read_filter
from querybag.retrieval.filters import all_passing, passing
from querybag.schema.settings import EncoderSettings
from querybag.understanding.composing import Composer
from tests import boutique, shop
from tests.shop import ids

LOWERED = {
    "querybag.retrieval.generation.EXACT_DOCUMENTS": 0,
    "querybag.understanding.composing.MIN_DOCUMENTS": 0,
    "querybag.understanding.remembering.EXACT_QUERIES": 100,
    "querybag.evaluation.overlap.SHORTLISTS": (20, 40, 80, 160),
    "querybag.evaluation.overlap.QUERIES": 200,
    "querybag.learning.precomputing.HEAD_VOTES": 3,
}
_DRAW = random.Random(0)
_KINDS = [*shop.KINDS, "bird feeder", "wine glass", "desk chair", "pruning saw", "yoga mat", "smoke alarm"]
_MATERIALS = ["steel", "oak", "bamboo", "plastic", "copper", "rubber", "ceramic", "leather", "woollen", "folding"]
_USES = ["kitchen", "garage", "children", "travel", "office", "camping", "boats", "pets", "winter", "parties"]
CATALOG = shop.CATALOG + [
    {
        "id": f"n{n}",
        "title": f"{_DRAW.choice(_MATERIALS)} {_DRAW.choice(_KINDS[10:])} for {_DRAW.choice(_USES)} {n % 97} pack",
        "brand": f"Maker {n % 400}",
    }
    for n in range(2500)
]
QUERIES = [f"{material} {use}" for material in _MATERIALS for use in _USES] + _KINDS


@pytest.fixture(scope="module", autouse=True)
def lowered(cold_folder, boutique_folder, busy):
    """Other files share those indexes, so they are built first."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in LOWERED.items():
            patch.setattr(name, value)
        yield


@pytest.fixture(scope="module")
def folder(lowered, tmp_path_factory):
    return tmp_path_factory.mktemp("large")


@pytest.fixture(scope="module")
def large(folder, embedded, config):
    shutil.copytree(embedded, folder, dirs_exist_ok=True)
    return querybag.build(folder, CATALOG, judgments=shop.TRAIN, config=config)


@pytest.fixture(scope="module")
def exact_folder(lowered, tmp_path_factory):
    return tmp_path_factory.mktemp("exact")


@pytest.fixture(scope="module")
def exact(exact_folder, config):
    return querybag.build(exact_folder, CATALOG, config=config | {"vector_overlap": 1})


@pytest.fixture(scope="module")
def embedded(exact, exact_folder):
    """A build over a copy of it embeds nothing."""
    return exact_folder


@pytest.fixture
def copy(large, folder, tmp_path):
    return querybag.open(shutil.copytree(folder, tmp_path / "index"))


def test_the_vector_lane_is_tuned_to_its_level_or_is_exact(large, exact):
    assert large.training.vector_search == "approximate" and 0.98 <= large.training.vector_overlap <= 1
    assert (exact.training.vector_search, exact.training.vector_overlap) == ("exact", 1)
    found, expected = (index.search_many(QUERIES, mode="base") for index in (large, exact))
    kept = [hit.score >= whole.hits[-1].score for own, whole in zip(found, expected, strict=True) for hit in own.hits]
    assert len(kept) == 10 * len(QUERIES) and np.mean(kept) > 0.9


def test_it_learns_through_composed_vectors_and_sketched_neighbours(large):
    assert large.training.composes_queries
    assert large.evaluate(judgments=shop.DEV).metrics["best"]["ndcg@10"] > 0.85


def test_known_words_need_no_encoder_and_an_unknown_one_gets_it(large, folder, monkeypatch):
    encoded, query = [], Encoder.query
    monkeypatch.setattr(Encoder, "query", lambda self, text: encoded.append(text) or query(self, text))
    index = querybag.open(folder)
    assert "copper" in index.search("copper glass").hits[0].fields["title"]
    assert "bamboo yoga mat" in index.search("bamboo yoga matt").hits[0].fields["title"]
    assert encoded == []
    assert "wine glass" in index.search("oak goblet").hits[0].fields["title"]
    assert encoded == ["oak goblet"]


def test_composing_is_given_up_if_the_feedback_shows_a_loss_or_on_request(copy, embedded, build, tmp_path, monkeypatch):
    shutil.copytree(embedded, tmp_path / "other")
    assert not build(CATALOG, "other", settings={"compose_queries": False}).training.composes_queries
    wanted = [
        {"query": f"{material} {use}", "id": row["id"]}
        for material in _MATERIALS
        for use in _USES
        for row in CATALOG
        if row["title"].startswith(material) and f" {use} " in row["title"]
    ]
    lamp = copy.understand("table lamp").vector
    monkeypatch.setattr(Composer, "vector", lambda self, *_, **__: lamp if len(self.vectors) else None)
    assert not build(CATALOG, "other", judgments=wanted + shop.TRAIN).training.composes_queries


@pytest.mark.parametrize("brands", [8, 120, 350])
def test_a_filter_of_any_width_gets_the_nearest_that_pass_it(large, exact, brands):
    allowed = {"brand": [f"Maker {n}" for n in range(brands)]}
    hits, expected = (index.search("yoga mat", 100, mode="base", filter=allowed).hits for index in (large, exact))
    assert all(hit.fields["brand"] in allowed["brand"] for hit in hits) and any(hit.related for hit in hits)
    assert len({hit.id for hit in hits} & {hit.id for hit in expected}) >= 0.8 * len(expected) > 0


def test_changes_reach_every_lane_of_a_sketched_catalog(copy):
    gone = ids(copy.search("wine glass", 30, mode="base"))
    copy.delete(gone)
    copy.upsert([{"id": "new", "title": "acoustic guitar"}])
    for mode in ("best", "base", "keyword"):
        assert not set(ids(copy.search("wine glass", 30, mode=mode))) & set(gone)
        assert ids(copy.search("acoustic guitar", 1, mode=mode)) == ["new"]


def test_bench_shows_the_trade_off(large, folder, command, tmp_path):
    found = large.bench(report=tmp_path / "bench.html")
    (cheapest, *_, exact), (live,) = found.rows, [row for row in found.rows if row.live]
    assert (exact.method, exact.overlap, exact.same_page, live.level) == ("exact", 1, 1, 0.98)
    assert cheapest.overlap < live.overlap and cheapest.read_mb < live.read_mb < exact.read_mb
    assert (tmp_path / "bench.html").read_text().count("<circle") == len(found.rows)
    (tmp_path / "queries.txt").write_text("\n".join(QUERIES[:40]))
    assert json.loads(command("bench", folder, "--queries", "queries.txt", "--json").stdout)["queries"] == 20
    with pytest.raises(querybag.InputError, match="nothing to measure"):
        large.bench(["?", "hat"])


def test_bench_on_a_small_catalog_says_that_it_is_exact(cold, cold_folder, command):
    assert "always searched exactly" in command("bench", cold_folder).stdout


def test_a_head_query_gives_what_it_would_if_it_were_worked_out(large, busy):
    for index in (large, busy):
        searcher = index._searcher()
        queries = head_queries(searcher.snapshot.model)[:60]
        assert len(queries) > 10 and all(
            searcher.snapshot.model.head.entry(q, None, searcher.interpreter, searcher.generation) for q in queries
        )
        for query in queries:
            stored, fresh = index.search(query), index.search(query, language="EN")  # the head has it as "en"
            assert stored == fresh and np.array_equal(stored.understanding.vector, fresh.understanding.vector)


def test_a_head_query_sees_changes_and_rules(copy):
    query = shop.TRAIN[0]["query"]
    first = ids(copy.search(query))[0]
    copy.delete(first)
    copy.upsert([{"id": "new", "title": query}])
    results = copy.search(query)
    assert "new" in ids(results) and first not in (*ids(results), *results.understanding.hint.options)
    copy.compact()
    assert "new" in ids(copy.search(query))


@pytest.fixture(scope="module")
def changed(boutique_folder, tmp_path_factory):
    index = querybag.open(shutil.copytree(boutique_folder, tmp_path_factory.mktemp("changed") / "index"))
    index.upsert([boutique.product(number, random.Random(number)) | {"brand": "Newcomer"} for number in range(30)])
    return index._searcher().generation


@given(written=boutique.FILTERS)
def test_a_filter_over_all_rows_is_the_filter_row_by_row(changed, written):
    if condition := read_filter(written, changed.columns):
        assert np.array_equal(
            all_passing(condition, changed), passing(condition, changed.columns, np.arange(len(changed)))
        )


def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "QUOTA_FILE", quota := tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert hardware.cores() == 8
    for written, expected in (("max 100000", 8), ("250000 100000", 3), ("50000 100000", 1), ("900 10", 8)):
        quota.write_text(written)
        assert hardware.cores() == expected


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_provider_gets_full_precision_and_one_that_cannot_start_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    install_encoder(EncoderSettings(), tmp_path)
    encoder = Encoder(tmp_path)
    assert encoder.recipe.precision == "fp32"
    assert np.array_equal(encoder.documents(["red hat", "blue hat"])[0], encoder.query("red hat"))
