"""Labels from models: a real cross-encoder, a real language model's server, and a mock for what servers do wrong."""

import csv
import json
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from querybag import ConfigError, EndpointError, InputError
from querybag.inputs.config import read_settings
from querybag.inputs.feedback import read_feedback
from querybag.judges import language_model, tasks
from querybag.judges.endpoint import KEY
from querybag.judges.output import Output
from tests import shop

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUERIES = ["red drill", "garden hose"]


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def sensible(asked):
    """Grades by the words that the query and the title share."""
    return str(min(len(set(asked["query"].split()) & set(asked["item"]["title"].split())) * 2, 3))


class Mock(BaseHTTPRequestHandler):
    """`server.faults` are sent first, one for each request; then what `server.answer` makes of the question."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        try:
            status, headers, text = self.server.faults.pop(0)
        except IndexError:
            reply = self.server.answer(json.loads(body["messages"][0]["content"].split("\n\n")[1]))
            status, headers, text = 200, {}, json.dumps({"choices": [{"message": {"content": reply}}]})
        if status:
            self.send_response(status)
            for name, value in {"Content-Length": len(text), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setattr(language_model, "PAUSES", (0.01, 0.01, 0.01))
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.seen, server.faults, server.answer = [], [], sensible
        server.asking = {"endpoint": f"http://127.0.0.1:{server.server_port}/v1", "model": "mock"}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.csv"


def test_a_cross_encoder_writes_judgments_that_train(cold_folder, command, out, build, tmp_path):
    (tmp_path / "queries.txt").write_text("cordless drill\ngarden hose\n\nenergy drink\n")
    assert command("judge", cold_folder, "queries.txt", "--out", out, "--pool", "base", "--depth", 30).returncode == 0
    grades = {(row["query"], row["id"]): int(row["grade"]) for row in rows_of(out)}
    assert {row["source"] for row in rows_of(out)} == {"model:cross-encoder/ms-marco-MiniLM-L6-v2"}
    assert all((grade >= 2) == (query.split()[-1] in id_) for (query, id_), grade in grades.items())
    assert 0 in grades.values()
    index = build(judgments=out)
    assert all("hose" in id_ for id_ in index.bag("garden hose").documents)
    assert "model-labelled" in index.training.inputs[-1].notes[0].reason


def test_model_labels_mix_by_weight_and_overrule_nothing(build):
    model = [
        {"query": "gift", "id": id_, "grade": grade, "source": "model:m"}
        for id_, grade in (("tub", 3), ("rtx", 3), ("case", 0))
    ]
    model.append({"query": "my private query", "id": "tub", "grade": 3, "source": "model:m"})
    people = [{"query": "gift", "id": "drink", "grade": 1}, {"query": "gift", "id": "rtx", "grade": 0}]
    clicks = [{"query": "gift", "id": "case", "count": 5}]
    index = build(judgments=model + people, clicks=clicks)
    shares = index.bag("gift").documents
    assert shares["tub"] == pytest.approx(shares["drink"] / 4) and shares["case"] == pytest.approx(shares["drink"])
    assert "rtx" not in shares
    assert not index.bag("my private query").public and "my private query" not in index.suggest("my priv")
    shares = build(judgments=model + people, name="equal", settings={"sources": {"model:m": 0.5}}).bag("gift").documents
    assert shares["tub"] == pytest.approx(shares["drink"] / 2)
    assert build(judgments=model, name="none", settings={"sources": {"model:m": 0}}).bag("gift") is None


def test_two_systems_are_graded_as_one_pool_and_compared(cold, mock, out, tmp_path):
    theirs = [{"query": query, "id": id_, "rank": rank} for query in QUERIES for rank, id_ in ((2, "gone"), (1, "tub"))]
    file = shop.write_csv(tmp_path / "theirs.csv", theirs)
    done = cold.judge(QUERIES, out, pool=["best", "keyword@1", file], depth=3, **mock.asking)
    pooled = {
        (query, hit.id)
        for query in QUERIES
        for mode in ("best", "keyword")
        for hit in cold.search(query, 3, mode=mode).hits
    }
    assert {(row["query"], row["id"]) for row in rows_of(out)} == pooled | {(query, "tub") for query in QUERIES}
    assert done.calls == done.rows
    assert done.systems.metrics["best"]["ndcg@10"] > 0.6 and done.systems.metrics[str(file)]["ndcg@10"] == 0
    assert "price" not in str(mock.seen)


def test_it_stops_at_the_cap_and_goes_on_from_its_cache(cold_folder, mock, out, command, tmp_path):
    shop.write_csv(tmp_path / "log.csv", [{"Query": query} for query in QUERIES * 2])
    arguments = ["judge", cold_folder, "log.csv", "--out", out, "--json", "--max-calls", 15]
    arguments += [part for name, value in mock.asking.items() for part in (f"--{name}", value)]
    runs = [command(*arguments) for _ in range(3)]
    figures = [(run.returncode, *map(json.loads(run.stdout).get, ("calls", "pending", "rows"))) for run in runs]
    assert figures == [(3, 15, 5, 10), (0, 5, 0, 20), (0, 0, 0, 20)]
    assert len(mock.seen) == 20


def test_it_waits_and_tries_again_and_each_try_counts(cold, mock, out, monkeypatch):
    pauses = []
    monkeypatch.setattr(
        language_model.threading.Event,
        "wait",
        lambda self, seconds=None, wait=threading.Event.wait: wait(self) if seconds is None else pauses.append(seconds),
    )
    mock.faults = [(429, {"Retry-After": 7}, ""), (503, {}, ""), (None, {}, "")]
    done = cold.judge(["red drill"], out, depth=1, **mock.asking)
    assert (done.rows, done.calls) == (1, 4) and pauses[0] == 7 and len(pauses) == 3


def test_a_reply_of_the_wrong_form_is_asked_for_again_and_then_left_out(cold, mock, out):
    mock.faults = [(200, {}, json.dumps({"choices": [{"message": {"content": "Hard to say."}}]}))]
    mock.answer = lambda asked: "<think>1 or 2?</think> Grade: **2**" if "drill" in asked["query"] else "7"
    assert cold.judge(QUERIES[:1], out, depth=1, **mock.asking).calls == 2
    done = cold.judge(QUERIES, out, depth=1, **mock.asking)
    assert (done.calls, done.invalid, [row["grade"] for row in rows_of(out)]) == (2, 1, ["2"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((401, {}, ""), KEY),
        ((404, {}, "no such model for key sesame"), "no such model for key ..."),
        ((200, {}, "<html>"), "no chat completion"),
        ((500, {}, ""), "answered 500, and goes on so"),
        ((429, {"Retry-After": 86400}, ""), "again later"),
        ((302, {"Location": "/elsewhere"}, ""), "answered 302"),
    ],
)
def test_a_failing_server_is_explained_and_the_key_goes_nowhere_else(fault, message, cold, mock, out, monkeypatch):
    monkeypatch.setenv(KEY, "sesame")
    mock.faults = [fault] * 1000
    with pytest.raises(EndpointError, match=message) as caught:
        cold.judge(QUERIES, out, **mock.asking)
    assert "sesame" not in str(caught.value) and not out.exists()
    assert {seen[:2] for seen in mock.seen} == {("/v1/chat/completions", "Bearer sesame")}
    assert len(mock.seen) <= 8 * language_model.THREADS


def test_options_and_bad_arguments(cold, mock, out):
    cold.judge(["drill"], out, depth=1, options={"temperature": None, "seed": 3}, **mock.asking)
    assert mock.seen[0][2].keys() == {"model", "messages", "max_tokens", "seed"}
    shop.write_csv(out, shop.TRAIN)
    with pytest.raises(InputError, match="Name another file"):
        cold.judge(QUERIES, out, **mock.asking)
    assert len(rows_of(out)) == len(shop.TRAIN)
    out.unlink()
    for arguments, error, message in (
        ({"endpoint": "file:///tmp", "model": "m"}, ConfigError, "no endpoint's address"),
        ({"endpoint": mock.asking["endpoint"]}, ConfigError, "model too"),
        ({"model": "all-MiniLM-L6-v2"}, ConfigError, "not a cross-encoder"),
        ({"pool": ["bets"]}, InputError, "neither a file nor a mode"),
    ):
        with pytest.raises(error, match=message):
            cold.judge(QUERIES, out, **arguments)


def test_invented_queries_are_judgments_and_stay_text_in_a_spreadsheet(build, mock, out):
    index = build([{"id": "-1", "title": "Acrylic bathtub"}, {"id": "'=2", "title": "pine board"}])
    mock.answer = lambda asked: (
        f'Here are some:\n1. "{asked["item"]["title"]}"\n2. =cheap one\n- =Cheap one\nthird\nfourth'
    )
    assert index.invent(out, **mock.asking).rows == 6
    assert not [cell for row in rows_of(out) for cell in row.values() if cell[0] in "=-"]
    index.train(judgments=out)
    assert set(index.bag("=cheap one").documents) == {"-1", "'=2"} and set(index.bag("acrylic bathtub").documents) == {
        "-1"
    }


@given(st.lists(st.text("=+-@'\"\t\r\n ,;a1", max_size=5).map(lambda text: text + "x"), min_size=1, max_size=5))
def test_any_id_is_text_in_a_spreadsheet_and_is_read_back(tmp_path_factory, ids):
    out = tmp_path_factory.mktemp("labels") / "labels.csv"
    Output(out, ["query", "id", "grade"], "mock").write([("drill", id_, 1) for id_ in ids])
    assert not [row for row in rows_of(out) if row["id"][0] in "=+-@\t\r"]
    (table,) = read_feedback(out, (), read_settings(None))
    assert table.frame["id"].to_list() == [id_.strip() for id_ in ids]


def test_first_categories_and_descriptions_feed_enrich_and_outlast_a_rebuild(build, mock, out):
    catalog, filed = shop.CATALOG[:54], {"drill": "Tools > Drills", "hose": "Garden > Hoses", "fan": "Home > Fans"}
    index = build(catalog)
    mock.answer = lambda asked: filed[asked["item"]["title"].split()[-1]].lower().replace(" > ", ">")
    assert index.describe(out, categories=filed.values(), documents=36, **mock.asking).invalid == 36  # as descriptions
    mock.answer = lambda asked: "A xylophone."
    other = out.with_name("other.csv")
    assert index.describe(other, categories=filed.values(), documents=1, **mock.asking).invalid == 1  # as a category

    found = index.enrich(labels=[out, other])
    categories = {value.id: value.value for value in found.filled if value.field == "category"}
    assert categories == {row["id"]: filed[row["title"].split()[-1]] for row in catalog}
    for own in (index, build(catalog)):
        assert own.understand("ceiling fan").category == {"category": "Home > Fans"}
        assert shop.ids(own.search("xylophone", mode="keyword")) == [rows_of(other)[0]["id"]]


@given(st.text())
def test_any_reply_gives_a_checked_answer_or_none(reply):
    assert tasks.GRADING.read(reply) in (None, 0, 1, 2, 3)
    assert tasks.filing(["A > B"]).read(reply) in (None, "A > B")
    for text in filter(
        None, [tasks.DESCRIBING.read(reply), tasks.filing([]).read(reply), *(tasks.inventing(3).read(reply) or ())]
    ):
        assert text.isprintable() and len(text) < 250


@pytest.mark.parametrize(
    ("reply", "grade"), [("3", 3), ("2.", 2), ("10", None), ("2.5", None), ("1 or 2", None), ("-1", None)]
)
def test_only_a_plain_grade_is_taken(reply, grade):
    assert tasks.GRADING.read(reply) == grade


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        SMALL_MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with (
        (log := tmp_path_factory.mktemp("served") / "log").open("w") as file,
        subprocess.Popen(program, stdout=file, stderr=file) as server,
    ):
        try:
            for _ in range(900):
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield {"endpoint": f"http://127.0.0.1:{port}/v1", "model": SMALL_MODEL}
        finally:
            server.kill()


def test_a_real_server_speaks_the_protocol(cold, served, out):
    """So small a model is no judge: what counts is that each question is asked, answered, checked and kept."""
    done = cold.judge(["red drill"], out, depth=2, **served)
    assert done.rows + done.invalid == 2 <= done.calls and cold.judge(["red drill"], out, depth=2, **served).calls == 0
    assert cold.invent(out.with_name("queries.csv"), documents=2, each=2, **served).source == f"model:{SMALL_MODEL}"
    with closing(sqlite3.connect(out.with_name("queries.replies"))) as kept:
        replies = " ".join(reply for (reply,) in kept.execute("SELECT reply FROM replies")).lower()
    assert any(kind in replies for kind in shop.KINDS)
