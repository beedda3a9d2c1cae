import json
import shutil
import signal
import subprocess
import sys

import pytest

import querybag
from querybag.store.folder import Store
from tests import shop
from tests.shop import ids

# Builds a one-document catalog over an index, and dies without warning at the nth call of a function.
KILLED_BUILD = """
import importlib, json, os, signal, sys
import querybag

folder, config, module, owner, name, calls = sys.argv[1:]
target = importlib.import_module(module)
target = getattr(target, owner) if owner else target
real, left = getattr(target, name), [int(calls)]

def dying(*arguments, **options):
    result = real(*arguments, **options)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(target, name, dying)
clicks = [{"query": "a", "id": "new"}]
querybag.build(folder, [{"id": "new", "title": "drill"}], clicks=clicks, config=json.loads(config))
"""


@pytest.fixture
def folder(cold_folder, tmp_path):
    return shutil.copytree(cold_folder, tmp_path / "index")


@pytest.mark.parametrize(
    ("point", "published"),
    [
        (("shutil", "", "copyfile", 1), False),
        (("querybag.store.records", "", "_save_array", 20), False),
        (("querybag.store.database", "Database", "insert", 2), False),
        (("querybag.store.database", "Database", "add_model", 1), False),
        (("querybag.store.database", "Database", "empty_log", 1), True),
    ],
    ids=str,
)
def test_a_killed_build_leaves_one_whole_index(folder, cold, config, point, published):
    killed = subprocess.run([sys.executable, "-c", KILLED_BUILD, folder, json.dumps(config), *map(str, point)])
    assert killed.returncode == -signal.SIGKILL
    index = querybag.open(folder)
    assert ids(index.search("drill")) == (["new"] if published else ids(cold.search("drill")))
    assert index.train().bags == published
    assert len(list(folder.glob("generations/*"))) == 1


@pytest.mark.parametrize(
    "inputs",
    [
        {"catalog": []},
        {"catalog": [{"id": "a"}]},
        {"catalog": [{"id": "a", "title": "x"}] * 2},
        {"catalog": "missing.csv"},
        {"catalog": shop.CATALOG, "clicks": [{"wish": "a", "id": "b"}]},
    ],
)
def test_bad_input_leaves_everything_untouched(folder, tmp_path, inputs):
    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = files()
    for target in (folder, tmp_path / "fresh"):
        with pytest.raises(querybag.InputError):
            querybag.build(target, **inputs)
    assert files() == before


def test_old_models_are_swept_and_an_open_index_follows(folder, build):
    reader = querybag.open(folder)
    for title in ("one", "two", "three"):
        build([{"id": "a", "title": title}])
    assert [len(list(folder.glob(f"{part}/*"))) for part in ("spaces", "generations", "models")] == [1, 1, 3]
    assert reader.search("").hits[0].fields == {"title": "three"}


def test_a_second_build_or_train_is_refused(folder):
    with Store(folder).learning(), pytest.raises(querybag.StoreError, match="another build or train"):
        querybag.open(folder).train()


def test_user_ids_are_not_stored(build, tmp_path):
    build(clicks=[{"query": "drill", "id": "tub", "user": "ada@example.org", "session": "visit-4711"}])
    stored = b"".join(path.read_bytes() for path in (tmp_path / "index").rglob("*") if path.is_file())
    assert b"drill" in stored
    assert b"ada@example.org" not in stored and b"visit-4711" not in stored


def test_what_is_not_an_index_is_explained(folder, tmp_path, build):
    with pytest.raises(querybag.StoreError, match="no index here"):
        querybag.open(tmp_path / "nowhere")
    (tmp_path / "project" / "models" / "mine").mkdir(parents=True)
    with pytest.raises(querybag.StoreError, match="not an index"):
        build(name="project")
    assert (tmp_path / "project" / "models" / "mine").exists()
    next(folder.glob("models/*/ranker/weights.npy")).write_bytes(b"")
    with pytest.raises(querybag.StoreError, match="cannot read"):
        querybag.open(folder)
    (folder / "querybag.json").write_text('{"format_version": 99}')
    with pytest.raises(querybag.StoreError, match="format version 99"):
        querybag.open(folder)
