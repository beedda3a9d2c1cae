"""The docs' code blocks, the files that they speak of, and a reader who types them in."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from typer.testing import CliRunner

import querybag
from benchmarks.serving import TOKEN, serving
from querybag.cli.commands import app
from querybag.inputs.config import read_settings
from tests import market
from tests.shop import write_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# .ci/installed runs the installs and the demo, and test_cluster a build on Ray. The rest is CI itself, or takes hours.
NOT_RUN = re.compile(r"^(pip|make|python -m benchmarks|querybag demo)\b|--ray")
# The shell splits a command, and this process runs it, which saves loading the libraries for each.
ECHOING = """querybag() { printf '%s\\n' "$@" >&2; }"""
CATALOG = market.CATALOG + [
    {"id": id_, "title": f"Ryobi cordless drill {id_}", "brand": "Ryobi", "price": 99}
    for id_ in ("a1", "100006", "100042")
]
JUDGMENTS = [{"query": name, "id": id_, "grade": 2} for name in ("saw", "sofa") for id_ in market.titled(name)]


def blocks(page):
    return [(language, code) for language, code in FENCED.findall(page.read_text()) if language]


def write_files(folder):
    tables = {
        "products.csv": CATALOG,
        "clicks.csv": market.LOG,
        "yesterday.csv": market.clicks("saw", market.titled("saw"), 9),
        "held-out.csv": JUDGMENTS,
        "our-engine.csv": [{"query": query, "id": f"sofa/{n}"} for query in ("saw", "sofa") for n in range(3)],
        "prices.csv": [{"id": "100006", "price": 79}],
    }
    for name, rows in tables.items():
        write_csv(folder / name, rows)
    texts = {
        "queries.txt": ["saw", "sofa"],
        "taxonomy.txt": ["Tools > Drills", "Home > Furniture"],
        "search.json": [{"query": {"match": {"title": "{query}"}}}],
        "labelled.jsonl": [
            {"tokens": [colour, "sofa"], "labels": ["B-colour", "B-thing"]} for colour in market.COLOURS
        ],
        "scifact/corpus.jsonl": [{"_id": row["id"], "title": row["title"], "text": ""} for row in CATALOG],
        "scifact/queries.jsonl": [{"_id": query, "text": query} for query in ("saw", "sofa")],
        "scifact/qrels/train.tsv": ["query-id\tcorpus-id\tscore", "saw\tcircular saw/0\t1"],
        "scifact/qrels/test.tsv": ["query-id\tcorpus-id\tscore", "sofa\tsofa/0\t1"],
        "rules.toml": [dict(blocks(ROOT / "docs/searching.md"))["toml"]],
    }
    for name, lines in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines))


class Reader:
    """Follows one page in the current folder. `addresses` puts the tests' servers in place of the page's."""

    def __init__(self, addresses, stack, monkeypatch):
        self.addresses, self.stack, self.monkeypatch = addresses, stack, monkeypatch
        self.names = {"querybag": querybag}

    def here(self, code):
        for written, real in self.addresses.items():
            code = code.replace(written, real)
        return code

    def sh(self, code):
        for written in code.splitlines():
            if NOT_RUN.search(line := self.here(written)):
                continue
            if name := re.match(r"export (\w+)", line):
                self.monkeypatch.setenv(name[1], shell(f"{line}\nprintf %s ${name[1]}").stdout)
            elif line.startswith("querybag "):
                self.command(*shell(f"{ECHOING}\n{line}").stderr.splitlines())
            else:
                shell(line.replace("curl ", "curl --fail-with-body --noproxy '*' "))

    def command(self, name, *words):
        if name == "serve":
            self.service = self.stack.enter_context(serving(*words, token=os.environ.get("QUERYBAG_TOKEN", TOKEN)))
            self.addresses["localhost:8000"] = urlsplit(self.service.address).netloc
        else:
            done = CliRunner().invoke(app, [name, *words], catch_exceptions=False)
            assert done.exit_code == 0, (name, words, done.output)

    def python(self, code):
        if "index" not in self.names:
            self.names["index"] = querybag.open("shop")
        exec(self.here(code), self.names)

    def toml(self, code):
        if code != Path("rules.toml").read_text():  # the page has given those to `querybag rules`
            Path("example.toml").write_text(code)
            read_settings("example.toml")

    def json(self, code):
        owner = {"Authorization": f"Bearer {os.environ['QUERYBAG_TOKEN']}"}
        with self.service.client() as client:
            client.post("/events", json=json.loads(code), headers=owner).raise_for_status()


def shell(line):
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"
    return done
