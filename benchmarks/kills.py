"""Kill a writer at random moments during writes, compaction and publishing. Exits with 1 if anything is lost."""

import argparse
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

import querybag
from querybag.pipeline.publishing import PUBLISHING

PHASES = ("writes", "compaction", "publishing")
THINGS = ("drill", "hose", "lamp", "ladder", "kayak", "sofa", "mug", "boots")
DOCUMENTS, WRITES = 200, 12  # the writes before a compaction or a training

Catalog = dict[str, dict[str, object]]


def run_kills(folder: Path, kills: int, seed: int = 0, config: object = None) -> tuple[Counter[str], list[str]]:
    """What was acknowledged and where the kills fell; and the faults."""
    draw, tally, faults = random.Random(seed), Counter[str](), []
    truth = {f"d{n}": {"title": f"{THINGS[n % 8]} {n}", "price": float(n)} for n in range(DOCUMENTS)}
    reader = querybag.build(folder, [{"id": id_, **fields} for id_, fields in truth.items()], config=config)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["querybag.index", "querybag.pipeline.training", "querybag.pipeline.live.updating"]
    )
    seconds, events, turns = dict[str, float](), set[str](), count()
    while (done := sum(tally[phase] for phase in PHASES)) < kills:
        phase, turn, (ours, theirs) = PHASES[done % 3], next(turns), processes.Pipe(duplex=False)
        writer = processes.Process(target=_write, args=(folder, phase, draw.random(), turn, theirs))
        writer.start()
        theirs.close()
        said = _listen(ours, until=phase)
        start = time.perf_counter()
        if phase in seconds:
            time.sleep(draw.uniform(0, seconds[phase]))
            writer.kill()
        said += _listen(ours, until="end")
        seconds.setdefault(phase, time.perf_counter() - start)  # the first turn of each runs whole, to time it
        writer.join()
        tally[phase] += said[-1] != "end" and writer.exitcode == -9
        faults += [f"turn {turn}: the writer failed"] * (writer.exitcode not in (0, -9))

        changes, acknowledged = [line for line in said if not isinstance(line, str)], said.count("acknowledged")
        tally["acknowledged"] += acknowledged
        for change in changes[:acknowledged]:
            truth = _applied(truth, *change)
            events |= {given[0]["query"] for kind, given in [change] if kind == "record"}
        allowed = [truth, *(_applied(truth, *change) for change in changes[acknowledged:])]  # whole, or not at all
        found = [_catalog(index) for index in (reader, querybag.open(folder))]
        if found[0] not in allowed or found[0] != found[1]:
            faults.append(f"turn {turn}: the catalog is not as it was acknowledged")
        faults += [f"turn {turn}: {fault}" for fault in _database_faults(folder, events)]
        truth = found[1]
    return tally, faults


def _write(folder: Path, phase: str, seed: float, turn: int, parent: Connection) -> None:
    index, draw = querybag.open(folder), random.Random(seed)
    for step in range(2 * WRITES if phase == "writes" else WRITES):
        if phase == "writes" and step == WRITES:  # all is loaded by now
            parent.send(phase)
        ids, kind = [f"d{n}" for n in draw.sample(range(DOCUMENTS + 20), 3)], draw.random()
        listed = list(index.documents(ids))
        if kind < 0.25 and listed:
            change = "record", [{"query": f"{draw.choice(THINGS)} {turn} {step}", "id": listed[0], "user": turn}]
        elif kind < 0.4:
            change = "delete", ids[:1]
        elif kind < 0.7 and listed:
            change = "upsert", [{"id": id_, "price": float(draw.randrange(999))} for id_ in listed]
        else:
            change = "upsert", [{"id": id_, "title": f"{draw.choice(THINGS)} {turn}"} for id_ in ids]
        parent.send(change)
        index.record(clicks=change[1]) if change[0] == "record" else getattr(index, change[0])(change[1])
        parent.send("acknowledged")
    if phase == "compaction":
        parent.send(phase)
        index.compact()
    elif phase == "publishing":
        index.train(force=True, progress=lambda stage, done, _: stage == PUBLISHING and not done and parent.send(phase))
    parent.send("end")


def _listen(writer: Connection, until: str) -> list[object]:
    said: list[object] = []
    try:
        while said[-1:] != [until]:
            said.append(writer.recv())
    except EOFError:
        pass
    return said


def _applied(catalog: Catalog, kind: str, given: list) -> Catalog:
    if kind == "delete":
        return {id_: fields for id_, fields in catalog.items() if id_ not in given}
    catalog = dict(catalog)
    for row in given if kind == "upsert" else ():
        fields = {name: value for name, value in row.items() if name != "id"}
        catalog[row["id"]] = fields if "title" in row else catalog.get(row["id"], {}) | fields
    return catalog


def _catalog(index: querybag.Index) -> Catalog:
    """As browsing shows it, of the documents that a search for their own kind finds too."""
    found = {hit.id for thing in THINGS for hit in index.search(thing, 1000).hits}
    return {hit.id: hit.fields if hit.id in found else {} for hit in index.search("", 1000).hits}


def _database_faults(folder: Path, events: set[str]) -> list[str]:
    with closing(sqlite3.connect(folder / "querybag.sqlite")) as database:
        lost = events - {query for (query,) in database.execute("SELECT query FROM events")}
        damage = [line for (line,) in database.execute("PRAGMA integrity_check") if line != "ok"]
    return damage + [f"the event for {query!r} is lost" for query in lost]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tally, faults = run_kills(Path(scratch), options.kills, options.seed)
    print("Kills during " + ", ".join(f"{phase}: {tally[phase]}" for phase in PHASES))
    print(f"{tally['acknowledged']:,} acknowledged changes, {len(faults)} faults", *faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
