"""A generated click log: heavy heads and long tails of queries and users, with sessions, times and positions.

As a program, it takes an index and a log, and goes from the file to bags as `train` does.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from querybag.bags.weighing import make_bags
from querybag.inputs.feedback import read_feedback
from querybag.learning.corpus import Corpus
from querybag.pipeline.intake import take_in
from querybag.search.following import Follower
from querybag.store.folder import Store

ROWS_PER_QUERY, ROWS_PER_USER, ROWS_PER_SESSION = 10, 12, 3  # that there can be; not all are drawn
PAGE, DAYS = 20, 90


def write_log(catalog: pl.DataFrame, rows: int, file: Path) -> None:
    """A query is a few words of a title. Its clicks go to that document, and to those next to it by title."""
    random, catalog = np.random.default_rng(0), catalog.sort("title")
    count = rows // ROWS_PER_QUERY
    homes, titles = random.integers(len(catalog), size=count), catalog["title"].str.to_lowercase().str.split(" ")
    start, size = (pl.lit(pl.Series(random.integers(*bounds, count))) for bounds in ((0, 5), (2, 5)))
    queries = titles[homes].to_frame().select(pl.first().list.slice(start, size).list.join(" ")).to_series()
    asked = (count ** random.random(rows)).astype(np.int64) - 1  # Zipf's law
    rank = np.minimum(random.geometric(0.3, rows), PAGE)
    session = np.sort(random.integers(rows // ROWS_PER_SESSION, size=rows))
    seconds = session * (DAYS * 86_400 / session.max()) + random.integers(600, size=rows)
    log = pl.DataFrame(
        {
            "query": queries[asked],
            "id": catalog["id"][(homes[asked] + rank - 1) % len(catalog)],
            "timestamp": (1000 * (1_780_000_000 + seconds)).astype(np.int64),
            "user": session * 7919 % (rows // ROWS_PER_USER),
            "session": session,
            "position": (rank + random.integers(-1, 2, rows)).clip(1, PAGE),
        }
    )
    log.with_columns(
        pl.from_epoch("timestamp", "ms").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        user=pl.format("u{}", "user"),
        session=pl.format("s{}", "session"),
    ).write_csv(file)


def to_bags(folder: str, file: str) -> int:
    view = Follower(store := Store(folder)).view()
    corpus, settings = Corpus.of(view.generation, [], view.encoder), view.generation.settings
    with store.database() as database:
        evidence = take_in(database, read_feedback(None, file, settings), corpus.ids, 1, settings)
    return len(make_bags(corpus.feedback(evidence), corpus.ids, corpus.vectors, settings.half_life_days))


if __name__ == "__main__":
    print(f"{to_bags(*sys.argv[1:]):,} bags")
