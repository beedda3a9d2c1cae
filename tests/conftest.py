import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import querybag
from benchmarks.servers import OPENSEARCH
from querybag.pipeline.embedding.installing import install_encoder
from querybag.schema.settings import EncoderSettings
from tests import boutique, engines, market, shop

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """The default encoder, fetched and quantised once."""
    folder = tmp_path_factory.mktemp("encoder")
    install_encoder(EncoderSettings(), folder)
    return folder


@pytest.fixture(scope="session")
def config(encoder_folder):
    return {"encoder": {"name": str(encoder_folder), "precision": "fp32", "max_tokens": 256}}


@pytest.fixture
def build(tmp_path, config):
    def built(catalog=shop.CATALOG, name="index", settings=None, **options):
        return querybag.build(tmp_path / name, catalog, config=config | (settings or {}), **options)

    return built


@pytest.fixture(scope="session")
def cold_folder(tmp_path_factory, config):
    folder = tmp_path_factory.mktemp("cold")
    querybag.build(folder, shop.CATALOG, config=config)
    return folder


@pytest.fixture(scope="session")
def cold(cold_folder):
    """The shop with no feedback."""
    return querybag.open(cold_folder)


@pytest.fixture(scope="session")
def learned_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("learned")


@pytest.fixture(scope="session")
def learned(learned_folder, config):
    """The shop with judgments enough to learn a ranker."""
    return querybag.build(learned_folder, shop.CATALOG, judgments=shop.TRAIN, config=config)


@pytest.fixture
def learned_copy(learned, learned_folder, tmp_path):
    return shutil.copytree(learned_folder, tmp_path / "copy")


@pytest.fixture(scope="session")
def poison(learned):
    """Judgments that send each of the shop's training queries to the wrong kind, but spare the held-out ones."""
    spared = {result.query for result in learned.training.held_out.results}
    rows = [row for row in shop.TRAIN if row["query"] not in spared]
    return [row | {"grade": 0} for row in rows] + [row | {"id": "tub"} for row in rows]


@pytest.fixture
def command(tmp_path):
    def run(*arguments, stdin=None, **environment):
        program = [Path(sys.executable).with_name("querybag"), *map(str, arguments)]
        return subprocess.run(
            program, cwd=tmp_path, input=stdin, capture_output=True, text=True, env=os.environ | environment
        )

    return run


@pytest.fixture(scope="session")
def stall(tmp_path_factory, config):
    """The marketplace with no feedback."""
    return querybag.build(tmp_path_factory.mktemp("stall"), market.CATALOG, config=config | market.CONFIG)


@pytest.fixture(scope="session")
def market_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("market")


@pytest.fixture(scope="session")
def busy(market_folder, config):
    """The marketplace with its log."""
    return querybag.build(market_folder, market.CATALOG, clicks=market.LOG, config=config | market.CONFIG)


@pytest.fixture(params=["stall", "busy"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def market_copy(busy, market_folder, tmp_path):
    return shutil.copytree(market_folder, tmp_path / "market")


@pytest.fixture
def open_market(market_copy):
    """The marketplace with its log, free to be changed."""
    return querybag.open(market_copy)


@pytest.fixture(scope="session")
def boutique_folder(tmp_path_factory, config):
    folder = tmp_path_factory.mktemp("boutique")
    querybag.build(folder, boutique.CATALOG, config=config | boutique.CONFIG)
    return folder


@pytest.fixture(scope="session")
def opensearch():
    return engines.server(OPENSEARCH)


@pytest.fixture(scope="session")
def site(opensearch):
    """The marketplace in a site's own three-shard index."""
    with engines.site_index(opensearch, market.CATALOG) as address:
        yield address


@pytest.fixture(scope="session")
def site_folder(site, tmp_path_factory, config):
    """Built from that index."""
    folder = tmp_path_factory.mktemp("site")
    querybag.build(folder, site, clicks=market.LOG, config=config | market.CONFIG | engines.COLUMNS)
    return folder
