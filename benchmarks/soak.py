"""Mixed searches, updates, events and a retrain against a running service. Exits with 1 on any error or a leak."""

import argparse
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import httpx
import polars as pl
import psutil

import querybag
from benchmarks.serving import PROGRAM, Service, serving
from querybag.cli.demo import ICONS
from querybag.schema.settings import MODES

WORKERS, SEARCHERS = 2, 3
WRITE_PAUSE = 0.03  # seconds
MAX_GROWTH = 1.1  # of the workers' own memory, from the second fifth of the run to the last


@dataclass
class Soak:
    queries: list[str]
    ids: list[str]
    over: threading.Event = field(default_factory=threading.Event)
    done: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    deleted: set[str] = field(default_factory=set)  # for good, once acknowledged
    models: set[int] = field(default_factory=set)
    generations: set[str] = field(default_factory=set)
    megabytes: list[float] = field(default_factory=list)

    def fifths(self) -> list[float]:
        size = len(self.megabytes)
        return [median(self.megabytes[part * size // 5 : (part + 1) * size // 5]) for part in range(5)]

    def search(self, client: httpx.Client, draw: random.Random) -> None:
        query, deleted = draw.choice(self.queries), set(self.deleted)
        cut = draw.randrange(len(query) + 1)
        shapes = ({}, {"facets": ["category", "price"]}, {"sort": "-price"}, {"filter": {"price": {"lt": 50}}})
        body = {"query": draw.choice([query, query, query[:cut] + query[cut + 1 :], query[:cut]])}
        body |= {"mode": draw.choice([*MODES, *["best"] * 4]), "highlight": draw.random() < 0.3, **draw.choice(shapes)}
        results = client.post("/search", json=body).raise_for_status().json()
        self.models.add(results["model"])
        if returned := deleted & {hit["id"] for hit in results["hits"]}:
            raise AssertionError(f"{returned} came back after being deleted")
        if results["hits"] and draw.random() < 0.05 and any(map(str.isalnum, body["query"])):
            event = {"query": body["query"], "id": results["hits"][0]["id"], "query_id": results["query_id"]}
            client.post("/events", json=[event | {"user": draw.randrange(999)}]).raise_for_status()
            self.done["events"] += 1

    def update(self, client: httpx.Client, draw: random.Random) -> None:
        """Each is looked for at once, on a new connection, which either worker may take."""
        price, id_, kind = draw.randrange(10_000) / 100, f"soak-{self.done['update']}", draw.random()
        if kind < 0.15:
            self.ids.append(id_)
            client.put(
                "/documents", json=[{"id": id_, "title": draw.choice(self.queries), "price": price}]
            ).raise_for_status()
        elif kind < 0.3:
            id_, price = self.ids.pop(draw.randrange(len(self.ids))), None
            client.delete(f"/documents/{id_}").raise_for_status()
            self.deleted.add(id_)
        else:
            id_ = draw.choice(self.ids)
            client.put("/documents", json=[{"id": id_, "price": price}]).raise_for_status()
        body = {"query": "", "filter": {"id": id_}}
        hits = client.post("/search", json=body, headers={"Connection": "close"}).raise_for_status().json()["hits"]
        if [hit["fields"].get("price") for hit in hits] != [price] * (price is not None):
            raise AssertionError(f"the change to {id_} was not in the next search")
        time.sleep(WRITE_PAUSE)

    def repeat(self, service: Service, step: Callable[[httpx.Client, random.Random], None], seed: int) -> None:
        draw = random.Random(seed)
        with service.client(owner=True) as client:
            while not self.over.is_set():
                try:
                    step(client, draw)
                except Exception as error:
                    self.errors.append(f"{step.__name__}: {error!r}")
                self.done[step.__name__] += 1


def run_soak(folder: Path, queries: list[str], seconds: float) -> Soak:
    """It changes the index. It runs on past `seconds` until the retrain, begun at a quarter, has been served."""
    soak = Soak(queries, [hit.id for hit in querybag.open(folder).search("", 10_000, collapse=False).hits])
    with serving(folder, "--workers", WORKERS) as service:
        steps = [soak.update, *[soak.search] * SEARCHERS]
        threads = [threading.Thread(target=soak.repeat, args=(service, step, seed)) for seed, step in enumerate(steps)]
        start, train, workers = time.monotonic(), None, psutil.Process(service.process.pid).children()
        for thread in threads:
            thread.start()
        try:
            while time.monotonic() - start < seconds or (len(soak.models) < 2 and not (train and train.poll())):
                if train is None and time.monotonic() - start > seconds / 4:
                    command = [PROGRAM, "train", folder, "--force"]
                    train = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                memory = [worker.memory_info() for worker in workers]
                soak.megabytes.append(sum(own.rss - getattr(own, "shared", 0) for own in memory) / 1e6)
                soak.generations |= {path.name for path in folder.glob("generations/*")}
                time.sleep(0.5)
        finally:
            soak.over.set()
            for thread in threads:
                thread.join()
        soak.errors += ["the retrain failed"] * bool(train and train.wait())
    soak.errors += service.log
    return soak


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--catalog", type=Path, default=ICONS / "catalog.csv.gz", help="the bundled icons by default")
    parser.add_argument("--judgments", type=Path, default=ICONS / "judgments.csv.gz")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        querybag.build(scratch, options.catalog, judgments=options.judgments, progress=True)
        queries = pl.read_csv(options.judgments, infer_schema=False)["query"].unique().sort().to_list()
        soak = run_soak(Path(scratch), queries, 60 * options.minutes)
    fifths, done = soak.fifths(), soak.done
    print(f"{done['search']:,} searches, {done['update']:,} updates and {done['events']:,} events")
    print(f"Models served: {sorted(soak.models)}; generations: {len(soak.generations)}")
    print(f"The workers' own memory in each fifth of the run, MB: {', '.join(f'{size:.0f}' for size in fifths)}")
    print(f"{len(soak.errors)} errors", *soak.errors[:20], sep="\n")
    return int(bool(soak.errors) or fifths[-1] > MAX_GROWTH * fifths[1])


if __name__ == "__main__":
    sys.exit(main())
