"""A build on two Ray nodes on loopback, and a local build that is interrupted."""

import json
import os
import secrets
import socket
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

import querybag
from tests import market

FILLERS = [{"id": f"f{n}", "title": f"spare part {n} for model {n * 7 % 101}"} for n in range(600)]
CATALOG = [*market.CATALOG, *FILLERS]


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # read on import: Ray then keeps to loopback
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))  # or it would write one into the home folder
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 400 * 2**20, "node_ip_address": "127.0.0.1"}
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            nodes.add_node(**node)
            yield nodes
        finally:
            nodes.shutdown()


def stored(folder):
    """The documents with their vectors, and every file of the generation and the model."""
    with closing(sqlite3.connect(folder / "querybag.sqlite")) as database:
        documents = database.execute("SELECT id, listed, fields, digest, vector FROM documents ORDER BY id").fetchall()
    files = {}
    for part in (*folder.glob("generations/*"), *folder.glob("models/*")):
        for file in filter(os.path.isfile, part.rglob("*")):
            files[part.parent.name, file.relative_to(part)] = file.read_bytes()
    return documents, files


def busy_workers(cluster):
    """Those of this cluster's second node that are in a task."""
    (node,) = cluster.worker_nodes
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    return [child for child in raylet.children(recursive=True) if "MapBatches" in " ".join(child.cmdline())]


def test_a_build_that_loses_a_worker_equals_the_local_one(cluster, build, tmp_path, monkeypatch):
    monkeypatch.setattr("querybag.pipeline.embedding.cluster.TASK_TEXTS", 20)
    monkeypatch.setattr("querybag.bags.feedback.PART_ROWS", len(market.LOG) // 3)
    killed = []

    def kill_one(stage, done, total):
        if stage == "Embedding documents" and 0 < done < total and not killed:
            killed.extend(busy_workers(cluster)[:1])
            for worker in killed:
                worker.kill()

    options = {"clicks": market.LOG, "settings": market.CONFIG}
    spread = build(CATALOG, "spread", ray=cluster.address, progress=kill_one, **options)
    monkeypatch.undo()
    local = build(CATALOG, "local", **options)
    assert killed
    (documents, files), (expected, expected_files) = stored(tmp_path / "spread"), stored(tmp_path / "local")
    assert documents == expected
    assert len(files) > 100 and [name for name in expected_files if files[name] != expected_files[name]] == []
    assert spread.search("running shoes") == local.search("running shoes")


def test_the_command_prints_only_its_json(cluster, command, encoder_folder, tmp_path):
    (tmp_path / "catalog.csv").write_text("id,title\na,red hat\nb,blue boots\n")
    (tmp_path / "config.toml").write_text(f"[encoder]\nname = '{encoder_folder}'\nprecision = 'fp32'")
    run = command(
        "build", "i", "--catalog", "catalog.csv", "--config", "config.toml", "--ray", cluster.address, "--json"
    )
    assert json.loads(run.stdout)["documents"] == 2


def test_a_cluster_that_is_not_there_is_named_at_once(cluster, build, tmp_path, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "127.0.0.1", "ray://127.0.0.1:1"):
            with pytest.raises(querybag.ClusterError, match="cannot connect to Ray"):
                build(ray=address)
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(querybag.ConfigError, match=r"\[ray\]"):
        build(ray="auto")
    assert not (tmp_path / "index").exists()


def test_an_interrupted_build_goes_on_where_it_was(build, tmp_path, monkeypatch):
    monkeypatch.setattr("querybag.pipeline.embedding.space.BLOCK", 100)
    totals = []

    def watch(stage, done, total):
        if stage == "Embedding documents" and not done:
            totals.append(total)
        if stage == "Embedding documents" and done == 300 and len(totals) == 1:
            raise Interrupted

    with pytest.raises(Interrupted):
        build(FILLERS, progress=watch)
    build(FILLERS, progress=watch)
    resumed = stored(tmp_path / "index")[0]
    build([FILLERS[0] | {"title": "another"}, FILLERS[1] | {"price": 5}, *FILLERS[2:]], progress=watch)
    assert totals == [600, 300, 1]
    assert not list((tmp_path / "index").glob("*checkpoints"))
    build(FILLERS, "whole")
    assert resumed == stored(tmp_path / "whole")[0]
