import json
import re
import subprocess
import sys

import pytest

from tests import shop
from tests.shop import write_csv


def test_build_then_move_and_use_with_no_network(command, tmp_path):
    write_csv(tmp_path / "products.csv", shop.CATALOG)
    write_csv(tmp_path / "train.csv", [*shop.TRAIN, {"query": "a", "id": "gone", "grade": 1}])
    write_csv(tmp_path / "dev.csv", shop.DEV)
    built = command("build", "shop", "--catalog", "products.csv", "--judgments", "train.csv", "--report", "built.html")
    assert built.returncode == 0, built.stderr
    assert "used 1,020 of 1,021 rows" in built.stdout and "1 skipped: unknown id" in built.stdout
    assert all(
        re.search(rf"^{mode} +[01]\.\d{{3}}", built.stdout, re.M) for mode in ("keyword", "base", "semantic", "best")
    )
    assert "Embedding documents" in built.stderr
    assert (tmp_path / "built.html").exists()

    (tmp_path / "shop").rename(tmp_path / "moved")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    assert command("build", "moved", "--catalog", "products.csv", **offline).returncode == 0
    found = json.loads(command("search", "moved", "red zorp", "-k", 2, "--json", **offline).stdout)
    assert [hit["id"].startswith("cordless-drill-red") for hit in found["hits"]] == [True, True]
    assert found["understanding"]["corrected"] == "red zorp" and "vector" not in found["understanding"]
    figures = json.loads(command("evaluate", "moved", "--judgments", "dev.csv", "--json", **offline).stdout)
    assert figures["metrics"]["best"]["ndcg@10"] > 0.9

    fresh = command("build", "fresh", "--catalog", "products.csv", **offline)
    assert (fresh.returncode, "could not be fetched" in fresh.stderr) == (2, True)


def test_train_has_its_own_exit_code_for_a_refusal(command, learned_copy, poison, tmp_path):
    refused = command(
        "train", learned_copy, "--judgments", write_csv(tmp_path / "bad.csv", poison), "--no-publish", "--json"
    )
    assert (refused.returncode, json.loads(refused.stdout)["refused"]) == (3, True)
    accepted = command("train", learned_copy)
    assert (accepted.returncode, accepted.stdout.splitlines()[-1]) == (0, "Published.")


def test_search_many_and_rerank(command, cold_folder):
    many = json.loads(command("search-many", cold_folder, "-", "-k", 1, "--json", stdin="bathtub\n\n2x4\n").stdout)
    assert [results["hits"][0]["id"] for results in many] == ["tub", "stud"]
    hits = json.dumps(["stud", {"id": "new", "title": "Steel bathtub"}])
    reranked = json.loads(command("rerank", cold_folder, "bathtub", "--hits", "-", "--json", stdin=hits).stdout)
    assert [hit["id"] for hit in reranked["hits"]] == ["new", "stud"]
    shown = command("rerank", cold_folder, "poster", "tub", "markup").stdout
    assert "[bold]poster" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["build", "shop", "--catalog", "missing.csv"], "missing.csv"),
        (["build", "shop", "--catalog", "a.csv", "--report", "no/such.html"], "such.html"),
        (["search", "nowhere", "drill", "--json"], "nowhere"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_code_2(command, arguments, named):
    result = command(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    (message,) = result.stderr.strip().splitlines()
    assert named in message


def test_a_search_imports_no_training_library(cold_folder):
    code = "import querybag, sys; querybag.open(sys.argv[1]).search('drill'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, cold_folder], capture_output=True, text=True).stdout.split()
    assert "onnxruntime" in modules
    assert not {"torch", "lightgbm", "onnx", "huggingface_hub"} & set(modules)
