"""Synonyms in Solr's format, and Parquet tables. Only queries that anyone may see are written."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl

from querybag.engines.naming import Naming
from querybag.schema.progress import Progress, tracked
from querybag.schema.requests import Request
from querybag.schema.results import as_json
from querybag.search.searcher import Searcher
from querybag.store.vectors import BLOCK
from querybag.text.analyzer import analyze

MAX_HEAD_QUERIES = 20_000  # those with most evidence; each takes a few milliseconds
_CATEGORY = {"field": pl.String, "value": pl.String, "probability": pl.Float64, "level": pl.Int64}
_ENTITY = {"start": pl.Int64, "end": pl.Int64, "type": pl.String, "value": pl.String, "exact": pl.Boolean}
_UNDERSTANDING = pl.Schema(
    dict.fromkeys(["query", "corrected", "language", "canonical"], pl.String)
    | dict.fromkeys(["evidence", "specificity", "journey"], pl.Float64)
    | {
        "categories": pl.List(pl.Struct(_CATEGORY)),
        "entities": pl.List(pl.Struct(_ENTITY)),
        "equivalents": pl.List(pl.Struct({"query": pl.String, "similarity": pl.Float64})),
        "clauses": pl.String,
        "vector": pl.List(pl.Float32),
    }
)


def write_synonyms(searcher: Searcher, file: Path) -> None:
    """Each line keeps its own words, and adds the others: "couch => couch, sofa"."""
    memory, snapshot = searcher.interpreter.model.memory, searcher.snapshot
    language, bags = searcher.generation.settings.language, memory.bags
    targets = {source: list(own) for source, own in snapshot.rulebooks.rules.synonyms.items()}
    shown = np.flatnonzero(bags.public & bool(len(memory.synonyms.sources)))
    known = {token.word for query in bags.queries.take(shown) for token in analyze(query, language)}
    for source, target in zip(memory.synonyms.sources, memory.synonyms.targets, strict=True):
        left, right = analyze(source, language), analyze(target, language)
        is_public = all(
            t.word in known or searcher.interpreter.model.catalog.vocabulary.has(t.word, language) for t in left
        )
        if is_public and not snapshot.rulebooks[language].apart(left, right):
            targets.setdefault(source, []).append(target)
    lines = [
        f"{_escaped(source)} => {', '.join(map(_escaped, dict.fromkeys([source, *own])))}\n"
        for source, own in sorted(targets.items())
    ]
    file.write_text("".join(lines), encoding="utf-8")


def write_tables(searcher: Searcher, folder: Path, progress: Progress) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    generation, bags = searcher.generation, searcher.interpreter.model.memory.bags
    about = {"space": generation.space, "model": str(searcher.snapshot.version)}
    shown = np.flatnonzero(bags.public & (bags.evidence > 0))
    shown = shown[np.argsort(-bags.evidence[shown], kind="stable")]

    meanings, naming = [], Naming.assumed(generation.settings)
    for row in tracked(shown[:MAX_HEAD_QUERIES].tolist(), "Understanding head queries", progress):
        meaning = as_json(searcher.reader.understand(Request(bags.queries[row], language=bags.languages[row]), naming))
        meanings.append(meaning | {"clauses": json.dumps(meaning["clauses"])})
    pl.DataFrame(meanings, _UNDERSTANDING).write_parquet(folder / "understanding.parquet", metadata=about)

    owners, members = bags.members.owners(), bags.members.items
    kept = bags.public[owners] & (generation.rows[bags.keys[members]] >= 0)
    texts = {"query": (bags.queries, owners), "language": (bags.languages, owners), "id": (bags.ids, members)}
    columns = [pl.Series(name, own.take(rows[kept]), pl.String) for name, (own, rows) in texts.items()]
    shares = pl.DataFrame([*columns, pl.Series("share", bags.members.weights[kept])])
    shares.write_parquet(folder / "bags.parquet", metadata=about)

    listed, documents = np.flatnonzero(generation.listed), generation.documents
    blocks = (listed[start : start + BLOCK] for start in range(0, len(listed) or 1, BLOCK))
    frames = [
        pl.DataFrame({"id": pl.Series(documents.ids.take(r), dtype=pl.String), "vector": documents.vectors[r]})
        for r in blocks
    ]
    pl.concat(frames).write_parquet(folder / "vectors.parquet", metadata=about)


def _escaped(words: str) -> str:
    return re.sub(r"[\\,=#]", r"\\\g<0>", " ".join(words.split()))
