"""The benchmark's data sets, each as a catalog, feedback to train on and feedback to measure on."""

import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

NAMES = ("homedepot", "nfcorpus", "icons", "scifact", "xbox")
TUNING_SHARE = 0.2
RELISTED_SHARE = 0.8


@dataclass(frozen=True)
class Dataset:
    name: str
    catalog: pl.DataFrame
    train: pl.DataFrame
    dev: pl.DataFrame
    history: pl.DataFrame | None = None

    @property
    def kind(self) -> str:
        return "judgments" if "grade" in self.train.columns else "clicks"

    @property
    def queries(self) -> list[str]:
        return self.dev["query"].unique().sort().to_list()

    def texts(self, *, category: bool = True) -> list[str]:
        """What a peer indexes for each document."""
        wanted = ["title", "description", *(["category"] if category else [])]
        columns = [name for name in wanted if name in self.catalog.columns]
        joined = pl.concat_str(columns, separator=" ", ignore_nulls=True)
        return self.catalog.select(joined).to_series().to_list()


def plain(query: str) -> str:
    """A query in lower case and without punctuation."""
    return " ".join(re.findall(r"[^\W_]+", query.lower()))


def load(folder: Path, name: str) -> Dataset:
    if name == "scifact":
        return _load_beir(folder / name)
    kind = "clicks" if name == "xbox" else "judgments"
    files = ("catalog", f"{kind}.train", f"{kind}.dev")
    tables = [pl.read_csv(folder / name / f"{file}.csv", infer_schema=False) for file in files]
    return Dataset(name, *tables)


def electronics(folder: Path) -> tuple[pl.DataFrame, list[str]]:
    """A catalog, and real queries with no labels, in a fixed random order."""
    catalog = pl.read_csv(folder / "electronics" / "catalog.csv", infer_schema=False).rename({"sku": "id"})
    queries = (folder / "electronics" / "queries.txt").read_text(encoding="utf-8").splitlines()
    return catalog, sorted({query for query in queries if plain(query)}, key=draw)


def _load_beir(folder: Path) -> Dataset:
    corpus = pl.read_ndjson(folder / "corpus.jsonl", schema=dict.fromkeys(["_id", "title", "text"], pl.String))
    queries = pl.read_ndjson(folder / "queries.jsonl", schema=dict.fromkeys(["_id", "text"], pl.String))

    def judgments(part: str) -> pl.DataFrame:
        qrels = pl.read_csv(folder / "qrels" / f"{part}.tsv", separator="\t", infer_schema=False)
        joined = qrels.join(queries, left_on="query-id", right_on="_id", maintain_order="left")
        return joined.select(query="text", id="corpus-id", grade="score")

    catalog = corpus.select(id="_id", title="title", description="text")
    return Dataset(folder.name, catalog, judgments("train"), judgments("test"))


def for_tuning(data: Dataset) -> Dataset:
    """Measure on a part of train, so that choices are never made on dev."""
    if data.kind == "clicks":
        aside = data.train["timestamp"].rank("ordinal") > (1 - TUNING_SHARE) * len(data.train)
    else:
        aside = pl.Series([draw(_family(query)) < TUNING_SHARE for query in data.train["query"]])
    return replace(data, name=f"{data.name}-tune", train=data.train.filter(~aside), dev=data.train.filter(aside))


def relisted(data: Dataset) -> Dataset:
    """Give most clicked products a new id; only the history file still has the old one."""
    clicked = sorted(set(data.train["id"]) & set(data.catalog["id"]), key=draw)
    moved = pl.col("id").is_in(clicked[: round(RELISTED_SHARE * len(clicked))])
    new_id = pl.when(moved).then("new-" + pl.col("id")).otherwise("id").alias("id")
    return replace(
        data,
        catalog=data.catalog.with_columns(new_id),
        dev=data.dev.with_columns(new_id),
        history=data.catalog.filter(moved),
    )


def _family(query: str) -> str:
    return " ".join(sorted({word[:4] for word in plain(query).split()}))


def draw(text: str) -> float:
    return zlib.crc32(text.encode()) / 2**32
